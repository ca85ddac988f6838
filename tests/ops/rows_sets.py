import numpy as np

import headrace as tf
from tests.ops.table import HALF, INF, NAN, Error, Row, rand


def set_rows():
    x = [4, 1, 4, 7, 1, 4]
    yield Row("Unique", [x], ([4, 1, 7], [0, 1, 0, 2, 1, 0]))
    yield Row("Unique", [[b"b", b"", b"b"]], ([b"b", b""], np.int64([0, 1, 0])), out_idx=tf.int64)
    yield Row("Unique", [[0.0, NAN, -0.0, NAN]], ([0.0, NAN, NAN], [0, 1, 0, 2]))
    yield Row("Unique", [HALF([2, 1, 2])], ([2.0, 1.0], [0, 1, 0]), no_gradient_check="a step splits equal elements")
    yield Row("Unique", [[2.0, 1.0]], ([2.0, 1.0], [0, 1]))
    yield Row("Unique", [np.int32([])], (np.int32([]), np.int32([])))
    yield Row("Unique", [rand(2, 2)], Error("must have rank 1"))
    yield Row("UniqueWithCounts", [x], ([4, 1, 7], [0, 1, 0, 2, 1, 0], [3, 2, 1]))
    yield Row("UniqueWithCounts", [[2.0, 1.0]], ([2.0, 1.0], [0, 1], [1, 1]))
    yield Row("ListDiff", [x, [1, 9]], ([4, 4, 7, 4], [0, 2, 3, 5]))
    yield Row("ListDiff", [[b"a", b"b"], [b"a"]], ([b"b"], np.int64([1])), out_idx=tf.int64)
    yield Row("ListDiff", [[NAN, 0.0], [NAN, -0.0]], ([NAN], [0]))
    yield Row("ListDiff", [[1.0, 2.0, 3.0], [5.0]], ([1.0, 2.0, 3.0], [0, 1, 2]))


def lookup_rows():
    for dtype in [np.int32, np.float64]:
        ordered, values = np.sort(rand(3, 20, dtype=np.int32)).astype(dtype), rand(3, 9, dtype=np.int32).astype(dtype)
        for op, side in {"LowerBound": "left", "UpperBound": "right"}.items():
            places = np.stack([np.searchsorted(*pair, side) for pair in zip(ordered, values, strict=True)])
            yield Row(op, [ordered, values], places.astype(np.int32))
            yield Row(op, [ordered, values], places, out_type=tf.int64)
    yield Row("LowerBound", [rand(1, 0), [[1.0]]], [[0]])
    yield Row("LowerBound", [rand(2, 3), rand(3, 1)], Error("rows differ"))
    yield Row("Bucketize", [[[-5.0, 0.0], [10.5, INF]]], [[0, 1], [2, 3]], boundaries=[0.0, 10.0, 100.0])
    yield Row("Bucketize", [[1, 2]], [0, 1], boundaries=[1.5])
    yield Row("Bucketize", [[1.0]], Error("not sorted"), boundaries=[2.0, 1.0])

    scores = [[0.1, 0.7, 0.2], [0.5, 0.5, 0.0], [0.1, 0.2, 0.7], [NAN, 1.0, 0.0], [1.0, 0.0, 0.0]]
    yield Row("InTopKV2", [scores, [1, 1, 1, 1, 3], 1], [True, True, False, False, False])
    yield Row("InTopK", [scores, np.int64([0, 2, 1, 1, -1])], [False, False, True, False, False], k=2)
    yield Row("InTopKV2", [scores, [1], 1], Error("1 targets for 5 rows"))


def count_rows():
    yield Row("Bincount", [[[1, 1], [3, 9]], 4, np.int64([])], np.int64([0, 2, 0, 1]))
    yield Row("Bincount", [[1, 1, 3, 9], 4, [0.5, 2.0, 3.0, 4.0]], [0, 2.5, 0, 3])
    yield Row("Bincount", [[1, 0, 1], 2, np.float32([])], [1.0, 2.0])
    yield Row("Bincount", [[1, -1], 4, np.int32([])], Error("must not be negative"))
    yield Row("Bincount", [[1, 2], 4, [1]], Error("'weights' must be empty or"))


def string_rows():
    yield Row("AsString", [[[1, -20]]], [[b"1", b"-20"]])
    yield Row("AsString", [np.int8([7, -7])], [b"007", b"-07"], width=3, fill="0")
    yield Row("AsString", [np.uint64(2**64 - 1)], b"18446744073709551615")
    yield Row("AsString", [np.uint64(1)], b"1", fill="+")
    yield Row("AsString", [[0.5, NAN, -INF]], [b"0.500000", b"nan", b"-inf"])
    yield Row("AsString", [HALF(1.25)], b"   1.2", precision=1, width=6)
    yield Row("AsString", [1234.5], b"1.23e+03", precision=2, scientific=True)
    yield Row("AsString", [1234.5], b"1234.5", shortest=True)
    yield Row("AsString", [1 + 2j], b"(1.0,2.0)", precision=1)
    yield Row("AsString", [[True, False]], [b"true", b"false"])
    yield Row("AsString", [[b"a", b"abc"]], [b" a", b"abc"], width=2)
    yield Row("AsString", [1], Error("not for int32"), precision=2)
    yield Row("AsString", [1], Error("'fill' must be"), fill="s")
    yield Row("StringJoin", [[b"a", b"b"], b"c", [b"", b"d"]], [b"a, c, ", b"b, c, d"], separator=", ")
    yield Row("StringJoin", [b"a", b"b"], b"ab")
    yield Row("StringJoin", [[b"a"], [b"a", b"b"]], Error("scalars or have one shape"))


def rows():
    yield Row("HistogramFixedWidth", [[-1.0, 0.0, 1.5, 2.0, 5.0, 15.0], [0.0, 5.0], 5], [2, 1, 1, 0, 2])
    yield Row("HistogramFixedWidth", [[float("nan")], [0.0, 5.0], 5], Error("must not hold NaN"))
    yield Row("HistogramFixedWidth", [[1], [5, 5], 5], Error("must rise"))
    for family in [set_rows, lookup_rows, count_rows, string_rows]:
        yield from family()
