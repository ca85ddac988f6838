"""A warm call of each model in a corpus, beside TensorFlow. A ratio is TensorFlow's time over Headrace's.

A corpus is a folder of published models with its own replay.py, which checks each answer and times the call.
"""

from __future__ import annotations

import os
import re
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import harness
from tables import Table, microseconds, times


def replay(package: str, script: Path, options: Sequence[str]) -> dict[str, float | None]:
    """Each case's seconds per call, or None where it fails."""
    arguments = ["-B", script, "--time", "--api", harness.APIS[package], *options]
    printed, log = harness.start_python(
        package, arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ).communicate()
    seconds: dict[str, float | None] = {}
    for verdict, case, detail in re.findall(r"^(ok|FAIL) +(\S+) +(.*)$", printed, re.MULTILINE):
        seconds[case] = float(detail.removesuffix(" us")) * 1e-6 if verdict == "ok" else None
        if verdict != "ok":
            print(f"{case}: {package} failed: {detail}", file=sys.stderr)
    if not seconds:
        raise harness.EngineError(f"{script} replayed nothing on {package}:{harness.last_lines(log + printed)}")
    return seconds


def median_of(runs: Sequence[dict[str, float | None]], case: str) -> float | None:
    taken = [seconds for run in runs if (seconds := run.get(case))]
    return statistics.median(taken) if len(taken) == len(runs) else None


def main() -> int:
    parser = harness.new_parser("corpus", __doc__, rounds=1)
    parser.add_argument("folder", nargs="?", default=os.environ.get("HEADRACE_CORPUS"), help="($HEADRACE_CORPUS)")
    parser.add_argument("--cases", nargs="+", default=[], metavar="CASE", help="(all)")
    args = parser.parse_args()
    if not args.folder or not (script := Path(args.folder, "replay.py")).is_file():
        parser.error("give a folder that holds a replay.py, or set HEADRACE_CORPUS to one")

    rounds = [[replay(package, script, args.cases) for package in harness.APIS] for _ in range(args.rounds)]
    our_runs, their_runs = zip(*rounds, strict=True)
    cases, ratios = list(our_runs[0]), {}
    table = Table(["case", "Headrace µs", "TensorFlow µs", "ratio"], cases)
    print(table.head())
    for case in cases:
        ours, theirs = median_of(our_runs, case), median_of(their_runs, case)
        if ours and theirs:
            ratios[case] = theirs / ours
        print(table.row(case, microseconds(ours), microseconds(theirs), times(ratios.get(case))))
    if ratios:
        mean, lowest = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
        print(
            f"\nOver {len(ratios)} of {len(cases)} cases, the geometric mean is {times(mean)}, "
            f"and the lowest ratio {times(ratios[lowest])} ({lowest})."
        )
    return 0 if len(ratios) == len(cases) else 1


if __name__ == "__main__":
    harness.run(main)
