"""Ops that work element by element."""

import numpy as np

from tests.peers.differential import (
    COMPLEXES,
    FLOATS,
    INTEGERS,
    array,
    close,
    draws,
    exactly,
    known,
    not_finite,
    spoiled,
)

EACH = close(floor=0.1)  # an element is not excused by a large neighbour


def operand(d, dtype, shape):
    """Now and then large, or the extremes of an integer type."""
    if dtype in INTEGERS:
        return d.tensor(dtype, shape, special=d.chance(0.2))
    return d.tensor(dtype, shape, -30, 30) if dtype in FLOATS and d.chance(0.2) else d.tensor(dtype, shape)


def positive(d, dtype, shape):
    return d.tensor(dtype, shape, 0.05, d.pick([2, 20]), special=d.name != "Zeta" and d.chance(0.2))


def operands(d, dtype, count=2, draw=operand):
    shape = d.shape()
    return [draw(d, dtype, d.broadcastable(shape)) for _ in range(count)]


@draws("Ceil Conj Floor Imag Invert IsFinite IsInf IsNan Neg Real Relu Relu6 Rint Round", compare=exactly)
@draws("Abs Acos Acosh Angle Asin Asinh Atan Atanh ComplexAbs Cos Cosh Elu Erf Erfc Exp Expm1 Inv Log", compare=EACH)
@draws("Log1p Reciprocal Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square Tan Tanh", compare=EACH)
@draws("BesselI0 BesselI0e BesselI1 BesselI1e Digamma Lgamma", compare=close(10, floor=1))
def unary(d):
    x = operand(d, dtype := d.dtype(), d.shape())
    real = (
        {"Tout": x.real.dtype.name} if d.name in ("Angle", "ComplexAbs", "Imag", "Real") and dtype in COMPLEXES else {}
    )
    return d.op(d.name, x, **real)


@draws("Erfinv Ndtri", compare=close(10, floor=1))
def quantile(d):
    return d.op(d.name, d.tensor(d.dtype(), d.shape(), -1.1 if d.name == "Erfinv" else -0.1, 1.1, special=d.chance()))


@draws("LogicalAnd LogicalNot LogicalOr")
def logical(d):
    return d.op(d.name, *operands(d, "bool", 1 if d.name == "LogicalNot" else 2))


@draws("BitwiseAnd BitwiseOr BitwiseXor Greater GreaterEqual LeftShift Less LessEqual Maximum Minimum", compare=exactly)
@draws("Equal NotEqual RightShift", compare=exactly)
@draws("Add AddV2 Atan2 DivNoNan Mul MulNoNan SquaredDifference Sub Xdivy Xlog1py Xlogy", compare=EACH)
def binary(d):
    return d.op(d.name, *operands(d, d.dtype()))


@draws("Div FloorDiv FloorMod Mod RealDiv TruncateDiv TruncateMod", compare=EACH)
def division(d):
    x, y = operands(d, dtype := d.dtype())
    return d.op(d.name, x, np.where(y == 0, 3, y).astype(dtype) if dtype in INTEGERS and d.chance(0.9) else y)


@draws("Pow", compare=close(4, floor=0.1))
def power(d):
    x, y = operands(d, dtype := d.dtype(), draw=lambda d, dtype, shape: d.tensor(dtype, shape))
    if d.chance(0.2):
        y = array(d.pick([-1, -0.5, 0, 0.5, 1, 2, 3] if dtype not in INTEGERS else [0, 1, 2, 3]), dtype)
    return d.op("Pow", x, np.abs(y) if dtype in INTEGERS and d.chance(0.9) else y)


@draws("Complex")
def complex_numbers(d):
    dtype = d.dtype()
    return d.op("Complex", *operands(d, dtype), Tout="complex64" if dtype == "float32" else "complex128")


@draws("Igamma IgammaGradA Igammac RandomGammaGrad", compare=close(30, floor=1))
def incomplete_gamma(d):
    return d.op(d.name, *operands(d, d.dtype(), draw=positive))


@draws("Polygamma", compare=close(10, floor=1))
def polygamma(d):
    dtype, shape = d.dtype(), d.shape()
    order = array(d.indices(d.broadcastable(shape), 5) / d.pick([1, 1, 1, 2]), dtype)
    return d.op("Polygamma", order, d.tensor(dtype, shape, 0.1, 9, special=d.chance(0.2)))


@draws("Zeta", compare=close(10, floor=1))
def zeta(d):
    return d.op("Zeta", *operands(d, d.dtype(), draw=positive))


@draws("Betainc", compare=close(30, floor=1))
def incomplete_beta(d):
    dtype, shape, special = d.dtype(), d.shape(), d.chance(0.2)
    return d.op("Betainc", *[d.tensor(dtype, d.pick([shape, shape, []]), 0, top, special=special) for top in (9, 9, 1)])


@draws("EluGrad InvGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SeluGrad SigmoidGrad", compare=close(2, floor=1))
@draws("SoftplusGrad SoftsignGrad SqrtGrad TanhGrad", compare=close(2, floor=1))
def gradient(d):
    dtype, shape = d.dtype(), d.shape()
    return d.op(d.name, operand(d, dtype, shape), operand(d, dtype, shape))


