"""Dense linear algebra on the last two axes of a tensor. Any axes before them are batch axes."""

from typing import Any, NamedTuple

import numpy as np

from headrace._arrays.arguments import alike
from headrace._build import convert_to_tensor, get_static_value, node, op
from headrace._control_flow import cond
from headrace._math import pointwise
from headrace._math.casts import cast, conj
from headrace._math.products import matmul
from headrace._math.reductions import reduce_max, reduce_sum
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


class Qr(NamedTuple):
    q: Tensor
    r: Tensor


class LogMatrixDeterminant(NamedTuple):
    sign: Tensor
    log_abs_determinant: Tensor


def adjoint(matrix: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "adjoint", [matrix]):
        return conj(op("Einsum", [matrix], equation="...ij->...ji"))


def cholesky(input: TensorLike, name: str | None = None) -> Tensor:
    """Reads the lower triangle. A matrix that is not positive definite gives NaN."""
    return op("Cholesky", input, name=name)


def matrix_inverse(input: TensorLike, adjoint: bool = False, name: str | None = None) -> Tensor:
    return op("MatrixInverse", input, adjoint=adjoint, name=name)


def matrix_determinant(input: TensorLike, name: str | None = None) -> Tensor:
    return op("MatrixDeterminant", input, name=name)


def slogdet(input: TensorLike, name: str | None = None) -> LogMatrixDeterminant:
    return LogMatrixDeterminant(*node("LogMatrixDeterminant", input, name=name).outputs)


def logdet(matrix: TensorLike, name: str | None = None) -> Tensor:
    """Of a positive definite matrix."""
    with name_scope(name, "logdet", [matrix]):
        return 2 * reduce_sum(pointwise.log(op("MatrixDiagPart", cholesky(matrix))), -1)


def matrix_solve(matrix: TensorLike, rhs: TensorLike, adjoint: bool = False, name: str | None = None) -> Tensor:
    return op("MatrixSolve", matrix, rhs, adjoint=adjoint, name=name)


def matrix_triangular_solve(
    matrix: TensorLike, rhs: TensorLike, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    with name_scope(name, "triangular_solve", [matrix, rhs]):
        return op("MatrixTriangularSolve", matrix, rhs, lower=lower, adjoint=adjoint)


def cholesky_solve(chol: TensorLike, rhs: TensorLike, name: str | None = None) -> Tensor:
    """Solves `A x = rhs`, given the Cholesky factor of A."""
    with name_scope(name, "cholesky_solve", [chol, rhs]):
        return matrix_triangular_solve(chol, matrix_triangular_solve(chol, rhs), adjoint=True)


def self_adjoint_eig(tensor: TensorLike, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The eigenvalues in ascending order, and the eigenvectors as columns. Reads the lower triangle."""
    values, vectors = node("SelfAdjointEigV2", tensor, name=name).outputs
    return values, vectors


def self_adjoint_eigvals(tensor: TensorLike, name: str | None = None) -> Tensor:
    return op("SelfAdjointEigV2", tensor, compute_v=False, name=name)


def svd(tensor: TensorLike, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None) -> Any:
    """`s, u, v` such that the tensor is `u @ diag(s) @ adjoint(v)`; or `s` alone."""
    s, u, v = node("Svd", tensor, full_matrices=full_matrices, compute_uv=compute_uv, name=name).outputs
    return (s, u, v) if compute_uv else s


def qr(input: TensorLike, full_matrices: bool = False, name: str | None = None) -> Qr:
    return Qr(*node("Qr", input, full_matrices=full_matrices, name=name).outputs)


def _noise(a: Tensor) -> Tensor:
    """The share of the largest singular value that rounding alone can make."""
    return op("Mul", cast(reduce_max(op("Shape", a)[-2:]), a.dtype), np.finfo(a.dtype.as_numpy_dtype).eps)


def _with_singular_values(u: Tensor, s: Tensor, v: Tensor) -> Tensor:
    return matmul(u * op("ExpandDims", s, -2), v, adjoint_b=True)


def pinv(a: TensorLike, rcond: TensorLike = None, validate_args: bool = False, name: str | None = None) -> Tensor:  # noqa: ARG001 - the rank is always checked
    """The pseudo-inverse. Singular values of up to `rcond` times the largest count as zero."""
    with name_scope(name, "pinv", [a, rcond]):
        a = convert_to_tensor(a, name="a")
        s, u, v = svd(a)
        cutoff = op("ExpandDims", reduce_max(s, -1) * (10 * _noise(a) if rcond is None else rcond), -1)
        return _with_singular_values(v, 1 / op("SelectV2", s > cutoff, s, np.inf), u)


def matrix_rank(a: TensorLike, tol: TensorLike = None, validate_args: bool = False, name: str | None = None) -> Tensor:  # noqa: ARG001
    """The number of singular values above `tol`."""
    with name_scope(name, "matrix_rank", [a, tol]):
        a = convert_to_tensor(a, name="a")
        s = svd(a, compute_uv=False)
        return reduce_sum(cast(s > (reduce_max(s, -1, True) * _noise(a) if tol is None else tol), np.int32), -1)


def matrix_solve_ls(
    matrix: TensorLike,
    rhs: TensorLike,
    l2_regularizer: TensorLike = 0.0,
    fast: bool = True,
    name: str | None = None,
) -> Tensor:
    """The least-squares solution of least norm. Without `fast`, any rank will do, and there is no regulariser."""
    with name_scope(name, "matrix_solve_ls", [matrix, rhs]) as scope:
        matrix, rhs = alike(matrix, rhs, ["matrix", "rhs"])
        if not fast:
            return matmul(pinv(matrix, _noise(matrix)), rhs, name=scope)
        penalty = cast(convert_to_tensor(l2_regularizer, dtype_hint=matrix.dtype), matrix.dtype)

        def factor(gram: Tensor) -> Tensor:
            return cholesky(op("MatrixSetDiag", gram, op("MatrixDiagPart", gram) + penalty))

        def tall() -> Tensor:
            return cholesky_solve(factor(matmul(matrix, matrix, adjoint_a=True)), matmul(matrix, rhs, adjoint_a=True))

        def wide() -> Tensor:
            return matmul(matrix, cholesky_solve(factor(matmul(matrix, matrix, adjoint_b=True)), rhs), adjoint_a=True)

        is_tall = op("Shape", matrix)[-2] >= op("Shape", matrix)[-1]
        known = get_static_value(is_tall)
        solution: Tensor = cond(is_tall, tall, wide) if known is None else tall() if known else wide()
        return solution
