import itertools
import math

import numpy as np

import headrace as tf
from tests.ops.table import BFLOAT, HALF, INF, INTEGERS, NAN, Error, Row, rand, wide, words

# Special values, in vector lanes and in the tail alike.
EDGES = [NAN, INF, -INF, 0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, 1e-20, -1e-6, 30.0, -30.0, 88.5, 100.0, -200.0, 1e5]
EDGES += [1e30, -1e30, 709.0, NAN]


def each(function):
    def guarded(x):
        try:
            return function(x)
        except (ValueError, OverflowError):
            return INF

    return np.vectorize(guarded, otypes=[float])


INEXACT = {
    "Sqrt": np.sqrt, "Rsqrt": lambda x: 1 / np.sqrt(x), "Exp": np.exp, "Expm1": np.expm1, "Log": np.log,
    "Log1p": np.log1p, "Sigmoid": lambda x: 1 / (1 + np.exp(-x)), "Sin": np.sin, "Cos": np.cos, "Tan": np.tan,
    "Asin": np.arcsin, "Acos": np.arccos, "Atan": np.arctan, "Sinh": np.sinh, "Cosh": np.cosh, "Tanh": np.tanh,
    "Asinh": np.arcsinh, "Acosh": np.arccosh, "Atanh": np.arctanh, "Neg": np.negative, "Sign": np.sign,
    "Square": np.square, "Reciprocal": np.reciprocal, "Inv": np.reciprocal,
}  # fmt: skip
REAL = {
    "Abs": np.abs, "Floor": np.floor, "Ceil": np.ceil, "Rint": np.rint, "Round": np.rint, "Erf": each(math.erf),
    "Erfc": each(math.erfc), "Lgamma": each(math.lgamma), "IsNan": np.isnan, "IsInf": np.isinf, "IsFinite": np.isfinite,
    "Relu": lambda x: np.maximum(x, 0), "Relu6": lambda x: np.clip(x, 0, 6), "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + np.abs(x)), "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Selu": lambda x: 1.0507009873554805 * np.where(x < 0, 1.6732632423543772 * np.expm1(x), x),
    "LeakyRelu": lambda x: np.where(x > 0, x, np.float32(0.2) * x),
}  # fmt: skip
ARITHMETIC = {"Add": np.add, "AddV2": np.add, "Sub": np.subtract, "Mul": np.multiply, "Equal": np.equal}
ARITHMETIC |= {"NotEqual": np.not_equal}
ORDERED = {
    "Maximum": np.maximum, "Minimum": np.minimum, "Less": np.less, "LessEqual": np.less_equal, "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
}  # fmt: skip
FRACTIONAL = {
    "Div": np.divide, "RealDiv": np.divide, "SquaredDifference": lambda x, y: np.abs(x - y) ** 2,
    "DivNoNan": lambda x, y: np.where(y == 0, 0, x / y), "MulNoNan": lambda x, y: np.where(y == 0, 0, x * y),
    "Xdivy": lambda x, y: np.where(x == 0, 0, x / y), "Xlogy": lambda x, y: np.where(x == 0, 0, x * np.log(y)),
    "Pow": np.power, "Atan2": np.arctan2, "Mod": np.fmod, "TruncateMod": np.fmod, "FloorMod": np.mod,
    "FloorDiv": lambda x, y: np.floor(x / y), "TruncateDiv": lambda x, y: np.trunc(x / y),
    "Xlog1py": lambda x, y: np.where(x == 0, 0, x * np.log1p(y)),
}  # fmt: skip
SLOPES = {
    "ReciprocalGrad": lambda y: -y * y, "InvGrad": lambda y: -y * y, "SqrtGrad": lambda y: 0.5 / y,
    "RsqrtGrad": lambda y: -0.5 * y**3, "SigmoidGrad": lambda y: y * (1 - y), "TanhGrad": lambda y: 1 - y * y,
}  # fmt: skip


