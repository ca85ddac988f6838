"""The summary ops. tests/python/test_summaries.py looks into their images."""

import sys

import numpy as np

import headrace as tf
from tests.ops.table import INF, NAN, Error, Row, rand

LARGEST = sys.float_info.max


def summary(*values):
    return np.array(tf.Summary(value=values).SerializeToString(), object)


def scalars(**values):
    return summary(*({"tag": tag, "simple_value": value} for tag, value in values.items()))


def limit(steps):
    value = 1e-12
    for _ in range(steps):
        value *= 1.1
    return value


def rows():
    tags = np.array([b"a", b"b"], object)
    yield Row("ScalarSummary", [b"loss", np.float32(0.25)], scalars(loss=0.25))
    yield Row("ScalarSummary", [tags, np.int64([3, 0])], scalars(a=3, b=0))
    yield Row("ScalarSummary", [b"loss", rand(2)], Error("must have the same shape"))
    yield Row("ScalarSummary", [b"\xff", np.float32(1)], Error("not UTF-8"), unlike_tf="it writes what none can parse")

    # 1 lies between the 289th and the 290th limit, and 0 in the bucket that ends at the first.
    histogram = {"min": -1, "max": 1, "num": 4, "sum": 1, "sum_squares": 3, "bucket": [0, 1, 0, 1, 0, 2, 0]}
    histogram["bucket_limit"] = [-limit(290), -limit(289), 0, limit(0), limit(289), limit(290), LARGEST]
    for dtype in [np.float32, np.float64, np.int32]:
        values = np.array([[1, -1], [0, 1]], dtype)
        yield Row("HistogramSummary", [b"h", values], summary({"tag": "h", "histo": histogram}))
    empty = {"min": LARGEST, "max": -LARGEST, "bucket": [0], "bucket_limit": [LARGEST]}
    yield Row("HistogramSummary", [b"h", rand(0)], summary({"tag": "h", "histo": empty}))
    yield Row("HistogramSummary", [b"h", np.float32([1, NAN])], Error("Nan in summary histogram for: h"))
    yield Row("HistogramSummary", [b"h", np.float32([-INF])], Error("Infinity in summary histogram"))
    yield Row("HistogramSummary", [tags, rand(2)], Error("rank"))

    yield Row("ImageSummary", [b"i", rand(0, 2, 2, 3)], summary())
    yield Row("ImageSummary", [b"i", rand(1, 2, 2, 2)], Error("1, 3 or 4 channels"))
    yield Row("ImageSummary", [b"i", rand(2, 2, 3)], Error("rank"))
    yield Row("ImageSummary", [b"i", rand(1, 0, 2, 3)], Error("must have pixels"))

    metadata = tf.SummaryMetadata(plugin_data={"plugin_name": "text"})
    value = {"tag": "t", "metadata": metadata, "tensor": tf.make_tensor_proto(tags)}
    yield Row("TensorSummaryV2", [b"t", tags, metadata.SerializeToString()], summary(value))
    value = {"tag": "t", "metadata": {}, "tensor": tf.make_tensor_proto(np.float32([[1, 2]]))}
    yield Row("TensorSummaryV2", [b"t", np.float32([[1, 2]]), b""], summary(value))

    yield Row("MergeSummary", [scalars(a=1), np.stack([scalars(b=2), scalars(c=3)])], scalars(a=1, b=2, c=3))
    yield Row("MergeSummary", [scalars(a=1), scalars(a=2)], Error("Duplicate tag a"))
    yield Row("MergeSummary", [scalars(a=1), b"\xff"], Error("item 1 is not a serialised Summary"))
