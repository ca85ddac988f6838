"""`tf.contrib.losses`: those of `tf.losses`, but with the predictions before the labels."""

from collections.abc import Callable
from typing import Any

import headrace as tf
from headrace.losses import add_loss, get_losses, get_regularization_losses, get_total_loss

__all__ = [
    "absolute_difference", "add_loss", "compute_weighted_loss", "get_losses", "get_regularization_losses",
    "get_total_loss", "log_loss", "mean_squared_error", "sigmoid_cross_entropy", "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]  # fmt: skip


def _by_example(weights: Any, like: Any, fewer_axes: int = 0) -> tf.Tensor:
    """Here weights of a lower rank than the losses go with their first axes."""
    shaped, rank = tf.convert_to_tensor(weights), tf.convert_to_tensor(like).shape.rank
    while shaped.shape.rank and rank is not None and shaped.shape.rank < rank - fewer_axes:
        shaped = tf.expand_dims(shaped, -1)
    return shaped


def compute_weighted_loss(losses: Any, weights: Any = 1.0, scope: str | None = None) -> tf.Tensor:
    return tf.losses.compute_weighted_loss(losses, _by_example(weights, losses), scope)


def _of_predictions(loss: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    def swapped(predictions: Any, labels: Any = None, weights: Any = 1.0, *args: Any, **kwargs: Any) -> tf.Tensor:
        return loss(labels, predictions, _by_example(weights, predictions), *args, **kwargs)

    return swapped


absolute_difference = _of_predictions(tf.losses.absolute_difference)
log_loss = _of_predictions(tf.losses.log_loss)
mean_squared_error = _of_predictions(tf.losses.mean_squared_error)


def sigmoid_cross_entropy(
    logits: Any, multi_class_labels: Any, weights: Any = 1.0, label_smoothing: float = 0, scope: str | None = None
) -> tf.Tensor:
    weights = _by_example(weights, logits)
    return tf.losses.sigmoid_cross_entropy(multi_class_labels, logits, weights, label_smoothing, scope)


def softmax_cross_entropy(
    logits: Any, onehot_labels: Any, weights: Any = 1.0, label_smoothing: float = 0, scope: str | None = None
) -> tf.Tensor:
    weights = _by_example(weights, logits, 1)
    return tf.losses.softmax_cross_entropy(onehot_labels, logits, weights, label_smoothing, scope)


def sparse_softmax_cross_entropy(logits: Any, labels: Any, weights: Any = 1.0, scope: str | None = None) -> tf.Tensor:
    return tf.losses.sparse_softmax_cross_entropy(labels, logits, weights, scope)
