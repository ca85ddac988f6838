import numpy as np

import headrace as tf
from tests.ops.table import HALF, INF, NAN, Error, Row, rand, wide

EQUATIONS = [
    ("ij,jk->ik", (2, 3), (3, 4)),
    ("ji,kj->ki", (3, 2), (4, 3)),
    ("bqhd,bkhd->bhqk", (2, 3, 2, 4), (2, 5, 2, 4)),
    ("i,i->", (3,), (3,)),
    ("i,j->ji", (2,), (3,)),
    (",ij->ij", (), (2, 3)),
    ("ij,ij->ij", (2, 3), (2, 3)),
    ("abc,cde->db", (2, 3, 4), (4, 2, 3)),
    ("iij,jkk->ik", (2, 2, 3), (3, 4, 4)),
    ("...ij,...jk->...ik", (2, 1, 2, 3), (4, 3, 2)),
    ("...i,ij->...j", (2, 3, 4), (4, 2)),
    ("i...j,j...->...i", (2, 1, 3, 4), (4, 2, 1)),
    ("i...i,ak...->k...", (2, 3, 2), (2, 4, 1)),
    ("ij,jk->ik", (2, 0), (0, 3)),
    ("ij,jk->ik", (0, 2), (2, 3)),
    ("ijk->kij", (2, 3, 4)),
    ("ij->", (2, 3)),
    ("ii->", (3, 3)),
    ("iji->ji", (3, 2, 3)),
    ("iii->i", (3, 3, 3)),
    ("a...b->b...", (2, 3, 1, 4)),
    ("->", ()),
]


def einsum_rows():
    for equation, *shapes in EQUATIONS:
        operands = [rand(*shape) for shape in shapes]
        yield Row("Einsum", operands, np.einsum(equation, *map(wide, operands)), sums=True, equation=equation)
    for dtype in [np.complex64, np.int32, HALF]:
        a, b = rand(3, 2, dtype=dtype), rand(4, 3, dtype=dtype)
        yield Row("Einsum", [a, b], wide(a).T @ wide(b).T, sums=True, equation="ji,kj->ik")
    a, b = rand(2, 3), rand(3)
    yield Row("Einsum", [b], np.diag(b), equation="i->ii")
    yield Row("Einsum", [a, b], np.einsum("ij,j,ik->ijk", a, b, np.eye(2)), equation="ij,j->iji")
    yield Row("Einsum", [a], np.einsum("bi,ij->ibj", a, np.eye(3)), equation="...i->i...i")
    for equation, operands, message in [
        ("ij,jk->ik", [a, a], "'j' has the sizes 3 and 2"),
        ("ij,ij->", [a, a.T], "'i' has the sizes 2 and 3"),
        ("ii->i", [a], "'i' has the sizes"),
        ("ijk->i", [a], "cannot have the shape"),
        ("ij->k", [a], "among those of the operands"),
        ("ij", [a], "one '->'"),
        ("i.j->i", [a], "only letters"),
        ("ij,jk->ik", [a], "2 operands"),
        ("...j->j", [a], "needs an ellipsis"),
        ("...,...->...", [a, a.T], "cannot be broadcast"),
    ]:
        yield Row("Einsum", operands, Error(message), equation=equation)


def product_rows():
    a, b = rand(2, 4, 3), rand(2, 4, 3)
    yield Row("Cross", [a, b], np.cross(wide(a), wide(b)), sums=True)
    yield Row("Cross", [[1, 0, 0], [0, 1, 0]], [0, 0, 1])
    yield Row("Cross", [rand(2), rand(2)], Error("size 3"))
    a, b = rand(2, 1, 2, 3), rand(3, 3, 2)
    yield Row("BatchMatMulV3", [a, b], wide(a) @ b, sums=True, Tout=tf.float32)
    for dtype in [np.float32, np.complex64]:
        for left, right in [(False, False), (False, True), (True, False), (True, True)]:
            a, b = rand(2, 3, 3, dtype=dtype), rand(3, 3, dtype=dtype)
            expected = (wide(a[0]).T if left else a[0]) @ wide(b.T if right else b)
            yield Row("MatMul", [a[0], b], expected, sums=True, transpose_a=left, transpose_b=right)
            expected = (adjoint(a) if left else wide(a)) @ (adjoint(b) if right else b)
            yield Row("BatchMatMulV2", [a, b], expected, sums=True, adj_x=left, adj_y=right)


def adjoint(a):
    return wide(a).swapaxes(-1, -2).conj()


