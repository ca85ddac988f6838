"""Writes the table and the chart of a run that `./dev bench --json FILE` saved."""

from __future__ import annotations

import argparse
import html
import json
import math
import os
import platform
import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from engines import ENGINES
from tables import Table, microseconds, times


@dataclass
class Results:
    machine: str
    threads: int
    rounds: int
    engines: list[str]
    versions: dict[str, str] = field(default_factory=dict)
    seconds: dict[str, dict[str, float]] = field(default_factory=dict)  # per call, by workload and engine

    def best_peer(self, spec: str) -> str | None:
        peers = {engine: seconds for engine, seconds in self.seconds[spec].items() if engine != "headrace"}
        return min(peers, key=peers.__getitem__, default=None)

    def ratio(self, spec: str) -> float | None:
        seconds, peer = self.seconds[spec], self.best_peer(spec)
        return seconds[peer] / seconds["headrace"] if peer and "headrace" in seconds else None

    def table(self, specs: Iterable[str]) -> Table:
        return Table(["workload", *(ENGINES[engine].title for engine in self.engines), "ratio"], specs)

    def cells(self, spec: str) -> list[str]:
        seconds = self.seconds[spec]
        return [spec, *(microseconds(seconds.get(engine)) for engine in self.engines), times(self.ratio(spec))]

    def caption(self) -> str:
        peers = ", ".join(f"{ENGINES[name].title} {v}" for name, v in self.versions.items() if name != "headrace")
        text = (
            f"Times are µs per call, the median of {self.rounds} alternating rounds on {self.threads} threads. "
            f"The ratio is the best peer's time over Headrace's. Machine: {self.machine}. Peers: {peers or 'none'}."
        )
        return textwrap.fill(text, 120)


def this_machine() -> str:
    listed = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    flags = listed.get("flags", "").split()
    simd = "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else "no AVX2"
    return f"{len(os.sched_getaffinity(0))} cores of {listed.get('model name', platform.machine())} ({simd})"


def markdown(results: Results) -> str:
    table = results.table(results.seconds)
    rows = (table.row(*results.cells(spec)) for spec in results.seconds)
    return "\n".join([table.head(), *rows, "", results.caption(), ""])


def svg(results: Results) -> str:
    """A bar for each ratio, from 1 on a logarithmic axis, so that twice as fast and twice as slow are equally long."""
    ratios = {spec: ratio for spec in results.seconds if (ratio := results.ratio(spec))}
    low = math.floor(math.log2(min([1, *ratios.values()])))
    high = math.ceil(math.log2(max([2, *ratios.values()])))
    left, span, top, pitch = 24 + 8 * max(map(len, ratios), default=0), 400, 56, 24
    width, bottom = left + span + 170, top + pitch * len(ratios)

    def x_of(ratio: float) -> float:
        return round(left + span * (math.log2(ratio) - low) / (high - low), 1)

    def text(x: float, y: float, words: str, style: str = "") -> str:
        return f'<text x="{x:g}" y="{y:g}"{style}>{html.escape(words, quote=False)}</text>'

    grey, title = ' fill="#59636e"', "Headrace's speed over that of the fastest peer"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 32}" '
        f'viewBox="0 0 {width} {bottom + 32}" font-family="sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{title}</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(12, 24, title, ' font-size="15" font-weight="bold"'),
        text(12, 43, f"Above 1, Headrace is faster. {results.machine}.", grey),
    ]
    for tick in (2.0**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{x_of(tick)} {top}V{bottom}" stroke="{"#59636e" if tick == 1 else "#e4e8ec"}"/>')
        parts.append(text(x_of(tick), bottom + 18, f"{tick:g}", f' text-anchor="middle"{grey}'))
    for row, (spec, ratio) in enumerate(ratios.items()):
        y, (start, end) = top + pitch * row, sorted([x_of(1), x_of(ratio)])
        colour = "#2b6cb0" if ratio >= 1 else "#c05621"
        parts.append(text(left - 10, y + 16, spec, ' text-anchor="end"'))
        parts.append(f'<rect x="{start}" y="{y + 4}" width="{end - start:.1f}" height="16" fill="{colour}"/>')
        parts.append(text(end + 6, y + 16, times(ratio), ' font-weight="bold"'))
        parts.append(text(end + 56, y + 16, ENGINES[results.best_peer(spec) or ""].title, grey))
    return "\n".join([*parts, "</svg>", ""])


def add_outputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="write the table, the machine and the versions")
    parser.add_argument("--svg", type=Path, metavar="FILE", help="write a chart of the ratios")


def write_outputs(results: Results, args: argparse.Namespace) -> None:
    for path, writer in ((args.markdown, markdown), (args.svg, svg)):
        if path:
            path.write_text(writer(results), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench report", description=__doc__)
    parser.add_argument("json", type=Path, metavar="FILE")
    add_outputs(parser)
    args = parser.parse_args()
    try:
        results = Results(**json.loads(args.json.read_text()))
    except (OSError, ValueError, TypeError) as error:
        parser.error(f"{args.json} is not a saved run: {error}")
    print(markdown(results), end="")
    write_outputs(results, args)


if __name__ == "__main__":
    main()
