"""Conversion between element types, and the parts of complex numbers."""

from typing import Any

import numpy as np

from headrace import _dtypes
from headrace._build import convert_to_tensor, op
from headrace._dtypes import DType, as_dtype
from headrace._scopes import name_scope
from headrace._sparse_tensor import SparseTensor
from headrace._tensor import IndexedSlices, Symbolic, Tensor, TensorLike


def cast(x: TensorLike, dtype: Any, name: str | None = None) -> Any:
    """What is sparse stays so. A tensor that has the type already is returned as it is."""
    wanted = as_dtype(dtype)
    if isinstance(x, SparseTensor):
        return x.with_values(cast(x.values, wanted, name))
    if isinstance(x, IndexedSlices):
        return IndexedSlices(cast(x.values, wanted, name), x.indices, x.dense_shape)
    if isinstance(x, Symbolic) and (tensor := convert_to_tensor(x)).dtype == wanted:
        return tensor
    with name_scope(name, "Cast", [x]) as scope:
        tensor = convert_to_tensor(x, name="x")
        return tensor if tensor.dtype == wanted else op("Cast", tensor, DstT=wanted, name=scope)


def to_float(x: TensorLike, name: str | None = "ToFloat") -> Any:
    return cast(x, _dtypes.float32, name)


def to_double(x: TensorLike, name: str | None = "ToDouble") -> Any:
    return cast(x, _dtypes.float64, name)


def to_int32(x: TensorLike, name: str | None = "ToInt32") -> Any:
    return cast(x, _dtypes.int32, name)


def to_int64(x: TensorLike, name: str | None = "ToInt64") -> Any:
    return cast(x, _dtypes.int64, name)


def to_bfloat16(x: TensorLike, name: str | None = "ToBFloat16") -> Any:
    return cast(x, _dtypes.bfloat16, name)


def to_complex64(x: TensorLike, name: str | None = "ToComplex64") -> Any:
    return cast(x, _dtypes.complex64, name)


def to_complex128(x: TensorLike, name: str | None = "ToComplex128") -> Any:
    return cast(x, _dtypes.complex128, name)


def _exact(number: Any) -> int | float:
    """Python compares its own integers and floats without rounding either."""
    return int(number) if isinstance(number, int | np.integer) else float(number)


def _within(limit: int | float, dtype: DType) -> Any:
    """The number of this type that is nearest to `limit`, and no further from zero."""
    number = dtype.as_numpy_dtype(limit)
    return np.nextafter(number, dtype.as_numpy_dtype(0)) if abs(_exact(number)) > abs(limit) else number


def saturate_cast(value: TensorLike, dtype: Any, name: str | None = None) -> Any:
    """Casts, after clamping to the range of `dtype`."""
    target = as_dtype(dtype).real_dtype
    with name_scope(name, "saturate_cast", [value]) as scope:
        x = real(convert_to_tensor(value, name="value")) if not as_dtype(dtype).is_complex else convert_to_tensor(value)
        if x.dtype.is_complex:
            return complex(saturate_cast(real(x), target), saturate_cast(imag(x), target), scope)
        if _exact(x.dtype.min) < _exact(target.min):
            x = op("Maximum", x, _within(_exact(target.min), x.dtype))
        if _exact(x.dtype.max) > _exact(target.max):
            x = op("Minimum", x, _within(_exact(target.max), x.dtype))
        return cast(x, dtype, scope)


def complex(real: TensorLike, imag: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "Complex", [real, imag]) as scope:
        real = convert_to_tensor(real, name="real")
        dtype = _dtypes.complex128 if real.dtype == _dtypes.float64 else _dtypes.complex64
        return op("Complex", real, imag, Tout=dtype, name=scope)


def real(input: TensorLike, name: str | None = None) -> Tensor:
    x = convert_to_tensor(input)
    return op("Real", x, Tout=x.dtype.real_dtype, name=name) if x.dtype.is_complex else x


def imag(input: TensorLike, name: str | None = None) -> Tensor:
    x = convert_to_tensor(input)
    return op("Imag", x, Tout=x.dtype.real_dtype, name=name) if x.dtype.is_complex else op("ZerosLike", x, name=name)


def angle(input: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "Angle", [input]) as scope:
        x = convert_to_tensor(input, name="input")
        if x.dtype.is_complex:
            return op("Angle", x, Tout=x.dtype.real_dtype, name=scope)
        return op("SelectV2", x < 0, np.pi, op("ZerosLike", x), name=scope)


def conj(x: TensorLike, name: str | None = None) -> Tensor:
    tensor = convert_to_tensor(x)
    return op("Conj", tensor, name=name) if tensor.dtype.is_complex else tensor
