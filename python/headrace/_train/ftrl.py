"""Follow the regularised leader (McMahan and others, 2013), built from ordinary ops."""

import functools

from headrace._arrays.arguments import as_type
from headrace._arrays.indexing import gather
from headrace._basics import group
from headrace._build import convert_to_tensor
from headrace._math.pointwise import maximum, minimum, square
from headrace._tensor import IndexedSlices, Tensor, TensorLike
from headrace._train.optimizer import Optimizer, Update
from headrace._train.slots import create_filled_slot
from headrace._variables.updates import assign, scatter_update
from headrace._variables.variable import Variable


class FtrlOptimizer(Optimizer):
    """An L1 strength makes weights exactly zero. A sparse gradient touches only its own rows."""

    def __init__(
        self,
        learning_rate: TensorLike,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
        beta: float | None = None,
    ) -> None:
        super().__init__(use_locking, name)
        strengths = l1_regularization_strength, l2_regularization_strength, l2_shrinkage_regularization_strength
        if min(initial_accumulator_value, *strengths) < 0:
            raise ValueError("initial_accumulator_value and the regularization strengths cannot be negative")
        if learning_rate_power > 0:
            raise ValueError(f"learning_rate_power cannot be positive, but is {learning_rate_power}")
        self._learning_rate, self._power, self._beta = learning_rate, -learning_rate_power, beta or 0.0
        self._strengths = strengths
        self._starts = {"accum": (initial_accumulator_value, accum_name or name), "linear": (0, linear_name or name)}

    def _create_slots(self, var_list: list[Variable]) -> None:
        for variable in var_list:
            for slot, (start, name) in self._starts.items():
                self._slot(variable, slot, functools.partial(create_filled_slot, variable, start, name))

    def _prepare(self) -> None:
        self._rate = convert_to_tensor(self._call_if_callable(self._learning_rate), name="learning_rate")

    def _state(self, var: Variable) -> list[Variable]:
        return [var, self.get_slot(var, "accum"), self.get_slot(var, "linear")]

    def _next(self, grad: Tensor, weight: Tensor, accum: Tensor, linear: Tensor) -> list[Tensor]:
        (l1, l2, shrinkage), rate = self._strengths, as_type(self._rate, grad.dtype)
        grown = accum + square(grad)
        scale = grown**self._power
        linear += grad + 2 * shrinkage * weight - (scale - accum**self._power) / rate * weight
        return [(maximum(minimum(linear, l1), -l1) - linear) / ((scale + self._beta) / rate + 2 * l2), grown, linear]

    def _apply_dense(self, grad: Tensor, var: Variable) -> Update:
        state = self._state(var)
        return group(list(map(assign, state, self._next(grad, *map(convert_to_tensor, state)))))

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Update:
        state = self._state(var)
        rows = self._next(grad.values, *(gather(part, grad.indices) for part in state))
        return group([scatter_update(part, grad.indices, new) for part, new in zip(state, rows, strict=True)])

    def _resource_apply_dense(self, grad: Tensor, handle: Variable) -> Update:
        return self._apply_dense(grad, handle)

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Update:
        return self._apply_sparse(IndexedSlices(grad, indices), handle)
