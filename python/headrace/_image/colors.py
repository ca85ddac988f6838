"""Pixel types, colour spaces and adjustments. Float pixels run from 0 to 1, and integers to their type's limit."""

from collections.abc import Callable
from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import as_type
from headrace._arrays.joining import concat, stack, unstack
from headrace._arrays.random import random_uniform
from headrace._arrays.shapes import expand_dims, shape
from headrace._basics import identity
from headrace._build import convert_to_tensor, op
from headrace._dtypes import as_dtype
from headrace._image.images import requiring
from headrace._math.casts import cast, saturate_cast, to_float
from headrace._math.clipping import clip_by_value
from headrace._math.pointwise import maximum, rsqrt
from headrace._math.reductions import reduce_mean, reduce_min, reduce_prod, reduce_std, reduce_sum
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


def convert_image_dtype(image: TensorLike, dtype: Any, saturate: bool = False, name: str | None = None) -> Tensor:
    with name_scope(name, "convert_image", [image]) as scope:
        x, dtype = convert_to_tensor(image, name="image"), as_dtype(dtype)
        if not (dtype.is_floating or dtype.is_integer):
            raise AttributeError("dtype must be either floating point or integer")
        convert = saturate_cast if saturate else cast
        if x.dtype.is_integer and dtype.is_integer:
            have, want = int(x.dtype.max) + 1, int(dtype.max) + 1
            x = convert(x // (have // want), dtype) if have > want else convert(x, dtype) * (want // have)
        elif x.dtype.is_integer:
            x = cast(x, dtype) * (1 / x.dtype.max)
        else:
            x = convert(x * (dtype.max + 0.5), dtype) if dtype.is_integer else cast(x, dtype)
        return identity(x, scope)


def _in_float(image: TensorLike, name: str | None, default_name: str, function: Callable[[Tensor], Tensor]) -> Tensor:
    with name_scope(name, default_name, [image]) as scope:
        x = convert_to_tensor(image, name="image")
        result = function(x if x.dtype.is_floating else convert_image_dtype(x, _dtypes.float32))
        return convert_image_dtype(result, x.dtype, saturate=True, name=scope)


def _with_channels(images: TensorLike, count: int) -> Tensor:
    x = convert_to_tensor(images, name="images")
    if x.shape.rank == 0 or not x.shape[-1].is_compatible_with(count):
        raise ValueError(f"The last dimension of the images must be {count}, but they have shape {x.shape}")
    return x


def rgb_to_grayscale(images: TensorLike, name: str | None = None) -> Tensor:
    weights = [0.2989, 0.5870, 0.1140]
    return _in_float(images, name, "rgb_to_grayscale", lambda x: reduce_sum(_with_channels(x, 3) * weights, -1, True))


def grayscale_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "grayscale_to_rgb", [images]) as scope:
        return concat([_with_channels(images, 1)] * 3, -1, scope)


def rgb_to_hsv(images: TensorLike, name: str | None = None) -> Tensor:
    return op("RGBToHSV", images, name=name)


def hsv_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    return op("HSVToRGB", images, name=name)


def _mixed(images: TensorLike, name: str, rows: list[list[float]]) -> Tensor:
    """Each row makes one channel."""
    with name_scope(None, name, [images]):
        return reduce_sum(expand_dims(_with_channels(images, 3), -2) * rows, -1)


_LUMA = [0.299, 0.587, 0.114]


def rgb_to_yiq(images: TensorLike) -> Tensor:
    return _mixed(
        images, "rgb_to_yiq", [_LUMA, [0.59590059, -0.27455667, -0.32134392], [0.2115, -0.52273617, 0.31119955]]
    )


def yiq_to_rgb(images: TensorLike) -> Tensor:
    return _mixed(
        images, "yiq_to_rgb", [[1, 0.95598634, 0.6208248], [1, -0.27201283, -0.64720424], [1, -1.10674021, 1.70423049]]
    )


def rgb_to_yuv(images: TensorLike) -> Tensor:
    return _mixed(
        images, "rgb_to_yuv", [_LUMA, [-0.14714119, -0.28886916, 0.43601035], [0.61497538, -0.51496512, -0.10001026]]
    )


