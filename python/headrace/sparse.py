"""`tf.sparse`."""

from headrace import _missing
from headrace._sparse.arithmetic import (
    add,
    cross,
    cross_hashed,
    matmul,
    maximum,
    minimum,
    reduce_max,
    reduce_max_sparse,
    reduce_sum,
    reduce_sum_sparse,
    segment_mean,
    segment_sqrt_n,
    segment_sum,
    softmax,
)
from headrace._sparse.arithmetic import matmul as sparse_dense_matmul
from headrace._sparse.arranging import (
    concat,
    expand_dims,
    eye,
    fill_empty_rows,
    from_dense,
    merge,
    reorder,
    reset_shape,
    reshape,
    retain,
    slice,
    split,
    to_dense,
    to_indicator,
    transpose,
)
from headrace._sparse_tensor import SparseTensor
from headrace._sparse_tensor import sparse_placeholder as placeholder

__all__ = [
    "SparseTensor", "add", "concat", "cross", "cross_hashed", "expand_dims", "eye", "fill_empty_rows", "from_dense",
    "matmul", "maximum", "merge", "minimum", "placeholder", "reduce_max", "reduce_max_sparse", "reduce_sum",
    "reduce_sum_sparse", "reorder", "reset_shape", "reshape", "retain", "segment_mean", "segment_sqrt_n", "segment_sum",
    "slice", "softmax", "sparse_dense_matmul", "split", "to_dense", "to_indicator", "transpose",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