def unary_rows():
    for op, function in (INEXACT | REAL).items():
        for dtype in [np.float32, np.float64]:
            spread = rand(3, 701, dtype=dtype) * 3
            # Python's lgamma loses digits near its roots, so it can judge only away from them.
            for x in [np.array(EDGES, dtype), np.abs(spread) + 3 if op == "Lgamma" else spread]:
                unlike_tf = "it loses digits near 0" if op in ("Elu", "Selu") else None
                yield Row(op, [x], function(wide(x)), unlike_tf=unlike_tf, no_gradient_check="some are near poles")
        for x in [rand(9, dtype=HALF), rand(9, dtype=BFLOAT), rand(0, 3)]:
            yield Row(op, [x], function(wide(x)))
    for op, function in INEXACT.items():
        z = rand(7, dtype=np.complex64)
        yield Row(op, [z], function(wide(z)), sums=True)
    for op in ["Neg", "Sign", "Square", "Abs", "Round", "Relu", "Relu6"]:
        x = rand(21, dtype=np.int32)
        yield Row(
            op, [x], (INEXACT | REAL)[op](x).astype(np.int32), unlike_tf="it gives zeros" if op == "Round" else None
        )
    yield Row("LeakyRelu", [[-2.0, 3.0, NAN]], [-6.0, 3.0, NAN], alpha=3.0)
    yield Row("Invert", [np.uint8([0, 7])], np.uint8([255, 248]))
    yield Row("LogicalNot", [[True, False]], [False, True])
    yield Row("Exp", [[1]], Error("attr 'T' is int32, but must be one of"))
    for dtype, real in [(np.complex64, tf.float32), (np.complex128, tf.float64)]:
        z = rand(5, dtype=dtype)
        for op, function in {"Real": np.real, "Imag": np.imag, "ComplexAbs": np.abs, "Angle": np.angle}.items():
            yield Row(op, [z], function(wide(z)), like=real.as_numpy_dtype, Tout=real)
        yield Row("Conj", [z], z.conj())
        yield Row("Complex", [z.real.copy(), z.imag.copy()], z, like=dtype, Tout=tf.as_dtype(dtype))


def smooth_rows():
    """Well inside each function's domain, where its gradient can be measured."""
    for op, function in (INEXACT | REAL).items():
        x = np.float32([1.3, 2.4, 4.1] if op in ("Acosh", "Lgamma") else [0.2, 0.45, 0.8])
        yield Row(op, [x], function(wide(x)), sums=True)
    for op, function in (ARITHMETIC | ORDERED | FRACTIONAL).items():
        x, y = np.float32([[0.7], [3.1]]), np.float32([0.4, 1.3, 2.3])
        yield Row(op, [x, y], function(wide(x), wide(y)), sums=True)
    for op in ["Mod", "FloorMod", "Atan2"]:
        x, y = np.float32([[-2.7], [3.1]]), np.float32([-0.8, 1.3])
        yield Row(op, [x, y], FRACTIONAL[op](wide(x), wide(y)), sums=True)
    for op in ["Xdivy", "Xlogy", "Xlog1py", "DivNoNan", "MulNoNan"]:
        at = [[0.0, 2.0], [3.0, 0.5]]
        yield Row(op, at, FRACTIONAL[op](*np.float64(at)), gradient_at=at)
    for power in [0.0, 1.0, 2.0, 3.0, 4.0]:
        at = [[-1.5, 0.0, 2.0], power]
        yield Row("Pow", at, np.power(*at), gradient_at=at, gradient_of=[0], gradient_order=3)
    for op, slope in SLOPES.items():
        for dtype in [np.float32, np.complex64]:
            y, dy = rand(2, 3, dtype=dtype), rand(2, 3, dtype=dtype)
            yield Row(
                op,
                [y, dy],
                wide(dy) * slope(wide(y) if op in ("SigmoidGrad", "TanhGrad") else wide(y).conj()),
                sums=True,
            )


def gamma_rows():
    """From the values at 1 and 1/2, and the step to x + 1."""
    euler, zeta3 = np.euler_gamma, 1.2020569031595942854
    at_half = -euler - 2 * math.log(2)
    for dtype in [np.float32, np.float64]:
        x = np.array([1, 2, 0.5, -0.5], dtype)
        yield Row("Digamma", [x], np.array([-euler, 1 - euler, at_half, at_half + 2]), sums=True)
        first = np.array([1 / 6, 1 / 6, 1 / 2, 1 / 2]) * math.pi**2 + [0, -1, 0, 4]
        second = np.array([-2, -2, -14, -14]) * zeta3 + [0, 2, 0, 16]
        yield Row("Polygamma", [np.array([[1], [2]], dtype), x], np.stack([first, second]), sums=True, gradient_of=[1])
    yield Row("Digamma", [[0.0, -1.0, NAN, INF]], [NAN, NAN, NAN, INF])
    yield Row("Polygamma", [[0.5, -1.0], 1.0], [NAN, NAN])


