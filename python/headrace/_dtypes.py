"""Element types."""

from __future__ import annotations

import builtins
import functools
import importlib
from typing import Any

import numpy as np

from headrace import _engine

__all__ = [
    "DType", "as_dtype", "bfloat16", "bool", "complex64", "complex128", "double", "float16", "float32", "float64",
    "half", "int8", "int16", "int32", "int64", "qint8", "qint16", "qint32", "quint8", "quint16", "resource", "string",
    "uint8", "uint16", "uint32", "uint64", "variant",
]  # fmt: skip

_REF = 100  # TensorFlow adds this to the number of a variable's type


class DType:
    """An element type, known by TensorFlow's number for it. It equals whatever `as_dtype` turns into it."""

    __slots__ = ("_number",)

    def __init__(self, type_enum: int) -> None:
        self._number = type_enum - _REF if _REF < type_enum < 2 * _REF else type_enum

    @property
    def as_datatype_enum(self) -> int:
        return self._number

    @property
    def name(self) -> str:
        return _engine.dtype_name(self._number)

    @property
    def as_numpy_dtype(self) -> Any:
        """NumPy's scalar type; for strings, `object`; for a quantised type, a record with one field of its name."""
        if self.name == "bfloat16":
            return importlib.import_module("ml_dtypes").bfloat16  # only programs that use this type need it
        if self.is_quantized:
            return np.dtype([(self.name, self.name[1:])])
        if self.name not in _by_name() or self in (resource, variant):
            raise TypeError(f"NumPy has no type for {self.name}")
        return object if self.name == "string" else np.dtype(self.name).type

    @property
    def base_dtype(self) -> DType:
        """Itself: a variable has the type of its value."""
        return self

    @property
    def real_dtype(self) -> DType:
        return {complex64: float32, complex128: float64}.get(self, self)

    @property
    def is_bool(self) -> builtins.bool:
        return self.name == "bool"

    @property
    def is_integer(self) -> builtins.bool:
        return self.name.startswith(("int", "uint"))

    @property
    def is_unsigned(self) -> builtins.bool:
        return self.name.startswith("uint")

    @property
    def is_floating(self) -> builtins.bool:
        return "float" in self.name

    @property
    def is_complex(self) -> builtins.bool:
        return self.name.startswith("complex")

    @property
    def is_quantized(self) -> builtins.bool:
        return self.name.startswith("q")

    @property
    def size(self) -> int:
        return int(np.dtype(self.as_numpy_dtype).itemsize)

    @property
    def min(self) -> Any:
        return self._limits().min

    @property
    def max(self) -> Any:
        return self._limits().max

    def is_compatible_with(self, other: Any) -> builtins.bool:
        return self == as_dtype(other)

    def _limits(self) -> Any:
        if self.is_integer:
            return np.iinfo(self.as_numpy_dtype)
        if not self.is_floating:
            raise TypeError(f"{self.name} has no least or greatest value")
        return (importlib.import_module("ml_dtypes") if self == bfloat16 else np).finfo(self.as_numpy_dtype)

    def __eq__(self, other: object) -> builtins.bool:
        if isinstance(other, DType):
            return self._number == other._number
        try:
            return self._number == as_dtype(other)._number
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self._number

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: '{self.name}'>"


float32 = DType(1)
float64 = double = DType(2)
int32 = DType(3)
uint8 = DType(4)
int16 = DType(5)
int8 = DType(6)
string = DType(7)
complex64 = DType(8)
int64 = DType(9)
bool = DType(10)
qint8 = DType(11)
quint8 = DType(12)
qint32 = DType(13)
bfloat16 = DType(14)
qint16 = DType(15)
quint16 = DType(16)
uint16 = DType(17)
complex128 = DType(18)
float16 = half = DType(19)
resource = DType(20)
variant = DType(21)
uint32 = DType(22)
uint64 = DType(23)


@functools.cache
def _by_name() -> dict[str, DType]:
    named = {name: value for name, value in globals().items() if isinstance(value, DType)}
    return named | {"float": float32}


def as_dtype(type_value: Any) -> DType:
    """Takes a DType, its number or name, or a NumPy or Python type."""
    if isinstance(type_value, DType):
        return type_value
    if isinstance(type_value, int):
        return DType(type_value)
    if type_value is float:
        return float32
    name = type_value
    if isinstance(type_value, type | np.dtype):
        dtype = np.dtype(type_value)
        name = "string" if dtype.kind in "OSU" else dtype.name
        if dtype.names and len(dtype.names) == 1 and dtype.names[0].startswith("q"):
            name = dtype.names[0]
    if isinstance(name, str):
        name = name.removesuffix("_ref")
    if not isinstance(name, str) or name not in _by_name():
        raise TypeError(f"Cannot convert {type_value!r} to a DType")
    return _by_name()[name]
