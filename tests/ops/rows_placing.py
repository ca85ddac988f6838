"""Ops that put elements in their places: the adjoints of slicing and gathering, and their kin."""

import itertools

import numpy as np

import headrace as tf
from tests.ops.table import HALF, Error, Row, rand, words

# tests/python/test_random.py covers these.
ELSEWHERE = {
    "FixedUnigramCandidateSampler", "LogUniformCandidateSampler", "Multinomial", "RandomGamma", "RandomPoissonV2",
    "RandomShuffle", "RandomStandardNormal", "RandomUniform", "RandomUniformInt", "TruncatedNormal",
    "UniformCandidateSampler",
}  # fmt: skip


def added(x, places, updates):
    x = x.copy()
    np.add.at(x, places, updates)
    return x


def shape_rows():
    yield Row("BroadcastArgs", [[2, 1, 5], [3, 1]], [2, 3, 5])
    yield Row("BroadcastArgs", [[2], [3]], Error("cannot be broadcast"))
    yield Row("BroadcastGradientArgs", [[2, 1, 1, 5], [3, 1, 1]], ([1, 2], [0, 2, 3]))
    yield Row("BroadcastGradientArgs", [[2, 1], [2, 1]], (np.int32([]), np.int32([])))
    yield Row("BroadcastGradientArgs", [np.int64([]), np.int64([0])], (np.int64([0]), np.int64([])))
    yield Row("ConcatOffset", [-1, [2, 3], [2, 0], [2, 5]], ([0, 0], [0, 3], [0, 3]))
    yield Row("ConcatOffset", [0, [2, 3], [2, 4]], Error("cannot concatenate"))
    yield Row("InvertPermutation", [[3, 4, 0, 2, 1]], [2, 4, 3, 0, 1])
    yield Row("InvertPermutation", [[0, 0]], Error("listed twice"))
    yield Row("InvertPermutation", [[0, 2]], Error(r"not in \[0, 2\)"))
    x = rand(3, 2)
    yield Row("Bitcast", [x], x.view(np.uint8).reshape(3, 2, 4), type=tf.uint8)
    yield Row("Bitcast", [x], x.view(np.int64)[:, 0], type=tf.int64)
    yield Row("Bitcast", [x], x.view(np.complex64)[:, 0], like=np.complex64, type=tf.complex64)
    yield Row("Bitcast", [x.T], Error("must hold the 2 elements"), type=tf.int64)
    yield Row("LinSpace", [1.0, -2.0, 5], np.linspace(1, -2, 5))
    yield Row("LinSpace", [np.float64(1), np.float64(2), 1], np.ones(1))
    yield Row("LinSpace", [1.0, 2.0, 0], Error("must be positive"))


def order_rows():
    for x in [rand(3, 2, 4), words(3, 2, 4)]:
        yield Row("Roll", [x, [1, -6, 3], [0, -1, 0]], np.roll(x, [4, -6], [0, 2]))
        yield Row("Roll", [x, 1, 1], np.roll(x, 1, 1))
        by_row = np.stack([np.concatenate([x[i, :, :n][:, ::-1], x[i, :, n:]], 1) for i, n in enumerate([4, 0, 3])])
        yield Row(
            "ReverseSequence", [x, [4, 0, 3]], by_row, seq_dim=2, unlike_tf="no strings" if x.dtype == object else None
        )
    x = rand(3, 2, 4)
    yield Row("ReverseSequence", [x, np.int64([3, 1])], np.stack([x[::-1, 0], x[:, 1]], 1), seq_dim=0, batch_dim=1)
    yield Row("ReverseSequence", [x, [1, 3, 0]], Error("length 3 is not in"), seq_dim=1)
    yield Row("ReverseSequence", [x, [1, 1]], Error("2 lengths"), seq_dim=1)
    yield Row("Roll", [x, 1, 3], Error("axis 3 is out of range"))
    yield Row("Transpose", [x, [-1, 0, 1]], x.transpose(2, 0, 1), unlike_tf="it aborts")


