"""The time and the peak memory from a model's file to its first answer, in fresh processes, beside ONNX Runtime.

Each engine opens its own format, a frozen graph or an ONNX file, which is in the page cache. "With import" adds the
import of the library to the time, and gives the whole process's peak.
"""

from __future__ import annotations

import os
import statistics
import tempfile

import harness
from engines import ENGINES
from tables import Table

ENTRANTS = ("frozen", "onnxruntime")


def measure(spec: str, rounds: int) -> dict[str, list[float]]:
    """For each engine: ms, ms with the import, MiB, and MiB with the import."""
    taken: dict[str, list[list[float]]] = {engine: [] for engine in ENTRANTS}
    reference = None
    for _ in range(1 + rounds):  # the first fills the page cache and compiles the bytecode
        for engine in reversed(ENTRANTS):
            with harness.Worker(engine, spec, harness.CORES) as worker:
                reply = worker.ask("first_answer")
                reference = reference or reply["answers"]
                worker.check(reply["answers"], reference)
            ms, import_ms = reply["seconds"] * 1e3, reply["import_seconds"] * 1e3
            size, import_size = reply["bytes"] / 2**20, reply["import_bytes"] / 2**20
            taken[engine].append([ms, ms + import_ms, size, size + import_size])
    return {engine: list(map(statistics.median, zip(*rows[1:], strict=True))) for engine, rows in taken.items()}


def main() -> None:
    parser = harness.new_parser("startup", __doc__, rounds=5)
    harness.add_workloads(parser, ["resnet50", "encoder"])
    args = parser.parse_intermixed_args()
    names = {(spec, engine): f"{spec}, {ENGINES[engine].title}" for spec in args.workloads for engine in ENTRANTS}
    table = Table(["workload", "ms", "ms with import", "peak MiB", "peak MiB with import"], names.values())
    print(table.head(), flush=True)
    with tempfile.TemporaryDirectory() as bytecode:
        # An installed package comes with its bytecode. One that was just built has none, and may not be writable.
        os.environ.update(PYTHONPYCACHEPREFIX=bytecode, PYTHONDONTWRITEBYTECODE="")
        for spec in args.workloads:
            for engine, figures in measure(spec, args.rounds).items():
                print(table.row(names[spec, engine], *(f"{figure:,.0f}" for figure in figures)), flush=True)


if __name__ == "__main__":
    harness.run(main)
