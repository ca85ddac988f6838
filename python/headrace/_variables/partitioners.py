"""Partitioners: functions from a variable's `shape` and `dtype` to its number of parts along each axis."""

import math
from collections.abc import Callable
from typing import Any

from headrace import _dtypes
from headrace._dtypes import as_dtype
from headrace._shapes import ShapeLike, TensorShape

Partitioner = Callable[..., list[int]]


def fixed_size_partitioner(num_shards: int, axis: int = 0) -> Partitioner:
    """That many parts, or one for each index of the axis if it is shorter."""
    _check_positive(num_shards=num_shards)
    return _along(axis, 1, lambda _length, _size: num_shards)


def variable_axis_size_partitioner(
    max_shard_bytes: int, axis: int = 0, bytes_per_string_element: int = 16, max_shards: int | None = None
) -> Partitioner:
    """The fewest parts of at most `max_shard_bytes`, as far as the axis and `max_shards` allow."""
    _check_positive(max_shard_bytes=max_shard_bytes, max_shards=max_shards or 1)

    def count(length: int, size: int) -> int:
        rows = max(1, max_shard_bytes * length // size)
        return min(math.ceil(length / rows), max_shards or length)

    return _along(axis, bytes_per_string_element, count)


def min_max_variable_partitioner(
    max_partitions: int = 1, axis: int = 0, min_slice_size: int = 256 << 10, bytes_per_string_element: int = 16
) -> Partitioner:
    """A part for each `min_slice_size` bytes or the rest of them, up to `max_partitions`."""
    _check_positive(max_partitions=max_partitions, min_slice_size=min_slice_size)
    return _along(axis, bytes_per_string_element, lambda _, size: min(math.ceil(size / min_slice_size), max_partitions))


def _check_positive(**values: int) -> None:
    for name, value in values.items():
        if value < 1:
            raise ValueError(f"{name} must be positive, not {value}")


def _along(axis: int, string_bytes: int, count: Callable[[int, int], int]) -> Partitioner:
    """`count` takes the length of the axis and the bytes of the whole."""

    def partitioner(shape: ShapeLike, dtype: Any = _dtypes.float32) -> list[int]:
        known = TensorShape(shape)
        known.assert_is_fully_defined()
        sizes = [int(size) for size in known]
        if not -len(sizes) <= axis < len(sizes):
            raise ValueError(f"Cannot partition a variable of shape {known} along axis {axis}")
        element = string_bytes if as_dtype(dtype) == _dtypes.string else as_dtype(dtype).size
        counts = [1] * len(sizes)
        counts[axis] = max(1, min(int(count(sizes[axis], max(1, math.prod(sizes) * element))), sizes[axis]))
        return counts

    return partitioner
