import numpy as np

import headrace as tf
from tests.ops.table import BFLOAT, HALF, INF, NAN, Error, Row, rand, wide

REDUCTIONS = {"Sum": np.sum, "Mean": np.mean, "Prod": np.prod, "Max": np.max, "Min": np.min}


def reduction_rows():
    for op, function in REDUCTIONS.items():
        for dtype in [np.float32, np.float64, HALF]:
            x = rand(3, 4, 1, 2, dtype=dtype)
            for axes in [[0], [-1], [0, 3], [1, 2], [2], [], [0, 1, 2, 3]]:
                expected = function(wide(x), tuple(axes), keepdims=len(axes) == 2)
                yield Row(op, [x, np.int32(axes)], expected, sums=True, keep_dims=len(axes) == 2)
        x = rand(5, 7, dtype=np.int32)
        yield Row(op, [x, 0], np.trunc(function(x, 0)).astype(np.int32))
        for place in [0, 40, 42]:
            x = np.ones((43, 43), np.float32)
            x[place, place] = NAN
            yield Row(op, [x, 0], function(x, 0))
            yield Row(op, [x, 1], function(x, 1))
        identity = {"Sum": 0.0, "Mean": NAN, "Prod": 1.0, "Max": -INF, "Min": INF}[op]
        yield Row(op, [rand(2, 0), 1], [identity] * 2)
        yield Row(op, [rand(0, 2), 1], rand(0))
    for shape, axes in [
        ((100_003,), (0,)),
        ((5000, 70), (0,)),
        ((3, 9000), (1,)),
        ((70, 9, 1100), (0, 2)),
        ((99, 1300), (0,)),
    ]:
        x = rand(*shape) + 1
        for op in ["Sum", "Mean", "Max"]:
            yield Row(op, [x, list(axes)], REDUCTIONS[op](wide(x), axes), sums=True)
    yield Row("Sum", [np.ones(5000, BFLOAT), 0], np.float32(5000))
    yield Row("Mean", [np.int8([100, 100, 101]), 0], np.int8(100))
    yield Row("Mean", [[1 + 2j, 3 + 4j], 0], 2 + 3j)
    yield Row("Max", [np.int32([]), 0], -(2**31))
    yield Row("Sum", [rand(2), 1], Error("axis 1 is out of range"))
    flags = np.array([[True, False], [True, True]])
    for op, function in {"All": np.all, "Any": np.any}.items():
        for x in [flags, ~flags, flags[:0]]:
            yield Row(op, [x, 0], function(x, 0))
            yield Row(op, [x, [0, 1]], function(x))


def scan_rows():
    x = rand(3, 4, 5)
    yield Row("Cumsum", [x, 1], wide(x).cumsum(1), sums=True)
    yield Row("Cumprod", [x, -1], wide(x).cumprod(-1))
    yield Row("Cumsum", [[1, 2, 3], 0], [0, 1, 3], exclusive=True)
    yield Row("Cumsum", [[1, 2, 3], 0], [6, 5, 3], reverse=True)
    yield Row("Cumprod", [[2, 3, 4], 0], [12, 4, 1], exclusive=True, reverse=True)


def zero_rows():
    """Products with no, one and several zeros, taken exactly there."""
    x = np.float32([[2, 3, -1, 0.5], [2, 0, 3, 4], [0, 3, 0, 2], [0, 0, 2, 0], [0, 0, 0, 0]])
    for axes in [[-1], [0], [0, 1]]:
        yield Row("Prod", [x, axes], x.prod(tuple(axes)), gradient_at=[x, axes], gradient_order=3)
    before = np.concatenate([np.ones((5, 1)), x[:, :-1]], 1).cumprod(1)
    for exclusive, expected in [(False, x.cumprod(1)), (True, before)]:
        for step in [1, -1]:
            at = [x[:, ::step].copy(), -1]
            yield Row("Cumprod", at, expected[:, ::step], exclusive=exclusive, reverse=step < 0, gradient_at=at)
    z = rand(3, 2, dtype=np.complex64)
    yield Row("Prod", [z, 0], wide(z).prod(0), sums=True)
    yield Row("Cumprod", [z, 0], wide(z).cumprod(0), sums=True)
    yield Row("Cumsum", [x, 0], x[::-1].cumsum(0)[::-1] - x, exclusive=True, reverse=True)


