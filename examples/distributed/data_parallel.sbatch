#!/bin/bash
# From the repository's root: sbatch examples/distributed/data_parallel.sbatch [ARGS]
# Every node needs Open MPI on its PATH, a python with headrace and tqdm, and the data.
#SBATCH --job-name=fashion-mnist
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=4
#SBATCH --time=30
#SBATCH --requeue

# Where `srun --mpi=list` shows no pmix, put `mpirun --bind-to none` in the place of srun and its flags.
exec srun --mpi=pmix --kill-on-bad-exit --label --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  python -u examples/distributed/data_parallel.py --threads="$SLURM_CPUS_PER_TASK" "$@"
