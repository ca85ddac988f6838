"""Ragged tensors, and the encodings that take dense, sparse and ragged ones alike."""

import numpy as np

import headrace as tf
from tests.ops.rows_sparse import sparse
from tests.ops.table import NAN, Error, Row

i64 = np.int64
SPLITS, VALUES = i64([0, 2, 2, 3]), [1.0, 2.0, 3.0]
TEXT, INT = tf.string, tf.int64


def to_tensor(shape, values, default, expected, **partitions):
    kinds = tuple(kind.upper().rstrip("_") for kind in partitions)
    inputs = [i64(shape), values, default, *map(i64, partitions.values())]
    return Row("RaggedTensorToTensor", inputs, expected, row_partition_types=kinds)


def ragged_rows():
    yield to_tensor([-1, -1], VALUES, 9.0, [[1.0, 2.0], [9.0, 9.0], [3.0, 9.0]], row_splits=SPLITS)
    yield to_tensor([4, 1], VALUES, 9.0, [[1.0], [9.0], [3.0], [9.0]], first_dim_size=3, value_rowids=[0, 0, 2])
    yield to_tensor([-1, -1, -1], [b"a"], b"", [[[b""], [b"a"]]], row_splits=[0, 2], row_splits_=[0, 0, 1])
    item, fill = [[1.0, 2.0], [3.0, 4.0]], [[8.0], [9.0]]
    yield to_tensor([1, 2, 2, -1], [item], fill, [[item, [[8.0, 8.0], [9.0, 9.0]]]], row_splits=[0, 1])
    yield to_tensor(-1, VALUES, 0.0, Error("the rows hold 4 items"), row_splits=[0, 4])
    yield to_tensor([2], VALUES, 0.0, Error("cannot be given the shape"), row_splits=SPLITS)
    yield Row("RaggedTensorToSparse", [SPLITS, VALUES], (i64([[0, 0], [0, 1], [2, 0]]), VALUES, i64([3, 2])))
    nested = i64([[1, 0, 0, 0], [1, 0, 0, 1]]), [5.0, 6.0], i64([2, 2, 1, 2])
    yield Row("RaggedTensorToSparse", [[0, 0, 2], [0, 1, 1], [[5.0, 6.0]]], nested)
    yield Row("RaggedTensorToSparse", [i64([0, 2, 1, 3]), VALUES], Error("must not descend"))

    yield Row("RaggedRange", [[0, 5, 4], [3, 5, 0], [2, 1, -3]], (i64([0, 2, 2, 4]), [0, 2, 4, 1]))
    yield Row("RaggedRange", [0.0, 1.0, 0.5], ([0, 2], [0.0, 0.5]), Tsplits=tf.int32)
    yield Row("RaggedRange", [0, 1, 0], Error("a delta is 0"))
    yield Row("RaggedGather", [SPLITS, VALUES, [2, 0, 0]], (i64([0, 1, 3, 5]), [3.0, 1, 2, 1, 2]), OUTPUT_RAGGED_RANK=1)
    picked = i64([0, 1, 2]), i64([0, 2, 3]), i64([0, 0, 1, 3]), [3.0, 1.0, 2.0]
    yield Row("RaggedGather", [i64([0, 1, 3]), SPLITS, VALUES, [[1], [0]]], picked, OUTPUT_RAGGED_RANK=3)
    yield Row("RaggedGather", [SPLITS, VALUES, 0], [1.0, 2.0], OUTPUT_RAGGED_RANK=0)
    yield Row("RaggedGather", [SPLITS, VALUES, [3]], Error("out of range"), OUTPUT_RAGGED_RANK=1)


def cross_rows():
    columns = [i64([[0, 0], [0, 1]]), [b"a", b"b"], i64([2, 2]), i64([[1, 2], [3, 4]])]
    lists = {"N": 1, "sparse_types": (TEXT,), "dense_types": (INT,)}
    indices, shape = i64([[0, 0], [0, 1], [0, 2], [0, 3]]), i64([2, 4])
    joined, hashed = [b"a_X_1", b"a_X_2", b"b_X_1", b"b_X_2"], i64([485, 987, 983, 357])
    for values, dtype in [(joined, TEXT), (hashed, INT)]:
        attrs = {"hashed_output": dtype == INT, "num_buckets": 1000, "hash_key": 0xDECAFCAFFE}
        yield Row("SparseCross", columns, (indices, values, shape), out_type=dtype, internal_type=INT, **attrs, **lists)
        attrs |= {"ragged_values_types": (TEXT,), "ragged_splits_types": (INT,), "dense_types": (INT,)}
        attrs |= {"Nsparse": 0, "sparse_values_types": (), "out_values_type": dtype, "out_row_splits_type": INT}
        yield Row(
            "RaggedCross", [columns[1], i64([0, 2, 2]), columns[3]], (values, i64([0, 4, 4])), input_order="RD", **attrs
        )
    yield Row("SparseCrossV2", [*columns, b"-"], (indices, [b"a-1", b"a-2", b"b-1", b"b-2"], shape), **lists)
    yield Row("SparseCrossV2", [*columns[:3], i64([[1]]), b""], Error("have 2 and 1 rows"), **lists)
    columns = [columns[0], i64([5, 6]), columns[2], [[b"a", b"b"], [b"c", b"d"]]]
    lists = {"N": 1, "sparse_types": (INT,), "dense_types": (TEXT,)}
    for strong, values in [(False, [983, 386, 53, 538]), (True, [74, 993, 673, 785])]:
        yield Row(
            "SparseCrossHashed", [*columns, i64(1000), strong, i64([1, 2])], (indices, i64(values), shape), **lists
        )