def yuv_to_rgb(images: TensorLike) -> Tensor:
    return _mixed(images, "yuv_to_rgb", [[1, 0, 1.13988303], [1, -0.394642334, -0.58062185], [1, 2.03206185, 0]])


def adjust_brightness(image: TensorLike, delta: TensorLike) -> Tensor:
    return _in_float(image, None, "adjust_brightness", lambda x: x + as_type(delta, x.dtype))


def adjust_contrast(images: TensorLike, contrast_factor: TensorLike) -> Tensor:
    """Scales each channel's distance from its mean over the image."""

    def adjust(x: Tensor) -> Tensor:
        mean = reduce_mean(x, [-3, -2], True)
        return (x - mean) * as_type(contrast_factor, x.dtype) + mean

    return _in_float(images, None, "adjust_contrast", adjust)


def adjust_gamma(image: TensorLike, gamma: TensorLike = 1, gain: TensorLike = 1) -> Tensor:
    def adjust(x: Tensor) -> Tensor:
        x = requiring(x, {"Gamma should be a non-negative real number.": gamma >= 0})
        return x ** as_type(gamma, x.dtype) * as_type(gain, x.dtype)

    return _in_float(image, None, "adjust_gamma", adjust)


def adjust_hue(image: TensorLike, delta: TensorLike, name: str | None = None) -> Tensor:
    """`delta` is a fraction of a full turn."""

    def adjust(x: Tensor) -> Tensor:
        lowest = reduce_min(x, -1, True)  # taken out, so that negative pixels have a hue too
        hue, saturation, value = unstack(rgb_to_hsv(x - lowest), 3, -1)
        return hsv_to_rgb(stack([(hue + as_type(delta, x.dtype)) % 1, saturation, value], -1)) + lowest

    return _in_float(image, name, "adjust_hue", adjust)


def adjust_saturation(image: TensorLike, saturation_factor: TensorLike, name: str | None = None) -> Tensor:
    def adjust(x: Tensor) -> Tensor:
        hue, saturation, value = unstack(rgb_to_hsv(x), 3, -1)
        return hsv_to_rgb(
            stack([hue, clip_by_value(saturation * as_type(saturation_factor, x.dtype), 0, 1), value], -1)
        )

    return _in_float(image, name, "adjust_saturation", adjust)


def _random_factor(lower: float, upper: float, seed: int | None) -> Tensor:
    if not 0 <= lower < upper:
        raise ValueError(f"lower must be at least 0 and less than upper, but they are {lower} and {upper}")
    return random_uniform([], lower, upper, seed=seed)


def _random_delta(max_delta: float, seed: int | None) -> Tensor:
    if max_delta < 0:
        raise ValueError("max_delta must be non-negative.")
    return random_uniform([], -max_delta, max_delta, seed=seed)


def random_brightness(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    return adjust_brightness(image, _random_delta(max_delta, seed))


def random_contrast(image: TensorLike, lower: float, upper: float, seed: int | None = None) -> Tensor:
    return adjust_contrast(image, _random_factor(lower, upper, seed))


def random_hue(image: TensorLike, max_delta: float, seed: int | None = None) -> Tensor:
    if max_delta > 0.5:
        raise ValueError("max_delta must be <= 0.5.")
    return adjust_hue(image, _random_delta(max_delta, seed))


def random_saturation(image: TensorLike, lower: float, upper: float, seed: int | None = None) -> Tensor:
    return adjust_saturation(image, _random_factor(lower, upper, seed))


def per_image_standardization(image: TensorLike) -> Tensor:
    """Gives each image mean 0 and variance 1, in float32. A uniform image becomes zeros."""
    with name_scope(None, "per_image_standardization", [image]) as scope:
        x, axes = to_float(convert_to_tensor(image, name="image")), [-3, -2, -1]
        x.shape.with_rank_at_least(3)
        deviation = maximum(reduce_std(x, axes, True), rsqrt(to_float(reduce_prod(shape(x)[-3:]))))
        return identity((x - reduce_mean(x, axes, True)) / deviation, scope)
