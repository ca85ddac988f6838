"""Discrete cosine transforms along the last axis, scaled as SciPy's fftpack scales them."""

import math
from typing import Any

from headrace._arrays.arguments import as_type
from headrace._arrays.indexing import where_v2
from headrace._arrays.joining import concat
from headrace._arrays.sizes import size_along
from headrace._build import convert_to_tensor
from headrace._math.casts import cast, complex, real
from headrace._math.pointwise import cos, rsqrt, sin
from headrace._scopes import name_scope
from headrace._signal.axes import as_double, places, resized
from headrace._signal.fourier import irfft, rfft
from headrace._tensor import Tensor, TensorLike


def _half_sample_delay(length: Any, sign: int, dtype: Any) -> Tensor:
    """What such a shift does to the first `length` bins of a spectrum of twice as many points."""
    angles = places(length) * (sign * math.pi / 2) / as_double(length)
    return complex(cast(cos(angles), dtype), cast(sin(angles), dtype))


def _second(x: Tensor, length: Any) -> Tensor:
    return 2 * real(resized(rfft(x, [2 * length]), length) * _half_sample_delay(length, -1, x.dtype))


def _third(x: Tensor, length: Any) -> Tensor:
    delay = _half_sample_delay(length, 1, x.dtype)
    return resized(irfft(cast(x, delay.dtype) * delay, [2 * length]), length) * as_type(2 * length, x.dtype)


def _orthonormal(length: Any, first: float, dtype: Any) -> Tensor:
    """The scale of each bin. That of the first is `first` times that of the others."""
    weights: Tensor = cast(where_v2(places(length) > 0, as_double(1), first) * rsqrt(as_double(2 * length)), dtype)
    return weights


def dct(
    input: TensorLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Of type 1 to 4. The input is first cut or padded to length `n`. `norm` is None or "ortho"."""
    if axis != -1:
        raise NotImplementedError(f"axis must be -1, but is {axis}")
    if type not in (1, 2, 3, 4) or norm not in ((None,) if type == 1 else (None, "ortho")):
        raise ValueError(f"There is no DCT of type {type} with norm {norm!r}")
    if n is not None and n < 1:
        raise ValueError(f"n must be positive, but is {n}")
    with name_scope(name, "dct", [input]):
        x = convert_to_tensor(input)
        x = x if n is None else resized(x, n)
        length = size_along(x, -1)
        if type == 1:
            if isinstance(length, int) and length < 2:
                raise ValueError("A DCT of type 1 needs two points or more")
            return real(rfft(concat([x, x[..., -2:0:-1]], -1)))
        if type == 3:
            return _third(x * _orthonormal(length, math.sqrt(2), x.dtype) if norm else x, length)
        result: Tensor = _second(x, length) if type == 2 else _second(x, 2 * length)[..., 1::2]
        return result * _orthonormal(length, math.sqrt(0.5) if type == 2 else 1.0, x.dtype) if norm else result


def idct(
    input: TensorLike,
    type: int = 2,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Undoes `dct` of this type; without a norm, only up to a factor."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm, name)
