import itertools

import numpy as np

import headrace as tf
from tests.ops.table import BFLOAT, HALF, INF, NAN, Error, Row, rand, wide

NO_NCHW = "it lacks NCHW on the CPU"


def product_rows():
    sizes = [(m, 9, n) for m in range(1, 9) for n in (5, 83)]
    sizes += [(1, 1500, 200), (13, 700, 17), (200, 64, 330), (100, 1, 16), (2, 0, 3), (0, 2, 3)]
    for (m, k, n), dtype in itertools.product(sizes, [np.float32, np.float64]):
        a, b = rand(m, k, dtype=dtype), rand(k, n, dtype=dtype)
        yield Row("MatMul", [a, b], wide(a) @ wide(b), sums=True)
    for dtype in [np.float32, HALF, BFLOAT, np.int32, np.int64, np.complex64]:
        a, b = rand(7, 10, dtype=dtype), rand(10, 19, dtype=dtype)
        for flip_a, flip_b in itertools.product([False, True], repeat=2):
            inputs = [a.T.copy() if flip_a else a, b.T.copy() if flip_b else b]
            yield Row("MatMul", inputs, wide(a) @ wide(b), sums=True, transpose_a=flip_a, transpose_b=flip_b)
    yield Row("MatMul", [[[INF, 0.0], [1.0, NAN]], [[1.0, 0.0], [1.0, 1.0]]], [[INF, NAN], [NAN, NAN]])
    yield Row("MatMul", [rand(2, 784), rand(748, 10)], Error(r"inner dimensions differ: \[2, 784\] x \[748, 10\]"))
    yield Row("MatMul", [rand(2), rand(2, 2)], Error("'a' must have rank 2"))
    for left, right in [
        ((3, 4, 5), (3, 5, 20)),
        ((2, 1, 4, 5), (3, 5, 6)),
        ((3, 4, 5), (5, 6)),
        ((2, 3, 0), (2, 0, 4)),
    ]:
        a, b = rand(*left), rand(*right)
        yield Row("BatchMatMulV2", [a, b], wide(a) @ wide(b), sums=True)
    a, b = rand(2, 5, 4, dtype=np.complex64), rand(2, 3, 5, dtype=np.complex64)
    yield Row("BatchMatMul", [a, b], wide(a).mT.conj() @ wide(b).mT.conj(), sums=True, adj_x=True, adj_y=True)
    yield Row("BatchMatMulV3", [np.int8([[100, 100]]), np.int8([[2], [3]])], [[500]], Tout=tf.int32)
    yield Row("BatchMatMulV2", [rand(2, 1, 1), rand(3, 1, 1)], Error("batch dimensions"))