def adjoint_rows():
    dy, whole = rand(2, 1), np.zeros((4, 3), np.float32)
    masks = {"end_mask": 1, "new_axis_mask": 2, "shrink_axis_mask": 4}
    bounds = [[4, 3], [-1, 0, 1], [0, 0, 2], [-2, 1, 1]]
    yield Row("StridedSliceGrad", [*bounds, dy], added(whole, ([3, 1], 1), dy[:, 0]), **masks)
    yield Row("StridedSliceGrad", [*bounds, rand(3, 1)], Error("the slice has shape"), **masks)
    yield Row("StridedSliceGrad", [[2], [1], [1], [1], rand(0)], np.zeros(2))
    for mode, paddings in [("reflect", [[2, 1], [0, 3], [0, 0]]), ("symmetric", [[0, 0], [4, 1], [1, 2]])]:
        sources = np.pad(np.arange(24).reshape(3, 4, 2), paddings, mode)
        dy = rand(*sources.shape)
        expected = added(np.zeros(24), sources, dy).reshape(3, 4, 2)
        yield Row("MirrorPadGrad", [dy, paddings], expected, sums=True, mode=mode.upper())
    yield Row("MirrorPadGrad", [rand(4), [[2, 0]]], Error("cannot mirror"), mode="REFLECT")


def gather_rows():
    x, picks = rand(2, 3, 4, 2), np.int64([[[3, 0, 3]], [[1, 1, 2]]])
    yield Row("GatherV2", [x, picks, -2], np.stack([x[i][:, picks[i]] for i in range(2)]), batch_dims=-2)
    yield Row("GatherV2", [x, 1, 1], x[:, 1])
    yield Row("GatherV2", [x, np.int32([]), 2], x[:, :, :0])
    yield Row("GatherNd", [x, [[1], [1], [0]]], x[[1, 1, 0]])
    yield Row("GatherV2", [x, np.int16([3, 0]), 2], x[:, :, [3, 0]])
    yield Row("GatherNd", [x, np.int16([[1, 2], [0, 1]])], x[[1, 0], [2, 1]])
    yield Row("GatherNd", [x, [1, 2]], x[1, 2], gradient_order=3)


def scatter_rows():
    yield Row("ScatterNd", [[[2], [0], [2]], [True, True, False], [4]], np.array([True, False, True, False]))
    yield Row("ScatterNd", [[[1], [1]], [b"a", b"b"], [2]], np.array([b"", b"ab"], object))
    for dtype in [np.float32, HALF, np.complex128, np.int32]:
        x, updates, places = rand(3, 4, 2, dtype=dtype), rand(3, 2, dtype=dtype), ([2, 0, 2], [1, 3, 1])
        indices = np.int32(places).T.copy()
        yield Row("ScatterNd", [indices, updates, [3, 4, 2]], added(x * 0, places, updates), sums=True)
        yield Row("TensorScatterAdd", [x, indices, updates], added(x, places, updates), sums=True)
        yield Row("TensorScatterSub", [x, indices, updates], added(x, places, -updates), sums=True)
    for x, updates in [(rand(3, 2), rand(2, 2)), (words(3, 2), words(2, 2))]:
        yield Row("TensorScatterUpdate", [x, np.int64([[2], [0]]), updates], np.stack([updates[1], x[1], updates[0]]))
    yield Row("ScatterNd", [np.zeros((0, 1), np.int32), rand(0), [2]], np.zeros(2))
    yield Row("ScatterNd", [[[2]], [1.0], [2]], Error("index 2 is out of range"))
    yield Row("TensorScatterAdd", [rand(3, 2), [[0]], rand(1, 3)], Error(r"must have shape \[1, 2\]"))

    yield Row("SparseToDense", [[[0, 1], [1, 0]], [2, 2], [5.0, 6.0], -1.0], [[-1.0, 5], [6, -1]])
    yield Row("SparseToDense", [[2, 0], [3], 5.0, 1.0], [5.0, 1, 5], validate_indices=False)
    yield Row("SparseToDense", [1, [2], b"a", b"-"], [b"-", b"a"])
    yield Row("SparseToDense", [[2, 0], [3], 5, 0], Error("out of order"))
    yield Row("SparseToDense", [[3], [3], 5, 0], Error("index 3 is out of range"))


