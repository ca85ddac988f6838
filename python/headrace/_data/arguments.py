"""The arguments of datasets, as their ops take them."""

from typing import Any

import numpy as np

from headrace import _dtypes
from headrace._arrays.random import get_seed
from headrace._build import constant, convert_to_tensor, get_static_value, op, static_shape
from headrace._data.structure import TensorSpec
from headrace._shapes import Dimension, TensorShape, to_sizes
from headrace._tensor import Symbolic, Tensor, TensorLike

AUTOTUNE = -1


def int64(value: TensorLike, name: str) -> Tensor:
    """An integer tensor of another width is cast."""
    if isinstance(value, Symbolic) and value.dtype.is_integer and value.dtype.base_dtype != _dtypes.int64:
        return op("Cast", value, DstT=_dtypes.int64, name=name)
    return convert_to_tensor(value, _dtypes.int64, name)


def seeds(seed: TensorLike) -> list[Tensor]:
    """Two zeros stand for none."""
    pair: tuple[Any, Any] = (get_seed(1)[0], seed) if isinstance(seed, Symbolic) else get_seed(seed)
    return [int64(0 if part is None else part, "seed") for part in pair]


def static_batch_size(size: Tensor, drop_remainder: TensorLike) -> int | None:
    known = get_static_value(size) if get_static_value(drop_remainder) else None
    return int(known) if known is not None and known > 0 else None


def padded_shape(given: Any, spec: TensorSpec) -> tuple[Tensor, TensorShape]:
    """As a vector with -1 for each size that follows the batch, and as far as it is known."""
    if isinstance(given, Symbolic):
        vector = int64(given, "padded_shape")
        shape = static_shape(vector)
    elif isinstance(given, list | tuple) and any(isinstance(size, Symbolic) for size in given):
        vector = op("Pack", [int64(_size(size), "size") for size in given], name="padded_shape")
        shape = static_shape(vector)
    else:
        sizes = [_size(size) for size in given] if isinstance(given, list | tuple | np.ndarray) else to_sizes(given)
        if sizes is None:
            raise ValueError(f"padded_batch needs the rank of each component, which {given} does not tell")
        vector = constant(sizes, _dtypes.int64, name="padded_shape")
        shape = static_shape(vector)
    both = zip(to_sizes(shape) or (), to_sizes(spec.shape) or (), strict=False)
    if (shape and spec.shape and shape.rank != spec.shape.rank) or any(0 <= padded < own for padded, own in both):
        raise ValueError(f"A component of shape {spec.shape} cannot be padded to {shape}")
    return vector, shape


def _size(size: Any) -> Any:
    value = size.value if isinstance(size, Dimension) else size
    return -1 if value is None else value


def padding_value(given: Any, spec: TensorSpec) -> Tensor:
    if given is None:
        given = "" if spec.dtype == _dtypes.string else np.zeros((), spec.dtype.as_numpy_dtype)
    value = convert_to_tensor(given, name="padding_value", dtype_hint=spec.dtype)
    if value.dtype.base_dtype != spec.dtype:
        raise TypeError(f"A component of {spec.dtype.name} cannot be padded with {value.dtype.name}")
    if value.shape.rank not in (0, None):
        raise ValueError(f"A value to pad with must be a scalar, but has shape {value.shape}")
    return value