def segment_rows():
    for dtype, largest in [(HALF, 65504.0), (BFLOAT, float.fromhex("1.fep127"))]:
        x, empty = np.array([1, 2], dtype), {"no_gradient_check": "the empty segment drowns the differences"}
        yield Row("UnsortedSegmentMax", [x, [0, 0], 2], [2.0, -largest], exact=True, **empty)
        yield Row("UnsortedSegmentMin", [x, [0, 0], 2], [1.0, largest], exact=True, **empty)
    yield Row("UnsortedSegmentSum", [[1.0, 2.0, 4.0], np.int16([1, -1, 1]), 2], [0.0, 5.0])
    ids, ordered = np.int32([[3, -1, 0], [0, 3, 3]]), np.int64([0, 0, 2, 3, 3, 3])
    for name, function in REDUCTIONS.items():
        for x in [rand(6), rand(6, 2, 3, dtype=np.float64), rand(6, 2, dtype=np.int32), rand(6, 0)]:
            limits = (np.iinfo if x.dtype.kind == "i" else np.finfo)(x.dtype)

            def reduced(ids, count, empty, x=x, function=function):
                groups = [wide(x)[ids.ravel() == i] for i in range(count)]
                return np.stack([function(g, 0) if len(g) else np.full(x.shape[1:], empty) for g in groups]).astype(
                    x.dtype
                )

            yield Row(f"Segment{name}", [x, ordered], reduced(ordered, 4, name == "Prod"), sums=True)
            if name != "Mean":
                expected = reduced(ids, 5, {"Max": limits.min, "Min": limits.max}.get(name, name == "Prod"))
                yield Row(
                    f"UnsortedSegment{name}",
                    [x.reshape(2, 3, *x.shape[1:]), ids, 5],
                    expected,
                    sums=name == "Sum",
                    no_gradient_check=name in ("Max", "Min") and "empty segments are huge",
                )
    x = np.float32([[1, 6], [2, 5], [3, 4], [0.5, 7]])
    yield Row("UnsortedSegmentMax", [x, [1, 0, 1, -1], 2], [[2.0, 5.0], [3.0, 6.0]])
    yield Row("UnsortedSegmentMin", [x, [1, 0, 1, -1], 2], [[2.0, 5.0], [1.0, 4.0]])
    x, ids = rand(3000, 64), rand(3000, dtype=np.uint8).astype(np.int64) ** 2
    yield Row("UnsortedSegmentSum", [x, ids, 90], (ids == np.arange(90)[:, None]) @ wide(x), sums=True)
    yield Row("UnsortedSegmentSum", [[1.0, 2.0], 1, 2], [[0.0, 0.0], [1.0, 2.0]])
    yield Row("UnsortedSegmentSum", [rand(0, 2), np.int32([]), 1], [[0.0, 0.0]])
    yield Row("UnsortedSegmentSum", [[1j, 2j], [0, 0], 1], [3j])
    yield Row("UnsortedSegmentSum", [HALF([1, 2]), [0, 0], 1], [3.0])
    yield Row("UnsortedSegmentSum", [[1, 2], [0, 2], 2], Error(r"segment_ids\[1\] = 2 is out of range"))
    yield Row("UnsortedSegmentSum", [[1, 2], [0], 2], Error("does not start with"))
    yield Row("UnsortedSegmentSum", [[1, 2], [0, 0], -1], Error("negative"))
    yield Row("SegmentSum", [rand(0, 2), np.int32([])], rand(0, 2))
    yield Row("SegmentSum", [[1, 2], [1, 0]], Error("must be sorted"))
    yield Row("SegmentSum", [[1, 2], [-1, 0]], Error("not negative"))
    at = [[2.0, 3.0, 0.0, 4.0, 0.0, 5.0, 0.0], [0, 0, 1, 1, 2, 2, 2]]
    yield Row("SegmentProd", at, [6.0, 0.0, 0.0], gradient_at=at)


def search_rows():
    for op, function in {"ArgMax": np.argmax, "ArgMin": np.argmin}.items():
        for x in [rand(4, 9, 5), rand(4, 9, 5, dtype=np.int32), rand(3, 4, dtype=HALF), rand(4, 3, dtype=bool)]:
            yield Row(op, [x, 1], function(x, 1))
        yield Row(op, [[3.0, 3.0], -1], 0, output_type=tf.int32)
        yield Row(op, [[NAN, 1.0, NAN], 0], np.int64(1))
        yield Row(op, [[NAN, NAN], 0], np.int64(0))
        yield Row(op, [rand(2, 0), 1], Error("is empty"))
    x = rand(6, 40, dtype=np.int32)
    order = np.argsort(-x, kind="stable")[:, :7]
    yield Row("TopKV2", [x, 7], (np.take_along_axis(x, order, 1), order.astype(np.int32)))
    yield Row("TopKV2", [[1.0, NAN, 2.0], 3], ([2.0, 1.0, NAN], [2, 0, 1]))
    yield Row("TopKV2", [[NAN, 1.0, 2.0], 1], ([2.0], [2]))
    yield Row("TopKV2", [[[1.0, 4, 3], [6, 2, 5]], 2], ([[4.0, 3], [6, 5]], [[1, 2], [0, 2]]))
    yield Row("TopKV2", [[1.0, 4, 3], 1], ([4.0], [1]))
    yield Row("TopKV2", [x, 41], Error("top 41 of 40"))
    for x in [rand(3, 4, 2, dtype=bool), np.float32([0, NAN, 2]), np.zeros((2, 2), bool)]:
        yield Row("Where", [x], np.argwhere(x))
    yield Row("Where", [True], np.zeros((1, 0), np.int64), unlike_tf="it refuses scalars")


def softmax_rows():
    edges = np.float32([[1000, 0, -1000], [-INF, 0, 1], [NAN, 0, 1], [INF, 0, 1], [-INF, -INF, -INF]])
    for x in [
        rand(300, 37),
        rand(2, 3, 16, dtype=np.float64),
        rand(5),
        rand(999, 3),
        rand(2, 5, dtype=HALF),
        edges,
        edges.repeat(7, 1),
        rand(0, 3),
    ]:
        shifted = wide(x) - wide(x).max(-1, keepdims=True)
        logarithm = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
        yield Row("Softmax", [x], np.exp(logarithm))
        yield Row("LogSoftmax", [x], logarithm, sums=True)
    yield Row("Softmax", [1.0], Error("rank 1 or more"))


def rows():
    for family in [reduction_rows, scan_rows, zero_rows, segment_rows, search_rows, softmax_rows]:
        yield from family()
