"""`tf.contrib.seq2seq`: its loss."""

from collections.abc import Callable
from typing import Any

import headrace as tf

__all__ = ["sequence_loss"]


def sequence_loss(
    logits: Any, targets: Any, weights: Any, average_across_timesteps: bool = True, average_across_batch: bool = True,
    sum_over_timesteps: bool = False, sum_over_batch: bool = False,
    softmax_loss_function: Callable[..., tf.Tensor] | None = None, name: str | None = None,
) -> tf.Tensor:  # fmt: skip
    """The weighted cross entropy of [batch, time, classes], reduced over the axes that are chosen.

    An average divides by the sum of the weights, and a "sum" by the count of those that are not zero.
    """
    averaged = [axis for axis, chosen in enumerate([average_across_batch, average_across_timesteps]) if chosen]
    summed = [axis for axis, chosen in enumerate([sum_over_batch, sum_over_timesteps]) if chosen]
    if averaged and summed:
        raise ValueError("With sum_over_batch or sum_over_timesteps, both average_across_* must be False")
    measure = softmax_loss_function or tf.nn.sparse_softmax_cross_entropy_with_logits
    with tf.name_scope(name, "sequence_loss", [logits, targets, weights]):
        logits, weights = tf.convert_to_tensor(logits), tf.convert_to_tensor(weights)
        logits.shape.assert_has_rank(3)
        rows = tf.reshape(logits, [-1, tf.shape(logits)[2]])
        losses: tf.Tensor = tf.reshape(measure(labels=tf.reshape(targets, [-1]), logits=rows), tf.shape(logits)[:2])
        losses *= weights
        if not averaged and not summed:
            return losses
        counted = weights if averaged else tf.cast(tf.not_equal(weights, 0), losses.dtype)
        return tf.div_no_nan(tf.reduce_sum(losses, averaged or summed), tf.reduce_sum(counted, averaged or summed))
