"""Element types."""

import builtins
import functools
from typing import Any

import numpy as np

from headrace import _engine


class DType:
    """An element type, known by TensorFlow's number for it. It equals whatever `as_dtype` turns into it."""

    __slots__ = ("_number",)

    def __init__(self, type_enum: int) -> None:
        self._number = type_enum

    @property
    def as_datatype_enum(self) -> int:
        return self._number

    @property
    def name(self) -> str:
        return _engine.dtype_name(self._number)

    @property
    def as_numpy_dtype(self) -> Any:
        """NumPy's scalar type; for strings, `object`."""
        if self.name == "bfloat16":
            import ml_dtypes  # noqa: PLC0415 - needed only by programs that use this type

            return ml_dtypes.bfloat16
        if self.name not in _by_name():
            raise TypeError(f"NumPy has no type for {self.name}")
        return object if self.name == "string" else np.dtype(self.name).type

    def __eq__(self, other: object) -> builtins.bool:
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
bfloat16 = DType(14)
uint16 = DType(17)
complex128 = DType(18)
float16 = half = DType(19)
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
    if not isinstance(name, str) or name not in _by_name():
        raise TypeError(f"Cannot convert {type_value!r} to a DType")
    return _by_name()[name]
