"""Markdown tables that are also aligned for a terminal, and can be printed a row at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

MISSING = "-"


def microseconds(seconds: float | None) -> str:
    return MISSING if seconds is None else f"{seconds * 1e6:,.{1 if seconds < 1e-4 else 0}f}"


def times(ratio: float | None) -> str:
    return MISSING if ratio is None else f"{ratio:.2f}"


class Table:
    """The first column holds `names`, and the others hold figures."""

    def __init__(self, columns: Sequence[str], names: Iterable[str]) -> None:
        self.columns = columns
        self.widths = [max(map(len, [columns[0], *names])), *(max(len(column), 8) for column in columns[1:])]

    def row(self, name: str, *cells: str) -> str:
        padded = (cell.rjust(width) for cell, width in zip(cells, self.widths[1:], strict=True))
        return f"| {' | '.join([name.ljust(self.widths[0]), *padded])} |"

    def head(self) -> str:
        rules = ["-" * (self.widths[0] + 2), *("-" * (width + 1) + ":" for width in self.widths[1:])]
        return f"{self.row(*self.columns)}\n|{'|'.join(rules)}|"
