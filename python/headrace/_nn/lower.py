"""The few array and math functions that this package is built on."""

from typing import Any

from headrace._build import convert_to_tensor, node, op
from headrace._tensor import Tensor, TensorLike


def cast(x: TensorLike, dtype: Any) -> Tensor:
    x = convert_to_tensor(x, dtype_hint=dtype)
    return x if x.dtype == dtype else op("Cast", x, DstT=dtype)


def reduce_sum(x: Tensor, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    return op("Sum", x, op("Range", 0, op("Rank", x), 1) if axis is None else axis, keep_dims=keepdims, name=name)


def reduce_mean(x: Tensor, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    return op("Mean", x, op("Range", 0, op("Rank", x), 1) if axis is None else axis, keep_dims=keepdims, name=name)


def add_n(inputs: list[Tensor], name: str | None = None) -> Tensor:
    return op("AddN", inputs, name=name)


def gather(params: TensorLike, indices: TensorLike, name: str | None = None) -> Tensor:
    return op("GatherV2", params, indices, 0, name=name)


def random_uniform(shape: TensorLike, dtype: Any, seed: int | None) -> Tensor:
    return op("RandomUniform", shape, dtype=dtype, seed=seed)


def log_uniform_candidate_sampler(
    classes: Tensor, true: int, sampled: int, unique: bool, top: int, seed: int | None
) -> list[Tensor]:
    return node(
        "LogUniformCandidateSampler",
        classes,
        num_true=true,
        num_sampled=sampled,
        unique=unique,
        range_max=top,
        seed=seed,
    ).outputs