def binary_rows():
    special = [NAN, INF, -INF, 0.0, 1.0, -1.0, 2.0, -3.5, 0.25]
    for op, function in (ARITHMETIC | ORDERED | FRACTIONAL).items():
        for dtype in [np.float32, np.float64]:
            x, y = np.array(special, dtype)[:, None], np.array(special, dtype)
            yield Row(op, [x, y], function(wide(x), wide(y)))
        x, y = np.arange(1, 20).astype(HALF), HALF(1.5)
        yield Row(op, [x, y], function(wide(x), wide(y)))
    for op, function in (ARITHMETIC | ORDERED).items():
        for dtype in INTEGERS:
            x, y = rand(2, 19, dtype=dtype), rand(19, dtype=dtype)
            yield Row(op, [x, y], function(x, y))
    for op in [*ARITHMETIC, "RealDiv", "SquaredDifference", "Pow", "DivNoNan", "MulNoNan", "Xdivy", "Xlogy", "Xlog1py"]:
        x, y = rand(5, dtype=np.complex64), rand(5, dtype=np.complex64)
        yield Row(op, [x, y], (ARITHMETIC | FRACTIONAL)[op](wide(x), wide(y)), sums=True)

    shapes = [((), ()), ((5000,), ()), ((), (77,)), ((300, 33), (33,)), ((300, 33), (300, 1)), ((40, 1), (1, 1500))]
    shapes += [((7, 1, 5, 1, 3), (6, 1, 4, 1)), ((9, 2000), (2000,)), ((0, 3), (3,)), ((1, 0), (4, 1)), ((1, 1), (1,))]
    for left, right in shapes:
        x, y = rand(*left), rand(*right)
        yield Row("Sub", [x, y], x - y)
    yield Row("Add", [rand(2, 3), rand(4)], Error(r"\[2, 3\] and \[4\] are incompatible"))
    yield Row("Add", [[1.0], [1]], Error("must be float32, but .* is int32"))
    for power in [2.0, 3.0, 0.5]:
        yield Row("Pow", [[-2.0, 4.0, NAN], power], np.power([-2.0, 4.0, NAN], power))


def integer_rows():
    x, lowest = [-3, -7, -10, 7], np.iinfo(np.int32).min
    for op, by_three, by_minus_three in [
        ("FloorDiv", [-1, -3, -4, 2], [1, 2, 3, -3]),
        ("FloorMod", [0, 2, 2, 1], [0, -1, -1, -2]),
        ("Div", [-1, -2, -3, 2], [1, 2, 3, -2]),
        ("TruncateDiv", [-1, -2, -3, 2], [1, 2, 3, -2]),
        ("Mod", [0, -1, -1, 1], [0, -1, -1, 1]),
    ]:
        yield Row(op, [x, 3], by_three)
        yield Row(op, [x, -3], by_minus_three)
        yield Row(op, [x, [1, 2, 0, 4]], Error("integer division by zero"))
        yield Row(op, [[lowest], -1], [lowest if "Div" in op else 0])
    yield Row("FloorDiv", [np.ones(100_000, np.int64), np.arange(100_000)[::-1].copy()], Error("division by zero"))
    yield Row("Pow", [[2, -3, 0, 7], [10, 3, 0, 1]], [1024, -27, 1, 7])
    yield Row("Pow", [2, -1], Error("negative power"))
    for op, function in {
        "BitwiseAnd": np.bitwise_and,
        "BitwiseOr": np.bitwise_or,
        "BitwiseXor": np.bitwise_xor,
    }.items():
        yield Row(op, [x, 6], function(np.int32(x), 6))
    yield Row("LeftShift", [[1, -1, 1], [4, 1, -2]], [16, -2, 1])
    yield Row("RightShift", [[16, -16, -16], [4, 1, 99]], [1, -8, -1])


