"""The distributions that are a standard one, moved and stretched."""

import math

from headrace import _dtypes
from headrace._arrays.generators import ones_like, zeros_like
from headrace._arrays.indexing import where_v2
from headrace._arrays.random import random_gamma, random_normal, random_uniform
from headrace._distributions.divergence import RegisterKL
from headrace._distributions.family import Family, another_seed, floats, parameter
from headrace._math import pointwise as m
from headrace._math.clipping import clip_by_value
from headrace._tensor import Tensor, TensorLike

_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


class _Located(Family):
    """Symmetric about `loc`."""

    loc, scale = parameter("_loc"), parameter("_scale")

    def _place(self, loc: Tensor, scale: Tensor) -> None:
        self._loc, self._scale = self._parts = [loc, self._positive(scale, "scale")]

    def _standard(self, x: Tensor) -> Tensor:
        return (x - self._loc) / self._scale

    def _standard_cdf(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        return m.log(self._standard_cdf(z))

    def _cdf(self, x: Tensor) -> Tensor:
        return self._standard_cdf(self._standard(x))

    def _log_cdf(self, x: Tensor) -> Tensor:
        return self._standard_log_cdf(self._standard(x))

    def _survival_function(self, x: Tensor) -> Tensor:
        return self._standard_cdf(-self._standard(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return self._standard_log_cdf(-self._standard(x))

    def _mode(self) -> Tensor:
        return self._for_each(self._loc)

    def _mean(self) -> Tensor:
        return self._mode()


class Normal(_Located):
    def __init__(
        self,
        loc: TensorLike,
        scale: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Normal",
    ) -> None:
        with self._making(locals()):
            self._place(*floats(loc=loc, scale=scale))

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return random_normal(self._sample_sizes(n), dtype=self.dtype, seed=seed) * self._scale + self._loc

    def _log_prob(self, x: Tensor) -> Tensor:
        return -0.5 * m.square(self._standard(x)) - (_LOG_ROOT_TAU + m.log(self._scale))

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return 0.5 * m.erfc(z * -math.sqrt(0.5))

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        # Each formula sees only arguments that suit it, or its gradient would bring in NaN.
        edge = {_dtypes.float64: -30.0, _dtypes.float16: -3.0}.get(z.dtype, -10.0)
        far = m.minimum(z, edge)
        r = 1 / m.square(far)
        series = m.log1p(-r * (1 - 3 * r * (1 - 5 * r * (1 - 7 * r * (1 - 9 * r)))))
        tail = series - 0.5 * m.square(far) - m.log(-far) - _LOG_ROOT_TAU
        lower, upper = m.log(self._standard_cdf(m.maximum(z, edge))), m.log1p(-self._standard_cdf(-m.maximum(z, 0)))
        return where_v2(z > 0, upper, where_v2(z > edge, lower, tail))

    def _quantile(self, p: Tensor) -> Tensor:
        return m.ndtri(p) * self._scale + self._loc

    def _entropy(self) -> Tensor:
        return self._for_each(0.5 + _LOG_ROOT_TAU + m.log(self._scale))

    def _stddev(self) -> Tensor:
        return self._for_each(self._scale)


@RegisterKL(Normal, Normal)
def _between_normals(a: Normal, b: Normal, **_: object) -> Tensor:
    ratio = m.square(a._scale / b._scale)
    return 0.5 * (m.square(b._standard(a._loc)) + (ratio - 1 - m.log(ratio)))


class Laplace(_Located):
    def __init__(
        self,
        loc: TensorLike,
        scale: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Laplace",
    ) -> None:
        with self._making(locals()):
            self._place(*floats(loc=loc, scale=scale))

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        above_minus_one = {_dtypes.float16: 2**-11, _dtypes.float64: 2**-53}.get(self.dtype, 2**-24) - 1
        u = random_uniform(self._sample_sizes(n), above_minus_one, 1.0, self.dtype, seed)
        return self._loc - self._scale * m.sign(u) * m.log1p(-abs(u))

    def _log_prob(self, x: Tensor) -> Tensor:
        return -abs(self._standard(x)) - m.log(2 * self._scale)

    def _standard_cdf(self, z: Tensor) -> Tensor:
        return where_v2(z < 0, 0.5 * m.exp(m.minimum(z, 0)), 1 - 0.5 * m.exp(-m.maximum(z, 0)))

    def _standard_log_cdf(self, z: Tensor) -> Tensor:
        return where_v2(z < 0, z - math.log(2), m.log1p(-0.5 * m.exp(-m.maximum(z, 0))))

    def _entropy(self) -> Tensor:
        return self._for_each(1 + m.log(2 * self._scale))

    def _stddev(self) -> Tensor:
        return self._for_each(math.sqrt(2) * self._scale)


class StudentT(_Located):
    df = parameter("_df")

    def __init__(
        self,
        df: TensorLike,
        loc: TensorLike,
        scale: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "StudentT",
    ) -> None:
        with self._making(locals()):
            df, loc, scale = floats(df=df, loc=loc, scale=scale)
            self._df, self._loc, self._scale = self._parts = [self._positive(df, "df"), loc, scale]

    def _standard(self, x: Tensor) -> Tensor:
        return (x - self._loc) / abs(self._scale)

    def _log_normalizer(self) -> Tensor:
        df = self._df
        return m.log(abs(self._scale)) + 0.5 * m.log(math.pi * df) + m.lgamma(0.5 * df) - m.lgamma(0.5 * (df + 1))

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        chi2 = random_gamma([n], self._for_each(0.5 * self._df), 0.5, self.dtype, another_seed(seed))
        normal = random_normal(self._sample_sizes(n), dtype=self.dtype, seed=seed)
        return normal * m.rsqrt(chi2 / self._df) * self._scale + self._loc

    def _log_prob(self, x: Tensor) -> Tensor:
        return -0.5 * (self._df + 1) * m.log1p(m.square(self._standard(x)) / self._df) - self._log_normalizer()

    def _standard_cdf(self, z: Tensor) -> Tensor:
        # Near the middle the tail's own formula loses its digits, so the mass between -z and z is computed there.
        squares, half = m.square(z), 0.5 * self._df
        near = squares + zeros_like(half) < 1
        x = where_v2(near, squares, self._df) / (squares + self._df)
        mass = m.betainc(where_v2(near, 0.5, half), where_v2(near, half, 0.5), x)
        tail = 0.5 * where_v2(near, 1 - mass, mass)
        return where_v2(z < 0, tail, 1 - tail)

    def _entropy(self) -> Tensor:
        half = 0.5 * (self._df + 1)
        return self._for_each(self._log_normalizer() + half * (m.digamma(half) - m.digamma(0.5 * self._df)))

    def _mean(self) -> Tensor:
        return self._only_where(self._df > 1, self._mode(), "There is no mean unless df > 1")

    def _variance(self) -> Tensor:
        finite = self._df > 2
        variance = where_v2(finite, m.square(self._scale) * self._df / where_v2(finite, self._df - 2, 1), math.inf)
        return self._only_where(self._df > 1, self._for_each(variance), "There is no variance unless df > 1")


class Uniform(Family):
    """From `low` up to `high`, which is left out."""

    low, high = parameter("_low"), parameter("_high")
    _low: Tensor
    _high: Tensor

    def __init__(
        self,
        low: TensorLike = 0.0,
        high: TensorLike = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Uniform",
    ) -> None:
        with self._making(locals()):
            low, high = floats(low=low, high=high)
            self._low = self._checked(low, lambda x: x < high, "low must be less than high")
            self._high, self._parts = high, [self._low, high]

    def range(self, name: str = "range") -> Tensor:
        with self._name_scope(name):
            return self._high - self._low

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return self._low + self.range() * random_uniform(self._sample_sizes(n), dtype=self.dtype, seed=seed)

    def _prob(self, x: Tensor) -> Tensor:
        density = where_v2((x < self._low) | (x >= self._high), 0, ones_like(x) / self.range())
        return where_v2(m.is_nan(x), x, density)

    def _cdf(self, x: Tensor) -> Tensor:
        share: Tensor = clip_by_value((x - self._low) / self.range(), 0, 1)
        return share

    def _entropy(self) -> Tensor:
        return m.log(self.range())

    def _mean(self) -> Tensor:
        return (self._low + self._high) / 2

    def _stddev(self) -> Tensor:
        return self.range() / math.sqrt(12)
