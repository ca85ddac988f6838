"""From Python's values to NumPy arrays and TensorProtos, by TensorFlow's rules."""

from typing import Any

import numpy as np
import numpy.typing as npt

from headrace import _dtypes
from headrace._dtypes import DType, as_dtype
from headrace._shapes import Dimension, ShapeLike, TensorShape
from headrace.proto.tensor_pb2 import TensorProto

Array = npt.NDArray[Any]

# For each kind of array, the kinds that Python's values may turn into.
_WIDENINGS = {"b": "biufcV", "i": "iufcV", "u": "iufcV", "f": "fcV", "V": "fcV", "c": "c"}


def to_array(value: Any, dtype: DType | None = None) -> Array:
    """A plain array. NumPy's values keep their type or take `dtype`; Python's become float32 or int32, and never lose
    their fractions.
    """
    if dtype is not None and dtype.is_quantized:
        return to_array(value, as_dtype(dtype.name[1:])).view(dtype.as_numpy_dtype)
    from_numpy = isinstance(value, np.ndarray | np.generic) or hasattr(value, "__array__")
    array = np.asarray(value if from_numpy else _plain(value))
    if array.dtype.kind == "O" and array.size and not isinstance(array.flat[0], str | bytes):
        array = np.array(_plain(array.tolist()))
    if array.dtype.kind in "OSU":
        if dtype not in (None, _dtypes.string) and array.size:
            raise TypeError(f"Expected {dtype.name if dtype else ''}, but got {value!r}")
        if dtype in (None, _dtypes.string):
            return np.array(value if array.dtype.kind != "O" else array, object, order="C")
    if dtype is None:
        return np.asarray(array, array.dtype.newbyteorder("=") if from_numpy else _narrowed(array), order="C")
    wanted = np.dtype(dtype.as_numpy_dtype)
    if array.size and (wanted.kind == "O" or not (from_numpy or wanted.kind in _WIDENINGS.get(array.dtype.kind, ""))):
        raise TypeError(f"Expected {dtype.name}, but got {value!r}")
    with np.errstate(over="ignore"):
        return np.asarray(array.astype(wanted, copy=False), order="C")


def _plain(value: Any) -> Any:
    if value is None:
        raise ValueError("None values not supported.")
    if isinstance(value, TensorShape):
        if not value.is_fully_defined():
            raise ValueError(f"Cannot convert a partly known TensorShape to a Tensor: {value}. Use tf.shape.")
        return np.array(value.as_list(), np.int64)
    if isinstance(value, Dimension):
        if value.value is None:
            raise ValueError("Cannot convert an unknown Dimension to a Tensor. Use tf.shape.")
        return value.value
    if isinstance(value, list | tuple):
        if any(item is None for item in value):
            raise TypeError(f"Cannot convert {value!r} to a Tensor: it holds None. For an open size, use -1.")
        return [item if isinstance(item, int | float) else _plain(item) for item in value]
    if isinstance(value, int | float | complex | str | bytes | range) or hasattr(value, "__array__"):
        return value
    raise TypeError(f"Cannot convert {value!r}, of type {type(value).__name__}, to a Tensor")


def _narrowed(array: Array) -> np.dtype[Any]:
    if array.dtype == np.float64:
        return np.dtype(np.float32)
    if array.dtype == np.int64 and np.array_equal(array, array.astype(np.int32)):
        return np.dtype(np.int32)
    return array.dtype


def with_shape(array: Array, shape: ShapeLike, verify: bool = False) -> Array:
    """Reshapes. Too few elements are made up with the last one."""
    wanted = TensorShape(shape)
    count = wanted.num_elements()
    if count is None:
        raise ValueError(f"A constant cannot have the shape {wanted}")
    if verify and array.shape != tuple(wanted.as_list()):
        raise TypeError(f"Expected a value of shape {wanted}, but got {array.shape}")
    if array.size > count and array.ndim > 0:
        raise ValueError(f"Too many elements provided: shape {wanted} takes {count}, but there are {array.size}")
    flat = array.reshape(-1)[:count]
    if flat.size < count:
        last = flat[-1:] if flat.size else np.array([b""], object) if flat.dtype == object else np.zeros(1, flat.dtype)
        flat = np.concatenate([flat, np.repeat(last, count - flat.size)])
    return flat.reshape([int(size) for size in wanted])


def make_tensor_proto(
    values: Any, dtype: Any = None, shape: ShapeLike = None, verify_shape: bool = False
) -> TensorProto:
    array = to_array(values, None if dtype is None else as_dtype(dtype))
    if shape is not None:
        array = with_shape(array, shape, verify_shape)
    proto = TensorProto(tensor_shape=TensorShape(array.shape).as_proto())
    proto.dtype = as_dtype(array.dtype).as_datatype_enum  # type: ignore[assignment]
    if array.dtype == object:
        proto.string_val.extend(item.encode() if isinstance(item, str) else item for item in array.flat)
    else:
        proto.tensor_content = array.tobytes()
    return proto


def make_ndarray(tensor: TensorProto) -> Array:
    dtype = np.dtype(DType(tensor.dtype).as_numpy_dtype)
    shape = [dim.size for dim in tensor.tensor_shape.dim]
    if tensor.tensor_content:
        return np.frombuffer(tensor.tensor_content, dtype).reshape(shape).copy()
    listed = next((list(items) for field, items in tensor.ListFields() if field.name.endswith("_val")), [])
    if tensor.half_val:  # the bits of each
        flat = np.array(listed, np.uint16).view(dtype)
    elif dtype.kind == "c":
        flat = np.array(listed, np.zeros(0, dtype).real.dtype).view(dtype)
    else:
        flat = np.array(listed, dtype)
    return with_shape(flat, shape)
