"""The gradient ops of convolution, pooling and normalisation."""

import itertools

import numpy as np

from tests.ops.rows_networks import NO_NCHW, first, window_attrs, windows
from tests.ops.table import HALF, NAN, Error, Row, rand, wide

NO_DILATIONS = "it lacks dilations on the CPU"


def places(shape, *geometry):
    """For each tap of each window, the flat index of the element that it reads, or -1 in the padding."""
    return windows(np.arange(np.prod(shape), dtype=float).reshape(shape), *geometry, fill=-1).astype(int)


def scattered(shape, indices, values):
    total = np.zeros(np.prod(shape) + 1)
    np.add.at(total, indices, values)
    return total[:-1].reshape(shape)


def convolution_gradients(image, kernel, strides, padding, dilations=None, dtype=np.float32, depthwise=False):
    """The rows' inputs and results: (x, w, dy, dx, dw)."""
    x, w, axes = rand(*image, dtype=dtype), rand(*kernel, dtype=dtype), len(image) - 2
    plain = wide(w).reshape(*kernel[:-2], 1, -1) if depthwise else wide(w)
    geometry, groups = (kernel[:-2], strides, padding, dilations), image[-1] // plain.shape[-2]
    patches, outer = windows(x, *geometry), list(range(axes + 1))
    dy = rand(*patches.shape[: axes + 1], plain.shape[-1], dtype=dtype)
    parts = list(zip(*(np.split(a, groups, -1) for a in (patches, plain, wide(dy))), strict=True))
    shares = np.concatenate([np.tensordot(g, f, [-1, -1]) for _, f, g in parts], -1)
    dw = np.concatenate([np.tensordot(p, g, [outer, outer]) for p, _, g in parts], -1)
    return x, w, dy, scattered(image, places(image, *geometry), shares), dw.reshape(kernel)


def both_gradients(op, image, kernel, strides, padding, dilations=None, dtype=np.float32, unlike_tf=None):
    x, w, dy, dx, dw = convolution_gradients(image, kernel, strides, padding, dilations, dtype, "Depthwise" in op)
    attrs = window_attrs(padding, strides=strides, dilations=dilations)
    attrs |= {"sums": True, "unlike_tf": NO_DILATIONS if dilations else unlike_tf}
    version = "V2" * (op == "Conv3D")
    yield Row(f"{op}BackpropInput{version}", [image, w, dy], dx, **attrs)
    yield Row(f"{op}BackpropFilter{version}", [x, kernel, dy], dw, **attrs)


def convolution_rows():
    geometries = [([1, 1], "SAME", None), ([2, 2], "SAME", None), ([3, 3], "VALID", None), ([1, 1], "SAME", [2, 3])]
    geometries += [([2, 2], [(4, 0), (1, 2)], None)]
    for geometry, dtype in zip(geometries, itertools.cycle([np.float32, np.float64])):
        for image, kernel in [([2, 5, 4, 2], [3, 2, 2, 3]), ([1, 7, 6, 9], [2, 3, 9, 21])]:
            yield from both_gradients("Conv2D", image, kernel, *geometry, dtype)
        yield from both_gradients("Conv2D", [2, 5, 4, 4], [2, 2, 2, 6], *geometry, dtype, "it lacks groups on the CPU")
        for channels, multiplier in [(43, 1), (3, 2), (1, 1)]:
            image, kernel = [2, 4, 11, channels], [3, 3, channels, multiplier]
            yield from both_gradients("DepthwiseConv2dNative", image, kernel, *geometry, dtype)
    # Several slabs of pixels, several blocks of rows, and windows that are evenly spaced throughout.
    yield from both_gradients("Conv2D", [3, 30, 29, 3], [3, 3, 3, 20], [1, 1], "SAME")
    yield from both_gradients("Conv2D", [2, 5, 5, 50], [3, 3, 50, 80], [1, 1], "SAME")
    yield from both_gradients("Conv2D", [2, 30, 30, 8], [1, 1, 8, 5], [1, 1], "VALID")
    yield from both_gradients("Conv2D", [1, 3, 3, 8], [2, 2, 8, 2], [1, 1], [(4, 3), (2, 5)])
    yield from both_gradients("DepthwiseConv2dNative", [2, 30, 30, 5], [3, 3, 5, 1], [1, 1], "SAME")
    yield from both_gradients("Conv2D", [1, 3, 3, 2], [2, 2, 2, 2], [1, 1], "SAME", dtype=HALF)
    yield from both_gradients("Conv2D", [0, 3, 3, 2], [2, 2, 2, 2], [1, 1], "SAME")
    yield from both_gradients("Conv3D", [2, 4, 3, 5, 2], [2, 3, 2, 2, 3], [2, 1, 2], "SAME")
    yield from both_gradients("Conv3D", [1, 3, 4, 3, 8], [2, 2, 3, 8, 3], [1, 1, 1], "VALID")

    x, w, dy, dx, dw = convolution_gradients([2, 5, 4, 3], [3, 2, 3, 2], [2, 1], "SAME")
    nchw = {"data_format": "NCHW", "strides": [1, 1, 2, 1], "padding": "SAME", "sums": True, "unlike_tf": NO_NCHW}
    yield Row("Conv2DBackpropInput", [[2, 3, 5, 4], w, first(dy)], first(dx), **nchw)
    yield Row("Conv2DBackpropFilter", [first(x), [3, 2, 3, 2], first(dy)], dw, **nchw)
    same = window_attrs("SAME", strides=[1, 1])
    yield Row("Conv2DBackpropInput", [[2, 5, 4, 3], w, dy], Error(r"shape \[2, 5, 4, 2\], but 'out_backprop'"), **same)
    yield Row("Conv2DBackpropFilter", [x, [3, 2, 3], dy], Error("must hold 4 sizes"), **same)
    valid = window_attrs("VALID", strides=[1, 1])
    yield Row("Conv2DBackpropInput", [[1, 2, 2, 3], w, rand(1, 0, 1, 2)], np.zeros((1, 2, 2, 3), "f"), **valid)


