"""Metrics of a classifier that says yes or no."""

import contextlib
from collections.abc import Callable, Sequence

from headrace import _dtypes
from headrace._build import node, op
from headrace._math.casts import cast
from headrace._math.reductions import reduce_all, reduce_sum
from headrace._metrics.totals import Collections, Metric, Total, aligned, ratio, report, running_total, weights_for
from headrace._scopes import control_dependencies
from headrace._tensor import Tensor, TensorLike
from headrace._variables.scope import variable_scope

# The label and the prediction of each outcome.
_OUTCOMES = {
    "true_positives": (True, True),
    "false_negatives": (True, False),
    "true_negatives": (False, False),
    "false_positives": (False, True),
}


def _is(outcome: str, truth: Tensor, guess: Tensor) -> Tensor:
    label, prediction = _OUTCOMES[outcome]
    return op("Cast", op("Equal", truth, label) & op("Equal", guess, prediction), DstT=_dtypes.float32)


def _count(outcome: str, labels: TensorLike, predictions: TensorLike, weights: TensorLike) -> Total:
    truth, guess = aligned(cast(labels, _dtypes.bool), cast(predictions, _dtypes.bool))
    return running_total("count", reduce_sum(_is(outcome, truth, guess) * weights_for(guess, weights)))


def _counts_at(
    thresholds: Sequence[float],
    outcomes: Sequence[str],
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike,
) -> list[Total]:
    """For each outcome a vector of counts, where a prediction is yes if it is above the threshold."""
    truth, scores = aligned(cast(labels, _dtypes.bool), cast(predictions, _dtypes.float32))
    in_range = reduce_all((scores >= 0) & (scores <= 1))
    with control_dependencies([node("Assert", in_range, ["predictions must be in [0, 1]", scores])]):
        truth, scores, each = (op("Reshape", x, [1, -1]) for x in (truth, scores, weights_for(scores, weights)))
    guess = scores > [[float(threshold)] for threshold in thresholds]
    return [running_total(name, reduce_sum(_is(name, truth, guess) * each, 1), [len(thresholds)]) for name in outcomes]


def _share(hits: Tensor, misses: Tensor | None = None) -> Tensor:
    return hits if misses is None else ratio(hits, hits + misses)


def _metric(kind: str, *outcomes: str) -> tuple[Callable[..., Metric], Callable[..., Metric]]:
    """The count of one outcome, or the share of the first among two: of yes or no, and of scores at thresholds."""
    is_count = len(outcomes) == 1

    def plain(
        labels: TensorLike,
        predictions: TensorLike,
        weights: TensorLike = None,
        metrics_collections: Collections = None,
        updates_collections: Collections = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, kind, [labels, predictions, weights]):
            totals = []
            for outcome in outcomes:
                with contextlib.nullcontext() if is_count else variable_scope(None, outcome):
                    totals.append(_count(outcome, labels, predictions, weights))
            return report(_share, totals, metrics_collections, updates_collections)

    def at_thresholds(
        labels: TensorLike,
        predictions: TensorLike,
        thresholds: Sequence[float],
        weights: TensorLike = None,
        metrics_collections: Collections = None,
        updates_collections: Collections = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, kind if is_count else f"{kind}_at_thresholds", [labels, predictions, weights]):
            totals = _counts_at(thresholds, outcomes, labels, predictions, weights)
            return report(_share, totals, metrics_collections, updates_collections)

    plain.__name__ = plain.__qualname__ = kind
    at_thresholds.__name__ = at_thresholds.__qualname__ = f"{kind}_at_thresholds"
    return plain, at_thresholds


true_positives, true_positives_at_thresholds = _metric("true_positives", "true_positives")
false_negatives, false_negatives_at_thresholds = _metric("false_negatives", "false_negatives")
true_negatives, true_negatives_at_thresholds = _metric("true_negatives", "true_negatives")
false_positives, false_positives_at_thresholds = _metric("false_positives", "false_positives")
precision, precision_at_thresholds = _metric("precision", "true_positives", "false_positives")
recall, recall_at_thresholds = _metric("recall", "true_positives", "false_negatives")

# The height of a strip under a curve, given those of its two sides.
_HEIGHTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "trapezoidal": lambda a, b: (a + b) / 2,
    "careful_interpolation": lambda a, b: (a + b) / 2,
    "minoring": lambda a, b: op("Minimum", a, b),
    "majoring": lambda a, b: op("Maximum", a, b),
}


def _interpolated_area(tp: Tensor, fn: Tensor, fp: Tensor) -> Tensor:
    """Under the precision-recall curve, if the counts are linear between thresholds (Davis and Goadrich, 2006)."""
    said, gained = tp + fp, tp[:-1] - tp[1:]
    slope = ratio(gained, said[:-1] - said[1:])
    growth = op("Select", said[1:] > 0, ratio(said[:-1], said[1:]), op("OnesLike", slope))
    return reduce_sum(ratio(slope * (gained + (tp[1:] - slope * said[1:]) * op("Log", growth)), (tp + fn)[1:]))


def auc(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    num_thresholds: int = 200,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Sequence[float] | None = None,
) -> Metric:
    """The area under the "ROC" or the "PR" curve, sampled at 0, at 1 and at thresholds between them."""
    if curve not in ("ROC", "PR"):
        raise ValueError(f"curve must be 'ROC' or 'PR', not {curve!r}")
    if summation_method not in _HEIGHTS:
        raise ValueError(f"summation_method must be one of {list(_HEIGHTS)}, not {summation_method!r}")
    if thresholds is None:
        thresholds = [step / (num_thresholds - 1) for step in range(1, num_thresholds - 1)]

    def area(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
        if curve == "PR" and summation_method == "careful_interpolation":
            return _interpolated_area(tp, fn, fp)
        tiny = 1e-6  # with nothing counted, recall and precision are 1
        found = (tp + tiny) / (tp + fn + tiny)
        x, y = (fp / (fp + tn + tiny), found) if curve == "ROC" else (found, (tp + tiny) / (tp + fp + tiny))
        return reduce_sum((x[:-1] - x[1:]) * _HEIGHTS[summation_method](y[:-1], y[1:]))

    with variable_scope(name, "auc", [labels, predictions, weights]):
        totals = _counts_at([-1e-7, *sorted(thresholds), 1 + 1e-7], list(_OUTCOMES), labels, predictions, weights)
        return report(area, totals, metrics_collections, updates_collections)
