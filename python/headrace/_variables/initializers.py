"""Initializers: functions from a shape and a type to a variable's first value."""

import inspect
import math
from typing import Any, Self

import numpy as np

from headrace import _dtypes, _values
from headrace._arrays.generators import ones, zeros
from headrace._arrays.matrices import eye, matrix_diag_part
from headrace._arrays.random import random_normal, random_uniform, truncated_normal
from headrace._build import constant, convert_to_tensor, node, op
from headrace._dtypes import DType, as_dtype
from headrace._shapes import TensorShape
from headrace._tensor import Tensor
from headrace._variables.slices import PartitionInfo

# The standard deviation of a unit normal that is cut off at two standard deviations.
_TRUNCATED_STDDEV = 0.87962566103423978


class Initializer:
    """Subclasses define `__call__(shape, dtype=None, partition_info=None)`."""

    dtype: DType

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        dtype = self.dtype if dtype is None else as_dtype(dtype)
        return self._make(shape, dtype) if partition_info is None else self._make_part(shape, dtype, partition_info)

    def _make_part(self, shape: Any, dtype: DType, part: PartitionInfo) -> Tensor:  # noqa: ARG002
        return self._make(shape, dtype)

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        """The arguments that would make it again."""
        names = [name for name in inspect.signature(type(self)).parameters if hasattr(self, name)]
        return {name: self.dtype.name if name == "dtype" else getattr(self, name) for name in names}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


def _floating(dtype: Any) -> DType:
    if not as_dtype(dtype).is_floating:
        raise ValueError(f"Expected floating point type, got {as_dtype(dtype)}.")
    return as_dtype(dtype)


def _sizes(shape: Any) -> list[int]:
    return [int(size) for size in TensorShape(shape)]


class Zeros(Initializer):
    def __init__(self, dtype: Any = _dtypes.float32) -> None:
        self.dtype = as_dtype(dtype)

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return zeros(shape, dtype)


class Ones(Initializer):
    def __init__(self, dtype: Any = _dtypes.float32) -> None:
        self.dtype = as_dtype(dtype)

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return ones(shape, dtype)


class Constant(Initializer):
    """Too few values are made up with the last one, unless `verify_shape` is set."""

    def __init__(self, value: Any = 0, dtype: Any = _dtypes.float32, verify_shape: bool = False) -> None:
        if not (np.isscalar(value) or isinstance(value, list | tuple | np.ndarray)):
            raise TypeError(f"The initial value must be a number, a list or a NumPy array, not {type(value).__name__}")
        self.value, self.dtype, self._verify_shape = value, as_dtype(dtype), verify_shape

    def __call__(
        self,
        shape: Any,
        dtype: Any = None,
        partition_info: Any = None,
        verify_shape: bool | None = None,
    ) -> Tensor:
        verify = self._verify_shape if verify_shape is None else verify_shape
        dtype = self.dtype if dtype is None else dtype
        if np.isscalar(self.value) and not verify:  # so that the graph does not hold a large array of one number
            return op("Fill", convert_to_tensor(_sizes(shape), _dtypes.int64), constant(self.value, dtype))
        if partition_info is not None and np.asarray(self.value).size > math.prod(_sizes(shape)):  # it is of the whole
            whole = _values.with_shape(_values.to_array(self.value, as_dtype(dtype)), partition_info.full_shape, verify)
            box = zip(partition_info.var_offset, _sizes(shape), strict=True)
            return constant(whole[tuple(slice(start, start + size) for start, size in box)], dtype)
        return constant(self.value, dtype, shape, verify_shape=verify)


class RandomUniform(Initializer):
    def __init__(
        self, minval: Any = 0, maxval: Any = None, seed: int | None = None, dtype: Any = _dtypes.float32
    ) -> None:
        self.minval, self.maxval, self.seed, self.dtype = minval, maxval, seed, as_dtype(dtype)

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return random_uniform(shape, self.minval, self.maxval, dtype, self.seed)


class _Normal(Initializer):
    def __init__(
        self, mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: Any = _dtypes.float32
    ) -> None:
        self.mean, self.stddev, self.seed, self.dtype = mean, stddev, seed, _floating(dtype)


class RandomNormal(_Normal):
    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return random_normal(shape, self.mean, self.stddev, dtype, self.seed)


class TruncatedNormal(_Normal):
    """Values more than two standard deviations from the mean are drawn again."""

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return truncated_normal(shape, self.mean, self.stddev, dtype, self.seed)


class _Scaled(Initializer):
    """Its spread follows from the shape of the whole variable, even when it makes a part."""

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        return self._draw(shape, dtype, _sizes(shape))

    def _make_part(self, shape: Any, dtype: DType, part: PartitionInfo) -> Tensor:
        return self._draw(shape, dtype, part.full_shape)

    def _draw(self, shape: Any, dtype: DType, whole: list[int]) -> Tensor:
        raise NotImplementedError


