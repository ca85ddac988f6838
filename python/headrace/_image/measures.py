"""Edges, and how alike two images are."""

import math
from collections.abc import Sequence

import numpy as np

from headrace import _dtypes
from headrace._arrays.joining import concat, pad, stack
from headrace._arrays.shapes import broadcast_to, reshape, shape
from headrace._arrays.sizes import sizes_of
from headrace._build import convert_to_tensor, op
from headrace._image.colors import convert_image_dtype
from headrace._image.images import as_images, height_and_width, requiring
from headrace._math.casts import cast
from headrace._math.pointwise import log, maximum, square
from headrace._math.reductions import reduce_mean, reduce_prod, reduce_sum
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike

_IMAGE_AXES = [-3, -2, -1]


def _differences(x: Tensor) -> tuple[Tensor, Tensor]:
    return x[..., 1:, :, :] - x[..., :-1, :, :], x[..., 1:, :] - x[..., :-1, :]


def total_variation(images: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "total_variation", [images]):
        down, across = _differences(as_images(images, "images"))
        return reduce_sum(abs(down), _IMAGE_AXES) + reduce_sum(abs(across), _IMAGE_AXES)


def _as_batch(image: TensorLike) -> Tensor:
    return op("EnsureShape", image, shape=[None] * 4)


def image_gradients(image: TensorLike) -> tuple[Tensor, Tensor]:
    """The steps to the next row and to the next column, which are 0 in the last."""
    with name_scope(None, "image_gradients", [image]):
        down, across = _differences(_as_batch(image))
        return pad(down, [[0, 0], [0, 1], [0, 0], [0, 0]]), pad(across, [[0, 0], [0, 0], [0, 1], [0, 0]])


def sobel_edges(image: TensorLike) -> Tensor:
    """Adds a last axis, with the vertical and the horizontal response."""
    with name_scope(None, "sobel_edges", [image]):
        x = pad(_as_batch(image), [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
        down, across = x[:, 2:] - x[:, :-2], x[:, :, 2:] - x[:, :, :-2]
        return stack(
            [
                down[:, :, :-2] + 2 * down[:, :, 1:-1] + down[:, :, 2:],
                across[:, :-2] + 2 * across[:, 1:-1] + across[:, 2:],
            ],
            -1,
        )


def _in_float(a: TensorLike, b: TensorLike, max_val: TensorLike) -> list[Tensor]:
    a, b = convert_to_tensor(a), convert_to_tensor(b)
    a.shape.with_rank_at_least(3)[-3:].assert_is_compatible_with(b.shape.with_rank_at_least(3)[-3:])
    return [convert_image_dtype(x, _dtypes.float32) for x in (a, b, cast(max_val, a.dtype))]


def psnr(a: TensorLike, b: TensorLike, max_val: TensorLike, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio of each pair of images, in decibels."""
    with name_scope(name, "PSNR", [a, b]):
        a, b, peak = _in_float(a, b, max_val)
        return (2 * log(peak) - log(reduce_mean(square(a - b), _IMAGE_AXES))) * (10 / math.log(10))


def _flattened(x: Tensor) -> Tensor:
    """With exactly one batch axis."""
    return reshape(x, concat([[-1], shape(x)[-3:]], 0)) if x.shape.rank != 4 else x


def _shaped_like(batch: Tensor, x: Tensor) -> Tensor:
    """With the batch axes of `x`."""
    return reshape(batch, concat([shape(x)[:-3], shape(batch)[1:]], 0)) if x.shape.rank != 4 else batch


def _blurred(x: Tensor, size: int, sigma: float) -> Tensor:
    weights = np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / sigma) ** 2)
    batch = _as_batch(_flattened(x))
    height, width = height_and_width(batch)
    batch = requiring(batch, {"The images are smaller than filter_size": (height >= size) & (width >= size)})
    for window in ([size, 1], [1, size]):
        line = (weights / weights.sum()).astype(np.float32).reshape([*window, 1, 1])
        kernel = broadcast_to(line, [*window, sizes_of(batch)[3], 1])
        batch = op("DepthwiseConv2dNative", batch, kernel, strides=[1] * 4, padding="VALID")
    return _shaped_like(batch, x)


def _similarity(
    a: Tensor, b: Tensor, peak: Tensor, size: int, sigma: float, k1: float, k2: float
) -> tuple[Tensor, Tensor]:
    """How alike each window is in luminance, and in contrast and structure (Wang et al., 2004)."""
    mean_a, mean_b, product, squares = (_blurred(x, size, sigma) for x in (a, b, a * b, square(a) + square(b)))
    both, each = 2 * mean_a * mean_b, square(mean_a) + square(mean_b)
    c1, c2 = square(k1 * peak), square(k2 * peak)
    return (both + c1) / (each + c1), (2 * product - both + c2) / (squares - each + c2)


def ssim(
    img1: TensorLike,
    img2: TensorLike,
    max_val: TensorLike,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
    return_index_map: bool = False,
) -> Tensor:
    """The structural similarity of each pair of images, or of each of their windows."""
    with name_scope(None, "SSIM", [img1, img2]):
        a, b, peak = _in_float(img1, img2, max_val)
        luminance, structure = _similarity(a, b, peak, filter_size, filter_sigma, k1, k2)
        return reduce_mean(luminance * structure, -1 if return_index_map else _IMAGE_AXES)


def _halved(x: Tensor) -> Tensor:
    # At an odd edge, the pool averages what there is.
    return _shaped_like(op("AvgPool", _flattened(x), ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="SAME"), x)


def ssim_multiscale(
    img1: TensorLike,
    img2: TensorLike,
    max_val: TensorLike,
    power_factors: Sequence[float] = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333),
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """Each power factor weighs one scale, which is half the size of the one before."""
    with name_scope(None, "MS-SSIM", [img1, img2]):
        a, b, peak = _in_float(img1, img2, max_val)
        scores = []
        for scale in range(len(power_factors)):
            if scale > 0:
                a, b = _halved(a), _halved(b)
            luminance, structure = _similarity(a, b, peak, filter_size, filter_sigma, k1, k2)
            score = luminance * structure if scale == len(power_factors) - 1 else structure
            scores.append(maximum(reduce_mean(score, [-3, -2]), 0))
        return reduce_mean(reduce_prod(stack(scores, -1) ** list(power_factors), -1), -1)
