"""What all metrics share: running totals in local variables, and lining up labels, predictions and weights."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from headrace import _dtypes
from headrace._arrays.generators import zeros
from headrace._arrays.sizes import rank_of, without_spare_axis
from headrace._build import convert_to_tensor, op
from headrace._math.casts import cast
from headrace._nn.weighting import weight_of_each
from headrace._scopes import GraphKeys, add_to_collections
from headrace._shapes import ShapeLike
from headrace._tensor import Tensor, TensorLike
from headrace._variables.variable import Variable

Collections = str | Iterable[Any] | None
Metric = tuple[Tensor, Tensor]  # the value so far, and the value after adding a batch


class Total(NamedTuple):
    variable: Variable
    update: Tensor


def running_total(name: str, increment: Tensor, shape: ShapeLike = ()) -> Total:
    keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES]
    variable = Variable(lambda: zeros(shape, increment.dtype), trainable=False, collections=keys, name=name)
    return Total(variable, variable.assign_add(increment))


def report(
    formula: Callable[..., Tensor],
    totals: Sequence[Total],
    metrics_collections: Collections,
    updates_collections: Collections,
    update_formula: Callable[..., Tensor] | None = None,
) -> Metric:
    """Applies a formula to the totals as they stand, and to the totals after the batch."""
    value = op("Identity", formula(*(total.variable.value() for total in totals)), name="value")
    update = op("Identity", (update_formula or formula)(*(total.update for total in totals)), name="update_op")
    add_to_collections(metrics_collections or (), value)
    add_to_collections(updates_collections or (), update)
    return value, update


def ratio(part: Tensor, whole: Tensor) -> Tensor:
    """0 where nothing has been counted."""
    return op("DivNoNan", part, op("Maximum", whole, 0))


def aligned(labels: TensorLike, predictions: TensorLike) -> tuple[Tensor, Tensor]:
    """Gives both one shape. Either may have an extra last axis of size 1."""
    truth, guess = convert_to_tensor(labels), convert_to_tensor(predictions)
    truth, guess = without_spare_axis(truth, rank_of(guess)), without_spare_axis(guess, rank_of(truth))
    guess.shape.assert_is_compatible_with(truth.shape)
    return truth, guess


def weights_for(values: Tensor, weights: TensorLike) -> Tensor:
    """A float32 weight for each value. Weights are None, a scalar, or of the values' rank, give or take a last 1."""
    given = without_spare_axis(cast(1.0 if weights is None else weights, _dtypes.float32), rank_of(values))
    if given.shape.rank != 0 and None in (given.shape.rank, values.shape.rank):
        rank = op("Rank", given)
        lacks_axis = cast((rank > 0) & op("Equal", rank + 1, op("Rank", values)), _dtypes.int32)
        given = op("Reshape", given, op("ConcatV2", [op("Shape", given), op("Fill", [lacks_axis], 1)], 0))
    elif given.shape.rank and given.shape.rank + 1 == values.shape.rank:
        given = op("ExpandDims", given, -1)
    return weight_of_each(given, values)
