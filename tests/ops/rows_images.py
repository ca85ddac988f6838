"""Colours, crops, warps, dilation and non-max suppression."""

import colorsys
import itertools

import numpy as np

import headrace as tf
from tests.ops.table import HALF, INF, NAN, Error, Row, rand, wide

# No two channels of a pixel are near each other, so the gradients are away from their kinks.
COLOURS = np.float32([*itertools.permutations([0.9, 0.5, 0.2])]).reshape(2, 3, 3)
GREYS = np.float32([[[0, 0, 0], [0.5, 0.5, 0.5]]])


def each_pixel(function, images):
    return np.apply_along_axis(lambda pixel: function(*pixel), -1, wide(images))


def adjusted(images, turn=0, scale=1):
    def adjust(hue, saturation, value):
        return colorsys.hsv_to_rgb((hue + turn) % 1, min(saturation * scale, 1), value)

    return each_pixel(adjust, each_pixel(colorsys.rgb_to_hsv, images))


def colour_rows():
    for x in [COLOURS, GREYS]:
        options = {"sums": True, "no_gradient_check": "grey has no hue" if x is GREYS else None}
        for typed in [x, np.float64(x[0, 0]), HALF(x)]:
            yield Row("RGBToHSV", [typed], each_pixel(colorsys.rgb_to_hsv, typed), **options)
        yield Row("HSVToRGB", [x / 2], each_pixel(colorsys.hsv_to_rgb, x / 2), **options)
        yield Row("AdjustHue", [x, -0.33], adjusted(x, turn=-0.33), **options)
        for scale in [0.5, 3.0]:
            yield Row("AdjustSaturation", [x, scale], adjusted(x, scale=scale), **options)
    yield Row("RGBToHSV", [rand(2, 4)], Error("4"))
    yield Row("AdjustHue", [rand(2, 3), 0.1], Error("rank 3 or more"))
    x = rand(2, 3, 4, 2)
    mean = wide(x).mean((1, 2), keepdims=True)
    yield Row("AdjustContrastv2", [x, 1.5], (x - mean) * 1.5 + mean, sums=True)
    yield Row("AdjustContrastv2", [x, [1.5]], Error("rank 0"))


def tents(places, length):
    """[places, length]: the weights of linear interpolation."""
    return np.maximum(1 - np.abs(places[:, None] - np.arange(length)), 0)


def crop_weights(boxes, shape, size, nearest=False):
    """[boxes, crop rows, crop columns, rows, columns]."""

    def along(first, last, length, count):
        places = (np.linspace(first, last, count) if count > 1 else np.array([first + last]) / 2) * (length - 1)
        return (
            tents(np.round(places) if nearest else places, length) * ((places >= 0) & (places <= length - 1))[:, None]
        )

    pairs = [[along(box[i], box[i + 2], shape[i + 1], size[i]) for i in (0, 1)] for box in wide(boxes)]
    return np.array([np.einsum("iy,jx->ijyx", *pair) for pair in pairs])


def crop_rows():
    images, owners = rand(2, 4, 5, 2), np.int32([1, 0, 1])
    boxes = np.float32([[0.1, 0.1, 0.85, 0.7], [0.85, 0.67, 0.1, 0.17], [-0.3, 0.4, 0.75, 1.4]])
    for method, size in itertools.product(["bilinear", "nearest"], [[3, 3], [1, 2]]):
        weights = crop_weights(boxes, images.shape, size, method == "nearest")
        crops = np.einsum("bijyx,byxc->bijc", weights, images[owners]) + 9 * (weights.sum((3, 4)) == 0)[..., None]
        options = {"method": method, "sums": True, "gradient_of": [0] if method == "nearest" else None}
        inputs = [images, boxes, owners, np.int32(size)]
        yield Row("CropAndResize", inputs, crops, extrapolation_value=9.0, gradient_at=inputs, **options)
        dy = rand(*crops.shape)
        back = np.einsum("bijyx,bijc,bn->nyxc", weights, dy, np.eye(2)[owners])
        inputs = [dy, boxes, owners, np.int32(images.shape)]
        yield Row("CropAndResizeGradImage", inputs, back, T=tf.float32, gradient_at=inputs, **options)
        if method == "bilinear":
            moved = [crop_weights(wide(boxes) + step, images.shape, size) - weights for step in 1e-4 * np.eye(4)]
            slopes = np.einsum("kbijyx,byxc,bijc->bk", np.array(moved) / 1e-4, images[owners], dy)
            inputs = [dy, images, boxes, owners]
            yield Row("CropAndResizeGradBoxes", inputs, slopes, sums=True, gradient_at=inputs)
    small, whole = rand(1, 2, 3, 1, dtype=np.uint8), [[0.0, 0, 1, 1]]
    yield Row(
        "CropAndResize", [small, whole, [0], [2, 3]], np.float32(small), no_gradient_check="samples lie on pixels"
    )
    yield Row("CropAndResize", [images, rand(0, 4), owners[:0], [2, 3]], rand(0, 2, 3, 2))
    yield Row("CropAndResize", [images, whole, [2], [2, 3]], Error(r"2 is not in \[0, 2\)", tf.errors.OutOfRangeError))
    yield Row("CropAndResize", [images, [[0, NAN, 1, 1]], [0], [2, 3]], Error("not finite"))
    yield Row("CropAndResize", [images, whole, [0], [0, 3]], Error("positive"))
    yield Row("CropAndResize", [images, whole, [0, 0], [2, 3]], Error("'boxes' must be"))


