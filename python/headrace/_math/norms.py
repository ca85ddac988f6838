"""Norms of vectors and matrices."""

import math
from typing import Any

from headrace._arrays.arguments import either
from headrace._build import convert_to_tensor, op
from headrace._math import arithmetic, pointwise
from headrace._math.casts import cast
from headrace._math.matrices import svd
from headrace._math.reductions import reduce_max, reduce_sum, squared_magnitude
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


def _spectral_norm(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    if x.shape.rank is None:
        raise ValueError(f"The 2-norm of a matrix needs the rank of '{x.name}' to be known")
    pair = sorted(range(x.shape.rank)[axis] for axis in axes)
    matrices = op("Transpose", x, [axis for axis in range(x.shape.rank) if axis not in pair] + pair)
    largest = reduce_max(svd(matrices, compute_uv=False), -1)
    return op("ExpandDims", op("ExpandDims", largest, pair[0]), pair[1])


def _norm_keeping_axes(x: Tensor, ord: Any, axes: tuple[int, ...] | None) -> Tensor:
    of_matrices = axes is not None and len(axes) == 2
    if axes is not None and of_matrices and ord == 2:
        return _spectral_norm(x, axes)
    if ord == "euclidean" or ord == ("fro" if of_matrices else 2):
        return pointwise.sqrt(reduce_sum(squared_magnitude(x), axes, True))
    if isinstance(ord, str) or not ord > 0 or (of_matrices and ord not in (1, math.inf)):
        raise ValueError(f"There is no {'matrix' if of_matrices else 'vector'} norm of order {ord!r}")
    sizes = arithmetic.abs(x)
    if axes is not None and of_matrices:
        summed, searched = axes if ord == 1 else axes[::-1]
        return reduce_max(reduce_sum(sizes, summed, True), searched, True)
    if ord in (1, math.inf):
        return (reduce_sum if ord == 1 else reduce_max)(sizes, axes, True)
    return pointwise.pow(reduce_sum(sizes**ord, axes, True), 1 / ord)


def norm(
    tensor: TensorLike,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Any:
    """A vector norm along one axis or of all elements, or a matrix norm over a pair of axes."""
    axes = None if axis is None else tuple(axis) if isinstance(axis, tuple | list) else (axis,)
    if axes is not None and (len(axes) not in (1, 2) or len(set(axes)) < len(axes)):
        raise ValueError(f"'axis' must be None, an integer, or a pair of different integers, not {axis!r}")
    with name_scope(name, "norm", [tensor]):
        x = convert_to_tensor(tensor, name="tensor")
        result = _norm_keeping_axes(x, ord, axes)
        if not either(keepdims=keepdims, keep_dims=keep_dims):
            result = op("Reshape", result, []) if axes is None else op("Squeeze", result, squeeze_dims=axes)
        return cast(result, x.dtype)


def normalize(
    tensor: TensorLike, ord: Any = "euclidean", axis: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The tensor divided by its norm, and that norm."""
    with name_scope(name, "normalize", [tensor]):
        x = convert_to_tensor(tensor)
        length = norm(x, ord, axis, keepdims=True)
        return x / length, length


def l2_normalize(
    x: TensorLike, axis: TensorLike = None, epsilon: float = 1e-12, name: str | None = None, dim: TensorLike = None
) -> Tensor:
    """Divides by the L2 norm along `axis`, or by the root of `epsilon` if that is more."""
    with name_scope(name, "l2_normalize", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        squares = reduce_sum(squared_magnitude(x), either(axis=axis, dim=dim), keepdims=True)
        return pointwise.multiply(x, cast(pointwise.rsqrt(pointwise.maximum(squares, epsilon)), x.dtype), scope)
