"""Ops that only a few models use: other versions, hints, and the rarer optimizers."""

import math

import numpy as np

from tests.peers.differential import FLOATS, INTEGERS, array, by_shape, close, draws, in_float32, known


@draws("DeepCopy GuaranteeConst PopulationCount")
def unary(d):
    return d.op(d.name, d.tensor(d.dtype(), d.shape(), special=True))


@draws("RefIdentity")
def ref_identity(d):
    x = d.tensor("float32", d.shape())
    return d.op("AssignAdd", d.op(d.name, d.variable(x, resource=False)), x)


@draws("Empty")
def empty(d):
    return d.op(d.name, array(d.shape(), "int32"), dtype=d.dtype("dtype"), init=True)


@draws("Timestamp", compare=by_shape)
def timestamp(d):
    return d.op(d.name)


@draws("CheckNumericsV2")
def check_numerics(d):
    return d.op(d.name, d.tensor(d.dtype(), d.shape()), message="Here")


@draws("InplaceAdd InplaceSub InplaceUpdate")
def inplace(d):
    dtype = d.dtype() if d.name == "InplaceUpdate" else d.dtype(among=FLOATS + INTEGERS)
    shape, rows = d.shape(min_rank=1, empty=False), d.ints(d.int(0, 4), -9, 9)
    x = d.op("DeepCopy", d.tensor(dtype, shape))
    return d.op(d.name, x, array(rows, "int32"), d.tensor(dtype, [len(rows), *shape[1:]]))


@draws("AccumulateNV2")
def accumulate(d):
    dtype, shape = d.pick(["float32", "float64", "int32"]), d.shape()
    return d.op(d.name, [d.tensor(dtype, shape) for _ in range(d.int(1, 4))], shape=shape)


@draws("ParallelConcat")
def parallel_concat(d):
    dtype, shape, count = d.pick(["float32", "int32", "bool"]), d.shape(max_rank=3, empty=False), d.int(1, 4)
    return d.op(d.name, [d.tensor(dtype, [1, *shape]) for _ in range(count)], shape=[count, *shape])


@draws("SparseMatMul")
def sparse_matmul(d):
    (m, k, n), flip_a, flip_b = d.shape(3), d.chance(), d.chance()
    shapes = [[k, m] if flip_a else [m, k], [n, k] if flip_b else [k, n]]
    operands = [d.tensor(d.pick(["float32", "bfloat16"]), shape, -2, 2) for shape in shapes]
    return d.op(d.name, *operands, transpose_a=flip_a, transpose_b=flip_b)


@draws("Reverse")
def reverse(d):
    x = d.tensor(d.dtype(), d.shape())
    return d.op(d.name, x, d.tensor("bool", [x.ndim]))


@draws("SpaceToBatch")
def space_to_batch(d):
    block, (batch, height, width, depth) = d.int(2, 3), d.shape(4, empty=False)
    paddings = [[before, -(size + before) % block] for size, before in [(height, d.int(0, 2)), (width, d.int(0, 2))]]
    x = d.tensor(d.dtype(), [batch, height, width, depth])
    return d.op(d.name, x, array(paddings, d.index_type()), block_size=block)


@draws("BatchToSpace")
def batch_to_space(d):
    block = d.int(2, 3)
    x = d.tensor(d.dtype(), [d.int(1, 2) * block**2, *d.shape(3, empty=False)])
    return d.op(d.name, x, d.indices([2, 2], 2), block_size=block)


@draws("ConjugateTranspose")
def conjugate_transpose(d):
    x = d.tensor(d.dtype(), d.shape())
    return d.op(d.name, x, array(d.random.permutation(x.ndim), d.index_type()))


@draws("FusedPadConv2D FusedResizeAndPadConv2D", compare=in_float32(3))
def fused_convolution(d):
    dtype, depth = d.dtype(), d.int(1, 4)
    x, kernel = [d.pick([1, 1, 1, 2]), *d.ints(2, 3, 7), depth], [*d.ints(2, 1, 3), depth, d.int(1, 5)]
    size = [d.ints(2, 3, 9)] * ("Resize" in d.name)
    inputs = [d.tensor(dtype, x, -1, 1), *size, [[0, 0], d.ints(2, 0, 2), d.ints(2, 0, 2), [0, 0]]]
    return d.op(d.name, *inputs, d.tensor(dtype, kernel, -1, 1), strides=[1, *d.ints(2, 1, 2), 1])


