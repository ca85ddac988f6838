# parameter_servers.py under Kubeflow's Training Operator, which sets TF_CONFIG:
#
#   kubectl create secret generic headrace --from-literal=token="$(openssl rand -hex 32)"
#   kubectl apply -f tfjob.yaml
#
# The image is your own. It needs a python with headrace and tqdm, the data, and this repository's examples in
# /examples. All pods must be able to mount the claim, which keeps the checkpoints.
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: fashion-mnist
spec:
  runPolicy:
    cleanPodPolicy: Running # the servers never end by themselves
  tfReplicaSpecs:
    PS:
      replicas: 1
      restartPolicy: OnFailure
      template: &pod
        spec:
          containers:
            - name: tensorflow # the operator looks for this name
              image: your-image
              command: [python, /examples/distributed/parameter_servers.py, --out=/checkpoints, --threads=0]
              env:
                - name: HEADRACE_CLUSTER_TOKEN
                  valueFrom:
                    secretKeyRef: { name: headrace, key: token }
              volumeMounts:
                - { name: checkpoints, mountPath: /checkpoints }
          volumes:
            - name: checkpoints
              persistentVolumeClaim: { claimName: checkpoints }
    Worker:
      replicas: 4
      restartPolicy: OnFailure
      template: *pod
