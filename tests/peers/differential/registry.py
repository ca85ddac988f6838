"""The drawers and the known differences that the `cases_*.py` files declare, and the cases that they give."""

import collections
import dataclasses
import functools
import importlib
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tests.peers.differential.comparing import close


@dataclasses.dataclass
class Case:
    """`case[name]` is an input or an attr of the op under test. An input that another node computes is None."""

    op: str
    seed: int
    graph_def: bytes  # lacks the nodes of the inputs
    inputs: dict  # arrays, by the names of those nodes
    fetches: list
    targets: list
    setup: list = dataclasses.field(default_factory=list)  # targets of an earlier run
    arguments: dict = dataclasses.field(default_factory=dict)
    spoiled: str = ""  # what was changed
    listing: str = ""

    def __getitem__(self, name):
        return self.arguments[name]

    def __str__(self):
        with np.printoptions(threshold=60, edgeitems=2, linewidth=200):
            inputs = [
                f"  {name} = {x.dtype}{list(x.shape)} {' '.join(str(x).split())}" for name, x in self.inputs.items()
            ]
        title = f"{self.op}, seed {self.seed}" + (f", with {self.spoiled} spoiled" if self.spoiled else "")
        return "\n".join([title, *inputs, self.listing])


@dataclasses.dataclass
class Drawer:
    draw: Callable
    compare: Callable


@dataclasses.dataclass
class Known:
    reason: str
    when: Callable | None
    ours: str | None
    theirs: str | None

    def covers(self, case, ours, theirs):
        """An outcome is a list of results, or the text of an error."""
        for pattern, outcome in [(self.ours, ours), (self.theirs, theirs)]:
            if pattern is not None and not (isinstance(outcome, str) and re.search(pattern, outcome)):
                return False
        return self.when is None or bool(self.when(case))


_drawers, _known = collections.defaultdict(list), collections.defaultdict(list)


def draws(*ops, compare=None):
    """Declares a drawer. Each of `ops` may be several names with spaces between."""

    def declare(function):
        for op in " ".join(ops).split():
            _drawers[op].append(Drawer(function, compare or close()))
        return function

    return declare


def known(ops, reason, *, when=None, ours=None, theirs=None):
    """Declares a difference that is no fault of ours. `ops` is a name, or several with spaces between."""
    assert when or ours or theirs, "say which cases are meant"
    for op in ops.split():
        _known[op].append(Known(reason, when, ours, theirs))


@functools.cache
def drawn_ops():
    for file in sorted(Path(__file__).parent.glob("cases_*.py")):
        importlib.import_module(f"{__package__}.{file.stem}")
    return sorted(_drawers)


def drawer_of(op, seed):
    assert op in drawn_ops()
    return _drawers[op][seed % len(_drawers[op])]


def is_known(case, ours, theirs):
    return any(difference.covers(case, ours, theirs) for difference in _known[case.op])
