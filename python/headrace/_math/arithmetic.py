"""Pointwise functions that depend on their operands' types, or take several ops."""

from collections.abc import Iterable, Sequence
from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import alike
from headrace._build import convert_to_tensor, is_tensor, op
from headrace._math import pointwise
from headrace._math.casts import cast
from headrace._scopes import name_scope
from headrace._shapes import ShapeLike
from headrace._tensor import IndexedSlices, Tensor, TensorLike


def abs(x: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "Abs", [x]) as scope:
        tensor = convert_to_tensor(x, name="x")
        if tensor.dtype.is_complex:
            return op("ComplexAbs", tensor, Tout=tensor.dtype.real_dtype, name=scope)
        return op("Abs", tensor, name=scope)


def round(x: TensorLike, name: str | None = None) -> Tensor:
    """Halves go to the even neighbour."""
    tensor = convert_to_tensor(x, name="x")
    return tensor if tensor.dtype.is_integer else op("Round", tensor, name=name)


def truediv(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """Integers of up to 16 bits give float32, and wider ones float64."""
    with name_scope(name, "truediv", [x, y]) as scope:
        x, y = alike(x, y)
        if x.dtype.is_integer and x.dtype == y.dtype:
            wide = _dtypes.float32 if x.dtype.size <= 2 else _dtypes.float64
            x, y = cast(x, wide), cast(y, wide)
        return op("RealDiv", x, y, name=scope)


divide = truediv


def div(x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor:
    """As `/` in Python 2: the quotient of integers is rounded down."""
    with name_scope(name, "div", [x, y]) as scope:
        x, y = alike(x, y)
        return op("FloorDiv" if x.dtype.is_integer else "RealDiv", x, y, name=scope)


def reciprocal_no_nan(x: TensorLike, name: str | None = None) -> Tensor:
    return op("DivNoNan", 1.0, x, name=name or "reciprocal_no_nan")


def scalar_mul(scalar: TensorLike, x: TensorLike, name: str | None = None) -> Any:
    """IndexedSlices stay sparse."""
    if isinstance(x, IndexedSlices):
        return IndexedSlices(scalar_mul(scalar, x.values, name), x.indices, x.dense_shape)
    scalar, x = alike(scalar, x, ["scalar", "x"])
    if scalar.shape.rank != 0:
        raise ValueError(f"'scalar' must be a scalar, but has shape {scalar.shape}")
    return pointwise.multiply(scalar, x, name)


def add_n(inputs: Iterable[TensorLike], name: str | None = None) -> Tensor:
    """The sum of tensors of one shape. IndexedSlices become dense."""
    terms = [] if is_tensor(inputs) else list(inputs)
    if not terms:
        raise ValueError("'inputs' must be a list of at least one tensor")
    if len(terms) > 1:
        return op("AddN", terms, name=name)
    return op("Identity", terms[0], name=name) if name else convert_to_tensor(terms[0])


def accumulate_n(
    inputs: Iterable[TensorLike], shape: ShapeLike = None, tensor_dtype: Any = None, name: str | None = None
) -> Tensor:
    total = add_n(inputs, name)
    if tensor_dtype is not None and total.dtype != tensor_dtype:
        raise TypeError(f"tensor_dtype is {tensor_dtype!r}, but the inputs are {total.dtype!r}")
    total.set_shape(shape)
    return total


def logical_xor(x: TensorLike, y: TensorLike, name: str | None = "LogicalXor") -> Tensor:
    return op("NotEqual", x, y, T=_dtypes.bool, name=name)


def log_sigmoid(x: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "LogSigmoid", [x]) as scope:
        return pointwise.negative(pointwise.softplus(pointwise.negative(x)), scope)


def polyval(coeffs: Sequence[TensorLike], x: TensorLike, name: str | None = None) -> Tensor:
    """The coefficients go from the highest power down."""
    if not isinstance(coeffs, list):
        raise ValueError(f"'coeffs' must be a list, not {type(coeffs).__name__}")
    with name_scope(name, "polyval", [coeffs, x]):
        x = convert_to_tensor(x, name="x")
        total = convert_to_tensor(coeffs[0], dtype_hint=x.dtype) if coeffs else op("ZerosLike", x)
        for coefficient in coeffs[1:]:
            total = total * x + coefficient
        return total
