"""The ops of input pipelines. Most make handles, which no row can hold: see tests/data and tests/peers/pipelines.py."""

import numpy as np

import headrace as tf
from tests.ops.table import Error, Row

DATASETS = [
    "Batch", "Cache", "Concatenate", "Filter", "FixedLengthRecord", "FlatMap", "Generator", "GroupByWindow",
    "IgnoreErrors", "Interleave", "Map", "MapAndBatch", "Model", "Optimize", "Options", "PaddedBatch",
    "ParallelInterleave", "ParallelMap", "Prefetch", "Range", "Repeat", "Shard", "Shuffle", "ShuffleAndRepeat", "Skip",
    "TFRecord", "Take", "Tensor", "TensorSlice", "TextLine", "Unbatch", "Window", "Zip",
]  # fmt: skip

ELSEWHERE = {
    *[f"{name}Dataset" for name in DATASETS],
    *[
        f"{name}DatasetV2"
        for name in ["Batch", "FixedLengthRecord", "PaddedBatch", "ParallelInterleave", "ParallelMap"]
    ],
    *[f"Iterator{name}" for name in ["", "V2", "GetNext", "GetNextSync", "ToStringHandle"]],
    *["IteratorFromStringHandle", "IteratorFromStringHandleV2", "OneShotIterator", "MakeIterator"],
    *["LegacyParallelInterleaveDatasetV2", "ParallelInterleaveDatasetV4", "MatchingFiles"],
}

i64 = np.int64


def serialized(*parts):
    def proto(array):
        message = tf.make_tensor_proto(array)
        message.ClearField("int64_val")
        message.tensor_content = array.tobytes()
        return message.SerializeToString()

    return np.array([proto(i64(part)) for part in parts], object)


def rows():
    whole = [i64([[0, 1], [1, 0], [1, 2]]), i64([5, 6, 7]), i64([2, 3])]
    each = np.stack([serialized([[1]], [5], [3]), serialized([[0], [2]], [6, 7], [3])])
    yield Row("SerializeSparse", whole, serialized(*whole))
    yield Row("SerializeManySparse", whole, each)
    yield Row("SerializeManySparse", [*whole[:2], i64([1, 3])], Error("out of"))
    yield Row("DeserializeSparse", [serialized(*whole)], tuple(whole), dtype=tf.int64)
    yield Row("DeserializeSparse", [each], tuple(whole), dtype=tf.int64)
    yield Row("DeserializeSparse", [each], Error("the values are int64, but float32"), dtype=tf.float32)
    yield Row("DeserializeSparse", [serialized([[1]], [5, 6], [3])], Error("do not make a sparse"), dtype=tf.int64)
