import numpy as np

from tests.ops.table import HALF, INF, Error, Row, rand, wide

i64 = np.int64
DENSE = np.float32([[0, 1, 2, 0], [0, 0, 0, 0], [-3, 0, 4, 0]])


def sparse(dense):
    dense = np.asarray(dense)
    return np.argwhere(dense), dense[dense != 0], i64(dense.shape)


def moving_rows():
    indices, values, shape = x = sparse(DENSE)
    order = [2, 0, 3, 1]
    yield Row("SparseReorder", [indices[order], values[order], shape], x[:2])
    yield Row("SparseReorder", [i64([[1], [0]]), [b"b", b"a"], i64([2])], (i64([[0], [1]]), [b"a", b"b"]))
    yield Row("SparseReorder", [indices, values[:3], shape], Error("does not fit indices"))
    yield Row("SparseReshape", [indices, shape, i64([2, -1, 2])], sparse(DENSE.reshape(2, 3, 2))[::2])
    yield Row("SparseReshape", [indices[:0], i64([3, 0]), i64([3, -1])], (indices[:0], i64([3, 0])))
    yield Row("SparseReshape", [indices, shape, i64([5, -1])], Error(r"cannot reshape \[3, 4\] to \[5, -1\]"))
    yield Row("SparseSlice", [*x, i64([0, 2]), i64([9, 1])], sparse(DENSE[:, 2:3]))
    yield Row("SparseSliceGrad", [[5.0, 6.0], indices, i64([0, 2]), i64([[0, 0], [2, 0]])], [0.0, 5.0, 0.0, 6.0])
    parts = zip(*map(sparse, np.array_split(DENSE, 3, 1)), strict=True)
    yield Row("SparseSplit", [i64(-1), *x], sum(parts, ()), num_split=3)
    yield Row("SparseSplit", [i64(0), *x], Error("cannot split an axis of size 3 into 4"), num_split=4)
    y = sparse(DENSE[:, 1:3] * 2)
    inputs = [part for pair in zip(x, y, strict=True) for part in pair]
    yield Row("SparseConcat", inputs, sparse(np.hstack([DENSE, DENSE[:, 1:3] * 2])), concat_dim=-1)
    yield Row("SparseConcat", inputs, Error("may differ only along axis 0"), concat_dim=0)

    rest = [1.0, 2.0, 7.0, -3.0, 4.0], [False, True, False], i64([0, 1, 3, 4])
    yield Row("SparseFillEmptyRows", [*x, 7.0], (np.insert(indices, 2, [1, 0], 0), *rest))
    yield Row("RaggedFillEmptyRows", [indices[:, 0], values, i64(3), 7.0], (i64([0, 0, 1, 2, 2]), *rest))
    unsorted = [i64([[1, 5], [0, 1], [1, 2]]), [b"a", b"b", b"c"], i64([2, 9]), b""]
    yield Row("SparseFillEmptyRows", unsorted, (i64([[0, 1], [1, 5], [1, 2]]), [b"b", b"a", b"c"]))
    yield Row("SparseFillEmptyRows", [indices, values, i64([2, 4]), 0.0], Error("entry 2 is in row 2"))
    for op in ["SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad"]:
        yield Row(op, [i64([2, 0]), [1.0, 2.0, 3.0, 4.0]], ([3.0, 1.0], 6.0))


