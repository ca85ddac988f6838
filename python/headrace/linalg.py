"""`tf.linalg`."""

from headrace import _missing
from headrace._arrays.matrices import diag as tensor_diag
from headrace._arrays.matrices import diag_part as tensor_diag_part
from headrace._arrays.matrices import eye
from headrace._arrays.matrices import matrix_band_part as band_part
from headrace._arrays.matrices import matrix_diag as diag
from headrace._arrays.matrices import matrix_diag_part as diag_part
from headrace._arrays.matrices import matrix_set_diag as set_diag
from headrace._arrays.reordering import matrix_transpose
from headrace._arrays.reordering import matrix_transpose as transpose
from headrace._math.clipping import global_norm
from headrace._math.linear_operators import LinearOperatorLowerTriangular
from headrace._math.matrices import adjoint, cholesky, cholesky_solve, logdet, matrix_rank, pinv, qr, slogdet, svd
from headrace._math.matrices import matrix_determinant as det
from headrace._math.matrices import matrix_inverse as inv
from headrace._math.matrices import matrix_solve as solve
from headrace._math.matrices import matrix_solve_ls as lstsq
from headrace._math.matrices import matrix_triangular_solve as triangular_solve
from headrace._math.matrices import self_adjoint_eig as eigh
from headrace._math.matrices import self_adjoint_eigvals as eigvalsh
from headrace._math.norms import l2_normalize, norm, normalize
from headrace._math.products import cross, einsum, matmul, matvec, tensordot, trace

__all__ = [
    "LinearOperatorLowerTriangular", "adjoint", "band_part", "cholesky", "cholesky_solve", "cross", "det", "diag",
    "diag_part", "eigh", "eigvalsh", "einsum", "eye", "global_norm", "inv", "l2_normalize", "logdet", "lstsq", "matmul",
    "matrix_rank", "matrix_transpose", "matvec", "norm", "normalize", "pinv", "qr", "set_diag", "slogdet", "solve",
    "svd", "tensor_diag", "tensor_diag_part", "tensordot", "trace", "transpose", "triangular_solve",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
