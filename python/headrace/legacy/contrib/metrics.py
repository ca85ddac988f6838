"""`tf.contrib.metrics`: those of `tf.metrics`, but with the predictions before the labels."""

from collections.abc import Callable, Mapping
from typing import Any

import headrace as tf

__all__ = [
    "accuracy", "aggregate_metric_map", "streaming_accuracy", "streaming_auc", "streaming_mean",
    "streaming_mean_absolute_error", "streaming_mean_iou", "streaming_mean_squared_error", "streaming_mean_tensor",
    "streaming_precision", "streaming_recall", "streaming_root_mean_squared_error",
]  # fmt: skip


def _swapped(metric: Callable[..., Any]) -> Callable[..., Any]:
    return lambda predictions, labels, *args, **kwargs: metric(labels, predictions, *args, **kwargs)


streaming_mean, streaming_mean_tensor = tf.metrics.mean, tf.metrics.mean_tensor
streaming_accuracy = _swapped(tf.metrics.accuracy)
streaming_auc = _swapped(tf.metrics.auc)
streaming_mean_absolute_error = _swapped(tf.metrics.mean_absolute_error)
streaming_mean_iou = _swapped(tf.metrics.mean_iou)
streaming_mean_squared_error = _swapped(tf.metrics.mean_squared_error)
streaming_precision = _swapped(tf.metrics.precision)
streaming_recall = _swapped(tf.metrics.recall)
streaming_root_mean_squared_error = _swapped(tf.metrics.root_mean_squared_error)


def accuracy(predictions: Any, labels: Any, weights: Any = None, name: str | None = None) -> tf.Tensor:
    """Of one batch."""
    with tf.name_scope(name, "accuracy", [predictions, labels]):
        right = tf.cast(tf.equal(predictions, labels), tf.float32)
        counted = tf.ones_like(right) * (1.0 if weights is None else tf.cast(weights, tf.float32))
        return tf.reduce_sum(right * counted) / tf.reduce_sum(counted)


def aggregate_metric_map(names_to_tuples: Mapping[str, tuple[Any, Any]]) -> tuple[dict[str, Any], ...]:
    """The values by name, and the updates by name."""
    return tuple({name: pair[place] for name, pair in names_to_tuples.items()} for place in (0, 1))
