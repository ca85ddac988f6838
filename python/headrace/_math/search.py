"""Finding and ordering elements."""

import operator
from typing import Any, NamedTuple

from headrace import _dtypes
from headrace._arrays.arguments import alike, either
from headrace._build import convert_to_tensor, get_static_value, node, op
from headrace._math import pointwise
from headrace._math.reductions import all_axes, reduce_all, reduce_prod
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


class TopKV2(NamedTuple):
    values: Tensor
    indices: Tensor


class Unique(NamedTuple):
    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]  # hides tuple.count, as in TensorFlow


class ListDiff(NamedTuple):
    out: Tensor
    idx: Tensor


def arg_max(
    input: TensorLike, dimension: TensorLike, output_type: Any = _dtypes.int64, name: str | None = None
) -> Tensor:
    return op("ArgMax", input, dimension, output_type=output_type, name=name)


def arg_min(
    input: TensorLike, dimension: TensorLike, output_type: Any = _dtypes.int64, name: str | None = None
) -> Tensor:
    return op("ArgMin", input, dimension, output_type=output_type, name=name)


def _first_by_default(axis: TensorLike, dimension: TensorLike) -> TensorLike:
    given = either(axis=axis, dimension=dimension)
    return 0 if given is None else given


def argmax(
    input: TensorLike,
    axis: TensorLike = None,
    name: str | None = None,
    dimension: TensorLike = None,
    output_type: Any = _dtypes.int64,
) -> Tensor:
    return arg_max(input, _first_by_default(axis, dimension), output_type, name)


def argmin(
    input: TensorLike,
    axis: TensorLike = None,
    name: str | None = None,
    dimension: TensorLike = None,
    output_type: Any = _dtypes.int64,
) -> Tensor:
    return arg_min(input, _first_by_default(axis, dimension), output_type, name)


def top_k(
    input: TensorLike, k: TensorLike = 1, sorted: bool = True, index_type: Any = _dtypes.int32, name: str | None = None
) -> TopKV2:
    """The largest elements along the last axis, and their places. Equal ones keep their order."""
    if isinstance(index_type, str) and name is None and not hasattr(_dtypes, index_type):
        index_type, name = _dtypes.int32, index_type  # TensorFlow 1 has the name in this place
    return TopKV2(*node("TopKV2", input, k, sorted=sorted, index_type=index_type, name=name).outputs)


def in_top_k(predictions: TensorLike, targets: TensorLike, k: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "in_top_k", [predictions, targets]):
        return op("InTopKV2", predictions, targets, k)


def _sorted(values: TensorLike, axis: TensorLike, direction: str, output: int) -> Tensor:
    """The values in order if `output` is 0, and their places if it is 1."""
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction must be 'ASCENDING' or 'DESCENDING', not {direction!r}")
    x = convert_to_tensor(values, name="values")
    if (known := get_static_value(axis)) is None:
        raise ValueError(f"The axis to sort along must be a constant, not {axis!r}")
    axis, rank = operator.index(known), x.shape.rank
    if rank is not None and not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for shape {x.shape}")

    def swap(tensor: Tensor) -> Tensor:
        if axis == -1 or axis + 1 == rank:
            return tensor
        axes = all_axes(x)
        order = op("SelectV2", pointwise.equal(axes, axes[-1]), axes[axis], axes)
        return op("Transpose", tensor, op("SelectV2", pointwise.equal(axes, axes[axis]), axes[-1], order))

    def flip(tensor: Tensor) -> Tensor:
        # Negation would overflow for the lowest integer, and wrap for unsigned ones.
        return tensor if direction == "DESCENDING" else ~tensor if x.dtype.is_integer else -tensor

    found = top_k(swap(flip(x)), op("Shape", x)[axis])
    result = swap(found.indices if output else flip(found.values))
    result.set_shape(x.shape)
    return result


def sort(values: TensorLike, axis: TensorLike = -1, direction: str = "ASCENDING", name: str | None = None) -> Tensor:
    with name_scope(name, "sort", [values]):
        return _sorted(values, axis, direction, 0)


def argsort(
    values: TensorLike,
    axis: TensorLike = -1,
    direction: str = "ASCENDING",
    stable: bool = False,  # noqa: ARG001 - it always is
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "argsort", [values]):
        return _sorted(values, axis, direction, 1)


def searchsorted(
    sorted_sequence: TensorLike,
    values: TensorLike,
    side: str = "left",
    out_type: Any = _dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Where each value would go in the matching row of `sorted_sequence`: before its equals, or after them."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    with name_scope(name, "searchsorted", [sorted_sequence, values]) as scope:
        both = alike(sorted_sequence, values, ["sorted_sequence", "values"])
        shapes = [op("Shape", x) for x in both]
        rows = [op("Reshape", x, [reduce_prod(s[:-1]), s[-1]]) for x, s in zip(both, shapes, strict=True)]
        places = op("LowerBound" if side == "left" else "UpperBound", *rows, out_type=out_type)
        return op("Reshape", places, shapes[1], name=scope)


def unique(x: TensorLike, out_idx: Any = _dtypes.int32, name: str | None = None) -> Unique:
    """The distinct elements of a vector in order of appearance, and where each element is among them."""
    return Unique(*node("Unique", x, out_idx=out_idx, name=name).outputs)


def unique_with_counts(x: TensorLike, out_idx: Any = _dtypes.int32, name: str | None = None) -> UniqueWithCounts:
    return UniqueWithCounts(*node("UniqueWithCounts", x, out_idx=out_idx, name=name).outputs)


def setdiff1d(x: TensorLike, y: TensorLike, index_dtype: Any = _dtypes.int32, name: str | None = None) -> ListDiff:
    """The elements of `x` that are not in `y`, and their places."""
    return ListDiff(*node("ListDiff", x, y, out_idx=index_dtype, name=name).outputs)


def _in_order(comparison: pointwise.Binary, x: TensorLike) -> Tensor:
    flat = op("Reshape", x, [-1])
    return reduce_all(comparison(flat[:-1], flat[1:]))


def is_non_decreasing(x: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "is_non_decreasing", [x]):
        return _in_order(pointwise.less_equal, x)


def is_strictly_increasing(x: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "is_strictly_increasing", [x]):
        return _in_order(pointwise.less, x)
