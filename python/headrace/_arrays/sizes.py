"""Sizes and ranks that are ints where they are known, and otherwise int32 tensors."""

from typing import Any

from headrace._arrays.shapes import shape
from headrace._build import is_tensor, op
from headrace._tensor import Tensor


def rank_of(x: Tensor) -> Any:
    return op("Rank", x) if x.shape.rank is None else x.shape.rank


def size_along(x: Tensor, axis: int) -> Any:
    known = x.shape[axis].value
    return op("Shape", x)[axis] if known is None else known


def sizes_of(x: Tensor) -> list[Any]:
    """The rank must be known."""
    known = x.shape.as_list()
    if None not in known:
        return known
    measured = shape(x)
    return [measured[axis] if size is None else size for axis, size in enumerate(known)]


def at_least(a: Any, b: Any) -> Any:
    """The larger of two sizes."""
    return op("Maximum", a, b) if is_tensor(a) or is_tensor(b) else max(a, b)


def without_spare_axis(x: Tensor, rank: Any) -> Tensor:
    """Drops a last axis of size 1, if that leaves `rank` axes."""
    if x.shape.rank == 0 or not x.shape[-1].is_compatible_with(1):
        return x
    if x.shape.rank is not None and not is_tensor(rank):
        return op("Squeeze", x, squeeze_dims=[-1]) if x.shape.rank == rank + 1 else x
    sizes, own = op("Shape", x), op("Rank", x)
    is_spare = op("Equal", own, rank + 1) & op("Equal", op("Prod", sizes[-1:], 0), 1)
    return op("Reshape", x, op("Slice", sizes, [0], [op("SelectV2", is_spare, rank, own)]))
