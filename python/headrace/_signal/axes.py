"""Working along one axis of a signal, whose rank may be unknown. A size is an int if it is known, or else a tensor."""

from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import as_type
from headrace._arrays.generators import one_hot, range
from headrace._arrays.joining import pad
from headrace._arrays.shapes import rank
from headrace._arrays.sizes import at_least, size_along
from headrace._build import get_static_value, is_tensor
from headrace._tensor import Tensor, TensorLike


def as_length(value: TensorLike) -> Any:
    length = as_type(value, _dtypes.int32)
    length.shape.assert_has_rank(0)
    known = get_static_value(length)
    return length if known is None else int(known)


def as_double(value: TensorLike) -> Tensor:
    return as_type(value, _dtypes.float64)


def places(length: Any) -> Tensor:
    """0, 1, ... in float64, in which windows and weights are worked out."""
    return as_double(range(length))


def extended(x: Tensor, length: Any, axis: int = -1, value: TensorLike = 0) -> Tensor:
    """Padded at the end of an axis to this length, if it is shorter."""
    missing = at_least(length - size_along(x, axis), 0)
    if not is_tensor(missing) and missing == 0:
        return x
    padded = pad(
        x, one_hot(axis % rank(x), rank(x), dtype=_dtypes.int32)[:, None] * [0, missing], constant_values=value
    )
    if x.shape.rank is not None:
        sizes = x.shape.as_list()
        sizes[axis] = None
        padded.set_shape(sizes)
    return padded


def resized(x: Tensor, length: Any) -> Tensor:
    """Cut or padded to this length along the last axis."""
    result: Tensor = extended(x, length)[..., :length]
    if x.shape.rank is not None and not is_tensor(length):
        result.set_shape([*x.shape[:-1], length])
    return result
