"""Putting a tensor's elements in another order."""

from typing import Any

from headrace import _dtypes
from headrace._arrays import generators, shapes
from headrace._arrays.arguments import as_type, either
from headrace._arrays.joining import concat, stack
from headrace._build import convert_to_tensor, op
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


def transpose(
    a: TensorLike, perm: TensorLike = None, name: str | None = "transpose", conjugate: bool = False
) -> Tensor:
    with name_scope(name, "transpose", [a]) as scope:
        x = convert_to_tensor(a, name="a")
        if perm is None:
            rank = x.shape.rank
            perm = generators.range(shapes.rank(x) - 1, -1, -1) if rank is None else list(reversed(range(rank)))
        return op("Transpose", op("Conj", x) if conjugate and x.dtype.is_complex else x, perm, name=scope)


def matrix_transpose(a: TensorLike, name: str | None = "matrix_transpose", conjugate: bool = False) -> Tensor:
    """Swaps the last two axes."""
    with name_scope(name, "matrix_transpose", [a]):
        x = convert_to_tensor(a, name="a")
        rank = x.shape.with_rank_at_least(2).rank
        if rank is not None:
            return transpose(x, [*range(rank - 2), rank - 1, rank - 2], conjugate=conjugate)
        count = shapes.rank(x)
        return transpose(x, concat([generators.range(count - 2), [count - 1, count - 2]], 0), conjugate=conjugate)


def invert_permutation(x: TensorLike, name: str | None = None) -> Tensor:
    return op("InvertPermutation", x, name=name)


def reverse(tensor: TensorLike, axis: TensorLike, name: str | None = None) -> Tensor:
    return op("ReverseV2", tensor, axis, name=name)


reverse_v2 = reverse


def reverse_sequence(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    time, batch = either(seq_axis=seq_axis, seq_dim=seq_dim), either(batch_axis=batch_axis, batch_dim=batch_dim)
    return op("ReverseSequence", input, seq_lengths, seq_dim=time, batch_dim=batch, name=name)


def roll(input: TensorLike, shift: TensorLike, axis: TensorLike, name: str | None = None) -> Tensor:
    return op("Roll", input, shift, axis, name=name)


def space_to_depth(input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    return op("SpaceToDepth", input, block_size=block_size, data_format=data_format, name=name)


def depth_to_space(input: TensorLike, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    return op("DepthToSpace", input, block_size=block_size, data_format=data_format, name=name)


def space_to_batch_nd(
    input: TensorLike, block_shape: TensorLike, paddings: TensorLike, name: str | None = None
) -> Tensor:
    return op("SpaceToBatchND", input, block_shape, paddings, name=name)


def batch_to_space_nd(input: TensorLike, block_shape: TensorLike, crops: TensorLike, name: str | None = None) -> Tensor:
    return op("BatchToSpaceND", input, block_shape, crops, name=name)


def space_to_batch(
    input: TensorLike, paddings: TensorLike, block_size: Any = None, name: str | None = None, block_shape: Any = None
) -> Tensor:
    return space_to_batch_nd(input, [either(block_size=block_size, block_shape=block_shape)] * 2, paddings, name)


def batch_to_space(
    input: TensorLike, crops: TensorLike, block_size: Any = None, name: str | None = None, block_shape: Any = None
) -> Tensor:
    return batch_to_space_nd(input, [either(block_size=block_size, block_shape=block_shape)] * 2, crops, name)


def required_space_to_batch_paddings(
    input_shape: TensorLike, block_shape: TensorLike, base_paddings: TensorLike = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The paddings that make each size a whole number of blocks, and the crops that undo what they add."""
    with name_scope(name, "required_space_to_batch_paddings", [input_shape, block_shape]):
        sizes, blocks = as_type(input_shape, _dtypes.int32), as_type(block_shape, _dtypes.int32)
        before = after = nothing = generators.zeros_like(blocks)
        if base_paddings is not None:
            base = as_type(base_paddings, _dtypes.int32)
            before, after = base[:, 0], base[:, 1]
        extra = -(sizes + before + after) % blocks
        return stack([before, after + extra], 1, "paddings"), stack([nothing, extra], 1, "crops")


def extract_image_patches(
    images: TensorLike,
    ksizes: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: str | None = None,
    name: str | None = None,
    sizes: Any = None,
) -> Tensor:
    ksizes = either(ksizes=ksizes, sizes=sizes)
    return op("ExtractImagePatches", images, ksizes=ksizes, strides=strides, rates=rates, padding=padding, name=name)