def scaling_rows():
    x, scale, shift = rand(2, 6, 3, 2), np.float32([0.5, 2]), np.float32([0, 1])
    for antialias in [False, True]:
        down = np.maximum(1 - np.abs(np.arange(3)[:, None] * 2 + 0.5 - np.arange(6)) / (1 + antialias), 0)
        across = tents((np.arange(6) - 0.5) / 2 - 0.5, 3)
        down, across = (weights / weights.sum(1, keepdims=True) for weights in (down, across))
        across[0] = 0  # its centre lies outside
        options = {"kernel_type": "triangle", "antialias": antialias, "sums": True, "gradient_of": [0]}
        yield Row(
            "ScaleAndTranslate", [x, [3, 6], scale, shift], np.einsum("iy,jx,nyxc->nijc", down, across, x), **options
        )
        dy = rand(2, 3, 6, 2)
        yield Row(
            "ScaleAndTranslateGrad", [dy, x, scale, shift], np.einsum("iy,jx,nijc->nyxc", down, across, dy), **options
        )
    spike, same = np.float32([0, 0, 0, 18, 0, 0, 0]).reshape(1, 1, 7, 1), [[1, 7], [1.0, 1], [0.0, 0]]
    for name in ["lanczos1", "lanczos3", "lanczos5", "box", "keyscubic", "mitchellcubic"]:
        result = np.float32([0, 0, 1, 16, 1, 0, 0]).reshape(spike.shape) if name == "mitchellcubic" else spike
        yield Row(
            "ScaleAndTranslate",
            [np.uint8(spike), *same],
            result,
            kernel_type=name,
            sums=True,
            no_gradient_check="integers",
        )
    yield Row("ScaleAndTranslate", [spike, *same], Error("not a known filter"), kernel_type="sharp")
    yield Row("ScaleAndTranslate", [spike, [1, 7], [0.0, 1], [0.0, 0]], Error("'scale' cannot hold 0"))


def warp_rows():
    x, op = rand(2, 3, 4, 2), "ImageProjectiveTransformV3"
    shift, turn = [[1, 0, -2.0, 0, 1, 0, 0, 0]], [[0, -1, 3.0, 1, 0, 0, 0, 0]]
    for mode, padding in [("CONSTANT", "constant"), ("REFLECT", "symmetric"), ("WRAP", "wrap"), ("NEAREST", "edge")]:
        moved = np.pad(x, [[0, 0], [0, 0], [2, 0], [0, 0]], padding)[:, :, :4]
        yield Row(op, [x, shift, [3, 4], 0.0], moved, interpolation="NEAREST", fill_mode=mode, gradient_of=[0])
    options = {"interpolation": "BILINEAR", "gradient_of": [0], "sums": True}
    yield Row("ImageProjectiveTransformV2", [x, turn, [4, 3]], np.rot90(x, axes=(1, 2)), **options)
    padded = np.pad(wide(x), [[0, 0], [0, 1], [0, 1], [0, 0]], constant_values=5)
    between = [(padded[0, :3, :4] + 3 * padded[0, :3, 1:]) / 4, (padded[1, :3, :4] + padded[1, 1:, :4]) / 2]
    shifts = [[1, 0, 0.75, 0, 1, 0, 0, 0], [1, 0, 0, 0, 1, 0.5, 0, 0]]
    yield Row(op, [x, shifts, [3, 4], 5.0], np.array(between), **options)
    line = np.uint8([10, 20, 30]).reshape(1, 1, 3, 1)
    tilted = np.uint8([10, 30, 7]).reshape(line.shape)  # the last pixel lies at infinity
    yield Row(op, [line, [[1, 0, 0, 0, 1, 0, -0.5, 0]], [1, 3], 7.0], tilted, interpolation="BILINEAR")
    yield Row(op, [x, rand(3, 8), [3, 4], 0.0], Error("'transforms' must be"), interpolation="NEAREST")


