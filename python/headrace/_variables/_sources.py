from typing import Any

from headrace._build import constant, op
from headrace._tensor import Tensor


def zeros(shape: Any, dtype: Any) -> Tensor:
    return op("Fill", shape, constant([], dtype, []), name="zeros")


def ones(shape: Any, dtype: Any) -> Tensor:
    return op("Fill", shape, constant(1, dtype), name="ones")


def random_uniform(shape: Any, low: Any, high: Any, dtype: Any, seed: Any) -> Any:
    return op("RandomUniform", shape, dtype=dtype, seed2=seed) * ((1 if high is None else high) - low) + low


def random_normal(shape: Any, mean: Any = 0, stddev: Any = 1, dtype: Any = None, seed: Any = None) -> Any:
    return op("RandomStandardNormal", shape, dtype=dtype, seed2=seed) * stddev + mean


def truncated_normal(shape: Any, mean: Any, stddev: Any, dtype: Any, seed: Any) -> Any:
    return op("TruncatedNormal", shape, dtype=dtype, seed2=seed) * stddev + mean
