"""Making sparse tensors, reshaping them, and turning them into dense ones."""

from collections.abc import Sequence
from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import as_type, either
from headrace._arrays.checks import assert_less_equal
from headrace._arrays.generators import zeros
from headrace._basics import with_dependencies
from headrace._build import constant, convert_to_tensor, get_static_value, node, op, static_shape
from headrace._math.casts import cast
from headrace._scopes import name_scope
from headrace._shapes import TensorShape
from headrace._sparse_tensor import SparseLike, SparseTensor, as_sparse
from headrace._tensor import Tensor, TensorLike


def shaped(parts: Sequence[Tensor], shape: TensorShape) -> SparseTensor:
    """A sparse tensor with what is known of its shape. If all is, its dense_shape becomes a constant."""
    indices, values, sizes = parts
    known = shape.is_fully_defined()
    result = SparseTensor(indices, values, constant(shape.as_list(), _dtypes.int64) if known else sizes)
    result.set_shape(shape)
    return result


def int64(x: TensorLike) -> Tensor:
    return as_type(x, _dtypes.int64)


def from_dense(tensor: TensorLike, name: str | None = None) -> SparseTensor:
    """Keeps the elements that are not zero, False or the empty string."""
    with name_scope(name, "dense_to_sparse", [tensor]):
        x = convert_to_tensor(tensor)
        indices = op("Where", op("NotEqual", x, op("ZerosLike", x)))
        return shaped([indices, op("GatherNd", x, indices), op("Shape", x, out_type=_dtypes.int64)], x.shape)


def to_dense(
    sp_input: SparseLike, default_value: TensorLike = None, validate_indices: bool = True, name: str | None = None
) -> Tensor:
    x = as_sparse(sp_input)
    with x.graph.as_default():
        default = zeros([], x.dtype) if default_value is None else default_value
    inputs = x.indices, x.dense_shape, x.values, default
    dense = op("SparseToDense", *inputs, validate_indices=validate_indices, name=name)
    dense.set_shape(x.shape)
    return dense


def eye(
    num_rows: TensorLike, num_columns: TensorLike = None, dtype: Any = _dtypes.float32, name: str | None = None
) -> SparseTensor:
    with name_scope(name, "eye", [num_rows, num_columns]):
        rows, columns = int64(num_rows), int64(num_rows if num_columns is None else num_columns)
        places = op("Range", int64(0), op("Minimum", rows, columns), 1)
        return SparseTensor(op("Pack", [places, places], axis=1), cast(op("OnesLike", places), dtype), [rows, columns])


def reorder(sp_input: SparseLike, name: str | None = None) -> SparseTensor:
    """Sorts the entries into row-major order, which most other functions need."""
    x = as_sparse(sp_input)
    return shaped([*node("SparseReorder", *x._parts(), name=name).outputs, x.dense_shape], x.shape)


def reshape(sp_input: SparseLike, shape: TensorLike, name: str | None = None) -> SparseTensor:
    x = as_sparse(sp_input)
    with name_scope(name, "SparseReshape", x._parts()) as scope:
        wanted = int64(shape)
        indices, sizes = node("SparseReshape", x.indices, x.dense_shape, wanted, name=scope).outputs
        return shaped([indices, x.values, sizes], _reshaped(x.shape, get_static_value(wanted)))


def _reshaped(shape: TensorShape, wanted: Any) -> TensorShape:
    if wanted is None:
        return TensorShape(None)
    sizes, count = wanted.tolist(), shape.num_elements()
    known = TensorShape([size for size in sizes if size != -1]).num_elements() or 0
    rest = count // known if count is not None and known else None
    result = TensorShape([rest if size == -1 else size for size in sizes])
    if sizes.count(-1) > 1 or (count is not None and result.num_elements() != count):
        raise ValueError(f"Cannot reshape a sparse tensor of shape {shape} to {sizes}")
    return result


def expand_dims(sp_input: SparseLike, axis: int | None = None, name: str | None = None) -> SparseTensor:
    x = as_sparse(sp_input)
    with name_scope(name, "expand_dims", x._parts()):
        at: Any = (-1 if axis is None else axis) % (op("Size", x.dense_shape) + 1)
        column = op("Fill", [op("Size", x.values), 1], int64(0))
        indices = op("ConcatV2", [x.indices[:, :at], column, x.indices[:, at:]], 1)
        return SparseTensor(indices, x.values, op("ConcatV2", [x.dense_shape[:at], [1], x.dense_shape[at:]], 0))


def transpose(sp_input: SparseLike, perm: TensorLike = None, name: str | None = None) -> SparseTensor:
    x = as_sparse(sp_input)
    with name_scope(name, "SparseTranspose", x._parts()):
        order = op("Range", op("Size", x.dense_shape) - 1, -1, -1) if perm is None else convert_to_tensor(perm)
        parts = op("GatherV2", x.indices, order, 1), x.values, op("GatherV2", x.dense_shape, order, 0)
        axes = get_static_value(order)
        return reorder(shaped(parts, TensorShape(None if axes is None else [x.shape[int(axis)] for axis in axes])))


