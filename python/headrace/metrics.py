"""Metrics over many batches. Each gives its value so far, and an update that adds a batch to local variables."""

from headrace import _missing
from headrace._metrics.binary import (
    auc,
    false_negatives,
    false_negatives_at_thresholds,
    false_positives,
    false_positives_at_thresholds,
    precision,
    precision_at_thresholds,
    recall,
    recall_at_thresholds,
    true_negatives,
    true_negatives_at_thresholds,
    true_positives,
    true_positives_at_thresholds,
)
from headrace._metrics.classes import (
    mean_iou,
    mean_per_class_accuracy,
    precision_at_k,
    recall_at_k,
    sparse_precision_at_k,
)
from headrace._metrics.means import (
    accuracy,
    mean,
    mean_absolute_error,
    mean_cosine_distance,
    mean_relative_error,
    mean_squared_error,
    mean_tensor,
    percentage_below,
    root_mean_squared_error,
)

__all__ = [
    "accuracy", "auc", "false_negatives", "false_negatives_at_thresholds", "false_positives",
    "false_positives_at_thresholds", "mean", "mean_absolute_error", "mean_cosine_distance", "mean_iou",
    "mean_per_class_accuracy", "mean_relative_error", "mean_squared_error", "mean_tensor", "percentage_below",
    "precision", "precision_at_k", "precision_at_thresholds", "recall", "recall_at_k", "recall_at_thresholds",
    "root_mean_squared_error", "sparse_precision_at_k", "true_negatives", "true_negatives_at_thresholds",
    "true_positives", "true_positives_at_thresholds",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
