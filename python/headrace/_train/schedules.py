"""Learning rates as functions of the global step. Each has the type of `learning_rate`."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

from headrace import _dtypes, _nest
from headrace._basics import identity
from headrace._build import convert_to_tensor, op
from headrace._math.casts import cast
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


@contextlib.contextmanager
def _schedule(name: str, rate: TensorLike, step: TensorLike, *others: TensorLike) -> Iterator[list[Any]]:
    """Opens a name scope. Gives it, and then the other arguments as tensors of one type."""
    if step is None:
        raise ValueError(f"global_step is required for {name}")
    with name_scope(name, values=[rate, step, *others]) as scope:
        rate = convert_to_tensor(rate, name="learning_rate", dtype_hint=_dtypes.float32 if type(rate) is int else None)
        rest = [cast(convert_to_tensor(value, dtype_hint=rate.dtype), rate.dtype) for value in (step, *others)]
        yield [scope, rate, *rest]


def _periods(step: Tensor, period: Tensor, staircase: bool) -> Tensor:
    return op("Floor", step / period) if staircase else step / period


def _progress(step: Tensor, steps: Tensor) -> Tensor:
    """From 0 to 1, where it stays."""
    return op("Minimum", step, steps) / steps


def _cosine(progress: Tensor) -> Tensor:
    """From 1 down to 0."""
    return 0.5 * (1 + op("Cos", math.pi * progress))


def exponential_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * decay_rate ** (global_step / decay_steps)`. With `staircase`, the quotient is rounded down."""
    with _schedule(name or "ExponentialDecay", learning_rate, global_step, decay_steps, decay_rate) as given:
        scope, rate, step, steps, decay = given
        return op("Mul", rate, decay ** _periods(step, steps, staircase), name=scope)


def natural_exp_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * exp(-decay_rate * global_step / decay_steps)`."""
    with _schedule(name or "ExponentialDecay", learning_rate, global_step, decay_steps, decay_rate) as given:
        scope, rate, step, steps, decay = given
        return op("Mul", rate, op("Exp", -decay * _periods(step, steps, staircase)), name=scope)


def inverse_time_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    decay_rate: TensorLike,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate / (1 + decay_rate * global_step / decay_steps)`."""
    with _schedule(name or "InverseTimeDecay", learning_rate, global_step, decay_steps, decay_rate) as given:
        scope, rate, step, steps, decay = given
        return op("RealDiv", rate, 1 + decay * _periods(step, steps, staircase), name=scope)


def polynomial_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    end_learning_rate: TensorLike = 0.0001,
    power: TensorLike = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    """Reaches `end_learning_rate` after `decay_steps`. With `cycle`, it then aims at each next multiple of that."""
    others = decay_steps, end_learning_rate, power
    with _schedule(name or "PolynomialDecay", learning_rate, global_step, *others) as given:
        scope, rate, step, steps, end, power = given
        if cycle:
            steps = steps * op("Maximum", op("Ceil", step / steps), 1)
        return op("AddV2", (rate - end) * (1 - _progress(step, steps)) ** power, end, name=scope)


def cosine_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> Tensor:
    """Falls to `alpha * learning_rate` along half a cosine wave."""
    with _schedule(name or "CosineDecay", learning_rate, global_step, decay_steps, alpha) as given:
        _, rate, step, steps, alpha = given
        return op("Mul", rate, (1 - alpha) * _cosine(_progress(step, steps)) + alpha)


def cosine_decay_restarts(
    learning_rate: TensorLike,
    global_step: TensorLike,
    first_decay_steps: TensorLike,
    t_mul: TensorLike = 2.0,
    m_mul: TensorLike = 1.0,
    alpha: TensorLike = 0.0,
    name: str | None = None,
) -> Tensor:
    """`cosine_decay` again and again, each time `t_mul` times as long and from `m_mul` times as high."""
    with _schedule(name or "SGDRDecay", learning_rate, global_step, first_decay_steps, t_mul, m_mul, alpha) as given:
        scope, rate, step, steps, t_mul, m_mul, alpha = given
        # In units of the first period, the periods form a geometric series.
        time, even = step / steps, op("Equal", t_mul, 1)
        restarts = op("Floor", op("SelectV2", even, time, op("Log", 1 + time * (t_mul - 1)) / op("Log", t_mul)))
        length = t_mul**restarts
        start = op("SelectV2", even, restarts, (length - 1) / (t_mul - 1))
        return op("Mul", rate, (1 - alpha) * m_mul**restarts * _cosine((time - start) / length) + alpha, name=scope)


def linear_cosine_decay(
    learning_rate: TensorLike,
    global_step: TensorLike,
    decay_steps: TensorLike,
    num_periods: TensorLike = 0.5,
    alpha: TensorLike = 0.0,
    beta: TensorLike = 0.001,
    name: str | None = None,
) -> Tensor:
    """A cosine wave under a falling line. `alpha` raises the line, and `beta` the result."""
    others = decay_steps, num_periods, alpha, beta
    with _schedule(name or "LinearCosineDecay", learning_rate, global_step, *others) as given:
        scope, rate, step, steps, periods, alpha, beta = given
        progress = _progress(step, steps)
        return op("Mul", rate, (alpha + (1 - progress)) * _cosine(2 * periods * progress) + beta, name=scope)


def piecewise_constant(x: TensorLike, boundaries: Any, values: Any, name: str | None = None) -> Tensor:
    """The value before the first boundary that `x` does not exceed, or else the last value."""
    boundaries, values = _nest.leaves_of(boundaries), _nest.leaves_of(values)
    if len(boundaries) != len(values) - 1:
        raise ValueError(f"The length of boundaries should be 1 less than that of values: {boundaries}, {values}")
    with name_scope(name, "PiecewiseConstant", [x, boundaries, values]) as scope:
        x, choices = convert_to_tensor(x), [convert_to_tensor(value) for value in values]
        if len({choice.dtype for choice in choices}) > 1:
            raise ValueError(f"The values must all have one type: {values}")
        result = choices[-1]
        for boundary, choice in zip(reversed(boundaries), reversed(choices[:-1]), strict=True):
            limit = convert_to_tensor(boundary, dtype_hint=x.dtype)
            if limit.dtype != x.dtype and (limit.dtype, x.dtype) != (_dtypes.int32, _dtypes.int64):
                raise ValueError(f"Boundaries ({limit.dtype.name}) must have the same dtype as x ({x.dtype.name}).")
            result = op("SelectV2", x <= cast(limit, x.dtype), choice, result)
        return identity(result, scope)