def pool_gradients(shape, window, strides, padding, dtype):
    """Rows for one geometry, as (op, inputs, result)."""
    # No two elements are close, so that a small step does not move a maximum.
    x = (np.argsort(rand(np.prod(shape))).reshape(shape) / 8).astype(dtype)
    indices = places(shape, window, strides, padding)
    indices = indices.reshape(*indices.shape[: len(window) + 1], -1, shape[-1])
    values = np.append(wide(x), -np.inf)[indices]
    winners = np.take_along_axis(indices, values.argmax(-2)[..., None, :], -2)[..., 0, :]
    y, dy, ddx = x.ravel()[winners], rand(*winners.shape, dtype=dtype), rand(*shape, dtype=dtype)
    yield "MaxPool{}", [x], y
    yield "MaxPool{}Grad", [x, y, dy], scattered(shape, winners, dy)
    if isinstance(padding, str):
        yield "MaxPool{}GradGrad", [x, y, ddx], ddx.ravel()[winners]
        shares = wide(dy)[..., None, :] / (indices >= 0).sum(-2, keepdims=True)
        yield "AvgPool{}Grad", [shape, dy], scattered(shape, indices, shares)


def pool_row(op, inputs, result, **attrs):
    """The maxima must stay those of the image, as TensorFlow looks for them there."""
    return Row(op, inputs, result, gradient_at=inputs, **attrs)


