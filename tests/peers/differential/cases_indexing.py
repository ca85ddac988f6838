"""Ops that read and write by index."""

import math

import numpy as np

from tests.peers.differential import (
    COMPLEXES,
    FLOATS,
    INTEGERS,
    ORDINARY,
    array,
    close,
    draws,
    exactly,
    has_empty,
    has_nan,
    known,
    spoiled,
)

MASKS = ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"]


def strided(d, shape):
    """The begin, end and strides of a slice, its masks, and the shape of what it picks."""
    items = []
    for size in shape:
        bounds = [None if d.chance(0.4) else d.int(-size - 1, size + 1) for _ in range(2)]
        step = d.pick([1, 1, 1, 2, 3, -1, -2])
        if None not in bounds and d.chance(0.8):
            bounds.sort(key=lambda bound: (bound + size * (bound < 0)) * step)
        items.append(d.int(-size, size - 1) if size and d.chance(0.2) else slice(*bounds, step))
    first = d.int(0, len(items))
    items[first:] = d.pick([items[first:], [], [..., *items[d.int(first, len(items)) :]]])
    for _ in range(d.pick([0, 0, 1, 2])):
        items.insert(d.int(0, len(items)), None)
    rows, masks = [], dict.fromkeys(MASKS, 0)
    for place, item in enumerate(items):
        if isinstance(item, slice):
            rows.append([d.int(0, 2) if bound is None else bound for bound in (item.start, item.stop, item.step)])
            flags = [item.start is None, item.stop is None, False, False, False]
        else:
            rows.append([item, item + 1, 1] if isinstance(item, int) else [0, 0, 1])
            flags = [False, False, item is ..., item is None, isinstance(item, int)]
        masks = {name: masks[name] | flag << place for name, flag in zip(MASKS, flags, strict=True)}
    vectors = array(rows, d.dtype("Index")).reshape(-1, 3).T.copy()
    return list(vectors), masks, np.zeros(shape)[tuple(items)].shape


def coordinates(d, shape, distinct=False):
    """Indices for GatherNd and its kin, and the shape of the slices that they pick."""
    depth, batch = (
        d.int(d.chance(0.9) and bool(shape), len(shape)),
        d.shape(min_rank=int(d.name != "GatherNd"), max_rank=2),
    )
    count = math.prod(shape[:depth])
    if distinct or count == 0:
        batch = batch if math.prod(batch) <= count else [count]
    places = d.random.choice(max(count, 1), math.prod(batch), replace=not distinct)
    indices = np.stack(np.unravel_index(places, shape[:depth]), -1) if depth and count else []
    return array(indices, d.dtype("Tindices")).reshape(*batch, depth), batch + shape[depth:]


@draws("Slice", compare=exactly)
def slice_of(d):
    x, dtype = d.tensor(d.dtype(), d.shape()), d.index_type()
    begin = [d.int(0, size - 1 if size and d.chance(0.9) else size) for size in x.shape]
    left = np.subtract(x.shape, begin)
    sizes = [-1 if d.chance(0.3) else d.int(min(size, d.chance(0.9)), size) for size in left]
    return d.op("Slice", x, array(begin, dtype), array(sizes, dtype))


@draws("StridedSlice", compare=exactly)
def strided_slice(d):
    x = d.tensor(d.dtype(), d.shape())
    vectors, masks, _ = strided(d, x.shape)
    return d.op("StridedSlice", x, *vectors, **masks)


@draws("StridedSliceGrad", compare=exactly)
def strided_slice_gradient(d):
    vectors, masks, picked = strided(d, shape := d.shape())
    return d.op(d.name, array(shape, vectors[0].dtype.name), *vectors, d.tensor(d.dtype(), picked), **masks)


@draws("ResourceStridedSliceAssign StridedSliceAssign", compare=exactly)
def strided_slice_assign(d):
    dtype, shape = d.dtype(), d.shape()
    vectors, masks, picked = strided(d, shape)
    variable = d.variable(d.tensor(dtype, shape), d.name.startswith("Resource"))
    d.op(d.name, variable, *vectors, d.tensor(dtype, d.broadcastable(picked)), **masks)
    return d.read(variable)


@draws("Gather", compare=exactly)
def gather(d):
    x = d.tensor(d.dtype("Tparams"), d.shape(min_rank=1, max_rank=3))
    return d.op("Gather", x, d.indices(d.shape(max_rank=2), len(x), d.dtype("Tindices")))


@draws("GatherV2", compare=exactly)
def gather_v2(d):
    x = d.tensor(d.dtype("Tparams"), d.shape(min_rank=1, max_rank=4))
    axis = d.axis(x.ndim)
    batch, extra = d.int(0, axis % x.ndim), d.shape(max_rank=2)
    indices = d.indices([*x.shape[:batch], *extra], x.shape[axis], d.dtype("Tindices"))
    batch = -len(extra) if extra and d.chance(0.3) else batch
    return d.op("GatherV2", x, indices, array(axis, d.index_type()), batch_dims=batch)


@draws("ResourceGather", compare=exactly)
def resource_gather(d):
    dtype, shape = d.dtype("dtype"), d.shape(min_rank=1, max_rank=4)
    batch = d.int(0, len(shape) - 1)
    indices = d.indices(shape[:batch] + d.shape(max_rank=2), shape[batch])
    return d.op("ResourceGather", d.variable(d.tensor(dtype, shape)), indices, dtype=dtype, batch_dims=batch)


