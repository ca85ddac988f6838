"""The losses of `tf.losses`. Each is weighted, reduced and collected by `compute_weighted_loss`."""

from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import either
from headrace._arrays.sizes import rank_of, size_along, without_spare_axis
from headrace._basics import stop_gradient
from headrace._build import convert_to_tensor, op
from headrace._math.casts import cast
from headrace._math.reductions import reduce_sum
from headrace._nn import cross_entropy
from headrace._nn.weighting import Reduction, add_loss, compute_weighted_loss, is_present, weight_of_each
from headrace._scopes import GraphKeys, name_scope
from headrace._tensor import Tensor, TensorLike


def _alike(labels: TensorLike, predictions: TensorLike) -> tuple[Tensor, Tensor]:
    """The labels in the type of the predictions, and those."""
    x = convert_to_tensor(predictions)
    z = cast(labels, x.dtype)
    x.shape.assert_is_compatible_with(z.shape)
    return z, x


def _in_float32(labels: TensorLike, predictions: TensorLike) -> tuple[Tensor, Tensor]:
    return _alike(labels, cast(predictions, _dtypes.float32))


def absolute_difference(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    with name_scope(scope, "absolute_difference", [predictions, labels, weights]) as prefix:
        z, x = _in_float32(labels, predictions)
        losses = abs(x - z)
        return compute_weighted_loss(losses, weights, prefix, loss_collection, reduction)


def mean_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    with name_scope(scope, "mean_squared_error", [predictions, labels, weights]) as prefix:
        z, x = _in_float32(labels, predictions)
        losses = op("SquaredDifference", x, z)
        return compute_weighted_loss(losses, weights, prefix, loss_collection, reduction)


def huber_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    delta: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Half the square of an error up to `delta`, and straight from there on."""
    with name_scope(scope, "huber_loss", [predictions, labels, weights]) as prefix:
        z, x = _in_float32(labels, predictions)
        error = x - z
        clipped = op("Minimum", op("Maximum", error, -delta), delta)
        losses = clipped * (error - 0.5 * clipped)
        return compute_weighted_loss(losses, weights, prefix, loss_collection, reduction)


def hinge_loss(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """The labels are 0 or 1."""
    with name_scope(scope, "hinge_loss", [logits, labels, weights]) as prefix:
        z, x = _in_float32(labels, logits)
        losses = op("Relu", 1 - (2 * z - 1) * x)
        return compute_weighted_loss(losses, weights, prefix, loss_collection, reduction)


def log_loss(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    epsilon: float = 1e-7,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    with name_scope(scope, "log_loss", [predictions, labels, weights]) as prefix:
        z, x = _in_float32(labels, predictions)
        losses = -z * op("Log", x + epsilon) - (1 - z) * op("Log", 1 - x + epsilon)
        return compute_weighted_loss(losses, weights, prefix, loss_collection, reduction)


def cosine_distance(
    labels: TensorLike,
    predictions: TensorLike,
    axis: int | None = None,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
    dim: int | None = None,
) -> Tensor:
    """The vectors along `axis` must have length 1 already."""
    axis = either(axis=axis, dim=dim)
    if axis is None:
        raise ValueError("cosine_distance needs an axis")
    with name_scope(scope, "cosine_distance_loss", [predictions, labels, weights]) as prefix:
        z, x = _in_float32(labels, predictions)
        losses = 1 - reduce_sum(x * z, axis, keepdims=True)
        return compute_weighted_loss(losses, weights, prefix, loss_collection, reduction)


def sigmoid_cross_entropy(
    multi_class_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    with name_scope(scope, "sigmoid_cross_entropy_loss", [logits, multi_class_labels, weights]) as prefix:
        z, x = _alike(multi_class_labels, logits)
        if label_smoothing > 0:
            z = z * (1 - label_smoothing) + label_smoothing / 2
        losses = cross_entropy.sigmoid_cross_entropy_with_logits(z, x, "xentropy")
        return compute_weighted_loss(losses, weights, prefix, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    label_smoothing: float = 0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    with name_scope(scope, "softmax_cross_entropy_loss", [logits, onehot_labels, weights]) as prefix:
        z, x = _alike(onehot_labels, logits)
        if label_smoothing > 0:
            z = z * (1 - label_smoothing) + label_smoothing / cast(size_along(z, -1), z.dtype)
        losses = cross_entropy.softmax_cross_entropy_with_logits_v2(stop_gradient(z), x, name="xentropy")
        return compute_weighted_loss(losses, weights, prefix, loss_collection, reduction)


def sparse_softmax_cross_entropy(
    labels: TensorLike,
    logits: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """The labels and the weights may have a last axis of size 1 to spare."""
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", [logits, labels, weights]) as prefix:
        x = convert_to_tensor(logits)
        z = without_spare_axis(convert_to_tensor(labels), rank_of(x) - 1)
        losses = cross_entropy.sparse_softmax_cross_entropy_with_logits(z, x, "xentropy")
        if not isinstance(weights, int | float):
            weights = without_spare_axis(convert_to_tensor(weights), rank_of(losses))
        return compute_weighted_loss(losses, weights, prefix, loss_collection, reduction)


def mean_pairwise_squared_error(
    labels: TensorLike,
    predictions: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
) -> Tensor:
    """For each example, the mean over pairs of its elements of the squared error in their difference. These add up."""
    with name_scope(scope, "mean_pairwise_squared_error", [predictions, labels, weights]):
        z, x = _in_float32(labels, predictions)
        errors, weights = x - z, cast(weights, _dtypes.float32)
        present = is_present(weight_of_each(weights, errors))
        axes = op("Range", 1, op("Rank", errors), 1)
        count, total, squares = (reduce_sum(part, axes, keepdims=True) for part in (present, errors, errors * errors))
        variances = op("DivNoNan", squares - op("DivNoNan", total * total, count), op("Relu", count - 1))
        loss = reduce_sum(2 * variances * weights, name="value")
        add_loss(loss, loss_collection)
        return loss
