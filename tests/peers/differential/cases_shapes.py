"""Ops that make, measure, reshape, join and split tensors."""

import math

import numpy as np

from tests.peers.differential import array, close, draws, exactly, has_empty, known, not_finite


def anything(d, **ranks):
    return d.tensor(d.dtype(), d.shape(**ranks))


def integers(d, values, attr):
    return array(values, d.dtype(attr))


def partly(d, shape):
    """What a graph might know of a shape."""
    return ... if d.chance(0.2) else [None if d.chance(0.3) else size for size in shape]


@draws("Identity OnesLike PreventGradient Rank Shape Size Snapshot StopGradient ZerosLike", compare=exactly)
def of_anything(d):
    return d.op(d.name, anything(d))


@draws("IdentityN ShapeN", compare=exactly)
def of_several(d):
    dtype = d.dtype(op="ShapeN")
    dtypes = [dtype if d.name == "ShapeN" else d.dtype(op="Identity") for _ in range(d.int(1, 3))]
    return d.op(d.name, [d.tensor(dtype, d.shape()) for dtype in dtypes])


@draws("EnsureShape PlaceholderWithDefault", compare=exactly)
def with_shape(d):
    x = d.tensor(d.dtype(op="Identity"), d.shape())
    return d.op(d.name, x, shape=partly(d, x.shape))


@draws("Const", compare=exactly)
def const(d):
    dtype = d.dtype("dtype")
    return d.op("Const", dtype=dtype, value=d.tensor(dtype, d.shape()))


@draws("Placeholder PlaceholderV2")
def placeholder(d):
    """It fails if it is needed. All other cases feed some."""
    unfed = d.op(d.name, shape=partly(d, d.shape()))
    return unfed if d.chance(0.3) else d.op("Identity", d.tensor("float32", d.shape()))


@draws("NoOp")
def no_op(d):
    return d.op("NoOp")


@draws("Reshape", compare=exactly)
def reshape(d):
    x = anything(d)
    shape, cut = [*d.random.permutation(x.shape), 1], d.int(0, x.ndim)
    shape = [math.prod(shape[:cut]), *shape[cut : x.ndim + d.chance()]] if x.size > 1 or d.chance() else x.shape
    if len(shape) and d.chance():
        shape = [*shape[: (place := d.int(0, len(shape) - 1))], -1, *shape[place + 1 :]]
    return d.op("Reshape", x, integers(d, shape, "Tshape"))


@draws("ExpandDims", compare=exactly)
def expand_dims(d):
    x = anything(d)
    return d.op("ExpandDims", x, integers(d, d.axis(x.ndim + 1), "Tdim").reshape(d.pick([[], [], [1]])))


@draws("Squeeze", compare=exactly)
def squeeze(d):
    x = anything(d)
    return d.op("Squeeze", x, squeeze_dims=[axis for axis in d.axes(x.ndim) + d.axes(x.ndim) if x.shape[axis] == 1])


@draws("Fill", compare=exactly)
def fill(d):
    return d.op("Fill", integers(d, d.shape(), "index_type"), anything(d, rank=0))


@draws("Range", compare=close(2))
def sequence(d):
    dtype = d.dtype("Tidx")
    unit = 1 if "int" in dtype else d.pick([1, 0.25, 0.1, 0.3])
    start, step = d.int(-9, 9) * unit, d.pick([1, 1, 2, 3, -1, -2]) * unit
    limit = start + step * d.int(0, 20) + d.pick([0, 0, unit])
    return d.op("Range", *[array(number, dtype) for number in (start, limit, step)])


@draws("LinSpace")
def linspace(d):
    dtype = d.dtype()
    return d.op("LinSpace", d.tensor(dtype, []), d.tensor(dtype, []), integers(d, d.size(), "Tidx"))


@draws("OneHot", compare=exactly)
def one_hot(d):
    dtype, indices = d.dtype(), d.tensor(d.dtype("TI"), d.shape(max_rank=4), -1, 5)
    return d.op("OneHot", indices, d.size(), d.tensor(dtype, []), d.tensor(dtype, []), axis=d.int(-1, indices.ndim))


@draws("BroadcastTo", compare=exactly)
def broadcast_to(d):
    shape = d.shape()
    return d.op("BroadcastTo", d.tensor(d.dtype(), d.broadcastable(shape)), integers(d, shape, "Tidx"))


@draws("BroadcastArgs BroadcastGradientArgs")
def broadcast_args(d):
    dtype, shape = d.dtype(), d.shape()
    return d.op(d.name, array(d.broadcastable(shape), dtype), array(d.broadcastable(shape), dtype))


@draws("Tile", compare=exactly)
def tile(d):
    x = anything(d)
    return d.op("Tile", x, integers(d, [d.pick([0, *[1, 1, 1, 2, 2, 3] * 3]) for _ in x.shape], "Tmultiples"))


@draws("Transpose", compare=exactly)
def transpose(d):
    x = anything(d)
    return d.op("Transpose", x, integers(d, d.random.permutation(x.ndim), "Tperm"))


@draws("InvertPermutation")
def invert_permutation(d):
    return d.op("InvertPermutation", integers(d, d.random.permutation(d.size()), "T"))


def parts(d):
    """An axis, and shapes that differ only along it."""
    shape = d.shape(min_rank=1)
    axis = d.axis(len(shape))
    place = axis % len(shape)
    return axis, [[*shape[:place], d.int(0, 4), *shape[place + 1 :]] for _ in range(d.int(2, 4))]


