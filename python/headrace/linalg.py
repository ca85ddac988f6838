"""`tf.linalg`."""

from headrace import _missing
from headrace._math.clipping import global_norm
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
    "adjoint", "cholesky", "cholesky_solve", "cross", "det", "eigh", "eigvalsh", "einsum", "global_norm", "inv",
    "l2_normalize", "logdet", "lstsq", "matmul", "matrix_rank", "matvec", "norm", "normalize", "pinv", "qr", "slogdet",
    "solve", "svd", "tensordot", "trace", "triangular_solve",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
