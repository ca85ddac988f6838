"""A warm call of a SavedModel, whose weights are variables, beside one of the same model as a frozen graph.

TensorFlow writes the files, in the manner of its version 1 (a graph) and of its version 2 (a function), and
`headrace.load` opens them. A multiple is the SavedModel's time over the frozen graph's.
"""

from __future__ import annotations

import harness
from tables import Table, microseconds, times

FORMS = ("frozen", "saved-v1", "saved-v2")


def main() -> int:
    parser = harness.new_parser("saved", __doc__, rounds=7)
    harness.add_workloads(parser, ["mlp", "mobilenet_v2", "resnet50", "encoder"])
    args = parser.parse_intermixed_args()
    table = Table(["workload", "frozen µs", "TF1 µs", "TF2 µs", "TF1 multiple", "TF2 multiple"], args.workloads)
    print(table.head(), flush=True)
    complete = True
    for spec in args.workloads:
        seconds, _ = harness.race(spec, FORMS, harness.CORES, args.rounds)
        frozen, *saved = figures = [seconds.get(form) for form in FORMS]
        multiples = [each / frozen if each and frozen else None for each in saved]
        print(table.row(spec, *map(microseconds, figures), *map(times, multiples)), flush=True)
        complete &= None not in figures
    return 0 if complete else 1


if __name__ == "__main__":
    harness.run(main)
