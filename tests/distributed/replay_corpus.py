"""Runs a corpus's replay script with each session's nodes dealt out over three tasks. `.ci/run` calls it."""

import os
import runpy
import sys

import headrace as tf
from tests.distributed.clusters import addresses

original = tf.Session.__init__


def initialise(self, **options):
    cluster = addresses(worker=3)
    servers = [tf.train.Server(cluster, task_index=task) for task in range(3)]
    original(self, servers[0].target, **options)


if __name__ == "__main__":
    os.environ["HEADRACE_SPREAD"] = "1"
    tf.Session.__init__ = initialise
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