@draws("Conv", compare=close(3))
def convolution(d):
    dtype, axes, depth, batch = d.dtype(), d.int(2, 3), d.int(1, 3), d.ints(d.int(0, 2), 1, 2)
    groups, padding = d.pick([1, 1, 1, 2]), d.pick(["SAME", "VALID", "EXPLICIT"][: 5 - axes])
    x = d.tensor(dtype, [*batch, *d.ints(axes, 3, 6), depth * groups], -2, 2)
    kernel = d.tensor(dtype, [*d.ints(axes, 1, 2), depth, groups * d.int(1, 3)], -2, 2)
    attrs = {"strides": [1, *d.ints(axes, 1, 2), 1], "dilations": [1, *d.ints(axes, 1, 4 - axes), 1]}
    attrs["explicit_paddings"] = [0, 0, *d.ints(2 * axes, 0, 2), 0, 0] * (padding == "EXPLICIT")
    return d.op(d.name, x, kernel, padding=padding, batch_dims=len(batch), groups=groups, data_format=None, **attrs)


@draws("ApproximateEqual NextAfter")
def binary(d):
    dtype, shape = d.dtype(), d.shape()
    if d.name == "NextAfter":
        return d.op(d.name, d.tensor(dtype, shape), d.tensor(dtype, d.broadcastable(shape)))
    return d.op(d.name, d.tensor(dtype, shape), d.tensor(dtype, shape), tolerance=d.pick([0.0, 0.5, 2.0]))


@draws("EuclideanNorm")
def euclidean_norm(d):
    x = d.tensor(d.dtype(among=[*FLOATS, "complex64", "int32", "int64"]), d.shape(max_rank=3))
    return d.op(d.name, x, array(d.axes(x.ndim), d.index_type()))


@draws("CumulativeLogsumexp")
def cumulative_logsumexp(d):
    x = d.tensor(d.dtype(), d.shape(min_rank=1))
    return d.op(d.name, x, array(d.axis(x.ndim), d.index_type()))


@draws("NthElement")
def nth_element(d):
    x = d.tensor(d.dtype(), [*d.shape(max_rank=3), d.size(empty=False)], special=False)
    return d.op(d.name, x, d.int(0, x.shape[-1] - 1))


@draws("UnravelIndex")
def unravel_index(d):
    dims, dtype = d.shape(min_rank=1, empty=False), d.index_type()
    return d.op(d.name, d.indices(d.shape(max_rank=1, empty=False), math.prod(dims), dtype), array(dims, dtype))


def coordinates(d, shape):
    """Indices into the first few axes, and the shape of what they pick."""
    depth, picks = d.int(1, len(shape)), d.shape(min_rank=1, max_rank=2)
    indices = np.stack([d.indices(picks, size, "int32") for size in shape[:depth]], -1)
    return array(indices, d.index_type()), [*picks, *shape[depth:]]


@draws("TensorScatterMax TensorScatterMin")
def scatter_extreme(d):
    dtype, shape = d.dtype(among=FLOATS + INTEGERS), d.shape(min_rank=1, max_rank=3, empty=False)
    indices, picked = coordinates(d, shape)
    tensor, updates = (d.tensor(dtype, sizes, special=False) for sizes in (shape, picked))
    return d.op(d.name, tensor, indices, updates, bad_indices_policy=None)


@draws("ResourceGatherNd")
def gather_nd(d):
    x = d.tensor("float32", d.shape(min_rank=1, max_rank=3, empty=False))
    return d.op(d.name, d.variable(x), coordinates(d, x.shape)[0], dtype="float32")


@draws("TensorStridedSliceUpdate")
def slice_update(d):
    x = d.tensor(dtype := d.dtype(), d.shape(min_rank=1, max_rank=3))
    bounds = [[d.int(-4, 4), d.int(-4, 9), d.pick([1, 2, -1])] for _ in range(d.int(1, x.ndim))]
    value = d.tensor(dtype, x[tuple(slice(*bound) for bound in bounds)].shape)
    return d.op(d.name, x, *array(bounds, d.index_type()).T.copy(), value)


@draws("XlaDynamicSlice XlaDynamicUpdateSlice")
def dynamic_slice(d):
    x, index = d.tensor(dtype := d.pick(["float32", "int32", "bool"]), d.shape(max_rank=3)), d.index_type()
    start, sizes = array([d.int(-2, 6) for _ in x.shape], index), [d.int(0, size) for size in x.shape]
    if d.name == "XlaDynamicSlice":
        return d.op(d.name, x, start, array(sizes, index))
    return d.op(d.name, x, d.tensor(dtype, sizes), start)


