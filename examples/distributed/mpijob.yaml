# data_parallel.py on four pods, under Kubeflow's MPI Operator: kubectl apply -f mpijob.yaml
#
# The image is your own. It needs Open MPI, sshd set up as the operator asks, a python with headrace and tqdm, the
# data, and this repository's examples in /examples. All pods must be able to mount the claim, which keeps checkpoints.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: fashion-mnist
spec:
  slotsPerWorker: 1
  runPolicy:
    cleanPodPolicy: Running
    backoffLimit: 3  # each new attempt resumes from the last checkpoint
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: example.com/headrace-mpi
              command: [mpirun, --allow-run-as-root, --bind-to, none, -n, "4"]
              args: [python, -u, /examples/distributed/data_parallel.py, --threads=4, --out=/out]
    Worker:
      replicas: 4
      template:
        spec:
          containers:
            - name: worker
              image: example.com/headrace-mpi
              resources:
                limits: {cpu: 4, memory: 2Gi}
              volumeMounts:
                - {name: out, mountPath: /out}
          volumes:
            - name: out
              persistentVolumeClaim: {claimName: fashion-mnist}
