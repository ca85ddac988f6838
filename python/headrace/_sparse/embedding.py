"""Combining the embeddings of each row of sparse ids."""

from headrace import _dtypes
from headrace._build import node, op
from headrace._math.casts import cast
from headrace._nn.embedding import embedding_lookup
from headrace._scopes import name_scope
from headrace._sparse.arranging import fill_empty_rows, reshape, retain
from headrace._sparse_tensor import SparseLike, as_sparse
from headrace._tensor import Tensor, TensorLike

_COMBINERS = {"sum": "SparseSegmentSum", "mean": "SparseSegmentMean", "sqrtn": "SparseSegmentSqrtN"}


def _per_row(vector: Tensor, rows: Tensor) -> Tensor:
    """The vector in a shape that broadcasts against `rows`."""
    return op("Reshape", vector, op("ConcatV2", [[-1], op("OnesLike", op("Shape", rows)[1:])], 0))


def embedding_lookup_sparse(
    params: TensorLike,
    sp_ids: SparseLike,
    sp_weights: SparseLike | None,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: TensorLike = None,
    allow_fast_lookup: bool = False,  # noqa: ARG001 - it only changes the speed
) -> Tensor:
    """Each row's weighted "sum", its "mean" (the default), or "sqrtn": the sum over the norm of the weights.

    The result ends with the last row that has an id.
    """
    combiner, ids = combiner or "mean", as_sparse(sp_ids)
    if combiner not in _COMBINERS:
        raise ValueError(f"combiner must be 'sum', 'mean' or 'sqrtn', but is {combiner!r}")
    with name_scope(name, "embedding_lookup_sparse", ids._parts()) as scope:
        segments, (distinct, places) = ids.indices[:, 0], node("Unique", ids.values).outputs
        table = embedding_lookup(params, distinct, partition_strategy, max_norm=max_norm)
        if sp_weights is None:
            return op(_COMBINERS[combiner], table, places, cast(segments, _dtypes.int32), name=scope)
        rows = op("GatherV2", table, places, 0)
        weights = _per_row(cast(as_sparse(sp_weights).values, rows.dtype), rows)
        result = op("SegmentSum", rows * weights, segments)
        if combiner == "mean":
            result = op("DivNoNan", result, op("SegmentSum", weights, segments))
        elif combiner == "sqrtn":
            result = op("DivNoNan", result, op("Sqrt", op("SegmentSum", weights * weights, segments)))
        result.set_shape(table.shape)
        return op("Identity", result, name=scope)


def safe_embedding_lookup_sparse(
    embedding_weights: TensorLike,
    sparse_ids: SparseLike,
    sparse_weights: SparseLike | None = None,
    combiner: str | None = "mean",
    default_id: int | None = None,
    name: str | None = None,
    partition_strategy: str = "div",
    max_norm: TensorLike = None,
    allow_fast_lookup: bool = False,  # noqa: ARG001 - it only changes the speed
) -> Tensor:
    """Combines along the last axis. Negative ids are dropped, and so are weights that are not positive, but in a sum.

    A row that is left without ids gets the embedding of `default_id`, or else zeros.
    """
    given = as_sparse(sparse_ids)
    with name_scope(name, "embedding_lookup", given._parts()) as scope:
        batch = given.dense_shape[:-1]
        ids = reshape(given, [op("Prod", batch, 0), given.dense_shape[-1]])
        kept, weights = ids.values >= 0, None
        if sparse_weights is not None:
            weights = ids.with_values(as_sparse(sparse_weights).values)
            kept = kept if combiner == "sum" else kept & (weights.values > 0)
            weights, _ = fill_empty_rows(retain(weights, kept), 1)
        ids, empty = fill_empty_rows(retain(ids, kept), default_id or 0)
        rows = embedding_lookup_sparse(embedding_weights, ids, weights, partition_strategy, None, combiner, max_norm)
        item = rows.shape[1:]
        if default_id is None:
            rows = op("SelectV2", _per_row(empty, rows), 0, rows)
        sizes = op("ConcatV2", [batch, op("Shape", rows, out_type=_dtypes.int64)[1:]], 0)
        result = op("Reshape", rows, sizes, name=scope)
        result.set_shape(given.shape[:-1].concatenate(item))
        return result