def concat(
    axis: int,
    sp_inputs: Sequence[SparseLike],
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: int | None = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    """With `expand_nonconcat_dims`, the other axes grow to the largest size that any input has."""
    axis, xs = either(axis=axis, concat_dim=concat_dim), [as_sparse(x) for x in sp_inputs]
    if len(xs) == 1:
        return xs[0]
    with name_scope(name, "SparseConcat", xs[0]._parts()) as scope:
        shapes = [x.dense_shape for x in xs]
        if expand_nonconcat_dim or expand_nonconcat_dims:
            rank = op("Size", shapes[0])
            along = op("Equal", op("Range", 0, rank, 1), axis % rank)
            shapes = [op("SelectV2", along, shape, op("Max", op("Pack", shapes), 0)) for shape in shapes]
        lists = [x.indices for x in xs], [x.values for x in xs], shapes
        parts = node("SparseConcat", *lists, concat_dim=axis, name=scope).outputs
        if not all(x.shape.is_fully_defined() for x in xs):
            return SparseTensor(*parts)
        columns = list(zip(*(x.shape.as_list() for x in xs), strict=True))
        sizes = [(sum if i == axis % len(columns) else max)(column) for i, column in enumerate(columns)]
        return shaped(parts, TensorShape(sizes))


def split(
    *,
    sp_input: SparseLike,
    num_split: int,
    axis: TensorLike = None,
    name: str | None = None,
    split_dim: TensorLike = None,
) -> list[SparseTensor]:
    """If the size does not divide, the first parts are longer by one."""
    axis = either(axis=axis, split_dim=split_dim)
    parts = node("SparseSplit", axis, *as_sparse(sp_input)._parts(), num_split=num_split, name=name).outputs
    return [SparseTensor(*parts[i::num_split]) for i in range(num_split)]


def slice(sp_input: SparseLike, start: TensorLike, size: TensorLike, name: str | None = None) -> SparseTensor:
    return SparseTensor(*node("SparseSlice", *as_sparse(sp_input)._parts(), start, size, name=name).outputs)


def retain(sp_input: SparseLike, to_retain: TensorLike) -> SparseTensor:
    """Keeps the entries for which the vector `to_retain` is true."""
    x = as_sparse(sp_input)
    with x.graph.as_default():
        mask = convert_to_tensor(to_retain)
        mask.shape.assert_is_compatible_with(x.values.shape)
        kept = op("Reshape", op("Where", mask), [-1])
        return shaped([op("GatherV2", x.indices, kept, 0), op("GatherV2", x.values, kept, 0), x.dense_shape], x.shape)


def reset_shape(sp_input: SparseLike, new_shape: TensorLike = None) -> SparseTensor:
    """The same entries in a shape that is no smaller; by default, in the smallest that holds them."""
    x = as_sparse(sp_input)
    with x.graph.as_default():
        if new_shape is None:
            return SparseTensor(x.indices, x.values, op("Maximum", op("Max", x.indices, 0), -1) + 1)
        sizes = int64(new_shape)
        sizes.shape.assert_is_compatible_with(x.dense_shape.shape)
        wanted = static_shape(sizes)
        if not (wanted.is_fully_defined() and x.shape.is_fully_defined()):
            sizes = with_dependencies([assert_less_equal(x.dense_shape, sizes)], sizes)
        elif (get_static_value(sizes) < x.shape.as_list()).any():
            raise ValueError(f"The new shape {wanted} is smaller than {x.shape}")
        return SparseTensor(x.indices, x.values, sizes)


def fill_empty_rows(
    sp_input: SparseLike, default_value: TensorLike, name: str | None = None
) -> tuple[SparseTensor, Tensor]:
    """Puts the default at the start of each row that has no entry. Also gives which rows those are."""
    x = as_sparse(sp_input)
    indices, values, empty, _ = node("SparseFillEmptyRows", *x._parts(), default_value, name=name).outputs
    return shaped([indices, values, x.dense_shape], x.shape), empty


def merge(
    sp_ids: SparseLike | Sequence[SparseLike],
    sp_values: SparseLike,
    vocab_size: TensorLike,
    name: str | None = None,
    already_sorted: bool = False,
) -> SparseTensor:
    """Moves each value along the last axis to the place that its id names. With a list of ids, each gives an axis."""
    x = as_sparse(sp_values)
    several = isinstance(vocab_size, list | tuple)
    ids = [as_sparse(item) for item in sp_ids] if several and isinstance(sp_ids, Sequence) else [as_sparse(sp_ids)]
    sizes = list(vocab_size) if several else [vocab_size]
    if len(ids) != len(sizes):
        raise ValueError(f"There are {len(ids)} tensors of ids for {len(sizes)} sizes")
    with name_scope(name, "SparseMerge", x._parts()):
        indices = op("ConcatV2", [ids[0].indices[:, :-1], *(int64(item.values)[:, None] for item in ids)], 1)
        shape = op("ConcatV2", [ids[0].dense_shape[:-1], [int64(size) for size in sizes]], 0)
        result = SparseTensor(indices, x.values, shape)
        return result if already_sorted else reorder(result)


def to_indicator(sp_input: SparseLike, vocab_size: TensorLike, name: str | None = None) -> Tensor:
    """For each row of ids, which of the numbers below `vocab_size` it holds."""
    x = as_sparse(sp_input)
    with name_scope(name, "SparseToIndicator", x._parts()) as scope:
        marks = merge(x, x.with_values(op("Fill", op("Shape", x.values), True)), vocab_size, already_sorted=True)
        return to_dense(marks, False, validate_indices=False, name=scope)
