"""Checks Headrace on this machine's first GPU, and times it beside PyTorch. `./dev gpu-bundle` packs this.

It runs the op table, and the workloads against the CPU, goes on after a failure or a crash, and says what it had no
time for. It prints a report, which it also writes as gpu-report.md and gpu-report.json. The exit status is 1 if
anything failed or did not run; a missed target does not count.

With HEADRACE_VIRTUAL_GPUS=1 it checks the virtual device, on small workloads, and times nothing.
"""

from __future__ import annotations

import argparse
import dataclasses
import importlib.util
import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import harness
from gpu_processes import BUNDLE, FAILED, PASSED, Limited, Outcome, Pool, headrace_environment
from gpu_race import TOLERANCES, race
from gpu_report import PEERS, TARGETS, Report
from models import BUILDERS

WORKLOADS = [*TARGETS, *(name for name in BUILDERS if name not in TARGETS)]
SMALL_WORKLOADS = [
    "one_op", "small_ops:depth=5", "mlp:width=16", "ranker:batch=4,tables=3", "pointwise:rows=8,width=16",
    "lstm_loop:steps=4,units=8", "mobilenet_v2:size=8", "resnet50:size=8", "encoder:width=32,layers=1",
    "encoder_ragged:width=32,longest=8", "train_mlp:batch=4,width=16", "train_cnn:batch=2,filters=2",
    "train_gpt:batch=2,length=8,width=32,layers=1",
]  # fmt: skip
MOST_PROCESSES = 16  # each holds some of the GPU's memory
LEAST_RACE_SECONDS = 30
RACED_TOGETHER = len(TARGETS)


class Check:
    """Each part may take a share of the time that is left, so that a slow one cannot starve those after it."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.start = args, time.monotonic()
        self.report = Report(args.precision)
        self.environment = headrace_environment(HEADRACE_GPU_PRECISION="float32", OPENBLAS_NUM_THREADS="1")

    def run(self) -> None:
        if not self.find_device():
            return
        specs = self.args.workloads or (SMALL_WORKLOADS if self.report.is_virtual else WORKLOADS)
        shares = (0.7, 1) if self.report.is_virtual else (0.3, 0.3)
        self.check_rows(self.deadline(shares[0]))
        self.announce(f"{len(specs)} workloads")
        self.report.workloads = self.check("workload", [(spec, spec) for spec in specs], self.deadline(shares[1]), 120)
        if not self.report.is_virtual:
            self.time_workloads(specs)

    def left(self) -> float:
        seconds: float = self.args.seconds
        return max(self.start + seconds - time.monotonic(), 0)

    def deadline(self, share: float) -> float:
        return time.monotonic() + share * self.left()

    def save(self) -> None:
        self.report.seconds = time.monotonic() - self.start
        self.report.save(self.args.out)

    def announce(self, part: str) -> None:
        """Also saves what is known, in case the machine is taken away."""
        dataclasses.replace(self.report, gaps=[f"{part}, and all after: interrupted"]).save(self.args.out)
        print(f"[{time.monotonic() - self.start:3.0f} s] {part}", file=sys.stderr, flush=True)

    def ask(self, method: str, deadline: float) -> list[Any]:
        try:
            with Limited(f"Listing the {method}", "gpu_cases.py", [], self.environment) as process:
                return list(process.ask_by(deadline, method))
        except harness.EngineError as error:
            self.report.gaps.append(str(error))
            return []

    def find_device(self) -> bool:
        command = [str(BUNDLE / "bin/headrace"), "devices"]
        try:
            done = subprocess.run(
                command, env=self.environment, capture_output=True, text=True, timeout=self.left() / 5, check=False
            )
            self.report.devices = done.stdout + done.stderr
        except (OSError, subprocess.TimeoutExpired) as error:
            self.report.devices = str(error)
        gpus = [device for device in self.ask("devices", self.deadline(0.2)) if device["device_type"] == "GPU"]
        if not gpus:
            self.report.gaps.append("Everything: there is no GPU to run on")
            return False
        self.report.is_virtual = gpus[0]["is_virtual"]
        self.report.device = "a virtual device" if self.report.is_virtual else gpus[0]["physical_device_desc"]
        return True

    def check_rows(self, deadline: float) -> None:
        self.announce("the op table")
        names = self.ask("rows", deadline)
        cases = [(name, place) for place, name in enumerate(names) if self.args.ops.match(name)]
        if names and not cases:
            self.report.gaps.append(f"The op table: no row matches {self.args.ops.pattern!r}")
        self.report.rows = self.check("row", cases, deadline, 30)

    def check(self, method: str, cases: Sequence[tuple[str, Any]], deadline: float, limit: float) -> list[Outcome]:
        """What fails is tried again with plain kernels, which tells whether the fault is in a call of a library."""
        pool = Pool("gpu_cases.py", self.environment, min(harness.CORES, MOST_PROCESSES), limit)
        outcomes = pool.run(method, cases, deadline)
        failed = [place for place, outcome in enumerate(outcomes) if outcome.status == FAILED]
        plain = dataclasses.replace(pool, environment={**self.environment, "HEADRACE_CUDA_LIBRARIES": "0"})
        for place, again in zip(failed, plain.run(method, [cases[place] for place in failed], deadline), strict=True):
            if again.status == PASSED:
                outcomes[place].detail += " (it passed with HEADRACE_CUDA_LIBRARIES=0)"
        return outcomes

    def time_workloads(self, specs: Sequence[str]) -> None:
        engines = [*PEERS, "headrace"]
        if importlib.util.find_spec("torch") is None:
            self.report.gaps.append("The race with PyTorch, which is not installed")
            engines = ["headrace"]
        for first in range(0, len(specs), RACED_TOGETHER):
            some = specs[first : first + RACED_TOGETHER]
            if self.left() < LEAST_RACE_SECONDS:
                self.report.gaps.append(f"Timing {', '.join(some)}: out of time")
                continue
            self.announce(f"timing {', '.join(some)}")
            self.report.timings |= race(some, engines, self.args.precision, self.deadline(1))


def main() -> int:
    parser = argparse.ArgumentParser("run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    harness.add_workloads(parser, [], training=True)
    parser.add_argument("--ops", type=re.compile, default="", metavar="REGEX", help="only the rows whose op starts so")
    parser.add_argument("--precision", choices=TOLERANCES, default="float32", help="of the race (%(default)s)")
    parser.add_argument("--seconds", type=harness.positive, default=450, help="the time for it all (%(default)s)")
    parser.add_argument("--out", type=Path, default=os.environ.get("OUT", "."), metavar="FOLDER", help="($OUT, or .)")
    args = parser.parse_intermixed_args()
    if sys.version_info[:2] != (3, 12):
        parser.error(f"the bundle is built for Python 3.12, and this is {sys.version.split()[0]}: set PYTHON")
    args.out.mkdir(parents=True, exist_ok=True)

    check = Check(args)
    check.run()
    check.save()
    print(check.report.markdown(), end="")
    return 0 if check.report.is_clean() else 1


if __name__ == "__main__":
    sys.exit(main())
