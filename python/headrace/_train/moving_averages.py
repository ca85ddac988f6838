"""Moving averages of variables and tensors."""

import itertools
from collections.abc import Iterable
from typing import Any

from headrace import _dtypes
from headrace._basics import group
from headrace._build import convert_to_tensor, op
from headrace._math.casts import cast
from headrace._scopes import GraphKeys, colocate_with, init_scope, name_scope, on_task_of
from headrace._tensor import Operation, Tensor, TensorLike
from headrace._train.slots import create_filled_slot, create_slot
from headrace._variables.initializers import Zeros
from headrace._variables.partitioned import parts_of
from headrace._variables.scope import get_variable, variable_scope
from headrace._variables.slices import slice_of
from headrace._variables.standard import global_variables, moving_average_variables, trainable_variables
from headrace._variables.updates import assign, assign_add, assign_sub
from headrace._variables.variable import Variable


def assign_moving_average(
    variable: Variable, value: TensorLike, decay: TensorLike, zero_debias: bool = True, name: str | None = None
) -> Tensor:
    """Moves `variable` towards `value` by `1 - decay` of the way. `zero_debias` makes up for a start at zero."""
    with name_scope(name, "AssignMovingAvg", [variable, value, decay]) as scope, on_task_of(variable.device):
        weight = cast(convert_to_tensor(1.0 - decay, name="decay"), variable.dtype)
        if not zero_debias:
            return assign_sub(variable, (variable - value) * weight, name=scope)
        biased, count = _debiasing_variables(variable)
        total = assign_sub(biased, (biased - value) * weight)
        return assign(variable, total / (1 - (1 - weight) ** assign_add(count, 1)), name=scope)


def _debiasing_variables(average: Variable) -> list[Variable]:
    with variable_scope(average.op.name) as scope, colocate_with(average):
        scope.set_partitioner(None)
        taken = set() if scope.reuse else {variable.op.name for variable in scope.global_variables()}
        suffixes = (f"_{number}" if number else "" for number in itertools.count())
        suffix = next(suffix for suffix in suffixes if f"{scope.name}/biased{suffix}" not in taken)
        return [
            get_variable(name + suffix, shape, average.dtype, Zeros(), trainable=False)
            for name, shape in [("biased", average.shape.as_list()), ("local_step", [])]
        ]


class ExponentialMovingAverage:
    """Keeps a variable with the average of each variable or tensor that it is applied to.

    The average of a variable starts at its value, and that of a tensor at zero, for which `zero_debias` makes up. With
    `num_updates`, the decay is at most `(1 + num_updates) / (10 + num_updates)`.
    """

    def __init__(
        self,
        decay: TensorLike,
        num_updates: TensorLike = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay, self._num_updates, self._zero_debias, self._name = decay, num_updates, zero_debias, name
        self._averages: dict[Tensor, Variable] = {}  # by ref, which two imports of a variable share

    @property
    def name(self) -> str:
        return self._name

    def apply(self, var_list: Iterable[Variable | Tensor] | None = None) -> Operation:
        """An operation that updates the averages of these, by default of the trainable variables."""
        sources = parts_of(list(trainable_variables() if var_list is None else var_list))
        debiased = set()
        for source in sources:
            if not source.dtype.is_floating:
                raise TypeError(f"Only floats can be averaged, but '{source.name}' is {source.dtype.name}")
            if self.average(source) is None:
                self._averages[source._as_ref()] = self._create_average(source)
                if self._zero_debias and not isinstance(source, Variable):
                    debiased.add(source)
        with name_scope(self._name, values=sources) as scope:
            decay = convert_to_tensor(self._decay, _dtypes.float32, "decay")
            if self._num_updates is not None:
                count = cast(self._num_updates, _dtypes.float32)
                decay = op("Minimum", decay, (1 + count) / (10 + count))
            updates = [assign_moving_average(self._averages[x._as_ref()], x, decay, x in debiased) for x in sources]
            return group(updates, name=scope)

    def _create_average(self, source: Variable | Tensor) -> Variable:
        with source.graph.as_default() as graph, init_scope():
            if not isinstance(source, Variable):
                return create_filled_slot(source, 0, self._name)
            graph.add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, source)
            return create_slot(source, source.initialized_value(), self._name)

    def average(self, var: Variable | Tensor) -> Variable | None:
        return self._averages.get(var._as_ref())

    def average_name(self, var: Variable | Tensor) -> str:
        """The name of the average, or the one that `apply` would give it."""
        if (average := self.average(var)) is not None:
            return str(average.op.name)
        return var.graph.unique_name(f"{var.op.name}/{self._name}", mark_as_used=False)

    def variables_to_restore(self, moving_avg_variables: Iterable[Variable] | None = None) -> dict[str, Any]:
        """For a Saver that restores these variables from their averages, and all others from themselves.

        By default, those are the trainable variables and the ones that are being averaged.
        """
        if moving_avg_variables is None:
            moving_avg_variables = trainable_variables() + moving_average_variables()
        averaged = {variable.op: variable for variable in parts_of(list(moving_avg_variables))}
        pairs = [(v.op.name, v) for v in global_variables() if v.op not in averaged]
        by_name: dict[str, Any] = {}
        for name, variable in pairs + [(self.average_name(v), v) for v in averaged.values()]:
            if (part := slice_of(variable)) is None:
                by_name[name] = variable
            else:  # the parts are stored together
                before, _, after = name.rpartition(variable.op.name)
                by_name.setdefault(before + part.full_name + after, []).append(variable)
        return by_name
