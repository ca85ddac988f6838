"""Datasets of what Python generators yield."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from headrace import _dtypes
from headrace._build import convert_to_tensor, op
from headrace._data import structure
from headrace._data.functions import trace
from headrace._data.structure import TensorSpec
from headrace._py_func import py_func
from headrace._shapes import TensorShape
from headrace._tensor import Tensor


class _Passes:
    """The generators that are under way, each known by a number."""

    def __init__(self, generator: Callable[..., Iterable[Any]], specs: Any) -> None:
        self._generator, self._specs = generator, specs
        self._numbers = itertools.count()
        self._running: dict[int, Iterator[Any]] = {}

    def begin(self, *args: Any) -> int:
        number = next(self._numbers)
        self._running[number] = iter(self._generator(*args))
        return number

    def advance(self, number: int) -> list[Any]:
        element = next(self._running[number])
        values = structure.leaves(self._specs, element)
        return list(map(_checked, values, structure.leaves(self._specs)))

    def end(self, number: int) -> int:
        self._running.pop(number, None)
        return number


def _checked(value: Any, spec: TensorSpec) -> Any:
    try:
        array = np.asarray(value, spec.dtype.as_numpy_dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"The generator yielded {value!r} where {spec.dtype.name} was expected: {error}") from None
    if not spec.shape.is_compatible_with(array.shape):
        raise ValueError(f"The generator yielded an element of shape {array.shape} where {spec.shape} was expected")
    return array


def generated(generator: Callable[..., Iterable[Any]], specs: Any, args: Iterable[Any]) -> Tensor:
    if not callable(generator):
        raise TypeError(f"from_generator takes a function that returns an iterable, not {generator!r}")
    passes, tensors = _Passes(generator, specs), [convert_to_tensor(arg, name="args") for arg in args]
    dtypes = [spec.dtype for spec in structure.leaves(specs)]
    number = TensorSpec(TensorShape(None), _dtypes.int64)
    functions = {
        "init_func": trace(lambda: py_func(passes.begin, tensors, number.dtype), (), "begin"),
        "next_func": trace(lambda n: py_func(passes.advance, [n], dtypes), number, "generator"),
        "finalize_func": trace(lambda n: py_func(passes.end, [n], number.dtype), number, "end"),
    }
    closures: dict[str, Any] = {role: traced.closure for role, traced in functions.items()}
    captures = [traced.captures for traced in functions.values()]
    return op("GeneratorDataset", *captures, **closures, **structure.attrs_of(specs))
