# Serves the numbered versions in the folder `mine` of the volume claim `models`, with the image of the Dockerfile here.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mine
spec:
  replicas: 2
  selector:
    matchLabels: { app: mine }
  template:
    metadata:
      labels: { app: mine }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      terminationGracePeriodSeconds: 35 # the pause below, and --drain_timeout_in_ms
      containers:
        - name: server
          image: headrace-serving
          args: [--enable_batching]
          env:
            - { name: MODEL_NAME, value: mine }
          ports:
            - { name: grpc, containerPort: 8500 }
            - { name: rest, containerPort: 8501 }
          # The ports open once the first load has been tried.
          startupProbe:
            httpGet: { path: /healthz, port: rest }
            periodSeconds: 1
            failureThreshold: 600
          livenessProbe:
            httpGet: { path: /healthz, port: rest }
          readinessProbe:
            httpGet: { path: /readyz, port: rest }
            periodSeconds: 2
          # New connections keep coming until every node has heard that the pod is going.
          lifecycle:
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: "2", memory: 1Gi }
            limits: { cpu: "2", memory: 4Gi } # two versions are in memory during a swap
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            readOnlyRootFilesystem: true
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: true }
      volumes:
        - name: models
          persistentVolumeClaim: { claimName: models, readOnly: true }
---
apiVersion: v1
kind: Service
metadata:
  name: mine
spec:
  selector: { app: mine }
  ports:
    - { name: grpc, port: 8500, appProtocol: kubernetes.io/h2c }
    - { name: rest, port: 8501 }
