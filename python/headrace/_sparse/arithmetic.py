"""Arithmetic on sparse tensors, crosses, and sets."""

from collections.abc import Callable, Sequence
from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import either
from headrace._build import convert_to_tensor, node, op
from headrace._scopes import name_scope
from headrace._sparse.arranging import int64, shaped
from headrace._sparse_tensor import SparseLike, SparseTensor, as_sparse, convert_to_tensor_or_sparse_tensor
from headrace._tensor import Tensor, TensorLike

_HASH_KEY = 0xDECAFCAFFE


def add(a: TensorLike, b: TensorLike, threshold: TensorLike = None, thresh: TensorLike = None) -> Any:
    """The sum is sparse only if both are. Then it leaves out the sums of two entries that are below `threshold`."""
    threshold = either(threshold=threshold, thresh=thresh)
    if not isinstance(a, SparseLike):
        a, b = b, a
    x = as_sparse(a)
    if not isinstance(b, SparseLike):
        return op("SparseTensorDenseAdd", *x._parts(), b)
    with x.graph.as_default():
        y, limit = as_sparse(b), convert_to_tensor(0 if threshold is None else threshold, x.dtype.real_dtype, "thresh")
        return shaped(node("SparseAdd", *x._parts(), *y._parts(), limit).outputs, x.shape.merge_with(y.shape))


def _extreme(op_type: str) -> Callable[..., SparseTensor]:
    def extreme(sp_a: SparseLike, sp_b: SparseLike, name: str | None = None) -> SparseTensor:
        x, y = as_sparse(sp_a), as_sparse(sp_b)
        return shaped([*node(op_type, *x._parts(), *y._parts(), name=name).outputs, x.dense_shape], x.shape)

    return extreme


maximum, minimum = _extreme("SparseSparseMaximum"), _extreme("SparseSparseMinimum")


def _reduction(op_type: str) -> Callable[..., Any]:
    def reduce(
        sp_input: SparseLike,
        axis: TensorLike = None,
        keepdims: bool | None = None,
        reduction_axes: TensorLike = None,
        keep_dims: bool | None = None,
    ) -> Tensor | SparseTensor:
        x, axes = as_sparse(sp_input), either(axis=axis, reduction_axes=reduction_axes)
        axes = op("Range", 0, op("Size", x.dense_shape), 1) if axes is None else axes
        parts = node(op_type, *x._parts(), axes, keep_dims=either(keepdims=keepdims, keep_dims=keep_dims)).outputs
        return parts[0] if len(parts) == 1 else SparseTensor(*parts)

    return reduce


reduce_sum, reduce_sum_sparse = _reduction("SparseReduceSum"), _reduction("SparseReduceSumSparse")
reduce_max, reduce_max_sparse = _reduction("SparseReduceMax"), _reduction("SparseReduceMaxSparse")


def softmax(sp_input: SparseLike, name: str | None = None) -> SparseTensor:
    """Over the entries along the last axis."""
    x = as_sparse(sp_input)
    return x.with_values(op("SparseSoftmax", *x._parts(), name=name))


def matmul(
    sp_a: TensorLike, b: TensorLike, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    """The dense product of two matrices, of which one is sparse."""
    if not isinstance(b, SparseLike):
        flags = {"adjoint_a": adjoint_a, "adjoint_b": adjoint_b}
        return op("SparseTensorDenseMatMul", *as_sparse(sp_a)._parts(), b, name=name, **flags)
    product = matmul(b, convert_to_tensor(sp_a), not adjoint_b, not adjoint_a, name)
    return op("Transpose", op("Conj", product) if product.dtype.is_complex else product, [1, 0])


def _segments(op_type: str) -> Callable[..., Tensor]:
    def combine(
        data: TensorLike,
        indices: TensorLike,
        segment_ids: TensorLike,
        name: str | None = None,
        num_segments: TensorLike = None,
        sparse_gradient: bool = False,
    ) -> Tensor:
        count = [] if num_segments is None else [num_segments]
        whole = op_type + "WithNumSegments" * len(count)
        return op(whole, data, indices, segment_ids, *count, sparse_gradient=sparse_gradient or None, name=name)

    return combine


segment_sum, segment_mean = _segments("SparseSegmentSum"), _segments("SparseSegmentMean")
segment_sqrt_n = _segments("SparseSegmentSqrtN")


def _columns(inputs: Sequence[TensorLike]) -> list[list[Tensor]]:
    """The sparse columns' indices, values and shapes, and the dense columns."""
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"The columns to cross must be a list, not {inputs!r}")

    def crossable(values: Tensor) -> Tensor:
        return values if values.dtype == _dtypes.string else int64(values)

    columns = [convert_to_tensor_or_sparse_tensor(column) for column in inputs]
    sparse = [x for x in columns if isinstance(x, SparseTensor)]
    dense = [crossable(x) for x in columns if isinstance(x, Tensor)]
    return [[x.indices for x in sparse], [crossable(x.values) for x in sparse], [x.dense_shape for x in sparse], dense]


def cross(inputs: Sequence[TensorLike], name: str | None = None, separator: TensorLike = None) -> SparseTensor:
    """For each row, every way to take one value from each matrix, joined. The sparse matrices come first."""
    joint = "_X_" if separator is None else separator
    return SparseTensor(*node("SparseCrossV2", *_columns(inputs), joint, name=name).outputs)


def cross_hashed(
    inputs: Sequence[TensorLike], num_buckets: int = 0, hash_key: int | None = None, name: str | None = None
) -> SparseTensor:
    attrs = {"hashed_output": True, "num_buckets": num_buckets, "hash_key": hash_key or _HASH_KEY}
    types = {"out_type": _dtypes.int64, "internal_type": _dtypes.int64}
    return SparseTensor(*node("SparseCross", *_columns(inputs), name=name, **attrs, **types).outputs)


def _set_operation(a: TensorLike, b: TensorLike, operation: str, validate_indices: bool) -> SparseTensor:
    if isinstance(a, SparseLike) and not isinstance(b, SparseLike):
        a, b, operation = b, a, {"a-b": "b-a", "b-a": "a-b"}.get(operation, operation)
    kinds = ["Sparse" if isinstance(x, SparseLike) else "Dense" for x in (a, b)]
    inputs = [part for x in (a, b) for part in (as_sparse(x)._parts() if isinstance(x, SparseLike) else [x])]
    op_type = f"{kinds[0]}To{kinds[1]}SetOperation"
    with name_scope(None, "set_operation", inputs):
        return SparseTensor(*node(op_type, *inputs, set_operation=operation, validate_indices=validate_indices).outputs)


def set_union(a: TensorLike, b: TensorLike, validate_indices: bool = True) -> SparseTensor:
    return _set_operation(a, b, "union", validate_indices)


def set_intersection(a: TensorLike, b: TensorLike, validate_indices: bool = True) -> SparseTensor:
    return _set_operation(a, b, "intersection", validate_indices)


def set_difference(a: TensorLike, b: TensorLike, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    return _set_operation(a, b, "a-b" if aminusb else "b-a", validate_indices)


def set_size(a: SparseLike, validate_indices: bool = True) -> Tensor:
    return op("SetSize", *as_sparse(a)._parts(), validate_indices=validate_indices)