def count_rows():
    layouts = {
        "Dense": [[[1, 1], [9, 0]]],
        "Sparse": [i64([[0, 0], [0, 1], [1, 0], [1, 4]]), [1, 1, 9, 0], i64([2, 5])],
        "Ragged": [i64([0, 2, 4]), [1, 1, 9, 0]],
    }
    for layout, inputs in layouts.items():
        weights = np.float32([0.5, 2, 3, 4]).reshape([2, 2] if layout == "Dense" else [4])
        counts = np.float32([[0, 2.5, 0], [4, 0, 0]])
        yield Row(f"{layout}Bincount", [*inputs, 3, weights], counts)
        yield Row(f"{layout}Bincount", [*inputs, 2, i64([])], i64([[0, 2], [1, 0]]))
        yield Row(f"{layout}Bincount", [*inputs, 2, np.float32([])], [[0.0, 1.0], [1.0, 0.0]], binary_output=True)
        yield Row(f"{layout}CountSparseOutput", [*inputs, weights], sparse(counts), maxlength=3, binary_output=False)
    yield Row("DenseBincount", [[1, 1, 3], 3, VALUES], [0.0, 3.0, 0.0])
    yield Row("SparseBincount", [i64([[0], [4]]), [1, 1], i64([5]), 2, [1.0, 2.0]], [0.0, 3.0])
    yield Row("DenseCountSparseOutput", [[3, 3], i64([])], sparse(i64([0, 0, 0, 1])), binary_output=True)
    yield Row("DenseBincount", [[-1], 3, i64([])], Error("must not be negative"))
    yield Row("DenseBincount", [[1], 3, VALUES], Error("'weights' must be empty or"))


def set_rows():
    a, b = np.int32([[3, 1, 3], [5, 6, 7]]), np.int32([[2, 1], [8, 8]])
    results = {
        "union": [[1, 2, 3, 0], [5, 6, 7, 8]],
        "intersection": [[1], [0]],
        "a-b": [[3, 0, 0], [5, 6, 7]],
        "b-a": [[2], [8]],
    }
    for operation, result in results.items():
        expected = sparse(np.int32(result))
        yield Row("DenseToDenseSetOperation", [a, b], expected, set_operation=operation)
        yield Row("DenseToSparseSetOperation", [a, *sparse(b)], expected, set_operation=operation)
        yield Row("SparseToSparseSetOperation", [*sparse(a), *sparse(b)], expected, set_operation=operation)
    yield Row("DenseToDenseSetOperation", [a, b[:1]], Error("the shapes differ"), set_operation="union")
    yield Row("SetSize", sparse(a), [2, 3])
    yield Row("SetSize", [i64([[0, 1], [0, 0]]), [b"a", b"b"], i64([1, 2])], Error("out of order"))

    yield Row("UniqueV2", [[[1, 2, 1], [3, 4, 3]], [-1]], ([[1, 2], [3, 4]], [0, 1, 0]))
    yield Row("UniqueV2", [[[0.0], [NAN], [1.0], [NAN]], [0]], ([[0.0], [NAN], [1.0], [NAN]], [0, 1, 2, 3]))
    yield Row("UniqueV2", [[2.0, 1.0], np.int32([])], ([2.0, 1.0], [0, 1]))
    yield Row("UniqueWithCountsV2", [[[b"a"], [b"a"]], [0]], ([[b"a"]], i64([0, 0]), i64([2])), out_idx=INT)
    yield Row("UniqueWithCountsV2", [[[2.0, 1.0]], [1]], ([[2.0, 1.0]], [0, 1], [1, 1]))
    yield Row("BoostedTreesBucketize", [[0.0, 1.5, 9.0], VALUES, VALUES, np.float32([])], ([0, 1, 2], [0, 0, 0]))


def rows():
    for family in [ragged_rows, cross_rows, count_rows, set_rows]:
        yield from family()
