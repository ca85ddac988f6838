#!/bin/bash
# From the repository's root: sbatch examples/distributed/parameter_servers.sbatch [ARGS]
# Every node needs a python with headrace and tqdm, the data, and the folder of --out.
#SBATCH --job-name=fashion-mnist
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=4
#SBATCH --time=30
#SBATCH --requeue

# The tasks accept only those who know it.
HEADRACE_CLUSTER_TOKEN=$(head -c 24 /dev/urandom | base64)
export HEADRACE_CLUSTER_TOKEN
exec srun --kill-on-bad-exit --label --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  python -u examples/distributed/parameter_servers.py --slurm-ps=1 --threads="$SLURM_CPUS_PER_TASK" "$@"
