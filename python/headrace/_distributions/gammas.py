"""The gamma distribution, and those that are made from it."""

from typing import Any

from headrace._arrays.generators import ones_like, zeros_like
from headrace._arrays.matrices import matrix_set_diag
from headrace._arrays.random import random_gamma, random_uniform
from headrace._distributions.divergence import RegisterKL
from headrace._distributions.family import Family, VectorFamily, another_seed, floats, parameter
from headrace._math import pointwise as m
from headrace._math.reductions import lbeta, reduce_all, reduce_sum
from headrace._tensor import Tensor, TensorLike


def class_covariance(p: Tensor) -> Tensor:
    """That of a one-hot vector, whose class is drawn with these probabilities."""
    return matrix_set_diag(-p[..., :, None] * p[..., None, :], p * (1 - p))


class Gamma(Family):
    concentration, rate = parameter("_concentration"), parameter("_rate")

    def __init__(
        self,
        concentration: TensorLike,
        rate: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Gamma",
    ) -> None:
        with self._making(locals()):
            self._place(*floats(concentration=concentration, rate=rate))

    def _place(self, concentration: Tensor, rate: Tensor) -> None:
        self._parts = [self._positive(concentration, "concentration"), self._positive(rate, "rate")]
        self._concentration, self._rate = self._parts

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return random_gamma([n], self._concentration, self._rate, self.dtype, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        a, x = self._concentration, self._positive(x, "A sample")
        return m.xlogy(a - 1, x) - self._rate * x - (m.lgamma(a) - a * m.log(self._rate))

    def _cdf(self, x: Tensor) -> Tensor:
        return m.igamma(self._concentration, self._rate * self._positive(x, "A sample"))

    def _entropy(self) -> Tensor:
        a = self._concentration
        return a - m.log(self._rate) + m.lgamma(a) + (1 - a) * m.digamma(a)

    def _mean(self) -> Tensor:
        return self._concentration / self._rate

    def _variance(self) -> Tensor:
        return self._concentration / m.square(self._rate)

    def _mode(self) -> Tensor:
        a = self._concentration
        return self._only_where(a > 1, (a - 1) / self._rate, "There is no mode unless concentration > 1")


@RegisterKL(Gamma, Gamma)
def _between_gammas(p: Gamma, q: Gamma, **_: object) -> Tensor:
    a, b, ratio = p._concentration, q._concentration, q._rate / p._rate
    return (a - b) * m.digamma(a) + m.lgamma(b) - m.lgamma(a) - b * m.log(ratio) + a * (ratio - 1)


class Exponential(Gamma):
    def __init__(
        self, rate: TensorLike, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "Exponential"
    ) -> None:
        with self._making(locals()):
            (rate,) = floats(rate=rate)
            self._place(ones_like(rate), rate)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        u = random_uniform(self._sample_sizes(n), dtype=self.dtype, seed=seed)
        return -m.log(m.maximum(u, 2.0**-24 if self.dtype.size < 8 else 2.0**-53)) / self._rate

    def _cdf(self, x: Tensor) -> Tensor:
        return -m.expm1(self._log_survival_function(x))

    def _log_survival_function(self, x: Tensor) -> Tensor:
        return -self._rate * self._positive(x, "A sample")


class Beta(Family):
    concentration1, concentration0 = parameter("_a"), parameter("_b")
    total_concentration = parameter("_total")

    def __init__(
        self,
        concentration1: TensorLike = None,
        concentration0: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Beta",
    ) -> None:
        with self._making(locals()):
            both = floats(concentration1=concentration1, concentration0=concentration0)
            self._a, self._b = (self._positive(x, "A concentration") for x in both)
            self._total = self._a + self._b
            self._parts = [self._total]

    def _within(self, x: Tensor) -> Tensor:
        return self._checked(x, lambda x: (x > 0) & (x < 1), "A sample must lie between 0 and 1")

    def _log_normalizer(self) -> Tensor:
        return m.lgamma(self._a) + m.lgamma(self._b) - m.lgamma(self._total)

    def _expected_log_prob(self, other: "Beta") -> Tensor:
        """Of this one's samples, under `other`."""
        logs = (other._a - 1) * m.digamma(self._a) + (other._b - 1) * m.digamma(self._b)
        return logs - (other._total - 2) * m.digamma(self._total) - other._log_normalizer()

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        x = random_gamma([n], self._for_each(self._a), dtype=self.dtype, seed=seed)
        return x / (x + random_gamma([n], self._for_each(self._b), dtype=self.dtype, seed=another_seed(seed)))

    def _log_prob(self, x: Tensor) -> Tensor:
        x = self._within(x)
        return m.xlogy(self._a - 1, x) + m.xlog1py(self._b - 1, -x) - self._log_normalizer()

    def _cdf(self, x: Tensor) -> Tensor:
        zeros = zeros_like(self._total + x)  # TensorFlow's op broadcasts only scalars
        return m.betainc(self._a + zeros, self._b + zeros, self._within(x) + zeros)

    def _entropy(self) -> Tensor:
        return -self._expected_log_prob(self)

    def _mean(self) -> Tensor:
        return self._a / self._total

    def _variance(self) -> Tensor:
        return self._a * self._b / (m.square(self._total) * (self._total + 1))

    def _mode(self) -> Tensor:
        mode = (self._a - 1) / (self._total - 2)
        return self._only_where((self._a > 1) & (self._b > 1), mode, "There is no mode unless concentrations are > 1")


class Concentrated(VectorFamily):
    """Has the parameters of a Dirichlet distribution."""

    concentration, total_concentration = parameter("_vectors"), parameter("_total")

    def _concentrate(self, concentration: Tensor) -> None:
        concentration.shape.with_rank_at_least(1)
        self._vectors = self._positive(concentration, "concentration")
        self._total = reduce_sum(self._vectors, -1)
        self._parts = [self._total]

    def _shares(self) -> Tensor:
        return self._vectors / self._total[..., None]


class Dirichlet(Concentrated):
    def __init__(
        self,
        concentration: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Dirichlet",
    ) -> None:
        with self._making(locals()):
            self._concentrate(*floats(concentration=concentration))

    def _expected_log_prob(self, other: "Dirichlet") -> Tensor:
        logs = m.digamma(self._vectors) - m.digamma(self._total)[..., None]
        return reduce_sum((other._vectors - 1) * logs, -1) - lbeta(other._vectors)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        x = random_gamma([n], self._vectors, dtype=self.dtype, seed=seed)
        return x / reduce_sum(x, -1, keepdims=True)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = self._checked(self._positive(x, "A sample"), sums_to_one, "A sample must add up to 1")
        return reduce_sum(m.xlogy(self._vectors - 1, x), -1) - lbeta(self._vectors)

    def _entropy(self) -> Tensor:
        return -self._expected_log_prob(self)

    def _mean(self) -> Tensor:
        return self._shares()

    def _variance(self) -> Tensor:
        p = self._shares()
        return p * (1 - p) / (self._total[..., None] + 1)

    def _covariance(self) -> Tensor:
        return class_covariance(self._shares()) / (self._total[..., None, None] + 1)

    def _mode(self) -> Tensor:
        excess = self._vectors - 1
        mode = excess / reduce_sum(excess, -1, keepdims=True)
        defined = reduce_all(excess > 0, -1, keepdims=True)
        return self._only_where(defined, mode, "There is no mode unless concentrations are > 1")


def sums_to_one(x: Tensor) -> Tensor:
    return abs(reduce_sum(x, -1) - 1) < {2: 1e-2, 4: 1e-5}.get(x.dtype.size, 1e-13)


@RegisterKL(Beta, Beta)
@RegisterKL(Dirichlet, Dirichlet)
def _between_shares(p: Any, q: Any, **_: object) -> Tensor:
    difference: Tensor = p._expected_log_prob(p) - p._expected_log_prob(q)
    return difference
