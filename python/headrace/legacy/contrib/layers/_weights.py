"""Initializers and regularizers."""

import numbers
from collections.abc import Callable, Iterable
from typing import Any

import headrace as tf

__all__ = [
    "apply_regularization", "l1_l2_regularizer", "l1_regularizer", "l2_regularizer", "sum_regularizer",
    "variance_scaling_initializer", "xavier_initializer", "xavier_initializer_conv2d",
]  # fmt: skip

_Regularizer = Callable[..., tf.Tensor | None]

# contrib makes up for the truncation by a round 1.3, where `tf.variance_scaling_initializer` divides by this variance.
_TRUNCATION = 1.3 * 0.87962566103423978**2


def variance_scaling_initializer(
    factor: float = 2.0, mode: str = "FAN_IN", uniform: bool = False, seed: int | None = None, dtype: Any = tf.float32
) -> tf.initializers.Initializer:
    if mode not in ("FAN_IN", "FAN_OUT", "FAN_AVG"):
        raise TypeError(f"mode must be 'FAN_IN', 'FAN_OUT' or 'FAN_AVG', not {mode!r}")
    if factor == 0:
        return tf.zeros_initializer(dtype)
    scale, distribution = (factor, "uniform") if uniform else (factor * _TRUNCATION, "truncated_normal")
    return tf.variance_scaling_initializer(scale, mode.lower(), distribution, seed, dtype)


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: Any = tf.float32
) -> tf.initializers.Initializer:
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


xavier_initializer_conv2d = xavier_initializer


def _scaled(kind: str, measure: Callable[[Any], tf.Tensor], scale: Any, scope: str | None) -> _Regularizer:
    if isinstance(scale, numbers.Real) and scale < 0:
        raise ValueError(f"A regularizer's scale cannot be negative, but is {scale}")

    def penalty(weights: Any, name: str | None = None) -> tf.Tensor | None:  # noqa: ARG001 - `scope` names it
        if isinstance(scale, numbers.Real) and scale == 0:
            return None
        with tf.name_scope(scope, kind, [weights]) as whole:
            return tf.multiply(tf.convert_to_tensor(scale, weights.dtype, "scale"), measure(weights), whole)

    return penalty


def l1_regularizer(scale: Any, scope: str | None = None) -> _Regularizer:
    return _scaled("l1_regularizer", lambda weights: tf.reduce_sum(tf.abs(weights)), scale, scope)


def l2_regularizer(scale: Any, scope: str | None = None) -> _Regularizer:
    """`scale` times half the sum of squares."""
    return _scaled("l2_regularizer", tf.nn.l2_loss, scale, scope)


def sum_regularizer(regularizer_list: Iterable[_Regularizer | None], scope: str | None = None) -> _Regularizer | None:
    regularizers = [each for each in regularizer_list if each is not None]

    def penalty(weights: Any) -> tf.Tensor | None:
        with tf.name_scope(scope, "sum_regularizer", [weights]) as whole:
            terms = [term for each in regularizers if (term := each(weights)) is not None]
            return tf.add_n(terms, whole) if terms else None

    return penalty if regularizers else None


def l1_l2_regularizer(scale_l1: Any = 1.0, scale_l2: Any = 1.0, scope: str | None = None) -> _Regularizer | None:
    return sum_regularizer([l1_regularizer(scale_l1), l2_regularizer(scale_l2)], scope or "l1_l2_regularizer")


def apply_regularization(regularizer: _Regularizer, weights_list: Iterable[Any] | None = None) -> tf.Tensor:
    """The total penalty of these, by default of the collection WEIGHTS. It joins REGULARIZATION_LOSSES."""
    weights = list(weights_list or tf.get_collection(tf.GraphKeys.WEIGHTS))
    if not weights:
        raise ValueError("No weights to regularize.")
    with tf.name_scope("get_regularization_penalty", values=weights) as scope:
        terms = [term for each in weights if (term := regularizer(each)) is not None]
        total = tf.add_n(terms or [tf.constant(0.0)], scope)
    tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, total)
    return total