def dilation_rows():
    x, kernel = rand(2, 5, 6, 2), rand(2, 3, 2)
    for padding, margins in [("VALID", [[0, 0], [0, 0]]), ("SAME", [[1, 1], [0, 1]])]:
        around = [[0, 0], *margins, [0, 0]]
        padded, numbers = (
            np.pad(wide(x), around, constant_values=-INF),
            np.pad(np.arange(x.size).reshape(x.shape), around),
        )
        windows = [
            np.lib.stride_tricks.sliding_window_view(a, (3, 3), (1, 2))[:, :, ::2, :, ::2] for a in (padded, numbers)
        ]
        sums = (windows[0] + kernel.transpose(2, 0, 1)).reshape(*windows[0].shape[:4], 6)
        dy, winners = rand(*sums.shape[:4]), sums.argmax(-1)
        sources = np.take_along_axis(windows[1].reshape(sums.shape), winners[..., None], -1)
        to_input = np.bincount(sources.ravel(), dy.ravel(), x.size).reshape(x.shape)
        to_filter = np.bincount((winners * 2 + np.arange(2)).ravel(), dy.ravel(), kernel.size).reshape(kernel.shape)
        attrs = {"strides": [1, 1, 2, 1], "rates": [1, 2, 1, 1], "padding": padding, "sums": True}
        yield Row("Dilation2D", [x, kernel], sums.max(-1), **attrs)
        yield Row("Dilation2DBackpropInput", [x, kernel, dy], to_input, gradient_of=[2], **attrs)
        yield Row("Dilation2DBackpropFilter", [x, kernel, dy], to_filter, gradient_of=[2], **attrs)
    yield Row("Dilation2D", [x, rand(2, 2, 3)], Error("does not suit"), **attrs)


def suppression_rows():
    # Three boxes that overlap, one of them with its corners swapped, then two more, and one on its own.
    lefts = np.float32([0, 0.1, -0.1, 10, 10.1, 100])
    boxes = np.stack([0 * lefts, lefts, 0 * lefts + 1, lefts + 1], 1)
    boxes[1] = boxes[1, [2, 3, 0, 1]]
    scores = np.float32([0.9, 0.75, 0.6, 0.95, 0.5, 0.3])
    yield Row("NonMaxSuppression", [boxes, scores, 9], [3, 0, 5])
    yield Row("NonMaxSuppression", [boxes, 0 * scores, 4], [0, 1, 2, 3], iou_threshold=0.9)
    yield Row("NonMaxSuppressionV2", [HALF(boxes), HALF(scores), 2, HALF(0.5)], [3, 0])
    yield Row("NonMaxSuppressionV2", [rand(0, 4), rand(0), 2, 0.5], np.int32([]))
    yield Row("NonMaxSuppressionV2", [boxes, scores, 2, 1.5], Error("from 0 to 1"))
    yield Row("NonMaxSuppressionV2", [boxes, scores[1:], 2, 0.5], Error("must have shape"))
    yield Row("NonMaxSuppressionV3", [boxes, scores, 9, 0.5, 0.3], [3, 0])
    yield Row("NonMaxSuppressionV3", [boxes, scores, -1, 0.5, 0.3], Error("negative"))
    yield Row("NonMaxSuppressionV4", [boxes, scores, 5, 0.5, -INF], ([3, 0, 5], 3))
    yield Row("NonMaxSuppressionV4", [boxes, scores, 5, 0.5, 0.0], ([3, 0, 5, 0, 0], 3), pad_to_max_output_size=True)
    hard = ([3, 0, 5, 0], [0.95, 0.9, 0.3, 0], 3)
    yield Row("NonMaxSuppressionV5", [boxes, scores, 4, 0.5, 0.0, 0.0], hard, pad_to_max_output_size=True)
    soft = ([3, 0, 1, 5], [0.95, 0.9, 0.75 * np.exp(-((0.9 / 1.1) ** 2)), 0.3], 4)
    yield Row("NonMaxSuppressionV5", [boxes, scores, 9, 0.5, 0.28, 0.5], soft)
    yield Row("NonMaxSuppressionV5", [boxes, scores, 9, 0.5, 0.0, -1.0], Error("negative"))
    overlaps = np.float32([[1, 0.9, 0], [0, 1, 0], [0.9, 0, 1]])
    yield Row("NonMaxSuppressionWithOverlaps", [overlaps, [3.0, 2, 1], 3, 0.5, 0.0], [0, 1])

    op, by_class = "CombinedNonMaxSuppression", np.stack([scores, [0, 0.92, 0, 0, 0, 0]], 1, dtype=np.float32)[None]
    found = np.concatenate([boxes[[3, 1, 0]], np.zeros((2, 4))])[None]
    rest = ([[0.95, 0.92, 0.9, 0, 0]], [[0.0, 1, 0, 0, 0]])
    yield Row(op, [boxes[None, :, None], by_class, 2, 5, 0.5, 0.1], (found, *rest, [3]), clip_boxes=False)
    result = (found[:, :4].clip(0, 1), *(np.float32(part)[:, :4] for part in rest), [3])
    yield Row(op, [boxes[None, :, None].repeat(2, 2), by_class, 2, 5, 0.5, 0.1], result, pad_per_class=True)
    yield Row(op, [rand(1, 6, 3, 4), by_class, 2, 5, 0.5, 0.1], Error("1 or classes"))


def rows():
    for family in [colour_rows, crop_rows, scaling_rows, warp_rows, dilation_rows, suppression_rows]:
        yield from family()