def logic_rows():
    p, q = np.array([[True], [False]]), np.array([True, False])
    yield Row("LogicalAnd", [p, q], p & q)
    yield Row("LogicalOr", [p, q], p | q)
    yield Row("Equal", [p, q], p == q)
    yield Row("Equal", [words(2, 1), words(3)], words(2, 1) == words(3))
    yield Row("NotEqual", [words(3), b""], [False, True, True])
    yield Row("Add", [words(2, 1), words(3)], words(2, 1) + words(3))
    yield Row("Equal", [[1, 2], [1, 2, 3]], False, incompatible_shape_error=False)
    yield Row("NotEqual", [words(2), words(3)], True, incompatible_shape_error=False)
    yield Row("Equal", [[1, 2], [[1], [2]]], [[True, False], [False, True]], incompatible_shape_error=False)
    for x, y in [(rand(2, 2), rand(2, 2)), (words(2, 2), words(2, 2) + b"!"), (rand(2, 2, dtype=HALF),) * 2]:
        yield Row("SelectV2", [q, x, y], np.where(q, x, y))
        yield Row("Select", [q, x, y], np.where(p, x, y))
        yield Row("Select", [p & q, x, y], np.where(p & q, x, y))
        yield Row("Select", [False, x, y], y)
    for condition in [rand(3000, dtype=bool), np.True_, np.False_]:
        for x, y in itertools.product([rand(3000), rand()], repeat=2):
            yield Row("SelectV2", [condition, x, -y], np.where(condition, x, -y))
    yield Row("SelectV2", [p, 1.0, [NAN, 3.0]], [[1.0, 1.0], [NAN, 3.0]])
    yield Row("Select", [q, rand(3, 2), rand(3, 2)], Error("cannot choose"))


def other_rows():
    yield Row("Cos", [np.float64([0, -1e-9])], [1.0, 1.0], exact=True)
    yield Row("EluGrad", [[2.0, 2.0], [NAN, -0.5]], [2.0, 1.0])
    x = np.float64([0, 1, 2.75, 100.5, 127])
    types = [*INTEGERS, HALF, BFLOAT, np.float32, np.float64, np.complex64, np.complex128, bool]
    for source in types:
        for target in types:
            value = x.astype(source)
            expected = value if np.dtype(target).kind == "c" else value.real
            yield Row("Cast", [value], wide(expected).astype(target), like=target, DstT=tf.as_dtype(target))
    yield Row("Cast", [[-2.9, NAN, 1e20]], [-2, -(2**31), -(2**31)], DstT=tf.int32)
    yield Row("Cast", [[257, -1]], np.uint8([1, 255]), DstT=tf.uint8)
    for truncate, expected in [(False, 1 + 2**-7), (True, 1.0)]:
        yield Row(
            "Cast",
            [[1 + 3 * 2**-9, NAN]],
            [expected, NAN],
            like=BFLOAT,
            DstT=tf.bfloat16,
            Truncate=truncate,
            exact=True,
        )
    yield Row("Cast", [b"1"], Error("cannot cast string"), DstT=tf.float32)
    yield Row("ClipByValue", [[-5.0, 0.5, 5.0, NAN], 0.0, 1.0], [0.0, 0.5, 1.0, NAN])
    low, high = np.float32([-0.5, -0.4, -0.3, 0.9]), np.float32([0.3, 0.4, 0.5, 0.1])
    x = np.float32([-2, 0.2, 2, 0.5])
    yield Row("ClipByValue", [x, low, high], np.maximum(np.minimum(x, high), low))
    for count in [1, 3, 70]:
        terms = [rand(40) for _ in range(count)]
        yield Row("AddN", terms, wide(np.stack(terms)).sum(0), sums=True)
    yield Row("AddN", [rand(2), rand(1)], Error("one shape"))
    image, bias = rand(2, 3, 4, 3), rand(3)
    yield Row("BiasAdd", [image, bias], image + bias)
    yield Row("BiasAddV1", [image, bias], image + bias)
    yield Row("BiasAdd", [image, bias], image + bias[:, None, None], data_format="NCHW")
    yield Row("BiasAdd", [image, rand(1)], Error("does not fit the 3 channels"))


def rows():
    for family in [unary_rows, smooth_rows, gamma_rows, binary_rows, integer_rows, logic_rows, other_rows]:
        yield from family()
