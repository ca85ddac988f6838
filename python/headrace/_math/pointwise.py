"""The functions that are one pointwise op each."""

from collections.abc import Callable
from typing import Protocol, cast

from headrace._build import op
from headrace._spelling import snake_case
from headrace._tensor import Tensor, TensorLike


class Unary(Protocol):
    def __call__(self, x: TensorLike, name: str | None = None) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: TensorLike, y: TensorLike, name: str | None = None) -> Tensor: ...


def _describe(function: Callable[..., Tensor], op_type: str) -> Callable[..., Tensor]:
    # Programs print and compare the names of activation functions, such as `tf.tanh.__name__`.
    function.__name__ = function.__qualname__ = snake_case(op_type)
    function.__doc__ = f"Applies the {op_type} op to each element."
    return function


def _unary(op_type: str) -> Unary:
    return cast(Unary, _describe(lambda x, name=None: op(op_type, x, name=name), op_type))


def _binary(op_type: str, default_name: str | None = None) -> Binary:
    return cast(Binary, _describe(lambda x, y, name=None: op(op_type, x, y, name=name or default_name), op_type))


negative = _unary("Neg")
sign = _unary("Sign")
square = _unary("Square")
reciprocal = _unary("Reciprocal")
floor = _unary("Floor")
ceil = _unary("Ceil")
rint = _unary("Rint")
sqrt = _unary("Sqrt")
rsqrt = _unary("Rsqrt")
exp = _unary("Exp")
expm1 = _unary("Expm1")
log = _unary("Log")
log1p = _unary("Log1p")
sigmoid = _unary("Sigmoid")
erf = _unary("Erf")
erfc = _unary("Erfc")
erfinv = _unary("Erfinv")
ndtri = _unary("Ndtri")
lgamma = _unary("Lgamma")
digamma = _unary("Digamma")
sin = _unary("Sin")
cos = _unary("Cos")
tan = _unary("Tan")
asin = _unary("Asin")
acos = _unary("Acos")
atan = _unary("Atan")
sinh = _unary("Sinh")
cosh = _unary("Cosh")
tanh = _unary("Tanh")
asinh = _unary("Asinh")
acosh = _unary("Acosh")
atanh = _unary("Atanh")
is_nan = _unary("IsNan")
is_inf = _unary("IsInf")
is_finite = _unary("IsFinite")
logical_not = _unary("LogicalNot")
invert = _unary("Invert")

add = _binary("AddV2", "Add")
subtract = _binary("Sub")
multiply = _binary("Mul")
pow = _binary("Pow")
realdiv = _binary("RealDiv")
floor_div = _binary("FloorDiv")
floordiv = _binary("FloorDiv", "floordiv")
truncatediv = _binary("TruncateDiv")
mod = floormod = _binary("FloorMod")
truncatemod = _binary("TruncateMod")
div_no_nan = divide_no_nan = _binary("DivNoNan", "div_no_nan")
multiply_no_nan = _binary("MulNoNan", "multiply_no_nan")
xdivy = _binary("Xdivy")
xlogy = _binary("Xlogy")
xlog1py = _binary("Xlog1py")
maximum = _binary("Maximum")
minimum = _binary("Minimum")
squared_difference = _binary("SquaredDifference")
equal = _binary("Equal")
not_equal = _binary("NotEqual")
less = _binary("Less")
less_equal = _binary("LessEqual")
greater = _binary("Greater")
greater_equal = _binary("GreaterEqual")
logical_and = _binary("LogicalAnd")
logical_or = _binary("LogicalOr")
bitwise_and = _binary("BitwiseAnd")
bitwise_or = _binary("BitwiseOr")
bitwise_xor = _binary("BitwiseXor")
left_shift = _binary("LeftShift")
right_shift = _binary("RightShift")


def atan2(y: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    return op("Atan2", y, x, name=name)


def polygamma(a: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    return op("Polygamma", a, x, name=name)


def igamma(a: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    return op("Igamma", a, x, name=name)


def igammac(a: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    return op("Igammac", a, x, name=name)


def betainc(a: TensorLike, b: TensorLike, x: TensorLike, name: str | None = None) -> Tensor:
    return op("Betainc", a, b, x, name=name)


def softplus(features: TensorLike, name: str | None = None) -> Tensor:
    return op("Softplus", features, name=name)


def softsign(features: TensorLike, name: str | None = None) -> Tensor:
    return op("Softsign", features, name=name)
