"""Joining, splitting, repeating and padding."""

import numbers
from typing import Any

import numpy as np

from headrace import _dtypes
from headrace._arrays import generators
from headrace._arrays.arguments import as_type, positive_axis
from headrace._arrays.shapes import broadcast_to, expand_dims, reshape, shape
from headrace._arrays.sizes import sizes_of
from headrace._build import convert_to_tensor, get_static_value, node, op
from headrace._scopes import name_scope
from headrace._shapes import Dimension, TensorShape
from headrace._tensor import Tensor, TensorLike


def concat(values: Any, axis: TensorLike, name: str | None = "concat") -> Tensor:
    parts = list(values) if isinstance(values, list | tuple) else [values]
    if len(parts) == 1:
        return op("Identity", parts[0], name=name or "concat")
    parts = [part.as_list() if isinstance(part, TensorShape) else part for part in parts]
    return op("ConcatV2", parts, axis, name=name)


def stack(values: Any, axis: int = 0, name: str | None = "stack") -> Tensor:
    if axis == 0:
        return convert_to_tensor(values, name=name)
    return op("Pack", list(values), axis=axis, name=name)


def parallel_stack(values: Any, name: str | None = "parallel_stack") -> Tensor:
    return stack(values, name=name)


def unstack(value: TensorLike, num: int | None = None, axis: int = 0, name: str | None = "unstack") -> list[Tensor]:
    with name_scope(name, "Unpack", [value]) as scope:
        x = convert_to_tensor(value, name="value")
        if num is None and x.shape.rank is not None:
            num = x.shape[positive_axis(axis, x.shape.rank)].value
        if num is None:
            raise ValueError(f"Cannot infer num from shape {x.shape}")
        return node("Unpack", x, num=num, axis=axis, name=scope).outputs if num else []


def split(
    value: TensorLike,
    num_or_size_splits: TensorLike,
    axis: TensorLike = 0,
    num: int | None = None,
    name: str | None = "split",
) -> list[Tensor]:
    """Takes the number of equal parts, or their sizes, of which one may be -1."""
    if isinstance(num_or_size_splits, numbers.Integral | Dimension):
        return node("Split", axis, value, num_split=num_or_size_splits, name=name).outputs
    with name_scope(name, "SplitV", [value, num_or_size_splits]) as scope:
        sizes = convert_to_tensor(num_or_size_splits, name="size_splits")
        if sizes.shape.rank == 0:
            raise ValueError(f"The number of parts must be a Python integer, not {num_or_size_splits!r}")
        num = sizes.shape[0].value if num is None else num
        if num is None:
            raise ValueError(f"Cannot infer num from shape {sizes.shape}")
        return node("SplitV", value, sizes, axis, num_split=num, name=scope).outputs


def tile(input: TensorLike, multiples: TensorLike, name: str | None = None) -> Tensor:
    return op("Tile", input, multiples, name=name)


def repeat(input: TensorLike, repeats: TensorLike, axis: int | None = None, name: str | None = None) -> Tensor:
    """As in NumPy: `repeats` is one count for all slices along the axis, or one for each."""
    with name_scope(name, "Repeat", [input, repeats]):
        x, counts = convert_to_tensor(input), as_type(repeats, _dtypes.int32)
        if axis is None or x.shape.rank == 0:
            x, axis = reshape(x, [-1]), 0
        axis = positive_axis(axis, x.shape.rank)
        counts.shape.with_rank_at_most(1)
        if counts.shape.num_elements() == 1 and x.shape.rank is not None:
            count, sizes = reshape(counts, []), sizes_of(x)
            copies = broadcast_to(expand_dims(x, axis + 1), [*sizes[: axis + 1], count, *sizes[axis + 1 :]])
            return reshape(copies, [*sizes[:axis], sizes[axis] * count, *sizes[axis + 1 :]])
        counts = broadcast_to(counts, shape(x)[axis : axis + 1])
        known = get_static_value(counts)
        if known is not None:
            return op("GatherV2", x, np.repeat(np.arange(len(known)), known), axis)
        return op("GatherV2", x, op("Where", generators.sequence_mask(counts))[:, 0], axis)


def pad(
    tensor: TensorLike,
    paddings: TensorLike,
    mode: str = "CONSTANT",
    name: str | None = None,
    constant_values: TensorLike = 0,
) -> Tensor:
    mode = mode.upper()
    if mode in ("REFLECT", "SYMMETRIC"):
        return op("MirrorPad", tensor, paddings, mode=mode, name=name)
    if mode != "CONSTANT":
        raise ValueError(f"Unknown padding mode: {mode}")
    if isinstance(constant_values, numbers.Number) and constant_values == 0:  # type: ignore[comparison-overlap]
        return op("Pad", tensor, paddings, name=name)
    return op("PadV2", tensor, paddings, constant_values, name=name)