@draws("CountUpTo ResourceCountUpTo")
def count_up_to(d):
    dtype = d.index_type()
    variable = d.variable(d.tensor(dtype, []), resource=d.name != "CountUpTo")
    return [d.op(d.name, variable, limit=d.int(-3, 12), T=dtype), d.read(variable)]


@draws("DestroyResourceOp")
def destroy(d):
    variable = d.variable(d.tensor("float32", d.shape()))
    for _ in range(d.int(1, 2)):
        d.op(d.name, variable)
    return d.op("VarIsInitializedOp", variable)


# For each optimizer: how many variables it has, and its other inputs.
OPTIMIZERS = {
    "KerasMomentum": (2, "rate grad indices rate"),
    "AdagradV2": (2, "rate rate grad indices"),
    "ProximalGradientDescent": (1, "rate rate rate grad indices"),
    "ProximalAdagrad": (2, "rate rate rate grad indices"),
    "Ftrl": (3, "grad indices rate rate rate power"),
    "FtrlV2": (3, "grad indices rate rate rate rate power"),
    "AdaMax": (3, "rate rate rate rate rate grad"),
    "AdamWithAmsgrad": (4, "rate rate rate rate rate rate grad"),
}


def descend(d):
    (count, inputs), sparse = OPTIMIZERS[d.name.split("Apply")[1]], "Sparse" in d.name
    dtype, shape = d.dtype(among=["float32", "float64"]), d.shape(min_rank=sparse, max_rank=3, empty=False)
    variables = [d.variable(d.tensor(dtype, shape, 0.5, 2), d.name.startswith("Resource")) for _ in range(count)]
    indices = d.indices([d.int(1, 4)], shape[0] if sparse else 1)
    kinds = {
        "rate": lambda: d.tensor(dtype, [], 0.1, 0.9),
        "power": lambda: array(d.pick([-0.5, -0.25, 0]), dtype),
        "grad": lambda: d.tensor(dtype, [len(indices), *shape[1:]] if sparse else shape, -2, 2),
        "indices": lambda: indices,
    }
    d.op(d.name, *variables, *(kinds[kind]() for kind in inputs.split() if sparse or kind != "indices"))
    return [d.read(variable) for variable in variables]


for name, (_, inputs) in OPTIMIZERS.items():
    for form in ["Resource"] if name in ("KerasMomentum", "AdamWithAmsgrad") else ["", "Resource"]:
        draws(f"{form}Apply{name}", f"{form}SparseApply{name}" * ("indices" in inputs))(descend)
        known(f"{form}SparseApply{name}", "TensorFlow does not check the gradient's rank", ours="updated with the rows")


@draws("DisableCopyOnRead")
def disable_copy_on_read(d):
    variable = d.variable(d.tensor("float32", d.shape()))
    d.op(d.name, variable)
    return d.read(variable)


known("AccumulateNV2", "TensorFlow does not check the attr", ours="but attr 'shape' is")
known("ParallelConcat", "TensorFlow leaves the other rows unset", ours="have a row for each")
known("ConjugateTranspose", "We take negative axes", theirs="died of SIGSEGV", when=lambda case: min(case["perm"]) < 0)
known("Conv", "We have groups on the CPU", theirs="Grouped/Depthwise Convolutions are not supported")
known("CumulativeLogsumexp", "TensorFlow loses some NaNs", when=lambda case: np.isnan(case["x"]).any())
known("TensorStridedSliceUpdate", "TensorFlow does not check an empty slice", ours=r"cannot broadcast shape .*\b0\b")
known(
    "FusedPadConv2D FusedResizeAndPadConv2D",
    "TensorFlow reuses rows of the first image for the others",
    when=lambda case: case["input"].ndim == 4 and len(case["input"]) > 1,
)
known(
    "FusedPadConv2D FusedResizeAndPadConv2D",
    "We pad the batch and the channels too, and take groups",
    when=lambda case: case["paddings"].shape == (4, 2) and case["paddings"][[0, 3]].any(),
)
known("Reverse", "TensorFlow refuses a tensor without rows", theirs="Invalid input first dimension")
known("EuclideanNorm", "TensorFlow 1 let an axis be named twice", theirs="duplicate dimension")
known(
    "UnravelIndex",
    "TensorFlow wraps a negative index",
    ours="out of range",
    when=lambda case: (case["indices"] < 0).any(),
)
