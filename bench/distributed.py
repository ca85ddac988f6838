"""Steps across two tasks on loopback, beside TensorFlow's own gRPC runtime. Each task and client is a process.

TensorFlow's tasks listen on every interface, so all this runs in a network namespace of its own.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import socket
import struct
import sys

import harness
from distributed_task import MEGABYTES, TENSORS
from tables import Table, microseconds, times

STEPS = {
    "one task": "a null step on one task",
    "two tasks": "a null step across two tasks",
    "tensors": f"{TENSORS} scalars from task to task",
    "tensor": f"{MEGABYTES} MB from task to task",
}


def isolate() -> None:
    if os.geteuid() != 0:
        os.execvp("unshare", ["unshare", "--map-root-user", sys.executable, *sys.argv])
    os.unshare(os.CLONE_NEWNET)
    with socket.socket() as control:
        fcntl.ioctl(control, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS: up


def seconds_per_step(client: harness.Served, step: str) -> float:
    result, seconds = client.ask(step, 2 * harness.ROUND_SECONDS)
    if result != 2:
        raise harness.EngineError(f"{client.name} gave another answer")
    return float(seconds)


def main() -> None:
    args = harness.new_parser("distributed", __doc__, rounds=7).parse_args()
    isolate()
    table = Table(["step", "Headrace µs", "TensorFlow µs", "ratio"], STEPS.values())
    print(table.head(), flush=True)
    with contextlib.ExitStack() as stack:
        clients = {}
        for place, (package, module) in enumerate(harness.APIS.items()):
            for role in ("0", "1", "client"):
                arguments = [harness.HERE / "distributed_task.py", module, 2220 + 2 * place, 2221 + 2 * place, role]
                start = functools.partial(harness.start_python, package, arguments)
                clients[package] = stack.enter_context(harness.Served(f"{package} {role}", start))
        for step, title in STEPS.items():
            measures = {
                package: functools.partial(seconds_per_step, client, step) for package, client in clients.items()
            }
            ours, theirs = harness.alternate(measures, args.rounds).values()
            print(table.row(title, microseconds(ours), microseconds(theirs), times(theirs / ours)), flush=True)


if __name__ == "__main__":
    harness.run(main)