@draws("GatherNd", compare=exactly)
def gather_nd(d):
    shape = d.shape(min_rank=1)
    return d.op("GatherNd", d.tensor(d.dtype("Tparams"), shape), coordinates(d, shape)[0])


@draws("ScatterNd", compare=close(4))
def scatter_nd(d):
    indices, picked = coordinates(d, shape := d.shape(min_rank=1))
    return d.op("ScatterNd", indices, d.tensor(d.dtype(), picked), array(shape, indices.dtype.name))


@draws("TensorScatterAdd TensorScatterSub TensorScatterUpdate", compare=close(4))
def tensor_scatter(d):
    dtype, shape = d.dtype(), d.shape(min_rank=1)
    indices, picked = coordinates(d, shape, distinct=d.name.endswith("Update"))
    return d.op(d.name, d.tensor(dtype, shape), indices, d.tensor(dtype, picked))


SCATTERS_INTO = " ".join(
    f"{kind}ScatterNd{how}" for kind in ("", "Resource") for how in ("Add", "Max", "Min", "Sub", "Update")
)


@draws(SCATTERS_INTO, compare=close(4))
def scatter_nd_into(d):
    dtype, shape = (
        d.dtype(among=ORDINARY if d.name.endswith("Update") else FLOATS + COMPLEXES + INTEGERS),
        d.shape(min_rank=1),
    )
    indices, picked = coordinates(d, shape, distinct=d.name.endswith("Update"))
    variable = d.variable(d.tensor(dtype, shape), d.name.startswith("Resource"))
    d.op(d.name, variable, indices, d.tensor(dtype, picked))
    return d.read(variable)


SCATTERS = ["Add", "Div", "Max", "Min", "Mul", "Sub", "Update"]


@draws(*[f"{kind}Scatter{how}" for kind in ("", "Resource") for how in SCATTERS], compare=close(4))
def scatter_into(d):
    resource = d.name.startswith("Resource")
    dtype, shape = d.dtype("dtype" if resource else "T"), d.shape(min_rank=1, max_rank=3)
    indices = d.indices(d.shape(max_rank=2) if shape[0] else [0], shape[0])
    limits = (1, 2) if d.name.endswith(("Div", "Mul")) else ()
    variable = d.variable(d.tensor(dtype, shape), resource)
    d.op(d.name, variable, indices, d.tensor(dtype, [*indices.shape, *shape[1:]] * d.chance(0.8), *limits))
    return d.read(variable)


@draws("SparseToDense", compare=exactly)
def sparse_to_dense(d):
    dtype, shape, index_type = d.dtype(), d.shape(min_rank=1), d.index_type()
    indices = np.argwhere(d.tensor("bool", shape))
    indices = indices[:: d.pick([1, 1, 1, -1])]
    values = d.tensor(dtype, [len(indices)] * d.chance(0.8))
    if len(shape) == 1 and d.chance():
        indices = indices.reshape([] if indices.size == 1 else [-1])
    return d.op(d.name, array(indices, index_type), array(shape, index_type), values, d.tensor(dtype, []))


@draws("DynamicPartition", compare=exactly)
def dynamic_partition(d):
    x, count = d.tensor(d.dtype(), d.shape()), d.int(1, 4)
    return d.op(d.name, x, d.indices(x.shape[: d.int(0, x.ndim)], count, "int32"), num_partitions=count)


@draws("DynamicStitch ParallelDynamicStitch", compare=exactly)
def dynamic_stitch(d):
    dtype, item, shapes = d.dtype(), d.shape(max_rank=2), [d.shape(max_rank=2) for _ in range(d.int(1, 3))]
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    places = d.random.permutation(ends[-1]) // (d.int(1, 2) if d.name == "DynamicStitch" else 1)
    indices = [array(part, "int32").reshape(s) for part, s in zip(np.split(places, ends[:-1]), shapes, strict=True)]
    return d.op(d.name, indices, [d.tensor(dtype, shape + item) for shape in shapes])


SCATTERS_ND = f"{SCATTERS_INTO} ScatterNd TensorScatterAdd TensorScatterSub TensorScatterUpdate"
known(SCATTERS_ND, "empty slices can be written", when=has_empty, theirs="specified for empty")
known(SCATTERS_ND, "an index of no coordinates picks the whole", theirs="Requested rank: 0")
known(
    SCATTERS_ND,
    "TensorFlow's kernels and its shape function disagree about a vector of indices",
    when=lambda case: case["indices"].ndim == 1,
)
known(SCATTERS_ND, "a scalar stands for all the updates", when=lambda case: case["updates"].ndim == 0, theirs="rank")
known("GatherNd", "empty slices can be read", theirs="but params is empty")
known(
    " ".join(f"{kind}Scatter{how}" for kind in ("", "Resource") for how in ("Max", "Min", "NdMax", "NdMin")),
    "TensorFlow keeps a NaN only if it comes first",
    when=has_nan,
)
known(
    "ResourceStridedSliceAssign StridedSliceAssign",
    "TensorFlow does not check an empty slice",
    when=spoiled(),
    ours="cannot broadcast",
)
known("SparseToDense", "indices are not checked for an empty result", when=lambda case: not case["output_shape"].all())
known("ResourceGather", "TensorFlow does not check", ours="do not share")
