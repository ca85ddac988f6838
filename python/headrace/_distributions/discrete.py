"""Distributions over classes, and over counts of classes."""

from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import as_type
from headrace._arrays.generators import range, sequence_mask, zeros_like
from headrace._arrays.indexing import where_v2
from headrace._arrays.joining import concat
from headrace._arrays.random import multinomial, random_gamma, random_uniform
from headrace._arrays.reordering import transpose
from headrace._arrays.shapes import broadcast_to, reshape, shape, size
from headrace._distributions.base import NOT_REPARAMETERIZED
from headrace._distributions.divergence import RegisterKL
from headrace._distributions.family import Family, VectorFamily, another_seed, floats, parameter
from headrace._distributions.gammas import Concentrated, class_covariance, sums_to_one
from headrace._math import pointwise as m
from headrace._math.reductions import lbeta, reduce_max, reduce_sum
from headrace._math.search import argmax
from headrace._math.segments import unsorted_segment_sum
from headrace._nn.activations import log_softmax, softmax
from headrace._nn.cross_entropy import sparse_softmax_cross_entropy_with_logits
from headrace._tensor import Tensor, TensorLike


def _weighted(weights: Tensor, logs: Tensor) -> Tensor:
    """The product, in which a weight of 0 beats an infinite logarithm, in the gradients too."""
    return weights * where_v2(m.equal(weights, 0) & ~m.is_finite(logs), 0, logs)


class _Odds(Family):
    logits, probs = parameter("_logits"), parameter("_probs")
    _KIND = NOT_REPARAMETERIZED

    def _weigh(self, logits: TensorLike, probs: TensorLike, *, classes: bool) -> None:
        """With `classes`, the last axis lists them. Otherwise each number is the chance of a 1."""
        if (logits is None) == (probs is None):
            raise ValueError("Must pass probs or logits, but not both.")
        if probs is None:
            (self._logits,) = floats(logits=logits)
            self._probs = softmax(self._logits, name="probs") if classes else m.sigmoid(self._logits, name="probs")
        else:
            p = self._checked(floats(probs=probs)[0], lambda p: (p >= 0) & (p <= 1), "probs must lie from 0 to 1")
            self._probs = self._checked(p, sums_to_one, "probs must add up to 1") if classes else p
            self._logits = m.log(self._probs) if classes else m.log(self._probs) - m.log1p(-self._probs)
        self._parts = [reduce_sum(self._logits, -1) if classes else self._logits]


class Bernoulli(_Odds):
    def __init__(
        self,
        logits: TensorLike = None,
        probs: TensorLike = None,
        dtype: Any = _dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Bernoulli",
    ) -> None:
        with self._making(locals(), dtype):
            self._weigh(logits, probs, classes=False)

    def _logs(self) -> tuple[Tensor, Tensor]:
        """Of the chances of 0 and of 1."""
        return -m.softplus(self._logits), -m.softplus(-self._logits)

    def _expected_log_prob(self, other: "Bernoulli") -> Tensor:
        of_zero, of_one = other._logs()
        return _weighted(m.sigmoid(-self._logits), of_zero) + _weighted(m.sigmoid(self._logits), of_one)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return as_type(
            random_uniform(self._sample_sizes(n), dtype=self._probs.dtype, seed=seed) < self._probs, self.dtype
        )

    def _log_prob(self, x: Tensor) -> Tensor:
        x = self._checked(as_type(x, self._logits.dtype), lambda x: m.equal(x * (1 - x), 0), "A sample must be 0 or 1")
        of_zero, of_one = self._logs()
        return _weighted(1 - x, of_zero) + _weighted(x, of_one)

    def _entropy(self) -> Tensor:
        return -self._expected_log_prob(self)

    def _mean(self) -> Tensor:
        return self._for_each(self._probs)

    def _variance(self) -> Tensor:
        return self._probs * (1 - self._probs)

    def _mode(self) -> Tensor:
        return as_type(self._probs > 0.5, self.dtype)


class Categorical(_Odds):
    event_size = parameter("_event_size")

    def __init__(
        self,
        logits: TensorLike = None,
        probs: TensorLike = None,
        dtype: Any = _dtypes.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Categorical",
    ) -> None:
        with self._making(locals(), dtype):
            self._weigh(logits, probs, classes=True)
            self._event_size = shape(self._logits)[-1]

    def _classes(self, x: Tensor) -> Tensor:
        if x.dtype.is_floating:
            x = self._checked(x, lambda x: m.equal(x, m.floor(x)), "A sample must be a whole number")
        return x if x.dtype == _dtypes.int64 else as_type(x, _dtypes.int32)

    def _expected_log_prob(self, other: "Categorical") -> Tensor:
        return reduce_sum(_weighted(softmax(self._logits), log_softmax(other._logits)), -1)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        draws = multinomial(reshape(self._logits, [-1, self._event_size]), n, seed)
        return as_type(reshape(transpose(draws), self._sample_sizes(n)), self.dtype)

    def _log_prob(self, x: Tensor) -> Tensor:
        x = self._classes(x)
        logits = self._logits + zeros_like(x, self._logits.dtype)[..., None]
        return -sparse_softmax_cross_entropy_with_logits(x + zeros_like(logits[..., 0], x.dtype), logits)

    def _cdf(self, x: Tensor) -> Tensor:
        """The chance of a class below `x`, which is left out as in TensorFlow."""
        return reduce_sum(self._probs * sequence_mask(self._classes(x), self._event_size, self._probs.dtype), -1)

    def _entropy(self) -> Tensor:
        return -reduce_sum(_weighted(self._probs, log_softmax(self._logits)), -1)

    def _mode(self) -> Tensor:
        return as_type(argmax(self._logits, -1), self.dtype)


