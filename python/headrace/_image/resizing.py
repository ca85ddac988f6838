"""Resizing."""

from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import as_type, either
from headrace._arrays.joining import unstack
from headrace._arrays.shapes import reshape
from headrace._arrays.sizes import at_least
from headrace._build import convert_to_tensor, op, static_shape
from headrace._image.geometry import pad_to_bounding_box
from headrace._image.images import as_images, height_and_width, on_batch
from headrace._math.casts import to_float, to_int32
from headrace._math.pointwise import floor, rint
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
        which = reshape(as_type(either(box_ind=box_ind, box_indices=box_indices), _dtypes.int32), [-1])
        inputs = (to_float(image), as_type(boxes, _dtypes.float32), which, as_type(crop_size, _dtypes.int32))
        return op("CropAndResize", *inputs, method=method, extrapolation_value=float(extrapolation_value), name=scope)
