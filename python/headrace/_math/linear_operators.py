"""Matrices of a known structure."""

from headrace._build import convert_to_tensor, op
from headrace._math.matrices import adjoint as adjoint_of
from headrace._math.matrices import matrix_triangular_solve
from headrace._math.products import matmul
from headrace._math.reductions import reduce_prod, reduce_sum
from headrace._tensor import Tensor, TensorLike


class LinearOperatorLowerTriangular:
    """The lower triangles of a batch of matrices. The `is_` hints change nothing."""

    def __init__(
        self,
        tril: TensorLike,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        self.is_non_singular, self.is_self_adjoint = is_non_singular, is_self_adjoint
        self.is_positive_definite, self.is_square = is_positive_definite, is_square
        self._matrix = op("MatrixBandPart", convert_to_tensor(tril), -1, 0, name=name)
        self.name, self.dtype, self.shape = name, self._matrix.dtype, self._matrix.shape

    def to_dense(self, name: str = "to_dense") -> Tensor:
        return op("Identity", self._matrix, name=name)

    def diag_part(self, name: str = "diag_part") -> Tensor:
        return op("MatrixDiagPart", self._matrix, name=name)

    def determinant(self, name: str = "det") -> Tensor:
        return reduce_prod(self.diag_part(), -1, name=name)

    def log_abs_determinant(self, name: str = "log_abs_det") -> Tensor:
        return reduce_sum(op("Log", abs(self.diag_part())), -1, name=name)

    def matmul(self, x: TensorLike, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul") -> Tensor:
        return matmul(self._matrix, x, adjoint_a=adjoint, adjoint_b=adjoint_arg, name=name)

    def solve(self, rhs: TensorLike, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve") -> Tensor:
        return matrix_triangular_solve(self._matrix, adjoint_of(rhs) if adjoint_arg else rhs, True, adjoint, name)