@RegisterKL(Bernoulli, Bernoulli)
@RegisterKL(Categorical, Categorical)
def _between_classes(p: Any, q: Any, **_: object) -> Tensor:
    difference: Tensor = p._expected_log_prob(p) - p._expected_log_prob(q)
    return difference


class _Counts(VectorFamily):
    """How often each class comes up in `total_count` draws."""

    total_count = parameter("_count")
    _KIND = NOT_REPARAMETERIZED

    def _draw_times(self, total_count: TensorLike) -> None:
        self._count = self._whole(as_type(total_count, self._vectors.dtype), "total_count")
        self._parts.append(self._count)

    def _whole(self, x: Tensor, what: str) -> Tensor:
        return self._checked(x, lambda x: m.equal(x, abs(m.floor(x))), f"{what} must be whole, and not negative")

    def _log_orders(self, x: Tensor) -> Tensor:
        """The logarithm of the number of orders in which these counts can come about."""
        x = self._whole(x, "Counts")
        x = self._checked(x, lambda x: m.equal(reduce_sum(x, -1), self._count), "Counts must add up to total_count")
        return m.lgamma(self._count + 1) - reduce_sum(m.lgamma(x + 1), -1)

    def _tally(self, logits: Tensor, n: Tensor, seed: int | None) -> Tensor:
        """Every row draws as often as the one that draws most, and its surplus is not counted."""
        sizes, classes = self._sample_sizes(n), self.event_shape_tensor()
        counts = reshape(broadcast_to(as_type(self._count, _dtypes.int32), sizes), [-1])
        most, rows = m.maximum(reduce_max(counts), 0), size(counts)
        logits = reshape(broadcast_to(logits, concat([sizes, classes], 0)), [rows, classes[0]])
        cells = multinomial(logits, most, seed, output_dtype=_dtypes.int32) + range(rows)[:, None] * classes[0]
        tally = unsorted_segment_sum(sequence_mask(counts, most, _dtypes.int32), cells, size(logits))
        return reshape(as_type(tally, self.dtype), concat([sizes, classes], 0))

    def _shares(self) -> Tensor:
        raise NotImplementedError

    def _spread(self) -> Tensor:
        """The covariance, as a multiple of that of one draw."""
        return self._count

    def _mean(self) -> Tensor:
        return self._count[..., None] * self._shares()

    def _variance(self) -> Tensor:
        p = self._shares()
        return self._spread()[..., None] * p * (1 - p)

    def _covariance(self) -> Tensor:
        return self._spread()[..., None, None] * class_covariance(self._shares())


class Multinomial(_Odds, _Counts):
    def __init__(
        self,
        total_count: TensorLike,
        logits: TensorLike = None,
        probs: TensorLike = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Multinomial",
    ) -> None:
        with self._making(locals()):
            self._weigh(logits, probs, classes=True)
            self._vectors = self._logits
            self._draw_times(total_count)

    def _shares(self) -> Tensor:
        return self._probs

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        return self._tally(self._logits, n, seed)

    def _log_prob(self, x: Tensor) -> Tensor:
        return reduce_sum(_weighted(x, log_softmax(self._logits)), -1) + self._log_orders(x)


class DirichletMultinomial(Concentrated, _Counts):
    def __init__(
        self,
        total_count: TensorLike,
        concentration: TensorLike,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "DirichletMultinomial",
    ) -> None:
        with self._making(locals()):
            self._concentrate(*floats(concentration=concentration))
            self._draw_times(total_count)

    def _spread(self) -> Tensor:
        return self._count * (self._count + self._total) / (1 + self._total)

    def _sample_n(self, n: Tensor, seed: int | None = None) -> Tensor:
        concentration = self._vectors + zeros_like(self._count)[..., None]
        return self._tally(m.log(random_gamma([n], concentration, dtype=self.dtype, seed=seed)), n, another_seed(seed))

    def _log_prob(self, x: Tensor) -> Tensor:
        return lbeta(self._vectors + x) - lbeta(self._vectors) + self._log_orders(x)