def segment_rows():
    indices, ids = [3, 0, 3, 1], i64([0, 0, 0, 2])
    for name, power in {"Sum": 0, "Mean": 1, "SqrtN": 0.5}.items():
        weights = np.array([[1, 0, 0, 2], [0, 0, 0, 0], [0, 1, 0, 0]]) / np.array([[3], [1], [1]]) ** power
        data, grad, op = rand(4, 2, 3), rand(3, 5), f"SparseSegment{name}"
        combined = np.tensordot(weights, wide(data), 1)
        yield Row(op, [data, indices, ids], combined, sums=True)
        yield Row(op, [HALF([1, 2]), [1], [1]], [0.0, 2.0], sparse_gradient=True)
        yield Row(op, [data, np.int32([]), np.int32([])], np.zeros([0, 2, 3]))
        yield Row(f"{op}WithNumSegments", [data, indices, ids, 4], np.vstack([combined, 0 * data[:1]]), sums=True)
        yield Row(f"{op}Grad", [grad, indices, ids, 4], weights.T @ grad, sums=True)
        yield Row(f"{op}GradV2", [grad, indices, ids, 4], ((weights.T @ grad)[[0, 1, 3]], [0, 1, 3]), sums=True)
    many = np.arange(6000, dtype=np.int32)
    yield Row("SparseSegmentSum", [[[1] * 9, [2] * 9], many % 2, many // 2], np.full([3000, 9], 3, np.int32))
    yield Row("SparseSegmentSum", [[1.0], [1], [0]], Error(r"indices\[0\] = 1 is not in \[0, 1\)"))
    yield Row("SparseSegmentMean", [[1.0], [0, 0], [1, 0]], Error("must be sorted"))
    yield Row("SparseSegmentSumWithNumSegments", [[1.0], [0], [2], 2], Error("segment id 2 is not in"))


def arithmetic_rows():
    for dtype in [np.float32, np.complex128]:
        a, b = rand(3, 4, dtype=dtype) * (DENSE != 0), rand(4, 70, dtype=dtype)
        for adjoint_a, adjoint_b in np.ndindex(2, 2):
            inputs = [*sparse(a.conj().T if adjoint_a else a), b.conj().T if adjoint_b else b]
            flags = {"adjoint_a": bool(adjoint_a), "adjoint_b": bool(adjoint_b)}
            yield Row("SparseTensorDenseMatMul", inputs, wide(a) @ b, sums=True, **flags)
        b = rand(3, 4, dtype=dtype)
        yield Row("SparseTensorDenseAdd", [*sparse(a), b], a + b)
        complex_values = {"unlike_tf": "it has no kernel"} if dtype == np.complex128 else {}
        for name, function in {"Add": np.add, "Mul": np.multiply, "Div": np.divide}.items():
            for dense in [b[0], b[:, :1]]:
                yield Row(f"SparseDenseCwise{name}", [*sparse(a), dense], function(a, dense)[a != 0], **complex_values)
    x = sparse(DENSE)
    yield Row("SparseTensorDenseMatMul", [*x, rand(3, 2)], Error("inner dimensions differ"))
    yield Row("SparseTensorDenseMatMul", [*x[:2], i64([2, 4]), rand(4, 2)], Error("out of range"))
    yield Row("SparseTensorDenseAdd", [*x, rand(4)], Error("the shapes differ"))
    yield Row("SparseDenseCwiseMul", [*x, rand(3)], Error("cannot broadcast"))

    other = np.float32([[5, -1, 1, 0], [0, 0, 0, -6], [0, 0, 7, 0]])
    both = (DENSE != 0) | (other != 0)
    y, indices = sparse(other), np.argwhere(both)
    fixed = {"gradient_of": [1, 4]}
    yield Row("SparseAdd", [*x, *y, 0.0], (indices, (DENSE + other)[both], x[2]), **fixed)
    yield Row("SparseAdd", [*x, *y, 0.5], sparse(DENSE + other), **fixed)
    yield Row("SparseAdd", [*x, *y[:2], i64([4, 4]), 0.0], Error("the shapes differ"))
    yield Row("SparseSparseMaximum", [*x, *y], (indices, np.maximum(DENSE, other)[both]))
    yield Row("SparseSparseMinimum", [*x, *y], (indices, np.minimum(DENSE, other)[both]))
    total = DENSE + other
    yield Row(
        "SparseAddGrad", [total[total != 0], x[0], y[0], np.argwhere(total)], (total[DENSE != 0], total[other != 0])
    )


def reduction_rows():
    x = sparse(DENSE)
    yield Row("SparseReduceSum", [*x, [-1]], [3.0, 0.0, 1.0])
    yield Row("SparseReduceSum", [*x, [0, 1]], [[4.0]], keep_dims=True)
    yield Row("SparseReduceSum", [*x, [2]], Error("axis 2 is out of range"))
    yield Row("SparseReduceSumSparse", [*x, 0], sparse(DENSE.sum(0)))
    yield Row("SparseReduceMax", [*x, [0]], [-3.0, 1.0, 4.0, 0.0])
    yield Row("SparseReduceMax", [i64([[0]]), [-INF], i64([2]), [0]], -INF)
    yield Row("SparseReduceMaxSparse", [*x, [1]], sparse(DENSE.max(1, keepdims=True)), keep_dims=True)
    rows = np.exp(wide(x[1])).reshape(2, 2)
    yield Row("SparseSoftmax", x, (rows / rows.sum(1, keepdims=True)).ravel())


def rows():
    for family in [moving_rows, segment_rows, arithmetic_rows, reduction_rows]:
        yield from family()