def square_rows():
    for shape, dtype in [
        ((3, 3), np.float32),
        ((2, 1, 4, 4), np.float64),
        ((2, 0, 0), np.float32),
        ((0, 2, 2), np.float32),
    ]:
        n = shape[-1]
        a = rand(*shape, dtype=dtype) + 4 * np.eye(n, dtype=dtype)[::-1]
        positive = (wide(a) @ adjoint(a) + np.eye(n)).astype(dtype)
        rhs = rand(*shape[:-1], 2, dtype=dtype)
        yield Row("MatrixDeterminant", [a], np.linalg.det(wide(a)), sums=True)
        yield Row("LogMatrixDeterminant", [a], tuple(np.linalg.slogdet(wide(a))), sums=True)
        yield Row("Cholesky", [positive], np.linalg.cholesky(wide(positive)), sums=True, symmetric=True)
        values, vectors = np.linalg.eigh(wide(a))
        yield Row("SelfAdjointEigV2", [a], (values, vectors), sums=True, any_sign=[1])
        yield Row("SelfAdjointEigV2", [a], values, sums=True, compute_v=False)
        for flip in [False, True]:
            turned = adjoint if flip else wide
            yield Row("MatrixInverse", [a], np.linalg.inv(turned(a)), sums=True, adjoint=flip)
            yield Row("MatrixSolve", [a, rhs], np.linalg.solve(turned(a), rhs), sums=True, adjoint=flip)
            for lower, triangle in [(True, np.tril), (False, np.triu)]:
                expected = np.linalg.solve(turned(triangle(positive)), rhs)
                yield Row("MatrixTriangularSolve", [positive, rhs], expected, sums=True, adjoint=flip, lower=lower)
    a, rhs = rand(2, 1, 3, 3) + 4 * np.eye(3, dtype=np.float32), rand(3, 3, 2)
    yield Row("MatrixTriangularSolve", [a, rhs], np.linalg.solve(np.tril(wide(a)), rhs), sums=True)
    singular = [[1.0, 2.0], [2.0, 4.0]]
    yield Row("MatrixInverse", [HALF([[2, 0], [0, 4]])], [[0.5, 0], [0, 0.25]])
    yield Row("MatrixInverse", [singular], Error("not invertible"))
    yield Row("MatrixSolve", [singular, singular], Error("not invertible"))
    yield Row("MatrixDeterminant", [singular], 0.0, no_gradient_check="it needs the inverse")
    yield Row("LogMatrixDeterminant", [singular], (0.0, -INF))
    yield Row(
        "Cholesky", [[[1.0, 2.0], [2.0, 1.0]]], [[NAN, 0], [NAN, NAN]], unlike_tf="it leaves the upper triangle unset"
    )
    yield Row("Cholesky", [rand(2, 3)], Error("must be square"))
    yield Row("MatrixInverse", [rand(3)], Error("rank 2 or more"))
    yield Row("MatrixSolve", [rand(2, 2), rand(3, 1)], Error("does not fit"))


def complex_rows():
    for dtype in [np.complex64, np.complex128]:
        a, rhs = rand(2, 3, 3, dtype=dtype) + 4 * np.eye(3, dtype=dtype)[::-1], rand(2, 3, 2, dtype=dtype)
        positive = (wide(a) @ adjoint(a) + np.eye(3)).astype(dtype)
        yield Row("MatrixDeterminant", [a], np.linalg.det(wide(a)), sums=True)
        yield Row("LogMatrixDeterminant", [a], tuple(np.linalg.slogdet(wide(a))), sums=True)
        yield Row("Cholesky", [positive], np.linalg.cholesky(wide(positive)), sums=True, symmetric=True)
        yield Row("MatrixInverse", [a], np.linalg.inv(adjoint(a)), sums=True, adjoint=True)
        yield Row("MatrixSolve", [a, rhs], np.linalg.solve(wide(a), rhs), sums=True)
        expected = np.linalg.solve(adjoint(np.tril(positive)), rhs)
        yield Row("MatrixTriangularSolve", [positive, rhs], expected, sums=True, adjoint=True)
        once = {"sums": True, "gradient_order": 1, "gradient_needs_sizes": "the second order needs the vectors'"}
        yield Row("SelfAdjointEigV2", [positive], np.linalg.eigvalsh(wide(positive)), compute_v=False, **once)
        yield Row("Svd", [rhs], np.linalg.svd(wide(rhs), compute_uv=False), compute_uv=False, **once)
        factors = tuple(np.linalg.qr(wide(rhs)))
        yield Row("Qr", [rhs], factors, sums=True, any_sign=[0, 1], no_gradient_check="it is not defined")


def rectangle_rows():
    for shape, dtype in [
        ((3, 3), np.float32),
        ((2, 4, 3), np.float64),
        ((2, 3), np.float64),
        ((5, 2), np.float64),
        ((2, 5), np.float64),
    ]:
        a = rand(*shape, dtype=dtype)
        rows, columns = shape[-2:]
        yield Row("Svd", [a], np.linalg.svd(wide(a), compute_uv=False), sums=True, compute_uv=False)
        for full in [False, True]:
            common = {"sums": True, "full_matrices": full, "gradient_needs_sizes": full and "it may not be defined"}
            u, s, vh = np.linalg.svd(wide(a), full)
            decided = not full or abs(rows - columns) <= 1
            yield Row("Svd", [a], (s, u, adjoint(vh)) if decided else s, any_sign=[1, 2], **common)
            q, r = np.linalg.qr(wide(a), "complete" if full else "reduced")
            yield Row("Qr", [a], (q, r), no_gradient_check=full and rows > columns and "it is not defined", **common)
    a = rand(40, 30, dtype=np.float64)
    yield Row("Svd", [a], np.linalg.svd(a, compute_uv=False), sums=True)
    yield Row("Svd", [[[NAN, 1.0], [1.0, 1.0]]], [NAN, NAN], compute_uv=False)
    yield Row(
        "Svd", [rand(2, 0)], (rand(0), np.eye(2), rand(0, 0)), full_matrices=True, no_gradient_check="it is not defined"
    )
    yield Row("Qr", [rand(0, 2)], (rand(0, 0), rand(0, 2)))


def rows():
    for family in [einsum_rows, product_rows, square_rows, complex_rows, rectangle_rows]:
        yield from family()
