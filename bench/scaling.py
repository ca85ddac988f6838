"""The efficiency of data-parallel training: one process's time for a step, as a share of that of several ranks.

Each rank has one thread and the workload's whole batch, and rounds take turns. "apart" is the time of as many processes
that exchange nothing, which shows what sharing the machine costs. mpirun listens on all interfaces, so the ranks run in
a network namespace where that is permitted.
"""

from __future__ import annotations

import functools
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import harness
from models import builder, trains
from tables import Table, microseconds

import headrace as tf
from headrace import distribute

WARM_UP_STEPS = 5


def be_rank(spec: str, steps: int, together: bool) -> None:
    """Prints the seconds of a step on the slowest rank."""
    distribute.init()
    workload = builder(spec)(tf)
    train_op = workload.train_op
    if together:
        train_op = distribute.DistributedOptimizer(workload.optimizer).minimize(workload.output)
    own = tf.placeholder(tf.float64, [])
    slowest = distribute.all_reduce(own, "max")
    with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=1, device_count={"GPU": 0})) as session:
        session.run(tf.global_variables_initializer())
        for count in (WARM_UP_STEPS, steps):
            start = time.perf_counter()
            for step in range(count):
                session.run(train_op, workload.feeds[(step + distribute.rank()) % len(workload.feeds)])
            seconds = session.run(slowest, {own: (time.perf_counter() - start) / count})
    print(seconds)


@functools.cache
def isolation() -> list[str]:
    if [name for _, name in socket.if_nameindex()] == ["lo"] or not (shutil.which("unshare") and shutil.which("ip")):
        return []
    prefix = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    return prefix if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0 else []


def seconds_per_step(spec: str, ranks: int, steps: int, how: str) -> float:
    launch = [Path(os.environ["HEADRACE_BIN"], "cli/headrace"), "launch", f"--workers={ranks}", "--"]
    done = subprocess.run(
        [*isolation(), *map(str, launch), sys.executable, "-B", __file__, "--as-rank", how, spec, str(steps)],
        env=os.environ | {"PATH": f"{os.environ['HEADRACE_MPI']}/bin:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise harness.EngineError(f"{spec} failed on {ranks} ranks:\n{harness.last_lines(done.stderr)}")
    return float(done.stdout.split()[-1])


def main() -> None:
    if sys.argv[1:2] == ["--as-rank"]:
        be_rank(sys.argv[3], int(sys.argv[4]), together=sys.argv[2] == "together")
        return
    parser = harness.new_parser("scaling", __doc__, rounds=5)
    harness.add_workloads(parser, ["train_cnn"], training=True)
    parser.add_argument("--ranks", type=harness.positive, default=2, help="(%(default)s)")
    parser.add_argument("--steps", type=harness.positive, default=100, help="in a round (%(default)s)")
    args = parser.parse_intermixed_args()
    if not all(map(trains, args.workloads)):
        parser.error("only the workloads whose names start with train_ have gradients to exchange")
    table = Table(["workload", "alone µs", "apart µs", "together µs", "efficiency"], args.workloads)
    print(table.head())
    for spec in args.workloads:
        ways = {"alone": 1, "apart": args.ranks, "together": args.ranks}
        measures = {how: functools.partial(seconds_per_step, spec, n, args.steps, how) for how, n in ways.items()}
        seconds = harness.alternate(measures, args.rounds)
        print(table.row(spec, *map(microseconds, seconds.values()), f"{seconds['alone'] / seconds['together']:.0%}"))


if __name__ == "__main__":
    harness.run(main)