def pooling_rows():
    image, attrs = np.int8([1, 7, -3, 2]).reshape(1, 2, 2, 1), window_attrs("VALID", ksize=[2, 2], strides=[2, 2])
    greatest = image.max(keepdims=True)
    yield Row("MaxPoolGrad", [image, greatest, -greatest], np.where(image == 7, -image, 0), **attrs)
    yield Row("MaxPoolGradGrad", [image, greatest, -image], -greatest, **attrs)
    images, dy, found = rand(2, 2, 2, 1), np.float32([5, 7]).reshape(2, 1, 1, 1), np.int64([3, 0]).reshape(2, 1, 1, 1)
    spread = np.float32([0, 0, 0, 5, 7, 0, 0, 0]).reshape(images.shape)
    yield Row("MaxPoolGradWithArgmax", [images, dy, found], spread, gradient_of=[1], **attrs)
    for shape, window, strides, padding, dtype in [
        ([2, 4, 4, 3], [2, 2], [2, 2], "VALID", np.float32),
        ([1, 5, 4, 77], [3, 2], [2, 1], "SAME", np.float32),
        ([2, 7, 5, 2], [2, 2], [3, 3], "VALID", np.float64),
        ([1, 4, 3, 2], [3, 2], [2, 1], [(2, 1), (0, 1)], np.float32),
        ([2, 3, 4, 3, 2], [2, 3, 2], [2, 2, 1], "SAME", np.float32),
    ]:
        attrs = window_attrs(padding, ksize=window, strides=strides) | {"sums": True}
        for op, inputs, result in pool_gradients(shape, window, strides, padding, dtype):
            yield pool_row(op.format("3D" * (len(window) == 3)), inputs, result, **attrs)
            if len(window) == 2 and isinstance(padding, str) and "Max" in op:
                lists = attrs["ksize"], attrs["strides"]
                yield pool_row(op.format("") + "V2", [*inputs, *lists], result, padding=padding, sums=True)

    lists = {"ksize": [1, 1, 3, 2], "strides": [1, 1, 2, 1]}
    nchw = {"data_format": "NCHW", "padding": "SAME", "sums": True, "unlike_tf": NO_NCHW}
    for op, given, result in pool_gradients([2, 5, 4, 3], [3, 2], [2, 1], "SAME", np.float32):
        inputs = [[2, 3, 5, 4] if isinstance(x, list) else first(x) for x in given]
        yield Row(op.format(""), inputs, first(result), **lists, **nchw)
        if "Max" in op:
            yield Row(op.format("") + "V2", [*inputs, *lists.values()], first(result), **nchw)
    x, attrs = rand(1, 2, 2, 1), window_attrs("VALID", ksize=[2, 2], strides=[1, 1])
    images, tops = np.float32([1, 2, 7, 4, 9, 3, 5, 6]).reshape(2, 2, 2, 1), np.float32([7, 9]).reshape(2, 1, 1, 1)
    for whole, found in [(False, [2, 0]), (True, [2, 4])]:
        expected = tops, np.int64(found).reshape(tops.shape)
        yield Row("MaxPoolWithArgmax", [images], expected, include_batch_in_index=whole, **attrs)
    yield Row("MaxPoolGrad", [x, x[:, :1, :1], x], Error("'grad' has shape"), **attrs)
    yield Row("AvgPoolGrad", [[1, 2, 2, 1], x], Error("but 'grad' has shape"), unlike_tf="it does not check", **attrs)
    yield Row("MaxPoolV2", [x, [1, 0, 1, 1], [1, 1, 1, 1]], Error("'ksize' is"), padding="SAME")


def normalization_rows():
    x, dy, scale, epsilon = rand(2, 3, 4, 5), rand(2, 3, 4, 5), rand(5), float(np.float32(0.001))
    mean, variance = np.float32(wide(x).mean((0, 1, 2))), np.float32(wide(x).var((0, 1, 2)))
    factor = (wide(variance) + epsilon) ** -0.5
    normalized = (wide(x) - mean) * factor
    of_scale, of_offset = (dy * normalized).sum((0, 1, 2)), wide(dy).sum((0, 1, 2))
    for version, training in itertools.product(["", "V2", "V3"], [False, True]):
        dx = (dy - training * (of_offset + normalized * of_scale) / 24) * factor * scale
        rest = [scale, mean, variance, *[np.float32(0)] * (version == "V3")]
        op, attrs = "FusedBatchNormGrad" + version, {"epsilon": epsilon, "is_training": training, "sums": True}
        yield Row(op, [dy, x, *rest], (dx, of_scale, of_offset), **attrs)
    yield Row(op, [first(dy), first(x), *rest], (first(dx), of_scale, of_offset), data_format="NCHW", **attrs)
    nothing = np.float32([NAN] * 5)
    yield Row(op, [dy[:0], x[:0], scale, nothing, nothing, rest[-1]], (x[:0], [0.0] * 5, [0.0] * 5), **attrs)
    yield Row(op, [dy[:1], x, *rest], Error("shape"), **attrs)
    yield Row(op, [dy, x, scale[:1], *rest[1:]], Error("shape"), **attrs)

    band = np.abs(np.subtract.outer(range(5), range(5))) <= 1
    base = 2 + 0.5 * wide(x) ** 2 @ band
    y = np.float32(x / base**0.75)
    dx = dy / base**0.75 - 0.75 * x * (wide(dy) * y / base @ band)
    yield Row("LRNGrad", [dy, x, y], dx, sums=True, depth_radius=1, bias=2.0, alpha=0.5, beta=0.75)
    yield Row("LRNGrad", [dy, x, y[:1]], Error("shape"))


def rows():
    for family in [convolution_rows, pooling_rows, normalization_rows]:
        yield from family()