@draws("Concat ConcatV2", compare=exactly)
def concat(d):
    dtype, (axis, shapes) = d.dtype(), parts(d)
    values = [d.tensor(dtype, shape) for shape in shapes]
    return d.op(d.name, *d.named(values=values, concat_dim=axis, axis=array(axis, d.index_type())))


@draws("ConcatOffset")
def concat_offset(d):
    dtype, (axis, shapes) = d.dtype("shape_type"), parts(d)
    return d.op("ConcatOffset", axis, [array(shape, dtype) for shape in shapes])


@draws("Split", compare=exactly)
def split(d):
    count, shape = d.int(1, 4), d.shape(min_rank=1)
    shape[axis := d.axis(len(shape))] *= count
    return d.op("Split", axis, d.tensor(d.dtype(), shape), num_split=count)


@draws("SplitV", compare=exactly)
def split_v(d):
    sizes, shape = d.ints(d.int(1, 4), 0, 4), d.shape(min_rank=1)
    shape[axis := d.axis(len(shape))] = sum(sizes)
    if d.chance():
        sizes[d.axis(len(sizes))] = -1
    return d.op("SplitV", d.tensor(d.dtype(), shape), array(sizes, d.index_type()), axis, num_split=len(sizes))


@draws("Pack", compare=exactly)
def pack(d):
    dtype, shape = d.dtype(), d.shape(max_rank=4)
    return d.op("Pack", [d.tensor(dtype, shape) for _ in range(d.int(1, 4))], axis=d.axis(len(shape) + 1))


@draws("Unpack", compare=exactly)
def unpack(d):
    x = anything(d, min_rank=1)
    axis = d.axis(x.ndim)
    return d.op("Unpack", x, axis=axis, num=x.shape[axis])


@draws("Pad PadV2", compare=exactly)
def pad(d):
    dtype, shape = d.dtype(), d.shape()
    paddings = d.indices([len(shape), 2], d.pick([1, 2, 3]))
    inputs = d.named(input=d.tensor(dtype, shape), paddings=paddings, constant_values=d.tensor(dtype, []))
    return d.op(d.name, *inputs)


@draws("MirrorPad MirrorPadGrad", compare=close(4))
def mirror_pad(d):
    shape, mode = d.shape(), d.pick(["REFLECT", "SYMMETRIC"])
    paddings = np.reshape([d.ints(2, 0, min(max(size - (mode == "REFLECT"), 0), 2)) for size in shape], [-1, 2])
    shape = shape if d.name == "MirrorPad" else (shape + paddings.sum(1)).astype(int)
    return d.op(d.name, d.tensor(d.dtype(), shape), integers(d, paddings, "Tpaddings"), mode=mode)


@draws("ReverseV2", compare=exactly)
def reverse(d):
    x = anything(d)
    return d.op("ReverseV2", x, integers(d, d.axes(x.ndim), "Tidx"))


@draws("ReverseSequence", compare=exactly)
def reverse_sequence(d):
    x = anything(d, min_rank=2)
    batch, along = map(int, d.random.permutation(x.ndim)[:2])
    lengths = d.indices([x.shape[batch]], x.shape[along] + 1)
    return d.op("ReverseSequence", x, lengths, batch_dim=batch, seq_dim=along)


@draws("Roll", compare=exactly)
def roll(d):
    x, shape = anything(d, min_rank=1), d.pick([[], [0], [1], [2], [3]])
    shift, axis = d.tensor(d.dtype("Tshift"), shape), d.tensor(d.dtype("Taxis"), shape, -x.ndim, x.ndim - 1)
    return d.op("Roll", x, shift, axis)


@draws("DepthToSpace SpaceToDepth", compare=exactly)
def depth_and_space(d):
    block = d.int(2, 3)
    shape = np.multiply(d.shape(4), [1, block, block, 1] if d.name == "SpaceToDepth" else [1, 1, 1, block * block])
    return d.op(d.name, d.tensor(d.dtype(), shape), block_size=block, data_format="NHWC")


@draws("BatchToSpaceND SpaceToBatchND", compare=exactly)
def batch_and_space(d):
    shape = d.shape(min_rank=2)
    block = d.ints(d.int(1, len(shape) - 1), 1, 3)
    margins = []
    for axis, size in enumerate(block, 1):
        before = d.int(0, min(2, shape[axis]))
        if d.name == "SpaceToBatchND":
            margins.append([before, -(shape[axis] + before) % size])
        else:
            margins.append([before, d.int(0, min(2, shape[axis] * size - before))])
            shape[0] *= size
    return d.op(d.name, d.tensor(d.dtype(), shape), array(block, d.index_type()), array(margins, d.index_type()))


known(
    "BroadcastTo Fill Reshape",
    "old graphs give a scalar for a shape of one size",
    theirs="must be rank 1 but is rank 0",
)
known("BroadcastArgs BroadcastGradientArgs ConcatOffset", "TensorFlow does not check", ours="holds the negative size")
known("EnsureShape", "TensorFlow cannot ensure nothing", theirs="must be rank -1")
known("LinSpace", "TensorFlow copies the start, and computes only the rest", when=not_finite)
known("MirrorPad MirrorPadGrad", "an empty axis can be padded with nothing", when=has_empty, theirs="must be less than")
known("OneHot", "we take any negative axis", theirs="axis must be >= -1")
known("Range", "TensorFlow's shape function lacks the half floats", theirs="Unsupported dtype")
known("SplitV", "the only size may be -1", theirs="If there is only one output")
known("Tile", "TensorFlow's kernel lacks the type", theirs="input data type is not supported")
known("Transpose", "we take negative axes", theirs="died of SIG", when=lambda case: (case["perm"] < 0).any())
