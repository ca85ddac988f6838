"""`tf.compat.v1` is Headrace itself."""

import numbers as _numbers
import os as _os
import sys as _sys

from headrace import _missing
from headrace._shapes import dimension_at_index, dimension_value

__all__ = [
    "as_bytes", "as_str", "as_str_any", "as_text", "bytes_or_text_types", "dimension_at_index", "dimension_value",
    "integral_types", "path_to_str", "real_types", "v1",
]  # fmt: skip
__getattr__ = _missing.explain(__name__)

v1 = _sys.modules[f"{__name__}.v1"] = _sys.modules["headrace"]

bytes_or_text_types = (bytes, str)
integral_types = (_numbers.Integral,)
real_types = (_numbers.Real,)


def as_bytes(bytes_or_text: str | bytes | bytearray, encoding: str = "utf-8") -> bytes:
    if not isinstance(bytes_or_text, str | bytes | bytearray):
        raise TypeError(f"Expected a binary or a unicode string, got {bytes_or_text!r}")
    return bytes_or_text.encode(encoding) if isinstance(bytes_or_text, str) else bytes(bytes_or_text)


def as_text(bytes_or_text: str | bytes, encoding: str = "utf-8") -> str:
    return bytes_or_text if isinstance(bytes_or_text, str) else as_bytes(bytes_or_text).decode(encoding)


as_str = as_text


def as_str_any(value: object, encoding: str = "utf-8") -> str:
    return value.decode(encoding) if isinstance(value, bytes) else str(value)


def path_to_str(path: object) -> object:
    return _os.fsdecode(path) if isinstance(path, _os.PathLike) else path