def windows(x, window, strides, padding, dilations=None, fill=0.0):
    """[batch, positions..., window..., channels], with `fill` for the padding."""
    dilations = dilations or [1] * len(window)
    reaches = [(size - 1) * step + 1 for size, step in zip(window, dilations, strict=True)]
    if padding == "SAME":
        totals = [max((-(-n // s) - 1) * s + r - n, 0) for n, s, r in zip(x.shape[1:], strides, reaches, strict=False)]
        padding = [(total // 2, total - total // 2) for total in totals]
    elif padding == "VALID":
        padding = [(0, 0)] * len(window)
    padded = np.pad(wide(x), [(0, 0), *padding, (0, 0)], constant_values=fill)
    view = np.lib.stride_tricks.sliding_window_view(padded, reaches, tuple(range(1, 1 + len(window))))
    return np.moveaxis(view, 1 + len(window), -1)[:, *(slice(None, None, step) for step in [*strides, *dilations])]


def window_attrs(padding, **lists):
    attrs = {name: [1, *values, 1] for name, values in lists.items() if values}
    if isinstance(padding, str):
        return attrs | {"padding": padding}
    return attrs | {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *itertools.chain(*padding), 0, 0]}


def convolve(x, w, strides, padding, dilations=None):
    groups = x.shape[-1] // w.shape[-2]
    patches = np.split(windows(x, w.shape[:-2], strides, padding, dilations), groups, -1)
    filters = np.split(wide(w), groups, -1)
    return np.concatenate([np.tensordot(p, f, w.ndim - 1) for p, f in zip(patches, filters, strict=True)], -1)


def first(x):
    return np.moveaxis(x, -1, 1).copy()


def convolution_rows():
    ramp = np.arange(9, dtype=np.float32).reshape(3, 3, 1, 1)
    yield Row("Conv2D", [np.ones((1, 2, 2, 1), np.float32), ramp], [[[[8.0]]]], **window_attrs("SAME", strides=[2, 2]))
    line, ones = np.arange(10, dtype=np.float32).reshape(1, 1, 10, 1), np.ones((1, 3, 1, 1), np.float32)
    for padding, expected in [("VALID", [9, 15]), ("SAME", [5, 9, 15, 11, 15])]:
        attrs = window_attrs(padding, strides=[1, 2], dilations=[1, 3])
        yield Row("Conv2D", [line, ones], np.float32(expected).reshape(1, 1, -1, 1), **attrs)

    geometries = [([1, 1], "SAME", None), ([2, 2], "SAME", None), ([2, 2], "VALID", None), ([1, 1], "SAME", [2, 3])]
    geometries += [([1, 1], [(4, 0), (1, 2)], None)]
    for (strides, padding, dilations), dtype in itertools.product(geometries, [np.float32, np.float64]):
        attrs = window_attrs(padding, strides=strides, dilations=dilations)
        for image, kernel in [
            ((2, 9, 8, 3), (3, 2, 3, 21)),
            ((1, 7, 30, 90), (3, 3, 90, 8)),
            ((1, 5, 5, 8), (1, 1, 8, 32)),
        ]:
            x, w = rand(*image, dtype=dtype), rand(*kernel, dtype=dtype)
            y = convolve(x, w, strides, padding, dilations)
            yield Row("Conv2D", [x, w], y, sums=True, **attrs)
        for channels, multiplier in [(43, 1), (3, 2), (1, 4)]:
            x, w = rand(2, 6, 23, channels, dtype=dtype), rand(3, 3, channels, multiplier, dtype=dtype)
            y = convolve(x, w.reshape(3, 3, 1, -1), strides, padding, dilations)
            reason = "it lacks dilations on the CPU" if dilations else None
            yield Row("DepthwiseConv2dNative", [x, w], y, sums=True, unlike_tf=reason, **attrs)
        # A convolution is linear, so its gradient follows from its answers to unit images.
        w = rand(3, 2, 2, 3, dtype=dtype)
        answers = convolve(np.eye(60).reshape(60, 5, 6, 2), w, strides, padding, dilations)
        dy = rand(2, *answers.shape[1:], dtype=dtype)
        dx = (wide(dy).reshape(2, -1) @ answers.reshape(60, -1).T).reshape(2, 5, 6, 2)
        reason = "it lacks dilations on the CPU" if dilations else None
        yield Row("Conv2DBackpropInput", [[2, 5, 6, 2], w, dy], dx, sums=True, unlike_tf=reason, **attrs)

    nchw = {"data_format": "NCHW", "unlike_tf": NO_NCHW, "sums": True, "padding": "EXPLICIT", "strides": [1, 1, 1, 1]}
    nchw["explicit_paddings"] = [0, 0, 0, 0, 4, 0, 1, 2]
    yield Row("Conv2DBackpropInput", [[2, 2, 5, 6], w, first(dy)], first(dx), **nchw)
    x, w = rand(2, 5, 6, 4), rand(2, 3, 4, 6)
    yield Row("Conv2D", [first(x), w], first(convolve(x, w, [1, 1], [(4, 0), (1, 2)])), **nchw)

    same = window_attrs("SAME", strides=[1, 1])
    yield Row("Conv2D", [x, w[:, :, :2].copy()], convolve(x, w[:, :, :2], [1, 1], "SAME"), sums=True, **same)
    for dtype in [HALF, np.int32]:
        a, b = rand(1, 4, 4, 2, dtype=dtype), rand(2, 2, 2, 3, dtype=dtype)
        yield Row("Conv2D", [a, b], convolve(a, b, [1, 1], "SAME"), sums=True, **same)
    yield Row("Conv2D", [x[:0], w], rand(0, 5, 6, 6), **same)
    yield Row("Conv2D", [x, w[:, :, :3].copy()], Error("does not fit the 4 channels"), **same)
    yield Row("Conv2D", [x, rand(9, 1, 4, 1)], Error("does not fit axis 1"), **window_attrs("VALID", strides=[1, 1]))
    yield Row("Conv2D", [x, w], Error("attr 'strides'"), **window_attrs("SAME", strides=[0, 1]))
    yield Row("Conv2D", [x, w], Error("must be one of SAME"), **window_attrs("same", strides=[1, 1]))
    x, w = rand(2, 4, 5, 6, 3), rand(2, 3, 2, 3, 5)
    y = convolve(x, w, [2, 1, 2], "SAME")
    yield Row("Conv3D", [x, w], y, sums=True, **window_attrs("SAME", strides=[2, 1, 2]))


def pooling_rows():
    for shape, window, strides in [
        ((2, 9, 8, 45), [3, 2], [2, 1]),
        ((1, 6, 6, 3), [6, 6], [6, 6]),
        ((2, 4, 5, 6, 2), [2, 3, 2], [2, 2, 1]),
    ]:
        x, axes, suffix = rand(*shape), tuple(range(-1 - len(window), -1)), "3D" * (len(window) == 3)
        for padding in ["SAME", "VALID"]:
            patches, attrs = (
                windows(x, window, strides, padding, fill=NAN),
                window_attrs(padding, ksize=window, strides=strides),
            )
            yield Row("MaxPool" + suffix, [x], np.nanmax(patches, axes), **attrs)
            yield Row("AvgPool" + suffix, [x], np.nanmean(patches, axes), sums=True, **attrs)
    square, attrs = np.arange(4).reshape(1, 2, 2, 1), window_attrs("VALID", ksize=[2, 2], strides=[1, 1])
    yield Row("MaxPool", [square.astype(np.int32) - 9], [[[[-6]]]], **attrs)
    for values, top in [([1, NAN, 3, NAN], 3), ([NAN, -INF, NAN, -INF], np.finfo(np.float32).min)]:
        yield Row(
            "MaxPool", [np.float32(values).reshape(1, 2, 2, 1).repeat(41, 3)], np.full((1, 1, 1, 41), top, "f"), **attrs
        )
    attrs |= {"ksize": [1, 1, 2, 2], "data_format": "NCHW"}
    yield Row("MaxPool", [first(np.float32(square))], [[[[3.0]]]], unlike_tf=NO_NCHW, **attrs)
    unread = {"explicit_paddings": [1], "unlike_tf": NO_NCHW, "no_gradient_check": "the row above has it"}
    yield Row("MaxPool", [first(np.float32(square))], [[[[3.0]]]], **attrs, **unread)


def channel_pool_rows():
    x, attrs = rand(2, 3, 1, 6), {"ksize": [1, 1, 1, 3], "strides": [1, 1, 1, 3], "padding": "VALID"}
    y = x.reshape(2, 3, 1, 2, 3).max(-1)
    yield Row("MaxPool", [x], y, no_gradient_check="TensorFlow has none either", **attrs)
    yield Row("MaxPool", [x[..., :4]], Error("does not divide|cannot reshape"), **attrs)


def normalization_rows():
    x, scale, offset, mean, variance = rand(2, 3, 4, 5), rand(5), rand(5), rand(5), np.abs(rand(5))
    inputs, epsilon = [scale, offset, mean, variance], float(np.float32(0.001))

    def normalized(x, mean, variance):
        return (wide(x) - mean) / np.sqrt(wide(variance) + epsilon) * scale + offset

    y, attrs = normalized(x, mean, variance), {"epsilon": epsilon, "sums": True}
    batch_mean, biased, unbiased = wide(x).mean((0, 1, 2)), wide(x).var((0, 1, 2)), wide(x).var((0, 1, 2), ddof=1)
    trained = normalized(x, batch_mean, biased)
    for op in ["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"]:
        yield Row(op, [x, *inputs], (y, mean, variance), is_training=False, **attrs)
        for training in [False, True]:
            yield Row(op, [x[:0], *inputs], (x[:0], [NAN] * 5, [NAN] * 5), is_training=training, **attrs)
        yield Row(op, [x, scale, offset, rand(0), rand(0)], (trained, batch_mean, unbiased), **attrs)
    running = (0.75 * mean + 0.25 * batch_mean, 0.75 * variance + 0.25 * unbiased)
    yield Row(op, [x, *inputs], (trained, *running), exponential_avg_factor=0.25, **attrs)
    yield Row(op, [first(x), *inputs], first(y), is_training=False, data_format="NCHW", **attrs)
    yield Row(op, [x.astype(HALF), *inputs], normalized(x.astype(HALF), mean, variance), is_training=False, **attrs)
    yield Row(op, [x, rand(4), *inputs[1:]], Error(r"has shape \[4\] for 5 channels"))
    yield Row(op, [rand(2, 3, 4, 1), *inputs], Error(r"has shape \[5\] for 1 channels"), is_training=False)
    old = {"variance_epsilon": epsilon, "scale_after_normalization": True, "unlike_tf": "it has retired the op"}
    yield Row("BatchNormWithGlobalNormalization", [x, mean, variance, offset, scale], y, sums=True, **old)
    energy = np.stack([(wide(x)[..., max(0, i - 2) : i + 3] ** 2).sum(-1) for i in range(5)], -1)
    yield Row("LRN", [x], x / (2 + 0.5 * energy) ** 0.75, depth_radius=2, bias=2.0, alpha=0.5, beta=0.75)


def resize_rows():
    # Images that rise evenly along both axes make the answer plain: the position that each pixel is read from.
    def image(ys, xs):
        return (10 * np.float32(ys)[:, None] + np.float32(xs))[None, :, :, None] + np.float32([0, 100])

    x = np.concatenate([image([0, 1], [0, 1, 2, 3, 4])] * 2)
    for attrs, ys, xs, nearest_ys, nearest_xs in [
        ({}, [0, 0.5, 1, 1], [0, 2.5], [0, 0, 1, 1], [0, 2]),
        ({"align_corners": True}, [0, 1 / 3, 2 / 3, 1], [0, 4], [0, 0, 1, 1], [0, 4]),
        ({"half_pixel_centers": True}, [0, 0.25, 0.75, 1], [0.75, 3.25], [0, 0, 1, 1], [1, 3]),
    ]:
        for source in [x, x.astype(np.uint8)]:
            yield Row("ResizeBilinear", [source, [4, 2]], np.concatenate([image(ys, xs)] * 2), **attrs)
            picked = source[:, nearest_ys][:, :, nearest_xs]
            yield Row("ResizeNearestNeighbor", [source, [4, 2]], picked, **attrs)
    yield Row("ResizeBilinear", [x, [2, 5]], x)
    yield Row("ResizeBilinear", [x, [0, 5]], Error("cannot resize"))


def rows():
    for family in [product_rows, convolution_rows, pooling_rows, channel_pool_rows, normalization_rows, resize_rows]:
        yield from family()
