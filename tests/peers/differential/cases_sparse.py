"""Ops on sparse tensors."""

import numpy as np

from tests.peers.differential import array, draws, known


def sparse(d, dtype, shape, low=None, high=None, shuffled=False):
    indices = np.argwhere(d.random.random(shape) < d.pick([0, 0.2, 0.5, 0.5, 1]))
    if shuffled:
        d.random.shuffle(indices)
    return [indices, d.tensor(dtype, [len(indices)], low, high), array(shape, "int64")]


def some_shape(d, min_rank=1):
    return d.shape(min_rank=min_rank, max_rank=4)


@draws("SparseReorder")
def reorder(d):
    return d.op(d.name, *sparse(d, d.dtype(), some_shape(d), shuffled=True))


@draws("SparseReshape")
def reshape(d):
    indices, _, shape = sparse(d, "bool", some_shape(d))
    sizes = [int(size) for size in d.random.permutation(shape)]
    sizes[:2] = d.pick([sizes[:2], [int(np.prod(sizes[:2]))], [1, *sizes[:2]]])
    if d.chance():
        sizes[d.int(0, len(sizes) - 1)] = -1
    return d.op(d.name, indices, shape, sizes)


@draws("SparseSlice")
def slice_(d):
    x = sparse(d, d.dtype(), shape := some_shape(d), shuffled=d.chance())
    return d.op(d.name, *x, d.ints(len(shape), 0, 2), d.ints(len(shape), 0, 6))


@draws("SparseSliceGrad")
def slice_grad(d):
    indices, values, shape = sparse(d, d.dtype(), some_shape(d))
    start = array(d.ints(len(shape), 0, 1), "int64")
    inside = (indices >= start).all(1)
    return d.op(d.name, values[inside], indices, start, indices[inside] - start)


@draws("SparseSplit")
def split(d):
    x, axis = sparse(d, d.dtype(), shape := some_shape(d)), d.axis(len(shape))
    return d.op(d.name, axis, *x, num_split=d.int(1, max(shape[axis], 1)))


@draws("SparseConcat")
def concat(d):
    dtype, shape, parts = d.dtype(), some_shape(d), []
    axis = d.axis(len(shape))
    for _ in range(d.int(2, 4)):
        shape[axis] = d.int(0, 3)
        parts.append(sparse(d, dtype, shape, shuffled=d.chance()))
    return d.op(d.name, *zip(*parts, strict=True), concat_dim=axis)


@draws("SparseFillEmptyRows RaggedFillEmptyRows")
def fill_empty_rows(d):
    indices, values, shape = sparse(d, dtype := d.dtype(), some_shape(d), shuffled=d.chance())
    if d.name.startswith("Ragged"):
        indices, shape = indices[:, 0], shape[0]
    return d.op(d.name, indices, values, shape, d.tensor(dtype, []))


@draws("SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad")
def fill_empty_rows_grad(d):
    count = d.size()
    return d.op(d.name, d.random.permutation(count)[: d.int(0, count)], d.tensor(d.dtype(), [count]))


def segment_ops(*suffixes):
    return " ".join(f"SparseSegment{name}{suffix}" for name in ["Sum", "Mean", "SqrtN"] for suffix in suffixes)


@draws(segment_ops("", "WithNumSegments", "Grad", "GradV2"))
def segments(d):
    x, count, other = d.tensor(d.dtype(), d.shape(min_rank=1, max_rank=3, empty=False)), d.size(), d.int(1, 6)
    rows, segments = (other, len(x)) if "Grad" in d.name else (len(x), other)
    inputs = [x, d.indices([count], rows), np.sort(d.indices([count], segments))]
    if d.name.endswith(("Segments", "Grad", "GradV2")):
        inputs.append(array(other, "int32" if "Grad" in d.name else d.index_type()))
    return d.op(d.name, *inputs)