@draws("LeakyRelu LeakyReluGrad", compare=EACH)
def leaky(d):
    dtype, shape = d.dtype(), d.shape()
    inputs = d.named(gradients=d.tensor(dtype, shape), features=d.tensor(dtype, shape))
    return d.op(d.name, *inputs, alpha=d.pick([None, 0.0, 0.3, 1.5, -0.5]))


@draws("AddN", compare=close(2))
def add_n(d):
    dtype, shape = d.dtype(), d.shape()
    return d.op("AddN", [d.tensor(dtype, shape) for _ in range(d.pick([1, 2, 3, 9, 10]))])


@draws("ClipByValue", compare=exactly)
def clip(d):
    dtype, shape = d.dtype(among=FLOATS + INTEGERS), d.shape()  # complex numbers have no order
    limits = [d.tensor(dtype, d.pick([shape, []]), low, low + 3) for low in (-2, 0)]
    return d.op("ClipByValue", d.tensor(dtype, shape), *limits)


@draws("Select", compare=exactly)
def select(d):
    dtype, shape = d.dtype(), d.shape()
    condition = d.tensor("bool", d.pick([shape, shape[:1], []]))
    return d.op("Select", condition, d.tensor(dtype, shape), d.tensor(dtype, shape))


@draws("SelectV2", compare=exactly)
def select_v2(d):
    dtype, shape = d.dtype(), d.shape()
    return d.op("SelectV2", *[d.tensor(each, d.broadcastable(shape)) for each in ("bool", dtype, dtype)])


@draws("Cast", compare=exactly)
def cast(d):
    source, target = (d.pick([*FLOATS, *COMPLEXES, *INTEGERS, "bool"]) for _ in range(2))
    if d.chance(0.3):
        source, target = d.pick(FLOATS), d.pick(FLOATS)
    # C++ leaves it undefined what a float that is out of an integer type's range becomes.
    limits = (0 if target[0] == "u" else -100, 100) if source not in INTEGERS and target in INTEGERS else ()
    x = d.tensor(source, d.shape(), *limits) if limits else operand(d, source, d.shape())
    return d.op("Cast", x, DstT=target, Truncate=source in FLOATS and target in FLOATS and d.chance())


@draws("Bitcast", compare=exactly)
def bitcast(d):
    source, target = d.dtype(among=FLOATS + INTEGERS + COMPLEXES), d.dtype("type", among=FLOATS + INTEGERS + COMPLEXES)
    ratio = array(0, target).itemsize // array(0, source).itemsize
    return d.op("Bitcast", d.tensor(source, d.shape(max_rank=4) + [ratio] * (ratio > 1)), type=target)


@draws("Bucketize")
def bucketize(d):
    boundaries = sorted(number / 2 for number in d.ints(d.int(0, 6), -6, 6))
    return d.op("Bucketize", d.tensor(d.dtype(), d.shape()), boundaries=boundaries[:: d.pick([1] * 9 + [-1])])


@draws("QuantizeAndDequantize")
def old_round_trip(d):
    limits = {"input_min": d.float(-2, -1), "input_max": d.float(1, 2)}
    return d.op(d.name, d.tensor(d.dtype(), d.shape(empty=False), special=False), num_bits=d.pick([None, 4]), **limits)


@draws("CheckNumerics", compare=exactly)
def check_numerics(d):
    return d.op("CheckNumerics", d.tensor(d.dtype(), d.shape()), message="here")


def complex_and_not_finite(case):
    return any(x.dtype.kind == "c" and (not_finite(case) or not x.all()) for x in case.inputs.values())


def near_a_whole_quotient(case):
    quotient = case["x"].astype(np.float64) / case["y"].astype(np.float64)
    return case["x"].itemsize == 2 and (np.abs(quotient - np.rint(quotient)) < 0.01 * np.abs(quotient)).any()


GRADIENTS = "InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad"
known(
    f"Div DivNoNan Expm1 Inv Pow RealDiv Reciprocal Rsqrt Sigmoid Xdivy {GRADIENTS}",
    "with complex infinities and poles, the result depends on the formula",
    when=complex_and_not_finite,
)
known(GRADIENTS, "we broadcast, where TensorFlow only compares the numbers of elements", when=spoiled("y", "dy"))
known("Betainc", "we broadcast", theirs="must be equal|inconsistent shapes")
known("ClipByValue", "we broadcast", theirs="same shape as input, or a scalar")
known("Relu6Grad ReluGrad SeluGrad", "TensorFlow multiplies by a mask, which makes NaN of an infinity", when=not_finite)
known("Polygamma", "a pole has no sign", when=lambda case: (case["x"] <= 0).any())
known("Round", "TensorFlow gives zeros for integers", when=lambda case: case["x"].dtype.kind == "i")
known("FloorDiv TruncateDiv", "TensorFlow rounds the quotient of half floats twice", when=near_a_whole_quotient)
