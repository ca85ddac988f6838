"""Ops that only a few models use: other versions of everyday ones, hints, and rare arithmetic."""

import numpy as np

import headrace as tf
from tests.ops.table import BFLOAT, HALF, INF, NAN, Error, Row, rand, wide, words

# See test_rare_state.py.
ELSEWHERE = {"CountUpTo", "ResourceCountUpTo", "DestroyResourceOp", "ResourceGatherNd", "Timestamp"}
RETIRED = "it can no longer run this op"


def hints():
    x, v = rand(3, 2), rand(2, 2)
    yield Row("DeepCopy", [x], x)
    yield Row("GuaranteeConst", [x], x)
    yield Row("RefIdentity", [x], x, unlike_tf="it wants a variable")
    yield Row("Empty", [[2, 3]], np.zeros([2, 3]), dtype=tf.float32, init=True)
    yield Row("InplaceUpdate", [x, [2, -3], v], np.stack([v[1], x[1], v[0]]))
    yield Row("InplaceAdd", [x, [1, 1], v], x + [[0], [1], [0]] * wide(v).sum(0), sums=True)
    yield Row("InplaceSub", [x, [1, 1], v], x - [[0], [1], [0]] * wide(v).sum(0), sums=True)
    yield Row("InplaceAdd", [x, [1], v], Error("'v' must have shape"))
    yield Row("AccumulateNV2", [x, x, x], 3 * wide(x), shape=tf.TensorShape([None, 2]))
    sized = {"shape": tf.TensorShape([2, 2]), "gradient_needs_sizes": "TensorFlow does"}
    yield Row("ParallelConcat", [x[:1], v[:1]], np.stack([x[0], v[0]]), **sized)
    yield Row("ParallelConcat", [x[:1], v], Error("must have shape"), shape=tf.TensorShape([2, 2]))
    yield Row("SparseMatMul", [x, v], wide(x) @ v.T, sums=True, transpose_b=True, a_is_sparse=True)
    coarse = {"no_gradient_check": "bfloat16 is too coarse"}
    yield Row("SparseMatMul", [x, v.astype(BFLOAT)], wide(x) @ wide(v.astype(BFLOAT)), sums=True, **coarse)


def convolved(image, kernel):
    """Without padding, for any number of spatial axes."""
    axes = tuple(range(1 - kernel.ndim, -1))
    windows = np.lib.stride_tricks.sliding_window_view(wide(image), kernel.shape[:-2], axes)
    return np.tensordot(windows, np.moveaxis(kernel, -2, 0), kernel.ndim - 1)


