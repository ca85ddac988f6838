"""Times Headrace beside its peers on the workloads of models.py.

Each engine runs in a process of its own, and they take turns. One whose answer differs from the first peer's gets no
time. ONNX Runtime and OpenVINO race on the inference workloads, and JAX and PyTorch on the training ones.

Other benchmarks, each with its own --help:
  ./dev bench startup     from file to first answer, beside ONNX Runtime
  ./dev bench lengths     the first call at a new sequence length
  ./dev bench sharing     threads that share a session, and processes that share the cores
  ./dev bench saved       SavedModels beside their frozen forms
  ./dev bench corpus      published models, beside TensorFlow
  ./dev bench recompute   the memory and the time of recomputed gradients
  ./dev bench memory      the peak memory of loading a model
  ./dev bench growth      loading and planning at 10,000 and 100,000 nodes, and memory over a million runs
  ./dev bench serving     the model server, beside a server that does nothing and beside FastAPI
  ./dev bench distributed steps across tasks, beside TensorFlow's gRPC runtime
  ./dev bench pipelines   a training step from TFRecords and from arrays, and input pipelines by themselves
  ./dev bench scaling     the efficiency of data-parallel training on several ranks
  ./dev bench kernels     single kernels beside oneDNN, and small steps; takes Google Benchmark's flags

`./dev bench install` only installs the peers, and `./dev bench report` writes the table and the chart of a saved run.
"""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path

import harness
import report
from engines import ENGINES, PEERS
from models import BUILDERS, trains


def enters(engine: str, spec: str) -> bool:
    return ENGINES[engine].form is None if trains(spec) else not ENGINES[engine].only_trains


def main() -> int:
    parser = harness.new_parser("", __doc__, rounds=7)
    harness.add_workloads(parser, list(BUILDERS), training=True)
    parser.add_argument("--peer", action="append", choices=PEERS, help="race only this peer; may be repeated")
    parser.add_argument("--threads", type=harness.positive, default=harness.CORES, help="(%(default)s)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the run")
    report.add_outputs(parser)
    args = parser.parse_intermixed_args()

    peers = [peer for peer in PEERS if not args.peer or peer in args.peer]
    results = report.Results(report.this_machine(), args.threads, args.rounds, ["headrace", *peers])
    table, complete = results.table(args.workloads), True
    print(table.head(), flush=True)
    for spec in args.workloads:
        entrants = [engine for engine in [*peers, "headrace"] if enters(engine, spec)]
        results.seconds[spec], versions = harness.race(spec, entrants, args.threads, args.rounds)
        results.versions |= versions
        complete &= len(versions) == len(entrants)
        print(table.row(*results.cells(spec)), flush=True)
        if args.json:  # after each workload, so that an interrupted run is not lost
            args.json.write_text(json.dumps(dataclasses.asdict(results), indent=1))
    print(f"\n{results.caption()}")
    report.write_outputs(results, args)
    return 0 if complete else 1


if __name__ == "__main__":
    harness.run(main)
