"""Sparse tensors and parsing. These are their old names; the others are in `tf.sparse`, `tf.sets` and `tf.io`."""

from headrace._sparse import arithmetic, arranging
from headrace._sparse.parsing import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    SparseFeature,
    VarLenFeature,
    decode_csv,
    parse_example,
    parse_single_example,
    parse_single_sequence_example,
    parse_tensor,
    serialize_tensor,
)

sparse_add = arithmetic.add
sparse_tensor_dense_matmul = arithmetic.matmul
sparse_maximum = arithmetic.maximum
sparse_minimum = arithmetic.minimum
sparse_reduce_max = arithmetic.reduce_max
sparse_reduce_max_sparse = arithmetic.reduce_max_sparse
sparse_reduce_sum = arithmetic.reduce_sum
sparse_reduce_sum_sparse = arithmetic.reduce_sum_sparse
sparse_segment_mean = arithmetic.segment_mean
sparse_segment_sqrt_n = arithmetic.segment_sqrt_n
sparse_segment_sum = arithmetic.segment_sum
sparse_softmax = arithmetic.softmax
sparse_concat = arranging.concat
sparse_fill_empty_rows = arranging.fill_empty_rows
sparse_merge = arranging.merge
sparse_reorder = arranging.reorder
sparse_reset_shape = arranging.reset_shape
sparse_reshape = arranging.reshape
sparse_retain = arranging.retain
sparse_slice = arranging.slice
sparse_split = arranging.split
sparse_tensor_to_dense = arranging.to_dense
sparse_to_indicator = arranging.to_indicator
sparse_transpose = arranging.transpose

__all__ = [
    "FixedLenFeature", "FixedLenSequenceFeature", "SparseFeature", "VarLenFeature", "decode_csv", "parse_example",
    "parse_single_example", "parse_single_sequence_example", "parse_tensor", "serialize_tensor", "sparse_add",
    "sparse_concat", "sparse_fill_empty_rows", "sparse_maximum", "sparse_merge", "sparse_minimum", "sparse_reduce_max",
    "sparse_reduce_max_sparse", "sparse_reduce_sum", "sparse_reduce_sum_sparse", "sparse_reorder", "sparse_reset_shape",
    "sparse_reshape", "sparse_retain", "sparse_segment_mean", "sparse_segment_sqrt_n", "sparse_segment_sum",
    "sparse_slice", "sparse_softmax", "sparse_split", "sparse_tensor_dense_matmul", "sparse_tensor_to_dense",
    "sparse_to_indicator", "sparse_transpose",
]  # fmt: skip
