"""`tf.contrib.distributions`: those of `tf.distributions`, and the diagonal normal of autoencoders and policies."""

from typing import Any

import headrace as tf
from headrace.distributions import *  # noqa: F403

__all__ = ["MultivariateNormalDiag"]
__all__ += tf.distributions.__all__


class MultivariateNormalDiag(tf.distributions.Distribution):
    """Independent normals along the last axis. Their deviations are `scale_diag` plus the multiplier, or else 1."""

    def __init__(
        self, loc: Any = None, scale_diag: Any = None, scale_identity_multiplier: Any = None,
        validate_args: bool = False, allow_nan_stats: bool = True, name: str = "MultivariateNormalDiag",
    ) -> None:  # fmt: skip
        parameters = dict(locals())
        if loc is None and scale_diag is None:
            raise ValueError("The size of an event must follow from loc or scale_diag")
        self.loc = tf.zeros_like(scale_diag) if loc is None else tf.convert_to_tensor(loc)
        terms = [] if scale_diag is None else [tf.convert_to_tensor(scale_diag, self.loc.dtype)]
        if scale_identity_multiplier is not None:
            terms.append(tf.convert_to_tensor(scale_identity_multiplier, self.loc.dtype)[..., None])
        scale = sum(terms, tf.zeros_like(self.loc)) if terms else tf.ones_like(self.loc)
        self._each = tf.distributions.Normal(self.loc, tf.abs(scale), validate_args, allow_nan_stats)
        kind = tf.distributions.FULLY_REPARAMETERIZED
        super().__init__(self.loc.dtype, kind, validate_args, allow_nan_stats, parameters, [self.loc], name)

    def _batch_shape(self) -> tf.TensorShape:
        return self._each.batch_shape[:-1]

    def _event_shape(self) -> tf.TensorShape:
        return self._each.batch_shape[-1:]

    def _batch_shape_tensor(self) -> tf.Tensor:
        return self._each.batch_shape_tensor()[:-1]

    def _event_shape_tensor(self) -> tf.Tensor:
        return self._each.batch_shape_tensor()[-1:]

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return self._each.sample(n, seed)

    def _log_prob(self, value: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self._each.log_prob(value), -1)

    def _entropy(self) -> tf.Tensor:
        return tf.reduce_sum(self._each.entropy(), -1)

    def _mean(self) -> tf.Tensor:
        return self._each.mean()

    _mode = _mean

    def _stddev(self) -> tf.Tensor:
        return self._each.stddev()

    def _covariance(self) -> tf.Tensor:
        return tf.matrix_diag(self._each.variance())


@tf.distributions.RegisterKL(MultivariateNormalDiag, MultivariateNormalDiag)
def _divergence(a: MultivariateNormalDiag, b: MultivariateNormalDiag, name: str | None = None) -> tf.Tensor:
    return tf.reduce_sum(a._each.kl_divergence(b._each), -1, name=name)
