"""Window functions. A window of one sample is [1]."""

import math
from collections.abc import Callable
from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import as_type
from headrace._arrays.indexing import where_v2
from headrace._arrays.joining import concat
from headrace._build import op
from headrace._dtypes import as_dtype
from headrace._math.pointwise import cos, exp, maximum, minimum, sin, sqrt
from headrace._math.reductions import reduce_mean
from headrace._scopes import name_scope
from headrace._signal.axes import as_double, as_length, places
from headrace._tensor import Tensor, TensorLike


def _window(formula: Callable[[Any], Tensor], length: TensorLike, dtype: Any, name: str | None, kind: str) -> Tensor:
    if not as_dtype(dtype).is_floating:
        raise ValueError(f"A window must be of a floating-point type, not {dtype}")
    with name_scope(name, f"{kind}_window", [length]):
        return as_type(formula(as_length(length)), dtype)


def _raised_cosine(mean: float, periodic: TensorLike) -> Callable[[Any], Tensor]:
    def formula(length: Any) -> Tensor:
        # As in TensorFlow, a window of odd length is symmetric either way.
        period = as_double(length - 1) + as_double(as_type(periodic, _dtypes.bool)) * as_double(1 - length % 2)
        turns = minimum(places(length), period - places(length)) / period  # from the nearer end, so both are alike
        return where_v2(period > 0, 2 * mean - 1 + 2 * (1 - mean) * sin(math.pi * turns) ** 2, 1)

    return formula


def hann_window(
    window_length: TensorLike, periodic: TensorLike = True, dtype: Any = _dtypes.float32, name: str | None = None
) -> Tensor:
    return _window(_raised_cosine(0.5, periodic), window_length, dtype, name, "hann")


def hamming_window(
    window_length: TensorLike, periodic: TensorLike = True, dtype: Any = _dtypes.float32, name: str | None = None
) -> Tensor:
    return _window(_raised_cosine(0.54, periodic), window_length, dtype, name, "hamming")


def vorbis_window(window_length: TensorLike, dtype: Any = _dtypes.float32, name: str | None = None) -> Tensor:
    def formula(length: Any) -> Tensor:
        return sin(math.pi / 2 * sin(math.pi * (places(length) + 0.5) / as_double(length)) ** 2)

    return _window(formula, window_length, dtype, name, "vorbis")


def _kaiser(length: Any, beta: TensorLike) -> Tensor:
    # The Bessel function I0(x) is the mean of exp(x cos t) over half a turn. With 64 midpoints, that is exact to
    # rounding for x up to 200.
    cosines, shape = cos((places(64) + 0.5) * (math.pi / 64)), as_double(beta)
    last = as_double(length - 1)
    heights = sqrt(1 - ((2 * places(length) - last) / maximum(last, 1)) ** 2)
    return reduce_mean(exp(shape * (heights[:, None] * cosines - 1)), 1) / reduce_mean(exp(shape * (cosines - 1)))


def kaiser_window(
    window_length: TensorLike, beta: TensorLike = 12.0, dtype: Any = _dtypes.float32, name: str | None = None
) -> Tensor:
    return _window(lambda length: _kaiser(length, beta), window_length, dtype, name, "kaiser")


def kaiser_bessel_derived_window(
    window_length: TensorLike, beta: TensorLike = 12.0, dtype: Any = _dtypes.float32, name: str | None = None
) -> Tensor:
    """An odd length is rounded down."""

    def formula(length: Any) -> Tensor:
        totals = op("Cumsum", _kaiser(length // 2 + 1, beta), 0)
        rising = sqrt(totals[:-1] / totals[-1])
        return concat([rising, rising[::-1]], 0)

    return _window(formula, window_length, dtype, name, "kaiser_bessel_derived")
