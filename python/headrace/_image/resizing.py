"""Resizing."""

from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import as_type, either
from headrace._arrays.generators import linspace
from headrace._arrays.indexing import gather_nd, where_v2
from headrace._arrays.joining import stack, unstack
from headrace._arrays.shapes import broadcast_to, expand_dims, reshape, shape
from headrace._build import convert_to_tensor, op, static_shape
from headrace._image.geometry import pad_to_bounding_box
from headrace._image.images import as_images, at_least, height_and_width, on_batch
from headrace._math.casts import to_float, to_int32
from headrace._math.clipping import clip_by_value
from headrace._math.pointwise import ceil, floor, rint
from headrace._math.reductions import reduce_max, reduce_min
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


class ResizeMethod:
    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


def resize_bilinear(
    images: TensorLike,
    size: TensorLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    return op(
        "ResizeBilinear", images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name
    )


def resize_nearest_neighbor(
    images: TensorLike,
    size: TensorLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    return op(
        "ResizeNearestNeighbor",
        images,
        size,
        align_corners=align_corners,
        half_pixel_centers=half_pixel_centers,
        name=name,
    )


def resize_bicubic(
    images: TensorLike,
    size: TensorLike,
    align_corners: bool = False,
    name: str | None = None,
    half_pixel_centers: bool = False,
) -> Tensor:
    return op(
        "ResizeBicubic", images, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers, name=name
    )


def resize_area(images: TensorLike, size: TensorLike, align_corners: bool = False, name: str | None = None) -> Tensor:
    return op("ResizeArea", images, size, align_corners=align_corners, name=name)


# By ResizeMethod, and by TensorFlow 2's name for it.
_METHODS: dict[int | str, Any] = {
    **dict.fromkeys([ResizeMethod.BILINEAR, "bilinear"], resize_bilinear),
    **dict.fromkeys([ResizeMethod.NEAREST_NEIGHBOR, "nearest"], resize_nearest_neighbor),
    **dict.fromkeys([ResizeMethod.BICUBIC, "bicubic"], resize_bicubic),
    **dict.fromkeys([ResizeMethod.AREA, "area"], resize_area),
}


def resize_images(
    images: TensorLike,
    size: TensorLike,
    method: int | str = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """The result is float32, unless the method is the nearest neighbour or the images are known to have this size."""
    if method not in _METHODS:
        raise ValueError(f"Resize method is not implemented: {method!r}")
    with name_scope(name, "resize", [images, size]):
        x = convert_to_tensor(images, name="images")
        if x.shape.rank is None:
            raise ValueError("'images' contains no shape.")
        x = as_images(x, "images")
        try:
            size = convert_to_tensor(size, _dtypes.int32, "size")
            size.shape.assert_is_compatible_with([2])
        except (TypeError, ValueError):
            raise ValueError("'size' must be a 1-D int32 Tensor of 2 elements: new_height, new_width") from None
        if preserve_aspect_ratio:
            own = to_float(height_and_width(x))
            size = to_int32(rint(own * reduce_min(to_float(size) / own)))
        if x.shape[-3:-1].is_fully_defined() and x.shape[-3:-1] == static_shape(size):
            return x
        return on_batch(x, lambda batch: _METHODS[method](batch, size, align_corners))


def resize_image_with_pad(
    image: TensorLike,
    target_height: TensorLike,
    target_width: TensorLike,
    method: int | str = ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> Tensor:
    """Keeps the aspect ratio, and pads what the image leaves free."""
    with name_scope(None, "resize_image_with_pad", [image]):
        x = as_images(image)
        own, target = to_float(height_and_width(x)), to_float([target_height, target_width])
        fitted = own / reduce_max(own / target)
        top, left = unstack(at_least(to_int32(floor((target - fitted) / 2)), 0))
        resized = resize_images(x, to_int32(floor(fitted)), method, align_corners)
        return pad_to_bounding_box(resized, top, left, target_height, target_width)


def _neighbours(place: Tensor, last: Tensor, method: str) -> list[tuple[Tensor, Any]]:
    """The pixels along an axis that make up each place, with their weights."""
    place = clip_by_value(place, 0.0, last)
    if method == "nearest":
        return [(to_int32(floor(place + 0.5)), 1.0)]
    fraction = expand_dims(place - floor(place), -1)
    return [(to_int32(floor(place)), 1 - fraction), (to_int32(ceil(place)), fraction)]


def crop_and_resize(
    image: TensorLike,
    boxes: TensorLike,
    box_ind: TensorLike = None,
    crop_size: TensorLike = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: TensorLike = None,
) -> Tensor:
    """Each box is [top, left, bottom, right], in fractions of the image that `box_ind` names."""
    if method not in ("bilinear", "nearest"):
        raise ValueError(f"method must be 'bilinear' or 'nearest', not {method!r}")
    with name_scope(name, "CropAndResize", [image, boxes]) as scope:
        x = op("EnsureShape", image, shape=[None] * 4)
        boxes = op("EnsureShape", as_type(boxes, _dtypes.float32), shape=[None, 4])
        which = reshape(as_type(either(box_ind=box_ind, box_indices=box_indices), _dtypes.int32), [-1, 1, 1])
        size = as_type(crop_size, _dtypes.int32)
        neighbours, inside = [], []
        for axis, length in enumerate(height_and_width(x)):
            last, count = to_float(length - 1), size[axis]
            steps = where_v2(count > 1, linspace(0.0, 1.0, count), 0.5)  # a single sample lies in the middle
            start, end = boxes[:, axis, None] * last, boxes[:, axis + 2, None] * last
            place = expand_dims(start * (1 - steps) + end * steps, 2 - axis)
            neighbours.append(_neighbours(place, last, method))
            inside.append((place >= 0) & (place <= last))
        grid = [shape(boxes)[0], size[0], size[1]]
        terms = [
            to_float(gather_nd(x, stack([broadcast_to(part, grid) for part in (which, row, column)], -1)))
            * down
            * across
            for row, down in neighbours[0]
            for column, across in neighbours[1]
        ]
        crops = where_v2(expand_dims(inside[0] & inside[1], -1), op("AddN", terms), float(extrapolation_value), scope)
        crops.set_shape([boxes.shape[0], None, None, None])
        return crops
