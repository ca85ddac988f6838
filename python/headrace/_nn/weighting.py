"""From a loss for each element to one number, and the collections that hold such numbers."""

from typing import Any

from headrace import _dtypes
from headrace._build import constant, convert_to_tensor, node, op
from headrace._math.arithmetic import add_n
from headrace._math.casts import cast
from headrace._math.reductions import reduce_sum
from headrace._scopes import GraphKeys, add_to_collection, control_dependencies, get_collection, name_scope
from headrace._tensor import Tensor, TensorLike


class Reduction:
    """What the weighted sum of the losses is divided by."""

    NONE = "none"  # they are not added up
    SUM = "weighted_sum"  # nothing
    MEAN = "weighted_mean"  # the sum of the weights
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"  # the number of losses
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        return cls.NONE, cls.SUM, cls.MEAN, cls.SUM_OVER_BATCH_SIZE, cls.SUM_OVER_NONZERO_WEIGHTS

    @classmethod
    def validate(cls, key: str) -> None:
        if key not in cls.all():
            raise ValueError(f"Invalid reduction {key!r}: it must be one of {cls.all()}")


def weight_of_each(weights: TensorLike, losses: Tensor) -> Tensor:
    """Broadcasts weights, in float32. Unless they are a scalar they must have the rank of the losses."""
    given = cast(weights, _dtypes.float32)
    ours, theirs, checks = given.shape, losses.shape, []
    if ours.rank != 0 and None in (ours.rank, theirs.rank):
        rank = op("Rank", given)
        fits = op("Equal", rank, 0) | op("Equal", rank, op("Rank", losses))
        checks.append(node("Assert", fits, ["weights can not be broadcast to the losses: their rank is", rank]))
    elif ours.rank != 0 and (
        ours.rank != theirs.rank
        or any(a.value != 1 and not a.is_compatible_with(b) for a, b in zip(ours, theirs, strict=True))
    ):
        raise ValueError(f"weights can not be broadcast to the losses: their shapes are {ours} and {theirs}")
    with control_dependencies(checks):
        return op("BroadcastTo", given, op("Shape", losses))


def is_present(weights: Tensor) -> Tensor:
    return op("Cast", op("NotEqual", weights, 0), DstT=_dtypes.float32)


def compute_weighted_loss(
    losses: TensorLike,
    weights: TensorLike = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Weights and reduces the losses in float32, and adds the result to a collection. A mean of nothing is 0."""
    Reduction.validate(reduction)
    with name_scope(scope, "weighted_loss", [losses, weights]):
        given = convert_to_tensor(losses)
        each = None if isinstance(weights, int | float) and weights == 1 else weight_of_each(weights, given)
        loss: Tensor = cast(given, _dtypes.float32)
        if each is not None:
            loss = op("Mul", loss, each)
        if reduction != Reduction.NONE:
            loss = reduce_sum(loss)
        if reduction not in (Reduction.NONE, Reduction.SUM):
            if each is None or reduction == Reduction.SUM_OVER_BATCH_SIZE:
                divisor = cast(op("Size", given), _dtypes.float32)
            else:
                divisor = reduce_sum(each if reduction == Reduction.MEAN else is_present(each))
            loss = op("DivNoNan", loss, divisor, name="value")
        loss = cast(loss, given.dtype)
        add_loss(loss, loss_collection)
        return loss


def add_loss(loss: Tensor, loss_collection: Any = GraphKeys.LOSSES) -> None:
    if loss_collection:
        add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: Any = GraphKeys.LOSSES) -> list[Tensor]:
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Tensor]:
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


def get_regularization_loss(scope: str | None = None, name: str = "total_regularization_loss") -> Tensor:
    losses = get_regularization_losses(scope)
    return add_n(losses, name=name) if losses else constant(0.0)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Tensor:
    return add_n(get_losses(scope) + (get_regularization_losses(scope) if add_regularization_losses else []), name=name)
