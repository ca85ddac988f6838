"""Flipping, turning, cropping and padding."""

from typing import Any

from headrace import _dtypes
from headrace._arrays import indexing, reordering
from headrace._arrays.arguments import as_type
from headrace._arrays.joining import pad
from headrace._arrays.random import random_uniform
from headrace._arrays.shapes import reshape, shape
from headrace._arrays.sizes import at_least
from headrace._build import convert_to_tensor, get_static_value, is_tensor
from headrace._control_flow import switch_case
from headrace._image.images import as_images, as_size, height_and_width, requiring
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike

_HEIGHT, _WIDTH = -3, -2


def flip_left_right(image: TensorLike) -> Tensor:
    with name_scope(None, "flip_left_right", [image]):
        return reordering.reverse(as_images(image), [_WIDTH])


def flip_up_down(image: TensorLike) -> Tensor:
    with name_scope(None, "flip_up_down", [image]):
        return reordering.reverse(as_images(image), [_HEIGHT])


def _flip_some(image: TensorLike, axis: int, seed: int | None, name: str) -> Tensor:
    with name_scope(None, name, [image]) as scope:
        x = as_images(image)
        if x.shape.rank == 3:
            flipped = random_uniform([], seed=seed) < 0.5
        else:
            flipped = reshape(random_uniform(shape(x)[:1], seed=seed) > 0.5, [-1, 1, 1, 1])
        return indexing.where_v2(flipped, reordering.reverse(x, [axis]), x, scope)


def random_flip_left_right(image: TensorLike, seed: int | None = None) -> Tensor:
    """Each image of a batch has its own even chance."""
    return _flip_some(image, _WIDTH, seed, "random_flip_left_right")


def random_flip_up_down(image: TensorLike, seed: int | None = None) -> Tensor:
    return _flip_some(image, _HEIGHT, seed, "random_flip_up_down")


def transpose(image: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "transpose", [image]):
        x = as_images(image)
        return reordering.transpose(x, [1, 0, 2] if x.shape.rank == 3 else [0, 2, 1, 3])


def rot90(image: TensorLike, k: TensorLike = 1, name: str | None = None) -> Tensor:
    """Turns anticlockwise, `k` times."""
    with name_scope(name, "rot90", [image, k]):
        x = as_images(image)
        turns = [
            lambda: x,
            lambda: transpose(flip_left_right(x)),
            lambda: reordering.reverse(x, [_HEIGHT, _WIDTH]),
            lambda: flip_left_right(transpose(x)),
        ]
        count = as_size(k) % 4
        turned: Tensor = switch_case(count, turns) if is_tensor(count) else turns[count]()
        return turned


def _with_size(images: Tensor, height: Any, width: Any) -> Tensor:
    sizes = [None if is_tensor(size) else size for size in (height, width)]
    images.set_shape([*images.shape[:-3], *sizes, None])
    return images


def _margins(height: Any, width: Any, top: Any, left: Any, inner_height: Any, inner_width: Any) -> list[list[Any]]:
    return [[top, height - top - inner_height], [left, width - left - inner_width]]


def _fitting(images: Tensor, margins: list[list[Any]], height: Any, width: Any) -> Tensor:
    (top, bottom), (left, right) = margins
    conditions = {
        "offset_height must be >= 0": top >= 0,
        "offset_width must be >= 0": left >= 0,
        "target_height must be > 0": height > 0,
        "target_width must be > 0": width > 0,
        "The box does not fit: the outer height must be >= the inner height + offset_height": bottom >= 0,
        "The box does not fit: the outer width must be >= the inner width + offset_width": right >= 0,
    }
    return requiring(images, conditions)


def crop_to_bounding_box(
    image: TensorLike,
    offset_height: TensorLike,
    offset_width: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
) -> Tensor:
    with name_scope(None, "crop_to_bounding_box", [image]):
        x = as_images(image)
        top, left, height, width = map(as_size, [offset_height, offset_width, target_height, target_width])
        whole_height, whole_width = height_and_width(x)
        x = _fitting(x, _margins(whole_height, whole_width, top, left, height, width), height, width)
        return _with_size(x[..., top : top + height, left : left + width, :], height, width)


def pad_to_bounding_box(
    image: TensorLike,
    offset_height: TensorLike,
    offset_width: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
) -> Tensor:
    with name_scope(None, "pad_to_bounding_box", [image]):
        x = as_images(image)
        top, left, height, width = map(as_size, [offset_height, offset_width, target_height, target_width])
        margins = _margins(height, width, top, left, *height_and_width(x))
        padded = pad(_fitting(x, margins, height, width), [[0, 0]] * (len(x.shape) - 3) + margins + [[0, 0]])
        padded.set_shape([*x.shape[:-3], None, None, x.shape[-1]])
        return _with_size(padded, height, width)


def resize_image_with_crop_or_pad(image: TensorLike, target_height: TensorLike, target_width: TensorLike) -> Tensor:
    """Keeps the image in the middle, at its own scale."""
    with name_scope(None, "resize_image_with_crop_or_pad", [image]):
        x, targets = as_images(image), [as_size(target_height), as_size(target_width)]
        excess = [size - target for size, target in zip(height_and_width(x), targets, strict=True)]
        height, width = (target - at_least(-extra, 0) for target, extra in zip(targets, excess, strict=True))
        x = crop_to_bounding_box(x, at_least(excess[0] // 2, 0), at_least(excess[1] // 2, 0), height, width)
        return pad_to_bounding_box(x, at_least(-excess[0] // 2, 0), at_least(-excess[1] // 2, 0), *targets)


def central_crop(image: TensorLike, central_fraction: TensorLike) -> Tensor:
    with name_scope(None, "central_crop", [image]):
        x, known = as_images(image), get_static_value(central_fraction)
        fraction: Any = as_type(central_fraction, _dtypes.float64) if known is None else float(known)
        x = requiring(x, {"central_fraction must be within (0, 1]": (fraction > 0) & (fraction <= 1)})

        def margin(size: Any) -> Any:
            if not is_tensor(size) and not is_tensor(fraction):
                return int((size - size * fraction) / 2)
            whole = as_type(convert_to_tensor(size), _dtypes.float64)
            return as_type((whole - whole * fraction) / 2, _dtypes.int32)

        height, width = height_and_width(x)
        top, left = margin(height), margin(width)
        return crop_to_bounding_box(x, top, left, height - 2 * top, width - 2 * left)


def extract_patches(
    images: TensorLike, sizes: Any, strides: Any, rates: Any, padding: str, name: str | None = None
) -> Tensor:
    return reordering.extract_image_patches(images, sizes, strides, rates, padding, name)
