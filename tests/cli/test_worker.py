"""`headrace worker` under srun and mpirun. tests/python/test_resolvers.py has the finer points of their variables."""

import os
import subprocess
import sys

import pytest

from tests.distributed.mpi_jobs import finish, with_mpi
from tests.processes import free_ports

SLURM = {"SLURM_PROCID": "2", "SLURM_STEP_NUM_TASKS": "3", "SLURM_STEP_TASKS_PER_NODE": "1,2"}
SLURM |= {"SLURM_STEP_NODELIST": "127.0.0.[2,1]"}
MPI = {"OMPI_COMM_WORLD_RANK": "2", "OMPI_COMM_WORLD_SIZE": "3", "OMPI_COMM_WORLD_LOCAL_SIZE": "2"}

CLIENT = """
import headrace as tf
found = tf.train.MPIClusterResolver({"ps": 2, "worker": 1})
server = tf.train.Server(found.cluster_spec(), found.task_type, found.task_id)
print([device.name for device in tf.Session(server.target).list_devices()])
for task in range(2):
    tf.train.stop_server(found.master("ps", task))
"""


@pytest.mark.parametrize(
    ("variables", "flags"),
    [(SLURM, []), (MPI | {"SLURM_STEP_NUM_TASKS": "2"}, ["--hosts=127.0.0.2,127.0.0.1,127.0.0.1"])],
    ids=["srun", "mpirun in an allocation"],
)
def test_a_rank_finds_its_task(built, variables, flags):
    (port,) = free_ports(1)
    command = [built / "cli/headrace", "worker", "--jobs=worker=2,ps=1", f"--port-base={port - 1}", *flags]
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as process:
        target = process.stdout.readline()
        process.terminate()
    assert (target, process.returncode) == (f"grpc://127.0.0.1:{port}\n", 0)


def test_servers_without_python_share_an_mpirun_with_a_script(built, isolated):
    mpirun = [*with_mpi(isolated), "mpirun", "--allow-run-as-root", "--oversubscribe", "--host", "localhost:3"]
    servers = ["-n", "2", built / "cli/headrace", "worker", "--jobs", "ps=2,worker=1"]
    done = finish([*mpirun, *servers, ":", "-n", "1", sys.executable, "-B", "-c", CLIENT])
    assert done.returncode == 0, done.stderr
    assert all(
        f"/job:{task}/device:CPU:0" in done.stdout for task in ["ps/replica:0/task:1", "worker/replica:0/task:0"]
    )


@pytest.mark.parametrize(
    ("variables", "flags", "message"),
    [
        ({}, ["--jobs=ps=1"], "start the tasks with srun or mpirun"),
        (SLURM, ["--jobs=ps=1"], "have 1 tasks, but 3 were started"),
        (SLURM, ["--jobs=ps=few"], "--jobs takes JOB=COUNT"),
        (SLURM | {"SLURM_STEP_NODELIST": "n[1-"}, [], "SLURM_STEP_NODELIST='n[1-' is malformed"),
        (SLURM, ["--hosts=a,b,c"], "--hosts is for mpirun"),
        (MPI, [], "so pass --hosts"),
        (MPI, ["--jobs=ps=3", "--cluster=ps=127.0.0.1:0"], "excludes"),
    ],
)
def test_mistakes(built, variables, flags, message):
    done = finish([built / "cli/headrace", "worker", *flags], env=os.environ | variables)
    assert done.returncode != 0
    assert message in done.stderr