class UniformUnitScaling(_Scaled):
    """Uniform, so that a product with the matrix has `factor` times the scale of the input."""

    def __init__(self, factor: float = 1.0, seed: int | None = None, dtype: Any = _dtypes.float32) -> None:
        self.factor, self.seed, self.dtype = factor, seed, _floating(dtype)

    def _draw(self, shape: Any, dtype: DType, whole: list[int]) -> Tensor:
        limit = math.sqrt(3 / max(1, math.prod(whole[:-1]))) * self.factor
        return random_uniform(shape, -limit, limit, dtype, self.seed)


class VarianceScaling(_Scaled):
    """Has the variance `scale / n`, where `mode` says whether n counts the inputs, the outputs or their average."""

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
        dtype: Any = _dtypes.float32,
    ) -> None:
        if scale <= 0:
            raise ValueError(f"scale must be positive, not {scale}")
        if mode not in ("fan_in", "fan_out", "fan_avg"):
            raise ValueError(f"mode must be 'fan_in', 'fan_out' or 'fan_avg', not {mode!r}")
        if distribution.lower() not in ("normal", "uniform", "truncated_normal", "untruncated_normal"):
            raise ValueError(
                f"distribution must be 'uniform', 'truncated_normal' or 'untruncated_normal', not {distribution!r}"
            )
        self.scale, self.mode, self.distribution = scale, mode, distribution.lower()
        self.seed, self.dtype = seed, _floating(dtype)

    def _draw(self, shape: Any, dtype: DType, whole: list[int]) -> Tensor:
        sizes = whole or [1]
        *window, inputs, outputs = sizes if len(sizes) > 1 else sizes * 2
        fan = {"fan_in": inputs, "fan_out": outputs, "fan_avg": (inputs + outputs) / 2}[self.mode] * math.prod(window)
        variance = self.scale / max(1, fan)
        if self.distribution == "uniform":
            return random_uniform(shape, -math.sqrt(3 * variance), math.sqrt(3 * variance), dtype, self.seed)
        if self.distribution == "untruncated_normal":
            return random_normal(shape, 0.0, math.sqrt(variance), dtype, self.seed)
        return truncated_normal(shape, 0.0, math.sqrt(variance) / _TRUNCATED_STDDEV, dtype, self.seed)


class GlorotUniform(VarianceScaling):
    def __init__(self, seed: int | None = None, dtype: Any = _dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed, dtype)


class GlorotNormal(VarianceScaling):
    def __init__(self, seed: int | None = None, dtype: Any = _dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed, dtype)


def he_normal(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(2.0, "fan_in", "truncated_normal", seed)


def he_uniform(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(2.0, "fan_in", "uniform", seed)


def lecun_normal(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(1.0, "fan_in", "truncated_normal", seed)


def lecun_uniform(seed: int | None = None) -> VarianceScaling:
    return VarianceScaling(1.0, "fan_in", "uniform", seed)


class Orthogonal(Initializer):
    """A random matrix with orthonormal rows or columns, times `gain`. All axes but the last count as its rows."""

    def __init__(self, gain: float = 1.0, seed: int | None = None, dtype: Any = _dtypes.float32) -> None:
        self.gain, self.seed, self.dtype = gain, seed, _floating(dtype)

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        sizes = _sizes(shape)
        if len(sizes) < 2:
            raise ValueError(f"The tensor to initialize must be at least two-dimensional, but has shape {sizes}")
        rows, columns = math.prod(sizes[:-1]), sizes[-1]
        normal = random_normal([max(rows, columns), min(rows, columns)], dtype=dtype, seed=self.seed)
        q, r = node("Qr", normal, full_matrices=False).outputs
        # The factorisation favours some signs, and this makes all equally likely.
        q *= op("Sign", matrix_diag_part(r))
        return self.gain * op("Reshape", op("Transpose", q, [1, 0]) if rows < columns else q, sizes)


class Identity(Initializer):
    def __init__(self, gain: float = 1.0, dtype: Any = _dtypes.float32) -> None:
        self.gain, self.dtype = gain, _floating(dtype)

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        sizes = _sizes(shape)
        if len(sizes) != 2:
            raise ValueError(f"The identity initializer can only be used for matrices, not for shape {sizes}")
        return self.gain * eye(sizes[0], sizes[1], dtype=dtype)

    def _make_part(self, shape: Any, dtype: DType, part: PartitionInfo) -> Tensor:
        return op("Slice", self._make(part.full_shape, dtype), part.var_offset, _sizes(shape))