@draws("SparseTensorDenseMatMul")
def product(d):
    (m, k, n), dtype, adjoint_a, adjoint_b = d.shape(3), d.dtype(), d.chance(), d.chance()
    indices, *rest = sparse(d, dtype, [k, m] if adjoint_a else [m, k], -2, 2, shuffled=d.chance())
    b = d.tensor(dtype, [n, k] if adjoint_b else [k, n], -2, 2)
    return d.op(d.name, array(indices, d.index_type()), *rest, b, adjoint_a=adjoint_a, adjoint_b=adjoint_b)


@draws("SparseTensorDenseAdd")
def add_dense(d):
    (indices, values, shape), kind = sparse(d, dtype := d.dtype(), some_shape(d)), d.index_type()
    return d.op(d.name, array(indices, kind), values, array(shape, kind), d.tensor(dtype, shape))


@draws("SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv")
def with_dense(d):
    x = sparse(d, dtype := d.dtype(), shape := some_shape(d))
    return d.op(d.name, *x, d.tensor(dtype, d.broadcastable(shape), 1, 5))


@draws("SparseAdd SparseSparseMaximum SparseSparseMinimum")
def union(d):
    dtype, shape = d.dtype(), some_shape(d)
    inputs = [*sparse(d, dtype, shape, -3, 3), *sparse(d, dtype, shape, -3, 3)]
    if d.name == "SparseAdd":
        inputs.append(array(d.pick([0, 1, 2]), {"complex64": "float32", "complex128": "float64"}.get(dtype, dtype)))
    return d.op(d.name, *inputs)


@draws("SparseAddGrad")
def add_grad(d):
    a, b = d.random.random([2, *some_shape(d)]) < 0.5
    total = np.argwhere((a | b) & ~(a & b & (d.random.random(a.shape) < 0.3)))
    return d.op(d.name, d.tensor(d.dtype(), [len(total)]), np.argwhere(a), np.argwhere(b), total)


_REDUCTIONS = "SparseReduceSum SparseReduceSumSparse SparseReduceMax SparseReduceMaxSparse"


@draws(_REDUCTIONS)
def reduce(d):
    x = sparse(d, d.dtype(), shape := some_shape(d), -3, 3, shuffled=d.chance())
    return d.op(d.name, *x, array(d.axes(len(shape)), "int32"))


@draws("SparseSoftmax")
def softmax(d):
    return d.op(d.name, *sparse(d, d.dtype(), some_shape(d, 2), -3, 3))


known(
    "SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv",
    "no kernel runs for an empty result",
    theirs="non-negative|incompatible shapes",
    when=lambda case: case["sp_values"].size == 0,
)
known("SparseSlice", "TensorFlow does not check", ours="must not be negative")
known(
    "SparseSoftmax",
    "if the entries are out of order, TensorFlow gives its results in sorted order",
    when=lambda case: case.spoiled == "sp_indices",
)
known(f"{_REDUCTIONS} SparseSoftmax", "TensorFlow does not check", ours="is out of range for the shape")
known(segment_ops("GradV2"), "TensorFlow does not check", ours="is out of range")
known(segment_ops("Grad"), "TensorFlow does not check for an empty result", ours=r"is not in \[0, 0\)")
known("SparseFillEmptyRows", "only the number of rows matters", theirs="Invalid value in tensor used for shape")
known("RaggedFillEmptyRows", "TensorFlow gives no rows as a matrix", when=lambda case: np.all(case["nrows"] == 0))
known(segment_ops("Grad"), "TensorFlow leaves the result unwritten", when=lambda case: case["indices"].size == 0)


@draws("SerializeSparse SerializeManySparse")
def serialize_sparse(d):
    return d.op(d.name, *sparse(d, d.dtype(), some_shape(d, 2)), out_type="string")


@draws("DeserializeSparse")
def deserialize_sparse(d):
    x = sparse(d, dtype := d.dtype("dtype"), some_shape(d, 2))
    serialized = d.op(d.pick(["SerializeSparse", "SerializeManySparse"]), *x, out_type="string")
    return d.op(d.name, serialized, dtype=dtype)