def versions():
    x, z = rand(2, 3, 4), rand(2, 3, dtype=np.complex64)
    yield Row("Reverse", [x, [True, False, True]], x[::-1, :, ::-1])
    yield Row("Reverse", [words(2, 2), [False, True]], words(2, 2)[:, ::-1])
    yield Row("Reverse", [x, [True]], Error("dims"))
    yield Row("TopK", [[[1.0, 5.0, 3.0]]], ([[5.0, 3.0]], [[1, 2]]), k=2, unlike_tf=RETIRED)
    yield Row("TileGrad", [x, [2, 1, 2]], wide(x).reshape(2, 1, 3, 2, 2).sum((0, 3)), sums=True, unlike_tf=RETIRED)
    yield Row("ConjugateTranspose", [z, [1, 0]], z.conj().T)
    yield Row("CheckNumericsV2", [x], x, message="Here")
    yield Row("CheckNumericsV2", [[1.0, NAN]], Error("Here: .*NaN"), message="Here")

    space, batch = (
        np.float32([1, 2, 3, 4, 5, 6]).reshape(1, 2, 3, 1),
        np.float32([0, 2, 1, 3, 0, 5, 4, 6]).reshape(4, 1, 2, 1),
    )
    yield Row("SpaceToBatch", [space, [[0, 0], [1, 0]]], batch, block_size=2)
    yield Row("BatchToSpace", [batch, [[0, 0], [1, 0]]], space, block_size=2)
    yield Row("BatchToSpace", [batch, [[0, 0], [1, 0]]], Error("2 or more"), block_size=1)

    image, kernel, paddings = rand(1, 3, 4, 2), rand(2, 3, 2, 3), [[0, 0], [1, 2], [2, 0], [0, 0]]
    plain = {"strides": [1, 1, 1, 1], "padding": "VALID", "sums": True}
    padded = np.pad(image, paddings, "reflect")
    yield Row("FusedPadConv2D", [image, paddings, kernel], convolved(padded, kernel), mode="REFLECT", **plain)
    rows = np.stack([image[:, i // 2] + wide(image[:, (i + 1) // 2]) for i in range(5)], 1) / 2
    result, attrs = convolved(np.pad(rows, paddings, "symmetric"), kernel), {"resize_align_corners": True, **plain}
    inputs, in_float = [image, [5, 4], paddings, kernel], {"gradient_of": [3]}  # resizing is in float32
    yield Row("FusedResizeAndPadConv2D", inputs, result, mode="SYMMETRIC", **attrs, **in_float)

    # Just the height and the width. With one tap, the gradient is a product.
    tap, dy = rand(1, 1, 2, 3), rand(1, 3, 4, 3)
    spread = wide(dy) @ tap[0, 0].T
    yield Row("Conv2DBackpropInput", [[3, 4], tap, dy], spread, **plain)
    turned = {"data_format": "NCHW", "unlike_tf": "it lacks this format on the CPU", **plain}
    yield Row("Conv2DBackpropInput", [[3, 4], tap, np.moveaxis(dy, 3, 1)], np.moveaxis(spread, 3, 1), **turned)

    images = rand(2, 2, 3, 4, 2)
    yield Row("Conv", [images, kernel], convolved(images, kernel), batch_dims=2, **plain)
    explicit = plain | {"padding": "EXPLICIT", "explicit_paddings": np.ravel(paddings).tolist(), "batch_dims": 0}
    yield Row("Conv", [image[0], kernel], convolved(np.pad(image, paddings), kernel)[0], **explicit)
    volume = plain | {"strides": [1, 1, 1, 1, 1]}
    yield Row("Conv", [images, kernel[None]], convolved(images, kernel[None]), **volume)
    first = {"data_format": "CHANNELS_FIRST", "unlike_tf": "it lacks this format on the CPU", **plain}
    yield Row("Conv", [np.moveaxis(image, 3, 1), kernel], np.moveaxis(convolved(image, kernel), 3, 1), **first)
    yield Row("Conv", [image, kernel], Error("in 2 groups"), groups=2, **plain)


def arithmetic():
    x, z = rand(3, 5), rand(2, 3, dtype=np.complex64)
    yield Row(
        "ApproximateEqual", [[1.0, 1.0, NAN, INF], [1.5, 1.75, NAN, INF]], [True, False, False, False], tolerance=0.5
    )
    yield Row("PopulationCount", [np.int16([0, 5, -1])], np.uint8([0, 2, 16]))
    yield Row("NextAfter", [x, x[0] + 0.5], np.nextafter(x, x[0] + 0.5), exact=True)
    yield Row("EuclideanNorm", [x, [-1]], np.linalg.norm(wide(x), axis=1, keepdims=True), keep_dims=True)
    yield Row("EuclideanNorm", [z, [0, 1]], np.linalg.norm(wide(z)) + 0j)
    yield Row("EuclideanNorm", [[[3, 4], [1, 1]], 1], [5, 1])

    sums = np.logaddexp.accumulate(wide(x)[:, ::-1], 1)[:, ::-1]
    yield Row("CumulativeLogsumexp", [x, -1], sums, reverse=True, sums=True)
    yield Row("CumulativeLogsumexp", [x.astype(HALF), 0], np.logaddexp.accumulate(wide(x.astype(HALF))), sums=True)
    yield Row(
        "CumulativeLogsumexp", [[1000.0, -INF, 1000.0, 0.0], 0], [-INF, 1000, 1000, 1000 + np.log(2)], exclusive=True
    )
    yield Row("NthElement", [x, 1], np.sort(x)[:, 1])
    yield Row("NthElement", [x, 1], np.sort(x)[:, -2], reverse=True)
    yield Row("NthElement", [x, 5], Error("have no element 5"))
    yield Row("UnravelIndex", [[22, 41], [7, 6]], [[3, 6], [4, 5]])
    yield Row("UnravelIndex", [np.int64(22), np.int64([7, 6])], np.int64([3, 4]))
    yield Row("UnravelIndex", [42, [7, 6]], Error("out of range"))

    updates = rand(2, 5)
    yield Row("TensorScatterMax", [x, [[1], [1]], updates], np.stack([x[0], np.max([x[1], *updates], 0), x[2]]))
    yield Row("TensorScatterMin", [[4, 5, 6], [[2], [0]], [1, 9]], [4, 5, 1])
    yield Row("TensorScatterMin", [x, [[0], [2]], updates], np.minimum(x, [updates[0], x[1], updates[1]]))
    updated = x.copy()
    updated[1:, ::-2] = updates[0, :3]
    masks = {"begin_mask": 2, "end_mask": 3}
    yield Row("TensorStridedSliceUpdate", [x, [1, 0], [0, 0], [1, -2], updates[0, :3]], updated, **masks)


def dynamic_slices():
    x, part = rand(3, 4), rand(2, 2)
    for start, (row, column) in [([1, 1], (1, 1)), ([-3, 9], (0, 2))]:
        place, updated = np.s_[row : row + 2, column : column + 2], x.copy()
        updated[place] = part
        yield Row("XlaDynamicSlice", [x, start, [2, 2]], x[place])
        yield Row("XlaDynamicUpdateSlice", [x, part, start], updated)
    yield Row("XlaDynamicUpdateSlice", [part, x, [0, 0]], Error("does not fit"))


def rows():
    return [*hints(), *versions(), *arithmetic(), *dynamic_slices()]
