"""One process of a cluster of two tasks, in Headrace or in TensorFlow. See distributed.py.

usage: distributed_task.py MODULE PORT PORT (0 | 1 | client)
"""

from __future__ import annotations

import importlib
import json
import sys
import time
from typing import Any

MEGABYTES = TENSORS = 100


def serve_requests(tf: Any, target: str) -> None:
    """Each line on stdin names a step and some seconds. The answer is its result, and the seconds that one took."""
    with tf.device("/job:worker/task:0"):
        small, large = tf.Variable(1.0), tf.Variable(tf.ones([MEGABYTES * 250_000]))
        alone, many = small + 1, [tf.Variable(float(i < 2)) for i in range(TENSORS)]
    with tf.device("/job:worker/task:1"):
        steps = {"one task": alone, "two tasks": small * 2, "tensors": tf.add_n(many), "tensor": large[-1] * 2}
    session = tf.Session(target)
    session.run(tf.global_variables_initializer())
    for line in sys.stdin:
        name, seconds = json.loads(line)
        result = float(session.run(steps[name]))
        start, count = time.perf_counter(), 0
        while time.perf_counter() - start < seconds:
            session.run(steps[name])
            count += 1
        print(json.dumps([result, (time.perf_counter() - start) / count]), flush=True)


def main() -> None:
    module, *ports, role = sys.argv[1:]
    tf = importlib.import_module(module)
    tf.disable_eager_execution()
    addresses = [f"127.0.0.1:{port}" for port in ports]
    if role == "client":
        serve_requests(tf, f"grpc://{addresses[1]}")
    else:
        server = tf.train.Server({"worker": addresses}, "worker", int(role))
        sys.stdin.read()
        del server


if __name__ == "__main__":
    main()
