"""Metrics that are weighted means."""

from collections.abc import Callable

from headrace import _dtypes
from headrace._build import convert_to_tensor, op
from headrace._math.casts import cast
from headrace._math.reductions import reduce_sum
from headrace._metrics.totals import Collections, Metric, aligned, ratio, report, running_total, weights_for
from headrace._tensor import Tensor, TensorLike
from headrace._variables.scope import variable_scope


def _mean_of(
    values: TensorLike,
    weights: TensorLike,
    name: str | None,
    *collections: Collections,
    then: Callable[[Tensor], Tensor] = lambda mean: mean,
) -> Metric:
    with variable_scope(name, "mean", [values, weights]):
        numbers = cast(values, _dtypes.float32)
        each = weights_for(numbers, weights)
        totals = running_total("total", reduce_sum(numbers * each)), running_total("count", reduce_sum(each))
        return report(lambda total, count: then(ratio(total, count)), totals, collections[0], collections[1])


def mean(
    values: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    return _mean_of(values, weights, name, metrics_collections, updates_collections)


def mean_tensor(
    values: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The mean of each element over the batches, which must have one known shape."""
    with variable_scope(name, "mean", [values, weights]):
        numbers = cast(values, _dtypes.float32)
        each = weights_for(numbers, weights)
        total = running_total("total_tensor", numbers * each, numbers.shape)
        return report(
            ratio, [total, running_total("count_tensor", each, numbers.shape)], metrics_collections, updates_collections
        )


def percentage_below(
    values: TensorLike,
    threshold: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """A fraction, from 0 to 1."""
    return mean(
        op("Less", values, threshold),
        weights,
        metrics_collections,
        updates_collections,
        name or "percentage_below_threshold",
    )


def accuracy(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    truth, guess = aligned(labels, predictions)
    return mean(
        op("Equal", cast(guess, truth.dtype), truth),
        weights,
        metrics_collections,
        updates_collections,
        name or "accuracy",
    )


def mean_absolute_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    errors = abs(op("Sub", *aligned(labels, predictions)))
    return mean(errors, weights, metrics_collections, updates_collections, name or "mean_absolute_error")


def mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    errors = op("SquaredDifference", *aligned(labels, predictions))
    return mean(errors, weights, metrics_collections, updates_collections, name or "mean_squared_error")


def root_mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    errors, name = op("SquaredDifference", *aligned(labels, predictions)), name or "root_mean_squared_error"
    return _mean_of(errors, weights, name, metrics_collections, updates_collections, then=lambda mean: op("Sqrt", mean))


def mean_relative_error(
    labels: TensorLike,
    predictions: TensorLike,
    normalizer: TensorLike,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The error counts as 0 where the normalizer is 0."""
    errors = abs(op("Sub", *aligned(labels, predictions)))
    relative = op("DivNoNan", *aligned(errors, convert_to_tensor(normalizer, dtype_hint=errors.dtype)))
    return mean(relative, weights, metrics_collections, updates_collections, name or "mean_relative_error")


def mean_cosine_distance(
    labels: TensorLike,
    predictions: TensorLike,
    dim: int,
    weights: TensorLike = None,
    metrics_collections: Collections = None,
    updates_collections: Collections = None,
    name: str | None = None,
) -> Metric:
    """The vectors lie along `dim`, and must have length 1."""
    cosines, name = reduce_sum(op("Mul", *aligned(labels, predictions)), dim, True), name or "mean_cosine_distance"
    return _mean_of(cosines, weights, name, metrics_collections, updates_collections, then=lambda mean: 1.0 - mean)
