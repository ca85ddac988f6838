"""Statistics, and normalising by them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace import _dtypes
from headrace._arrays.arguments import either
from headrace._arrays.sizes import size_along
from headrace._build import convert_to_tensor, get_static_value, node, op
from headrace._math.casts import cast
from headrace._math.reductions import reduce_mean, reduce_sum
from headrace._nn.arguments import without_halves
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


def _moments_like(x: Tensor, both: Sequence[Tensor], axes: Any, keep_dims: bool | None) -> tuple[Tensor, Tensor]:
    """The mean and the variance in the type of `x`, and without the reduced axes unless they are to be kept."""
    if not keep_dims:
        known = get_static_value(axes)
        # A sum over axes of size 1 only drops them. Squeeze would take an empty list to mean all such axes.
        listed = [] if known is None else np.ravel(known).tolist()
        both = [op("Squeeze", part, squeeze_dims=listed) if listed else op("Sum", part, axes) for part in both]
    return cast(both[0], x.dtype), cast(both[1], x.dtype)


def moments(
    x: TensorLike,
    axes: TensorLike,
    shift: TensorLike = None,  # noqa: ARG001 - it was a hint for an algorithm that loses digits without one
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance."""
    with name_scope(name, "moments", [x, axes]):
        x = convert_to_tensor(x, name="x")
        wide = without_halves(x)
        mean = reduce_mean(wide, axes, keepdims=True, name="mean")
        variance = reduce_mean(op("SquaredDifference", wide, mean), axes, keepdims=True, name="variance")
        return _moments_like(x, [mean, variance], axes, either(keepdims=keepdims, keep_dims=keep_dims))


def weighted_moments(
    x: TensorLike,
    axes: TensorLike,
    frequency_weights: TensorLike,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    with name_scope(name, "weighted_moments", [x, frequency_weights, axes]):
        x = convert_to_tensor(x, name="x")
        wide = without_halves(x)
        weights = cast(frequency_weights, wide.dtype) + op("ZerosLike", wide)
        total = reduce_sum(weights, axes, keepdims=True, name="sum_of_weights")
        mean = op("DivNoNan", reduce_sum(weights * wide, axes, keepdims=True), total)
        spread = reduce_sum(weights * op("SquaredDifference", wide, mean), axes, keepdims=True)
        keep = either(keepdims=keepdims, keep_dims=keep_dims)
        return _moments_like(x, [mean, op("DivNoNan", spread, total)], axes, keep)


def sufficient_statistics(
    x: TensorLike,
    axes: Sequence[int],
    shift: TensorLike = None,
    keep_dims: bool | None = None,
    name: str | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The count, the sum and the sum of squares of `x - shift`, and the shift: what `normalize_moments` takes."""
    axes, keep = list(set(axes)), bool(either(keepdims=keepdims, keep_dims=keep_dims))
    with name_scope(name, "sufficient_statistics", [x, shift]):
        x = convert_to_tensor(x, name="x")
        count = cast(math.prod(size_along(x, axis) for axis in axes), x.dtype)
        if shift is not None:
            shift = convert_to_tensor(shift, x.dtype, "shift")
            x -= shift
        total = reduce_sum(x, axes, keepdims=keep, name="mean_ss")
        return count, total, reduce_sum(op("Square", x), axes, keepdims=keep, name="var_ss"), shift


def normalize_moments(
    counts: TensorLike, mean_ss: TensorLike, variance_ss: TensorLike, shift: TensorLike, name: str | None = None
) -> tuple[Tensor, Tensor]:
    with name_scope(name, "normalize", [counts, mean_ss, variance_ss, shift]):
        mean = op("RealDiv", mean_ss, counts, name="mean" if shift is None else "shifted_mean")
        variance = op("Sub", op("RealDiv", variance_ss, counts), op("Square", mean), name="variance")
        return mean if shift is None else op("AddV2", mean, shift, name="mean"), variance


def batch_normalization(
    x: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    offset: TensorLike,
    scale: TensorLike,
    variance_epsilon: TensorLike,
    name: str | None = None,
) -> Tensor:
    """`(x - mean) / sqrt(variance + variance_epsilon) * scale + offset`. The scale and the offset may be None."""
    with name_scope(name, "batchnorm", [x, mean, variance, scale, offset]):
        x = convert_to_tensor(x, name="x")
        factor = op("Rsqrt", convert_to_tensor(variance, dtype_hint=without_halves(x).dtype) + variance_epsilon)
        if scale is not None:
            factor *= scale
        scaled, moved = op("Mul", x, cast(factor, x.dtype), name="mul"), mean * factor
        return op("AddV2", scaled, cast(-moved if offset is None else offset - moved, x.dtype), name="add_1")


def batch_norm_with_global_normalization(
    t: TensorLike = None,
    m: TensorLike = None,
    v: TensorLike = None,
    beta: TensorLike = None,
    gamma: TensorLike = None,
    variance_epsilon: TensorLike = None,
    scale_after_normalization: bool | None = None,
    name: str | None = None,
    input: TensorLike = None,
    mean: TensorLike = None,
    variance: TensorLike = None,
) -> Tensor:
    t, m, v = either(input=input, t=t), either(mean=mean, m=m), either(variance=variance, v=v)
    return batch_normalization(t, m, v, beta, gamma if scale_after_normalization else None, variance_epsilon, name)


def fused_batch_norm(
    x: TensorLike,
    scale: TensorLike,
    offset: TensorLike,
    mean: TensorLike = None,
    variance: TensorLike = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    exponential_avg_factor: float = 1.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """The normalised images, and the running mean and unbiased variance."""
    if (mean is None or variance is None) and (not is_training or exponential_avg_factor != 1):
        raise ValueError("mean and variance must be given in inference, or if exponential_avg_factor is not 1")
    statistics = [[] if given is None else given for given in (mean, variance)]
    attrs: dict[str, Any] = {"epsilon": epsilon, "exponential_avg_factor": exponential_avg_factor}
    attrs |= {"data_format": data_format, "is_training": is_training}
    y, running_mean, running_variance, *_ = node(
        "FusedBatchNormV3", x, scale, offset, *statistics, name=name, **attrs
    ).outputs
    return y, running_mean, running_variance


def local_response_normalization(
    input: TensorLike,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Tensor:
    return op("LRN", input, depth_radius=depth_radius, bias=bias, alpha=alpha, beta=beta, name=name)


def l2_loss(t: TensorLike, name: str | None = None) -> Tensor:
    """Half the sum of the squares."""
    return op("L2Loss", t, name=name)


def zero_fraction(value: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "zero_fraction", [value]):
        x = convert_to_tensor(value, name="value")
        zeros = cast(op("Equal", x, op("ZerosLike", x)), _dtypes.float64)
        return op("Cast", reduce_mean(zeros), DstT=_dtypes.float32, name="fraction")
