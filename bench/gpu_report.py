"""What gpu_check.py found, as Markdown and as JSON."""

from __future__ import annotations

import collections
import dataclasses
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engines import ENGINES
from gpu_processes import FAILED, PASSED, SKIPPED, Outcome
from gpu_race import Timing
from tables import MISSING, Table, microseconds, times

EAGER, COMPILED = PEERS = "torch-gpu-eager", "torch-gpu"

# On an H100, Headrace is to be so many times as fast as this peer.
TARGETS = {
    "mlp": (EAGER, 2), "small_ops": (EAGER, 2), "encoder": (EAGER, 2), "train_gpt": (EAGER, 2),
    "resnet50:batch=64": (COMPILED, 1),
}  # fmt: skip
MOST_LISTED = 40


@dataclass
class Report:
    precision: str
    devices: str = ""  # as `headrace devices` prints them
    device: str = ""  # the one that was checked
    is_virtual: bool = False
    rows: list[Outcome] = field(default_factory=list)
    workloads: list[Outcome] = field(default_factory=list)
    timings: dict[str, Timing] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)  # whole parts that could not run, and why
    seconds: float = 0

    def is_clean(self) -> bool:
        """Whether all ran, and all was right. A missed target is no fault."""
        return not (
            self.gaps
            or any(outcome.status != PASSED for outcome in self.rows + self.workloads)
            or any(outcome.on_cpu or not outcome.on_gpu for outcome in self.workloads)
            or any(timing.errors for timing in self.timings.values())
        )

    def save(self, folder: Path) -> None:
        (folder / "gpu-report.json").write_text(json.dumps(dataclasses.asdict(self), indent=1))
        (folder / "gpu-report.md").write_text(self.markdown())

    def markdown(self) -> str:
        parts = ["# Headrace on " + (self.device or "no GPU"), f"```\n{self.devices.strip()}\n```"]
        if self.is_virtual:
            parts.append("**This is a virtual device, and not a GPU.** No CUDA code ran, and nothing was timed.")
        if self.rows:
            on_gpu = sum(row.on_gpu for row in self.rows)
            summary = f"{_counted(self.rows)}. Of those that passed, {on_gpu} ran on the device."
            parts += ["## The op table", summary, _listed(_problems(self.rows))]
        if self.workloads:
            rows = [[each.name, each.status, _where(each)] for each in self.workloads]
            parts += ["## Workloads, against the CPU", _table(["workload", "answers", "ran on"], rows)]
            parts.append(_listed(_problems(self.workloads)))
        if self.timings:
            errors = [f"{spec}: {error}" for spec, each in self.timings.items() for error in each.errors.values()]
            parts += ["## Speed", self._speed(), self._caption(), _listed(errors)]
        if self.gaps:
            parts += ["## Not run", _listed(self.gaps)]
        verdict = "All checks passed" if self.is_clean() else "Some checks failed or did not run"
        return "\n\n".join(filter(None, [*parts, f"{verdict}, in {self.seconds:.0f} s."])) + "\n"

    def _speed(self) -> str:
        titles = [ENGINES[engine].title for engine in ("headrace", *PEERS)]
        rows = []
        for spec, timing in self.timings.items():
            own = timing.seconds.get("headrace")
            ratios = {peer: timing.seconds[peer] / own for peer in PEERS if own and peer in timing.seconds}
            target = verdict = MISSING
            if spec in TARGETS:
                peer, least = TARGETS[spec]
                target = f"{least}x {ENGINES[peer].title}"
                verdict = "not measured" if peer not in ratios else "met" if ratios[peer] >= least else "missed"
            figures = [microseconds(timing.seconds.get(engine)) for engine in ("headrace", *PEERS)]
            rows.append([spec, *figures, *(times(ratios.get(peer)) for peer in PEERS), target, verdict])
        return _table(["workload", *titles, "x eager", "x compile", "target", "verdict"], rows)

    def _caption(self) -> str:
        versions = {each.versions[peer] for each in self.timings.values() for peer in PEERS if peer in each.versions}
        return (
            f"Microseconds per call, from feeds on the host to results on the host, in {self.precision} on all sides. "
            "The targets are for an H100."
            + "".join(f" PyTorch {each} runs the same ops, and compiles in its default mode." for each in versions)
        )


def _counted(outcomes: Sequence[Outcome]) -> str:
    counts = collections.Counter(outcome.status for outcome in outcomes)
    return ", ".join(f"{counts[status]} {status}" for status in (PASSED, FAILED, SKIPPED))


def _where(outcome: Outcome) -> str:
    if outcome.status != PASSED:
        return MISSING
    if not outcome.on_gpu:
        return "the CPU"
    return "the device" + (f", but for {', '.join(outcome.on_cpu)}" if outcome.on_cpu else "")


def _problems(outcomes: Sequence[Outcome]) -> list[str]:
    return [f"{o.name} {o.status}: {o.detail}" for status in (FAILED, SKIPPED) for o in outcomes if o.status == status]


def _listed(items: Sequence[str]) -> str:
    rest = [f"and {len(items) - MOST_LISTED} more: see gpu-report.json"] * (len(items) > MOST_LISTED)
    return "\n".join(f"- {item}" for item in [*items[:MOST_LISTED], *rest])


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    table = Table(columns, [])
    table.widths = [max(map(len, cells)) for cells in zip(columns, *rows, strict=True)]
    return "\n".join([table.head(), *(table.row(*row) for row in rows)])