def partition_rows():
    for x in [rand(2, 2, 3), words(2, 2, 3)]:
        parts = np.int32([[2, 0], [2, 2]])
        yield Row("DynamicPartition", [x, parts], tuple(x[parts == i] for i in range(3)), num_partitions=3)
        yield Row("DynamicStitch", [[[3, 0], [1, 2]], 0, x, x[1, 1]], np.stack([x[1, 1], *x[1], x[0, 0]]))
    yield Row("ParallelDynamicStitch", [[2], [1, 0], [5.0], [6.0, 7.0]], [7.0, 6.0, 5.0])
    yield Row("DynamicPartition", [[1, 2], [0, 2]], Error(r"not in \[0, 2\)"), num_partitions=2)
    yield Row("DynamicStitch", [[-1], [1.0]], Error("negative"))
    yield Row("DynamicStitch", [[0, 1], [1.0]], Error("does not start with"))
    hits = ([0, 1], np.int64([2, 0]), [np.finfo(np.float32).min] * 2)
    yield Row("ComputeAccidentalHits", [np.int64([[1, 7], [5, 2]]), np.int64([5, 3, 7])], hits, num_true=2)


def patch_rows():
    x = rand(2, 5, 6, 2)
    for padding, padded in [("VALID", x), ("SAME", np.pad(x, [[0, 0], [0, 1], [2, 2], [0, 0]]))]:
        height, width = padded.shape[1] - 1, padded.shape[2] - 4
        parts = [padded[:, i : i + height : 2, j : j + width] for i, j in itertools.product([0, 1], [0, 2, 4])]
        attrs = {"ksizes": [1, 2, 3, 1], "strides": [1, 2, 1, 1], "rates": [1, 1, 2, 1], "padding": padding}
        yield Row("ExtractImagePatches", [x], np.concatenate(parts, 3), **attrs)
    yield Row("ExtractImagePatches", [x], Error("must be"), **attrs | {"strides": [2, 1, 1, 1]})


def resampling_rows():
    """Each matrix maps an axis of 4 to one of 3, or one of 2 to one of 4."""
    x, dy = rand(2, 4, 2, 3), rand(2, 3, 4, 3)
    linear = np.array([[3, 0, 0, 0], [0, 2, 1, 0], [0, 0, 1, 2]]) / 3, [[1, 0], [0.5, 0.5], [0, 1], [0, 1]]
    nearest = np.eye(4)[[0, 1, 2]], np.eye(2)[[0, 0, 1, 1]]
    area = np.array([[3, 1, 0, 0], [0, 2, 2, 0], [0, 0, 1, 3]]) / 4, np.eye(2)[[0, 0, 1, 1]]
    yield Row("ResizeBilinearGrad", [dy, x], np.einsum("nijc,ih,jw->nhwc", dy, *linear), sums=True)
    yield Row("ResizeNearestNeighborGrad", [dy, [4, 2]], np.einsum("nijc,ih,jw->nhwc", dy, *nearest), sums=True)
    yield Row("ResizeArea", [x, [3, 4]], np.einsum("nhwc,ih,jw->nijc", x, *area), sums=True)
    yield Row("ResizeBilinearGrad", [dy, x[:1]], Error("do not belong"), unlike_tf="it does not check")

    # Halfway between pixels, the cubic weights are (-3, 19, 19, -3) / 32, or (-1, 9, 9, -1) / 16 with half pixels.
    x = rand(1, 4, 1, 2)
    doubling = np.array([[32, 0, 0, 0], [16, 19, -3, 0], [0, 32, 0, 0], [-3, 19, 19, -3], [0, 0, 32, 0]]) / 32
    doubling = np.concatenate([doubling, doubling[1::-1, ::-1]])
    halving = np.array([[9, 9, -1, 0], [0, -1, 9, 9]]) / 17
    for matrix, attrs in [(doubling, {"align_corners": True}), (halving, {"half_pixel_centers": True})]:
        dy = rand(1, len(matrix), 1, 2)
        yield Row("ResizeBicubic", [x, [len(matrix), 1]], np.einsum("nhwc,ih->niwc", x, matrix), sums=True, **attrs)
        yield Row("ResizeBicubicGrad", [dy, x], np.einsum("niwc,ih->nhwc", dy, matrix), sums=True, **attrs)


def rows():
    for family in [
        shape_rows,
        order_rows,
        adjoint_rows,
        gather_rows,
        scatter_rows,
        partition_rows,
        patch_rows,
        resampling_rows,
    ]:
        yield from family()
