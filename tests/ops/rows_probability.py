"""The special functions, at arguments for which they have closed forms."""

import math
import statistics

import numpy as np

from tests.ops.table import INF, NAN, Error, Row, wide

# These are derivatives by `a`, and have none of their own. test_distributions.py checks them by differences.
ELSEWHERE = {"IgammaGradA", "RandomGammaGrad"}
NONE = "it has none"
EXPONENTIAL_INTEGRAL_AT_1 = 0.21938393439552027368


def rows():
    for dtype in [np.float32, np.float64]:
        a, x = np.array([[0.5], [1], [2]], dtype), np.array([0.25, 1.5, 4], dtype)
        y = x.astype(float)
        upper = np.stack([[math.erfc(math.sqrt(v)) for v in y], np.exp(-y), (1 + y) * np.exp(-y)])
        yield Row("Igamma", [a, x], 1 - upper, sums=True, gradient_of=[1])
        yield Row("Igammac", [a, x], upper, sums=True, gradient_of=[1])

        one, slope = np.ones(1, dtype), np.euler_gamma / math.e + EXPONENTIAL_INTEGRAL_AT_1
        yield Row("IgammaGradA", [one, one], np.array([-slope]), no_gradient_check=NONE)
        yield Row("RandomGammaGrad", [one, one], np.array([slope * math.e]), no_gradient_check=NONE)

        a, b, x = np.array([[3, 1, 0.5], [1, 2, 0.5], [0.5, 0.75, 0.25]], dtype)
        yield Row("Betainc", [a, b, x], np.array([1 / 8, 15 / 16, 1 / 3]), gradient_of=[2])
        yield Row("Betainc", [dtype(2), dtype(1), x], x.astype(float) ** 2, gradient_of=[2])

        p = np.array([0.125, 0.25, 0.625, 0.875], dtype)
        yield Row("Ndtri", [p], np.array([statistics.NormalDist().inv_cdf(float(v)) for v in p]))
        yield Row("Erfinv", [np.array([math.erf(v) for v in [-1, 0.25, 0.5]], dtype)], np.array([-1, 0.25, 0.5]))

        yield Row("Zeta", [dtype(2), np.array([1, 0.5], dtype)], np.pi**2 / np.array([6, 2]), gradient_of=[1])
        x = np.array([-2, 0, 0.5, 9], dtype)
        for order in [0, 1]:
            series = sum(
                (wide(x) / 2) ** (2 * k + order) / math.gamma(k + 1) / math.gamma(k + order + 1) for k in range(40)
            )
            yield Row(f"BesselI{order}", [x], series)
            yield Row(f"BesselI{order}e", [x], series * np.exp(-np.abs(wide(x))))

    yield Row("Igamma", [[1.0, -1.0, 1.0, NAN], [0.0, 1.0, -1.0, 1.0]], [0, NAN, NAN, NAN])
    yield Row("Betainc", [[2.0, 2.0, 2.0, 0.0], 3.0, [0.0, 1.0, 1.5, 0.5]], [0, 1, NAN, NAN])
    yield Row("Erfinv", [[-1.0, 1.0, 1e-20]], [-INF, INF, 1e-20 * math.sqrt(math.pi) / 2], unlike_tf="it rounds to 0")
    yield Row("Ndtri", [[0.0, 1.0, NAN]], [-INF, INF, NAN])
    yield Row("Igamma", [[1.0, 2.0], [1.0, 2.0, 3.0]], Error("broadcast"))
