"""Metrics of a classifier that chooses among many classes."""

from collections.abc import Callable

from headrace import _dtypes
from headrace._build import convert_to_tensor, op
from headrace._math.casts import cast
from headrace._math.reductions import reduce_any, reduce_mean, reduce_sum
from headrace._math.search import top_k
from headrace._math.segments import confusion_matrix
from headrace._metrics.totals import Collections, Metric, ratio, report, running_total, weights_for
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike
from headrace._variables.scope import variable_scope


def _flat(labels: TensorLike, predictions: TensorLike, weights: TensorLike) -> tuple[Tensor, Tensor, Tensor]:
    truth, guess = (op("Reshape", cast(x, _dtypes.int64), [-1]) for x in (labels, predictions))
    guess.shape.assert_is_compatible_with(truth.shape)
    return truth, guess, weights_for(truth, None if weights is None else op("Reshape", weights, [-1]))


def mean_per_class_accuracy(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The update gives the accuracy of each class. A class that no label has counts as 0."""
    with variable_scope(name, "mean_accuracy", [labels, predictions, weights]):
        truth, guess, each = _flat(labels, predictions, weights)
        right = each * cast(op("Equal", truth, guess), _dtypes.float32)
        total, count = (
            running_total(label, op("UnsortedSegmentSum", amounts, truth, num_classes), [num_classes])
            for label, amounts in (("total", each), ("count", right))
        )
        return report(
            lambda *totals: reduce_mean(ratio(*totals)), [count, total], metrics_collections, updates_collections, ratio
        )


def mean_iou(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """Intersection over union, averaged over the classes that occur. The update gives the confusion matrix."""

    def formula(matrix: Tensor) -> Tensor:
        counts = cast(matrix, _dtypes.float32)
        both = op("DiagPart", counts)
        either = reduce_sum(counts, 0) + reduce_sum(counts, 1) - both
        return ratio(reduce_sum(ratio(both, either)), reduce_sum(cast(either > 0, _dtypes.float32)))

    with variable_scope(name, "mean_iou", [labels, predictions, weights]):
        truth, guess, each = _flat(labels, predictions, weights)
        batch = confusion_matrix(truth, guess, num_classes, dtype=_dtypes.float64, weights=cast(each, _dtypes.float64))
        total = running_total("total_confusion_matrix", batch, [num_classes, num_classes])
        return report(formula, [total], metrics_collections, updates_collections, lambda matrix: matrix)


def _matches(labels: TensorLike, scores: Tensor, k: int, class_id: int | None) -> tuple[Tensor, Tensor, Tensor]:
    """For each example, how many of the best `k` classes are labels, how many are not, and how many labels are left."""
    best = cast(top_k(scores, k)[1], _dtypes.int64)
    rows = op("ConcatV2", [op("Shape", best)[:-1], [-1]], 0)
    truth = op("Reshape", cast(labels, _dtypes.int64), rows)
    same = op("Equal", truth[..., None], truth[..., None, :])
    is_first = op("Equal", reduce_sum(op("MatrixBandPart", cast(same, _dtypes.int32), -1, 0), -1), 1)
    is_hit = reduce_any(op("Equal", best[..., None], truth[..., None, :]), -1)

    def number(mask: Tensor, classes: Tensor) -> Tensor:
        counted = mask if class_id is None else mask & op("Equal", classes, class_id)
        return reduce_sum(cast(counted, _dtypes.float64), -1)

    hits = number(is_hit, best)
    return hits, number(~is_hit, best), number(is_first, truth) - hits


def _at_k(kind: str) -> Callable[..., Metric]:
    def metric(
        labels: TensorLike,
        predictions: TensorLike,
        k: int,
        class_id: int | None = None,
        weights: TensorLike = None,
        metrics_collections: Collections = None,
        updates_collections: Collections = None,
        name: str | None = None,
    ) -> Metric:
        """Takes a score for each class, and one label or a row of labels. It is NaN until something is counted."""
        suffix = f"_at_{k}" if class_id is None else f"_at_{k}_class{class_id}"
        with name_scope(name, kind + suffix, [labels, predictions, weights]):
            hits, wrong, missed = _matches(labels, convert_to_tensor(predictions), k, class_id)
            each = cast(weights_for(hits, weights), _dtypes.float64)
            other, misses = ("false_positive", wrong) if kind == "precision" else ("false_negative", missed)
            totals = [
                running_total(label + suffix, reduce_sum(counts * each))
                for label, counts in (("true_positive", hits), (other, misses))
            ]
            return report(lambda good, bad: good / (good + bad), totals, metrics_collections, updates_collections)

    metric.__name__ = metric.__qualname__ = f"{kind}_at_k"
    return metric


precision_at_k = sparse_precision_at_k = _at_k("precision")
recall_at_k = _at_k("recall")
