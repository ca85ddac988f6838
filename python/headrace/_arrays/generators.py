"""Tensors made from a few parameters."""

import builtins
import math
from typing import Any

import numpy as np

from headrace import _dtypes
from headrace._arrays import shapes
from headrace._arrays.arguments import as_sizes, as_type, positive_axis
from headrace._build import constant, convert_to_tensor, is_tensor, op
from headrace._dtypes import DType, as_dtype
from headrace._scopes import name_scope
from headrace._shapes import TensorShape
from headrace._tensor import Tensor, TensorLike

_LARGEST_CONSTANT = 1000  # elements; more would only make the graph large


def fill(dims: TensorLike, value: TensorLike, name: str | None = None) -> Tensor:
    return op("Fill", dims, value, name=name)


def _element(number: int, dtype: DType) -> Any:
    return b"" if dtype == _dtypes.string and number == 0 else np.array(number, dtype.as_numpy_dtype)


def _filled(shape: TensorLike, number: int, dtype: DType, scope: str) -> Tensor:
    if isinstance(shape, TensorShape) and shape.is_fully_defined():
        shape = shape.as_list()
    if isinstance(shape, list | tuple):  # programs from Python 2 write zeros([n / 2])
        shape = [int(size) if isinstance(size, float) and size.is_integer() else size for size in shape]
    plain = isinstance(shape, list | tuple) and all(isinstance(size, int) and size >= 0 for size in shape)
    if plain and math.prod(shape) < _LARGEST_CONSTANT:
        return constant(np.full(shape, _element(number, dtype), dtype.as_numpy_dtype), dtype, name=scope)
    sizes = as_sizes(shape, "shape_as_tensor")
    if sizes.shape.rank == 0:
        sizes = shapes.reshape(sizes, [1])
    return fill(sizes, constant(_element(number, dtype), dtype), scope)


def zeros(shape: TensorLike, dtype: Any = _dtypes.float32, name: str | None = None) -> Tensor:
    with name_scope(name, "zeros", [shape]) as scope:
        return _filled(shape, 0, as_dtype(dtype), scope)


def ones(shape: TensorLike, dtype: Any = _dtypes.float32, name: str | None = None) -> Tensor:
    with name_scope(name, "ones", [shape]) as scope:
        return _filled(shape, 1, as_dtype(dtype), scope)


def _filled_like(tensor: TensorLike, number: int, dtype: Any, optimize: bool, scope: str) -> Tensor:
    x = convert_to_tensor(tensor, name="tensor")
    if x.dtype == _dtypes.variant and dtype is None and number == 0:
        return op("ZerosLike", x, name=scope)
    shape = x.shape if optimize and x.shape.is_fully_defined() else shapes.shape(x)
    return _filled(shape, number, x.dtype if dtype is None else as_dtype(dtype), scope)


def zeros_like(tensor: TensorLike, dtype: Any = None, name: str | None = None, optimize: bool = True) -> Tensor:
    with name_scope(name, "zeros_like", [tensor]) as scope:
        return _filled_like(tensor, 0, dtype, optimize, scope)


def ones_like(tensor: TensorLike, dtype: Any = None, name: str | None = None, optimize: bool = True) -> Tensor:
    with name_scope(name, "ones_like", [tensor]) as scope:
        return _filled_like(tensor, 1, dtype, optimize, scope)


_WIDTHS = [_dtypes.int32, _dtypes.int64, _dtypes.float16, _dtypes.bfloat16, _dtypes.float32, _dtypes.float64]


def range(
    start: TensorLike, limit: TensorLike = None, delta: TensorLike = 1, dtype: Any = None, name: str | None = "range"
) -> Tensor:
    """Without a `dtype`, the result has the widest type of the three."""
    if limit is None:
        start, limit = 0, start
    with name_scope(name, "Range", [start, limit, delta]) as scope:
        named = {"start": start, "limit": limit, "delta": delta}
        bounds = [convert_to_tensor(value, name=key, preferred_dtype=dtype) for key, value in named.items()]
        if dtype is None:
            dtype = max((x.dtype for x in bounds), key=lambda kind: _WIDTHS.index(kind) if kind in _WIDTHS else -1)
        return op("Range", *(as_type(x, dtype) for x in bounds), name=scope)


