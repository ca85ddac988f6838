"""Clusters on loopback: of servers in this process, and of `headrace worker` processes."""

import contextlib
import os
import subprocess
from pathlib import Path

import headrace as tf
from tests.processes import free_ports


def addresses(**sizes):
    ports = iter(free_ports(sum(sizes.values())))
    return {job: [f"127.0.0.1:{next(ports)}" for _ in range(size)] for job, size in sizes.items()}


@contextlib.contextmanager
def servers(**sizes):
    """Gives the target of the last job's first task."""
    cluster = addresses(**sizes)
    with contextlib.ExitStack() as stack:
        for job, size in sizes.items():
            for task in range(size):
                stack.callback(tf.train.Server(cluster, job, task).stop)
        yield f"grpc://{cluster[job][0]}"


class Processes(contextlib.ExitStack):
    def __init__(self, **sizes):
        super().__init__()
        self.cluster, self.tasks = addresses(**sizes), {}

    def target(self, job="worker", task=0):
        return f"grpc://{self.cluster[job][task]}"

    def command(self, job, task):
        listed = [f"--cluster={name}={','.join(tasks)}" for name, tasks in self.cluster.items()]
        return [Path(os.environ["HEADRACE_BIN"], "cli/headrace"), "worker", *listed, f"--job={job}", f"--task={task}"]

    def start(self, job, task=0, **variables):
        command, environment = self.command(job, task), os.environ | variables
        process = self.enter_context(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True))
        self.callback(process.kill)
        assert process.stdout.readline() == f"{self.target(job, task)}\n"
        self.tasks[job, task] = process
        return process

    def start_all(self, **variables):
        for job, tasks in self.cluster.items():
            for task in range(len(tasks)):
                self.start(job, task, **variables)
        return self


def on(job, task=0):
    return tf.device(f"/job:{job}/task:{task}")


def session(target, **config):
    return tf.Session(target, config=tf.ConfigProto(**config))
