"""What the array functions do with their arguments."""

from collections.abc import Sequence
from typing import Any

from headrace._build import convert_to_tensor, is_tensor, op
from headrace._dtypes import as_dtype, int32
from headrace._tensor import Tensor, TensorLike


def either(**names: Any) -> Any:
    """The value of a parameter that has several names; None if it was given under none."""
    given = {name: value for name, value in names.items() if value is not None}
    if len(given) > 1:
        raise ValueError(f"Cannot specify both {' and '.join(map(repr, given))}")
    return next(iter(given.values()), None)


def as_type(value: TensorLike, dtype: Any) -> Tensor:
    """Converts, and casts if need be."""
    tensor = convert_to_tensor(value, preferred_dtype=dtype)
    return tensor if tensor.dtype == as_dtype(dtype) else op("Cast", tensor, DstT=dtype)


def alike(x: TensorLike, y: TensorLike, names: Sequence[str] = "xy") -> tuple[Tensor, Tensor]:
    """Two operands as tensors. One that is not a tensor yet takes the other's type if it can."""
    if is_tensor(y) and not is_tensor(x):
        second = convert_to_tensor(y)
        return convert_to_tensor(x, name=names[0], dtype_hint=second.dtype), second
    first = convert_to_tensor(x, name=names[0])
    return first, convert_to_tensor(y, name=names[1], dtype_hint=first.dtype)


def as_sizes(shape: TensorLike, name: str = "shape") -> Tensor:
    """A vector of integers, which an empty list is too."""
    return convert_to_tensor(shape, name=name, preferred_dtype=int32)


def positive_axis(axis: int, rank: int | None) -> int:
    if rank is None:
        if axis < 0:
            raise ValueError(f"Axis {axis} cannot be negative, since the rank is unknown")
        return axis
    if not -rank <= axis < rank:
        raise ValueError(f"Axis {axis} is out of range for rank {rank}")
    return axis % rank
