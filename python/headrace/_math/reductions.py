"""Reductions and scans."""

from typing import Any, Protocol, TypeVar

import numpy as np

from headrace import _dtypes
from headrace._arrays.arguments import either
from headrace._build import constant, convert_to_tensor, op
from headrace._math import pointwise
from headrace._math.casts import cast, conj, real
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike

_T = TypeVar("_T")


def all_axes(x: Tensor) -> Tensor:
    if x.shape.rank is None:
        return op("Range", 0, op("Rank", x), 1, name="range")
    with x.graph.as_default():
        return constant(np.arange(x.shape.rank, dtype=np.int32))


class Reduction(Protocol):
    def __call__(
        self,
        input_tensor: TensorLike,
        axis: TensorLike = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: TensorLike = None,
        keep_dims: bool | None = None,
    ) -> Tensor: ...


def _reduce(op_type: str, input_tensor: TensorLike, axis: TensorLike, keepdims: bool, name: str | None) -> Tensor:
    if axis is not None:
        return op(op_type, input_tensor, axis, keep_dims=keepdims, name=name)
    x = convert_to_tensor(input_tensor)
    result = op(op_type, x, all_axes(x), keep_dims=keepdims, name=name)
    result.set_shape(None if keepdims else [])
    return result


def _log_sum_exp(input_tensor: TensorLike, axis: TensorLike, keepdims: bool, name: str | None) -> Tensor:
    with name_scope(name, "ReduceLogSumExp", [input_tensor]):
        x = convert_to_tensor(input_tensor)
        largest = reduce_max(x, axis, keepdims=True)
        shift = op("StopGradient", op("SelectV2", pointwise.is_finite(largest), largest, 0))
        # The second reduction only drops the axes that were kept.
        return pointwise.log(reduce_sum(pointwise.exp(x - shift), axis, keepdims)) + reduce_max(shift, axis, keepdims)


def _reduction(op_type: str) -> Reduction:
    def reduce(
        input_tensor: TensorLike,
        axis: TensorLike = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: TensorLike = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        """Reduces over `axis`, which is one axis or several; by default, over all."""
        axis = either(axis=axis, reduction_indices=reduction_indices)
        keep = bool(either(keepdims=keepdims, keep_dims=keep_dims))
        if op_type == "LogSumExp":
            return _log_sum_exp(input_tensor, axis, keep, name)
        return _reduce(op_type, input_tensor, axis, keep, name)

    reduce.__name__ = reduce.__qualname__ = f"reduce_{op_type.lower()}"
    return reduce


reduce_sum = _reduction("Sum")
reduce_mean = _reduction("Mean")
reduce_prod = _reduction("Prod")
reduce_max = _reduction("Max")
reduce_min = _reduction("Min")
reduce_all = _reduction("All")
reduce_any = _reduction("Any")
reduce_logsumexp = _reduction("LogSumExp")


def squared_magnitude(x: Tensor) -> Tensor:
    return real(x * conj(x)) if x.dtype.is_complex else pointwise.square(x)


def reduce_variance(
    input_tensor: TensorLike, axis: TensorLike = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    with name_scope(name, "reduce_variance", [input_tensor]):
        x = convert_to_tensor(input_tensor)
        if x.dtype.is_integer:
            raise TypeError(f"A variance needs real or complex numbers, but '{x.name}' is {x.dtype.name}")
        return reduce_mean(squared_magnitude(x - reduce_mean(x, axis, keepdims=True)), axis, keepdims)


def reduce_std(
    input_tensor: TensorLike, axis: TensorLike = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    with name_scope(name, "reduce_std", [input_tensor]):
        return pointwise.sqrt(reduce_variance(input_tensor, axis, keepdims))


def reduce_euclidean_norm(
    input_tensor: TensorLike, axis: TensorLike = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    with name_scope(name, "EuclideanNorm", [input_tensor]) as scope:
        x = convert_to_tensor(input_tensor)
        total = reduce_sum(x * conj(x), axis, keepdims)
        if not x.dtype.is_integer:
            return pointwise.sqrt(total, scope)
        return op("Cast", pointwise.sqrt(cast(total, _dtypes.float64)), DstT=x.dtype, name=scope)


def count_nonzero(
    input_tensor: TensorLike = None,
    axis: TensorLike = None,
    keepdims: bool | None = None,
    dtype: Any = _dtypes.int64,
    name: str | None = None,
    reduction_indices: TensorLike = None,
    keep_dims: bool | None = None,
    input: TensorLike = None,
) -> Any:
    """Among strings, only the empty one counts as zero."""
    given = either(input=input, input_tensor=input_tensor)
    with name_scope(name, "count_nonzero", [given]):
        x = convert_to_tensor(given, name="input")
        ones = cast(pointwise.not_equal(x, "" if x.dtype == _dtypes.string else False), _dtypes.int64)
        return cast(reduce_sum(ones, axis, keepdims, None, reduction_indices, keep_dims), dtype)


def lbeta(x: TensorLike, name: str | None = None) -> Tensor:
    """The logarithm of the beta function of the last axis."""
    with name_scope(name, "lbeta", [x]):
        x = convert_to_tensor(x, name="x")
        return reduce_sum(pointwise.lgamma(x), -1) - pointwise.lgamma(reduce_sum(x, -1))


def cumsum(
    x: TensorLike, axis: TensorLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    return op("Cumsum", x, axis, exclusive=exclusive, reverse=reverse, name=name)


def cumprod(
    x: TensorLike, axis: TensorLike = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    return op("Cumprod", x, axis, exclusive=exclusive, reverse=reverse, name=name)