def linspace(start: TensorLike, stop: TensorLike, num: TensorLike, name: str | None = None, axis: int = 0) -> Tensor:
    """`num` values from `start` to `stop`, both included, along a new axis. Integers give float64."""
    with name_scope(name, "linspace", [start, stop, num]) as scope:
        first = convert_to_tensor(start, name="start", preferred_dtype=stop.dtype if is_tensor(stop) else None)
        dtype = _dtypes.float64 if first.dtype.is_integer else first.dtype
        first, last = as_type(first, dtype), as_type(stop, dtype)
        rank = shapes.broadcast_static_shape(first.shape, last.shape).rank
        if not rank:
            return op("LinSpace", first, last, num, name=scope)
        axis = positive_axis(axis, rank + 1)
        share = op("LinSpace", 0, 1, num, T=dtype)
        share = shapes.reshape(share, [num if place == axis else 1 for place in builtins.range(rank + 1)])
        both = shapes.broadcast_dynamic_shape(shapes.shape(first), shapes.shape(last))
        first, last = (shapes.expand_dims(shapes.broadcast_to(x, both), axis) for x in (first, last))
        return op("AddV2", first * (1 - share), last * share, name=scope)


lin_space = linspace


def one_hot(
    indices: TensorLike,
    depth: TensorLike,
    on_value: TensorLike = None,
    off_value: TensorLike = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "one_hot", [indices, depth, on_value, off_value]) as scope:
        named = {"on_value": on_value, "off_value": off_value}
        given = {key: convert_to_tensor(x, None, key, dtype) for key, x in named.items() if x is not None}
        kind = as_dtype(dtype) if dtype is not None else next((x.dtype for x in given.values()), _dtypes.float32)
        if kind == _dtypes.string and len(given) < 2:
            raise TypeError("one_hot needs both on_value and off_value for strings")
        defaults = {"on_value": 1, "off_value": 0}
        on, off = (given[key] if key in given else constant(_element(n, kind), name=key) for key, n in defaults.items())
        return op("OneHot", indices, depth, on, off, T=kind, axis=axis, name=scope)


def sequence_mask(
    lengths: TensorLike, maxlen: TensorLike = None, dtype: Any = _dtypes.bool, name: str | None = None
) -> Tensor:
    """mask[..., i] says whether i < lengths[...]."""
    with name_scope(name, "SequenceMask", [lengths, maxlen]):
        lengths = convert_to_tensor(lengths)
        if maxlen is None:
            maxlen = op("Maximum", op("Max", shapes.reshape(lengths, [-1]), 0), 0)
        maxlen = convert_to_tensor(maxlen)
        if maxlen.shape.rank not in (0, None):
            raise ValueError(f"maxlen must be a scalar, but has shape {maxlen.shape}")
        return as_type(
            range(maxlen, dtype=maxlen.dtype) < as_type(shapes.expand_dims(lengths, -1), maxlen.dtype), dtype
        )


def meshgrid(*args: TensorLike, indexing: str = "xy", name: str | None = "meshgrid") -> list[Tensor]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    with name_scope(name, "meshgrid", args):
        vectors = [convert_to_tensor(x) for x in args]
        axes = list(builtins.range(len(vectors)))
        if indexing == "xy":
            axes[:2] = axes[1::-1]
        grid = [shapes.size(vectors[axis]) for axis in axes]
        return [
            shapes.broadcast_to(shapes.reshape(x, [-1] + [1] * (len(axes) - 1 - axis)), grid)
            for x, axis in zip(vectors, axes, strict=True)
        ]
