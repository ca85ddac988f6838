"""How an engine shares a machine, beside ONNX Runtime.

two threads     the throughput of two Python threads that call one single-threaded session, over that of one
two processes   the time of a call when two processes each use all the cores, over that of one alone: 2 is fair
winding down    the CPU time of a session on all the cores in the 0.1 s after a call, in ms
idle            its CPU time in the next second, in ms
"""

from __future__ import annotations

import functools
import statistics

import harness
from engines import ENGINES
from harness import Worker
from tables import Table, times

ENTRANTS = ("headrace", "onnxruntime")
ROUND_SECONDS = 0.4  # many of the scheduler's time slices


def together(*workers: Worker) -> float:
    for worker in workers:
        worker.send("seconds_per_call", ROUND_SECONDS)
    return statistics.harmonic_mean([float(worker.receive()) for worker in workers])


def measure(engine: str, spec: str, rounds: int) -> list[float]:
    with (
        Worker(engine, spec, 1) as single,
        Worker(engine, spec, harness.CORES) as first,
        Worker(engine, spec, harness.CORES) as second,
    ):
        for worker in (single, first, second):
            worker.ask("warm_up")
        measures = {
            "one thread": functools.partial(single.ask, "seconds_per_call", ROUND_SECONDS, 1),
            "two threads": functools.partial(single.ask, "seconds_per_call", ROUND_SECONDS, 2),
            "one process": functools.partial(together, first),
            "two processes": functools.partial(together, first, second),
        }
        seconds = harness.alternate(measures, rounds)
        pauses = first.ask("idle_cpu_seconds", [0.1, 1])
    ratios = [seconds["one thread"] / seconds["two threads"], seconds["two processes"] / seconds["one process"]]
    return ratios + [cpu_seconds * 1e3 for cpu_seconds in pauses]


def main() -> None:
    parser = harness.new_parser("sharing", __doc__, rounds=5)
    harness.add_workloads(parser, ["mlp", "ranker", "encoder"])
    args = parser.parse_intermixed_args()
    names = {(engine, spec): f"{spec}, {ENGINES[engine].title}" for spec in args.workloads for engine in ENTRANTS}
    table = Table(["workload", "two threads", "two processes", "winding down, ms", "idle, ms"], names.values())
    print(table.head(), flush=True)
    for (engine, spec), name in names.items():
        print(table.row(name, *map(times, measure(engine, spec, args.rounds))), flush=True)


if __name__ == "__main__":
    harness.run(main)
