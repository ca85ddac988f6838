"""Reading and changing shapes."""

from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import either
from headrace._build import constant, convert_to_tensor, node, op
from headrace._scopes import name_scope
from headrace._shapes import ShapeLike, TensorShape
from headrace._sparse_tensor import SparseTensor
from headrace._tensor import Tensor, TensorLike

newaxis = None


def shape(input: TensorLike, name: str | None = None, out_type: Any = _dtypes.int32) -> Tensor:
    """A constant if the shape is known, so that `input` need be neither fed nor initialised."""
    if isinstance(input, SparseTensor):
        return op("Cast", input.dense_shape, DstT=out_type, name=name or "Shape")
    with name_scope(name, "Shape", [input]) as scope:
        x = convert_to_tensor(input)
        if x.shape.is_fully_defined():
            return constant(x.shape.as_list(), out_type, name=scope)
        return op("Shape", x, out_type=out_type, name=scope)


def shape_n(input: list[TensorLike], out_type: Any = _dtypes.int32, name: str | None = None) -> list[Tensor]:
    return node("ShapeN", input, out_type=out_type, name=name).outputs


def size(input: TensorLike, name: str | None = None, out_type: Any = _dtypes.int32) -> Tensor:
    with name_scope(name, "Size", [input]) as scope:
        x = convert_to_tensor(input)
        count = x.shape.num_elements()
        return op("Size", x, out_type=out_type, name=scope) if count is None else constant(count, out_type, name=scope)


def rank(input: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "Rank", [input]) as scope:
        x = convert_to_tensor(input)
        return op("Rank", x, name=scope) if x.shape.rank is None else constant(x.shape.rank, name=scope)


def reshape(tensor: TensorLike, shape: TensorLike, name: str | None = None) -> Tensor:
    return op("Reshape", tensor, shape, name=name)


def expand_dims(input: TensorLike, axis: TensorLike = None, name: str | None = None, dim: TensorLike = None) -> Tensor:
    axis = either(axis=axis, dim=dim)
    if axis is None:
        raise ValueError("expand_dims needs an axis")
    return op("ExpandDims", input, axis, name=name)


def squeeze(input: TensorLike, axis: Any = None, name: str | None = None, squeeze_dims: Any = None) -> Tensor:
    axis = either(axis=axis, squeeze_dims=squeeze_dims)
    return op("Squeeze", input, squeeze_dims=axis if axis is None or hasattr(axis, "__len__") else [axis], name=name)


def broadcast_to(input: TensorLike, shape: TensorLike, name: str | None = None) -> Tensor:
    return op("BroadcastTo", input, shape, name=name)


def broadcast_dynamic_shape(shape_x: TensorLike, shape_y: TensorLike) -> Tensor:
    return op("BroadcastArgs", shape_x, shape_y)


def broadcast_static_shape(shape_x: ShapeLike, shape_y: ShapeLike) -> TensorShape:
    x, y = TensorShape(shape_x), TensorShape(shape_y)
    if x.rank is None or y.rank is None:
        return TensorShape(None)
    sizes = []
    for a, b in zip([1] * (y.rank - x.rank) + x.as_list(), [1] * (x.rank - y.rank) + y.as_list(), strict=True):
        decisive = {a, b} - {1, None}
        if len(decisive) > 1:
            raise ValueError(f"Shapes {x} and {y} cannot be broadcast")
        sizes.append(decisive.pop() if decisive else 1 if a == b == 1 else None)
    return TensorShape(sizes)


def bitcast(input: TensorLike, type: Any, name: str | None = None) -> Tensor:
    return op("Bitcast", input, type=type, name=name)
