"""Attrs, from Python's values to the engine's, and from protos to Python's."""

import operator
from collections.abc import Callable
from typing import Any

from headrace import _engine
from headrace._dtypes import DType, as_dtype
from headrace._shapes import to_named_sizes
from headrace.proto.graph_pb2 import AttrValue


def _to_bytes(value: str | bytes) -> bytes:
    if not isinstance(value, str | bytes):
        raise TypeError(f"expected a string, not {value!r}")
    return value.encode() if isinstance(value, str) else value


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "int": operator.index,
    "float": float,
    "bool": bool,
    "string": _to_bytes,
    "type": lambda value: as_dtype(value).as_datatype_enum,
    "shape": to_named_sizes,
    "tensor": lambda array: array,
}


def to_native(kind: str, value: Any) -> tuple[str, Any]:
    """`kind` is TensorFlow's name for the attr's type, such as "list(int)"."""
    if kind == "func":
        if isinstance(value, _engine.Closure):
            return kind, value
        raise TypeError("functions are not supported: use tf.cond or tf.while_loop")
    if not kind.startswith("list("):
        return kind, _CONVERTERS[kind](value)
    return kind, [_CONVERTERS[kind[len("list(") : -1]](item) for item in value]


def from_proto(attr: AttrValue) -> Any:
    """Types become DTypes, and lists Python's lists. Shapes and tensors stay protos, as in TensorFlow."""
    field = attr.WhichOneof("value")
    if field is None:
        return []
    if field != "list":
        return DType(attr.type) if field == "type" else getattr(attr, field)
    for description, items in attr.list.ListFields():
        return [DType(item) for item in items] if description.name == "type" else list(items)
    return []
