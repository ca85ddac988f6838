"""The arguments of the image functions. An image is [height, width, channels], and a batch has one more axis."""

from collections.abc import Callable
from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import as_type
from headrace._arrays.checks import Assert
from headrace._arrays.shapes import expand_dims, squeeze
from headrace._arrays.sizes import sizes_of
from headrace._basics import with_dependencies
from headrace._build import convert_to_tensor, get_static_value, is_tensor, op
from headrace._tensor import Tensor, TensorLike


def as_images(images: TensorLike, name: str = "image") -> Tensor:
    """One image or a batch. What has no known rank is taken to be one image."""
    x = convert_to_tensor(images, name=name)
    if x.shape.rank is None:
        return op("EnsureShape", x, shape=[None] * 3)
    if x.shape.rank not in (3, 4):
        raise ValueError(f"'{name}' (shape {x.shape}) must have either 3 or 4 dimensions.")
    return x


def on_batch(images: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """Applies a function of batches to one image or a batch."""
    return function(images) if images.shape.rank == 4 else squeeze(function(expand_dims(images, 0)), [0])


def height_and_width(images: Tensor) -> list[Any]:
    return sizes_of(images)[-3:-1]


def as_size(value: TensorLike) -> Any:
    """An int if it is known, and otherwise an int32 tensor."""
    known = get_static_value(value)
    return as_type(value, _dtypes.int32) if known is None else int(known)


def requiring(images: Tensor, conditions: dict[str, Any]) -> Tensor:
    """The same images, once the conditions hold. One that is a bool raises its message now."""
    for message, holds in conditions.items():
        if not is_tensor(holds) and not holds:
            raise ValueError(message)
    checks = [Assert(holds, [message]) for message, holds in conditions.items() if is_tensor(holds)]
    return with_dependencies(checks, images) if checks else images
