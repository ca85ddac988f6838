"""Names that programs of the period use, and that Python, NumPy and SciPy have since dropped.

Only what is absent is added, so no code that works without them behaves otherwise.
"""

import collections
import collections.abc
import inspect
import math
import operator
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

MOVED_MODULES = dict.fromkeys(["scipy.sparse.linalg.eigen", "scipy.sparse.linalg.eigen.arpack"], "scipy.sparse.linalg")


class _ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def _getargspec(function: Callable[..., Any]) -> _ArgSpec:
    return _ArgSpec(*inspect.getfullargspec(function)[:4])


_NUMPY = {
    "float": float, "int": int, "complex": complex, "object": object, "str": str, "unicode": str,
    "bool8": np.bool_, "int0": np.intp, "float_": np.float64, "complex_": np.complex128, "string_": np.bytes_,
    "unicode_": np.str_, "Inf": np.inf, "Infinity": np.inf, "infty": np.inf, "PINF": np.inf, "NINF": -np.inf,
    "NaN": np.nan, "NAN": np.nan, "product": np.prod, "cumproduct": np.cumprod, "alltrue": np.all, "sometrue": np.any,
    "round_": np.round, "row_stack": np.vstack, "trapz": np.trapezoid, "mat": np.asmatrix, "math": math,
    "asscalar": operator.methodcaller("item"), "asfarray": lambda a, dtype=np.float64: np.asarray(a, dtype),
    "in1d": lambda ar1, ar2, *args, **kwargs: np.isin(ar1, ar2, *args, **kwargs).ravel(),
}  # fmt: skip
_ABSTRACT = [
    "Callable", "Container", "Hashable", "Iterable", "Iterator", "Mapping", "MutableMapping", "MutableSequence",
    "MutableSet", "Sequence", "Set", "Sized",
]  # fmt: skip


def restore() -> None:
    owners: list[tuple[object, dict[str, Any]]] = [
        (np, _NUMPY),
        (collections, {name: getattr(collections.abc, name) for name in _ABSTRACT}),
        (time, {"clock": time.process_time}),
        (inspect, {"getargspec": _getargspec}),
        (threading.Thread, {"isAlive": threading.Thread.is_alive}),
    ]
    for owner, names in owners:
        for name in names.keys() - vars(owner).keys():
            setattr(owner, name, names[name])
