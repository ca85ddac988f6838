"""Diagonals and bands."""

from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import as_sizes, as_type
from headrace._arrays.generators import ones, zeros
from headrace._arrays.joining import concat
from headrace._build import convert_to_tensor, op
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


def _is(value: TensorLike, number: int) -> bool:
    return isinstance(value, int) and value == number


def diag(diagonal: TensorLike, name: str | None = None) -> Tensor:
    return op("Diag", diagonal, name=name)


def diag_part(input: TensorLike, name: str | None = None) -> Tensor:
    return op("DiagPart", input, name=name)


def matrix_diag(
    diagonal: TensorLike,
    name: str | None = "diag",
    k: TensorLike = 0,
    num_rows: TensorLike = -1,
    num_cols: TensorLike = -1,
    padding_value: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    if _is(k, 0) and _is(num_rows, -1) and _is(num_cols, -1) and _is(padding_value, 0):
        return op("MatrixDiag", diagonal, name=name)
    with name_scope(name, "diag", [diagonal]) as scope:
        x = convert_to_tensor(diagonal, name="diagonal")
        return op("MatrixDiagV3", x, k, num_rows, num_cols, as_type(padding_value, x.dtype), align=align, name=scope)


def matrix_diag_part(
    input: TensorLike,
    name: str | None = "diag_part",
    k: TensorLike = 0,
    padding_value: TensorLike = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    if _is(k, 0):
        return op("MatrixDiagPart", input, name=name)
    with name_scope(name, "diag_part", [input]) as scope:
        x = convert_to_tensor(input, name="input")
        return op("MatrixDiagPartV3", x, k, as_type(padding_value, x.dtype), align=align, name=scope)


def matrix_set_diag(
    input: TensorLike, diagonal: TensorLike, name: str | None = "set_diag", k: TensorLike = 0, align: str = "RIGHT_LEFT"
) -> Tensor:
    if _is(k, 0):
        return op("MatrixSetDiag", input, diagonal, name=name)
    return op("MatrixSetDiagV3", input, diagonal, k, align=align, name=name)


def matrix_band_part(
    input: TensorLike, num_lower: TensorLike, num_upper: TensorLike, name: str | None = None
) -> Tensor:
    return op("MatrixBandPart", input, num_lower, num_upper, name=name)


def eye(
    num_rows: TensorLike,
    num_columns: TensorLike = None,
    batch_shape: TensorLike = None,
    dtype: Any = _dtypes.float32,
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "eye", [num_rows, num_columns, batch_shape]):
        batch = as_type(as_sizes([] if batch_shape is None else batch_shape), _dtypes.int32)
        rows = as_sizes(num_rows, "num_rows")
        if not rows.dtype.is_integer:
            raise TypeError(f"num_rows must be an integer, not {num_rows!r}")
        rows = as_type(rows, _dtypes.int32)
        if num_columns is None:
            return matrix_diag(ones(concat([batch, [rows]], 0), dtype))
        columns = as_type(num_columns, _dtypes.int32)
        diagonal = ones(concat([batch, [op("Minimum", rows, columns)]], 0), dtype)
        return matrix_set_diag(zeros(concat([batch, [rows, columns]], 0), dtype), diagonal)
