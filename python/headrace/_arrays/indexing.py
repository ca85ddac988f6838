"""Reading and writing parts of a tensor."""

from typing import Any

from headrace._arrays.arguments import positive_axis
from headrace._arrays.joining import concat
from headrace._arrays.shapes import reshape, shape, squeeze
from headrace._build import convert_to_tensor, get_static_value, node, op
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


def slice(input_: TensorLike, begin: TensorLike, size: TensorLike, name: str | None = None) -> Tensor:
    return op("Slice", input_, begin, size, name=name)


def strided_slice(
    input_: TensorLike,
    begin: TensorLike,
    end: TensorLike,
    strides: TensorLike = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,  # noqa: ARG001 - assign through the variable's own slice: v[1:].assign(x)
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "StridedSlice", [input_, begin, end, strides]) as scope:
        if strides is None:
            first = convert_to_tensor(begin)
            strides = op("Fill", shape(first), 1, T=first.dtype)
        return op(
            "StridedSlice", input_, begin, end, strides, name=scope, begin_mask=begin_mask, end_mask=end_mask,
            ellipsis_mask=ellipsis_mask, new_axis_mask=new_axis_mask, shrink_axis_mask=shrink_axis_mask,
        )  # fmt: skip


def gather(
    params: TensorLike,
    indices: TensorLike,
    validate_indices: bool | None = None,  # noqa: ARG001 - they always are
    name: str | None = None,
    axis: TensorLike = None,
    batch_dims: int = 0,
) -> Tensor:
    axis = batch_dims if axis is None else axis
    if hasattr(params, "sparse_read") and batch_dims == 0 and get_static_value(axis) == 0:
        rows: Tensor = params.sparse_read(indices, name=name)
        return rows
    return op("GatherV2", params, indices, axis, batch_dims=batch_dims, name=name)


def batch_gather(params: TensorLike, indices: TensorLike, name: str | None = None) -> Tensor:
    """All axes of `indices` but the last are batch axes."""
    with name_scope(name, "BatchGather", [params, indices]):
        indices = convert_to_tensor(indices, name="indices")
        if indices.shape.rank is None:
            raise ValueError("batch_gather needs indices of known rank")
        return gather(params, indices, batch_dims=indices.shape.rank - 1)


def gather_nd(params: TensorLike, indices: TensorLike, name: str | None = None, batch_dims: int = 0) -> Tensor:
    if batch_dims == 0:
        return op("GatherNd", params, indices, name=name)
    with name_scope(name, "BatchGatherND", [params, indices]):
        params, indices = convert_to_tensor(params, name="params"), convert_to_tensor(indices, name="indices")
        if batch_dims < 0 or indices.shape.rank is None or batch_dims >= indices.shape.rank:
            raise ValueError(f"Indices of shape {indices.shape} cannot have {batch_dims} batch axes")
        params.shape[:batch_dims].assert_is_compatible_with(indices.shape[:batch_dims])
        # Each index gets the coordinates of its batch in front.
        sizes = shape(indices, out_type=indices.dtype)
        column, places = concat([sizes[:-1], [1]], 0), []
        for axis in range(batch_dims):
            along = reshape(op("Range", 0, sizes[axis], 1), [-1] + [1] * (indices.shape.rank - 1 - axis))
            places.append(op("BroadcastTo", along, column))
        return op("GatherNd", params, concat([*places, indices], -1))


def _where(select: str, condition: TensorLike, x: TensorLike, y: TensorLike, name: str | None) -> Tensor:
    if (x is None) != (y is None):
        raise ValueError("x and y must both be given, or neither")
    return op("Where", condition, name=name) if x is None else op(select, condition, x, y, name=name)


def where(condition: TensorLike, x: TensorLike = None, y: TensorLike = None, name: str | None = None) -> Tensor:
    """The coordinates of the true elements, or a choice between `x` and `y`. A vector of conditions chooses rows."""
    return _where("Select", condition, x, y, name)


def where_v2(condition: TensorLike, x: TensorLike = None, y: TensorLike = None, name: str | None = None) -> Tensor:
    """As `where`, but all three are broadcast."""
    return _where("SelectV2", condition, x, y, name)


def boolean_mask(
    tensor: TensorLike, mask: TensorLike, name: str | None = "boolean_mask", axis: int | None = None
) -> Tensor:
    with name_scope(name, "boolean_mask", [tensor, mask]):
        x, mask = convert_to_tensor(tensor, name="tensor"), convert_to_tensor(mask, name="mask")
        if not mask.shape.rank:
            raise ValueError(f"The mask must have a known rank of 1 or more, but has shape {mask.shape}")
        first = positive_axis(0 if axis is None else get_static_value(axis), x.shape.rank)
        end = first + mask.shape.rank
        x.shape[first:end].assert_is_compatible_with(mask.shape)
        if mask.shape.rank > 1:
            sizes = shape(x)
            x = reshape(x, concat([sizes[:first], [op("Prod", sizes[first:end], 0)], sizes[end:]], 0))
        return gather(x, squeeze(where(reshape(mask, [-1])), 1), axis=first)


def scatter_nd(indices: TensorLike, updates: TensorLike, shape: TensorLike, name: str | None = None) -> Tensor:
    return op("ScatterNd", indices, updates, shape, name=name)


def tensor_scatter_nd_update(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    return op("TensorScatterUpdate", tensor, indices, updates, name=name)


def tensor_scatter_nd_add(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    return op("TensorScatterAdd", tensor, indices, updates, name=name)


def tensor_scatter_nd_sub(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike, name: str | None = None
) -> Tensor:
    return op("TensorScatterSub", tensor, indices, updates, name=name)


tensor_scatter_update = tensor_scatter_nd_update
tensor_scatter_add = tensor_scatter_nd_add
tensor_scatter_sub = tensor_scatter_nd_sub


def sparse_to_dense(
    sparse_indices: TensorLike,
    output_shape: TensorLike,
    sparse_values: TensorLike,
    default_value: TensorLike = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> Tensor:
    inputs = sparse_indices, output_shape, sparse_values, default_value
    return op("SparseToDense", *inputs, validate_indices=validate_indices, name=name)


def dynamic_partition(
    data: TensorLike, partitions: TensorLike, num_partitions: int, name: str | None = None
) -> list[Tensor]:
    return node("DynamicPartition", data, partitions, num_partitions=num_partitions, name=name).outputs


def dynamic_stitch(indices: list[TensorLike], data: list[TensorLike], name: str | None = None) -> Tensor:
    if len(indices) != len(data):
        raise ValueError(f"There are {len(indices)} tensors of indices for {len(data)} of data")
    return op("DynamicStitch", indices, data, name=name)
