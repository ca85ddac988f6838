"""The optimizers that the engine describes: see train/optimizer_rules.h.

A rate or another setting is a number, a scalar tensor, or a function that gives one. The private fields have
TensorFlow's names, since subclasses use them.
"""

from __future__ import annotations

import functools
from typing import Any, ClassVar, NamedTuple

from headrace import _engine
from headrace._basics import group
from headrace._build import building, convert_to_tensor
from headrace._graph import get_default_graph
from headrace._scopes import colocate_with, control_dependencies
from headrace._tensor import IndexedSlices, Tensor, TensorLike
from headrace._train.optimizer import Optimizer, Update
from headrace._train.slots import create_filled_slot
from headrace._variables.updates import scatter_add
from headrace._variables.variable import Variable

_Handles = list[tuple[_engine.Node, int]]


class _Setting(NamedTuple):
    field: str  # holds what the user gave
    tensor_field: str  # holds it as a tensor, from _prepare on
    node_name: str


def _settings(*names: str, suffix: str) -> list[_Setting]:
    return [_Setting(f"_{name}", f"_{name}{suffix}", "learning_rate" if name == "lr" else name) for name in names]


class _RuleOptimizer(Optimizer):
    """Makes the variables that a rule asks for, and leaves the updates to the rule."""

    _SETTINGS: ClassVar[list[_Setting]]  # in the rule's order

    def __init__(self, use_locking: bool, name: str, *settings: TensorLike) -> None:
        super().__init__(use_locking, name)
        for setting, value in zip(self._SETTINGS, settings, strict=True):
            setattr(self, setting.field, value)
            setattr(self, setting.tensor_field, None)

    def _rule(self) -> _engine.UpdateRule:
        raise NotImplementedError

    def _create_slots(self, var_list: list[Variable]) -> None:
        rule, first = self._rule(), min(var_list, key=lambda variable: variable.name)
        for name, setting in rule.powers:
            self._create_non_slot_variable(getattr(self, self._SETTINGS[setting].field), name, first)
        for variable in var_list:
            for name, start in rule.slots:
                self._slot(variable, name, functools.partial(create_filled_slot, variable, start, self._name))

    def _prepare(self) -> None:
        for field, tensor_field, node_name in self._SETTINGS:
            setattr(self, tensor_field, convert_to_tensor(self._call_if_callable(getattr(self, field)), name=node_name))

    def _apply_dense(self, grad: Tensor, var: Variable) -> Update:
        return self._apply_rule(var, grad)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Update:
        return self._apply_rule(var, grad.values, grad.indices)

    def _resource_apply_dense(self, grad: Tensor, handle: Variable) -> Update:
        return self._apply_rule(handle, grad)

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Update:
        return self._apply_rule(handle, grad, indices)

    def _apply_rule(self, variable: Variable, *grad: Tensor) -> Update:
        rule, graph = self._rule(), variable.graph
        if grad[0].dtype != variable.dtype:
            raise TypeError(f"'{variable.name}' is {variable.dtype.name}, but its gradient is {grad[0].dtype.name}")
        slots = [self.get_slot(variable, name)._as_ref()._handle for name, _ in rule.slots]
        parts = [part._handle for part in grad]
        with building(graph):
            done = rule.apply(variable._as_ref()._handle, parts, slots, *self._shared(), bool(self._use_locking))
        return graph._operation(done)

    def _shared(self) -> tuple[_Handles, _Handles]:
        """The powers and the settings."""
        powers = [self._get_non_slot_variable(name)._as_ref()._handle for name, _ in self._rule().powers]
        return powers, [convert_to_tensor(getattr(self, setting.tensor_field))._handle for setting in self._SETTINGS]


class GradientDescentOptimizer(_RuleOptimizer):
    _SETTINGS = _settings("learning_rate", suffix="_tensor")

    def __init__(self, learning_rate: TensorLike, use_locking: bool = False, name: str = "GradientDescent") -> None:
        super().__init__(use_locking, name, learning_rate)

    def _rule(self) -> _engine.UpdateRule:
        return _engine.UpdateRule.gradient_descent()

    # Rows with the same index are subtracted in turn, which needs no sum.

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Update:
        return self._apply_rule(var, grad.values, grad.indices)

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Variable, indices: Tensor) -> Update:
        return self._apply_rule(handle, grad, indices)


class MomentumOptimizer(_RuleOptimizer):
    _SETTINGS = _settings("learning_rate", "momentum", suffix="_tensor")

    def __init__(
        self,
        learning_rate: TensorLike,
        momentum: TensorLike,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name, learning_rate, momentum)
        self._use_nesterov = use_nesterov

    def _rule(self) -> _engine.UpdateRule:
        return _engine.UpdateRule.momentum(bool(self._use_nesterov))


class AdagradOptimizer(_RuleOptimizer):
    _SETTINGS = _settings("learning_rate", suffix="_tensor")

    def __init__(
        self,
        learning_rate: TensorLike,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        if initial_accumulator_value <= 0:
            raise ValueError(f"initial_accumulator_value must be positive: {initial_accumulator_value}")
        super().__init__(use_locking, name, learning_rate)
        self._initial_accumulator_value = initial_accumulator_value

    def _rule(self) -> _engine.UpdateRule:
        return _engine.UpdateRule.adagrad(float(self._initial_accumulator_value))


class AdadeltaOptimizer(_RuleOptimizer):
    _SETTINGS = _settings("lr", "rho", "epsilon", suffix="_t")

    def __init__(
        self,
        learning_rate: TensorLike = 0.001,
        rho: TensorLike = 0.95,
        epsilon: TensorLike = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name, learning_rate, rho, epsilon)

    def _rule(self) -> _engine.UpdateRule:
        return _engine.UpdateRule.adadelta()


class RMSPropOptimizer(_RuleOptimizer):
    _SETTINGS = _settings("learning_rate", "decay", "momentum", "epsilon", suffix="_tensor")

    def __init__(
        self,
        learning_rate: TensorLike,
        decay: TensorLike = 0.9,
        momentum: TensorLike = 0.0,
        epsilon: TensorLike = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(use_locking, name, learning_rate, decay, momentum, epsilon)
        self._centered = centered

    def _rule(self) -> _engine.UpdateRule:
        return _engine.UpdateRule.rms_prop(bool(self._centered))


class AdamOptimizer(_RuleOptimizer):
    """Even with a sparse gradient, the moments of all rows decay, and all rows move."""

    _SETTINGS = _settings("lr", "beta1", "beta2", "epsilon", suffix="_t")

    def __init__(
        self,
        learning_rate: TensorLike = 0.001,
        beta1: TensorLike = 0.9,
        beta2: TensorLike = 0.999,
        epsilon: TensorLike = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name, learning_rate, beta1, beta2, epsilon)

    def _rule(self) -> _engine.UpdateRule:
        return _engine.UpdateRule.adam()

    def _expects_distinct_rows(self) -> bool:
        """A subclass's hooks may. The rule sums the rows itself, with no `Unique`, which would leave a GPU."""
        hooks = ("_apply_sparse", "_resource_apply_sparse", "_apply_sparse_shared")
        return any(getattr(type(self), hook) is not getattr(AdamOptimizer, hook) for hook in hooks)

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Update:
        if self._expects_distinct_rows():
            return super()._apply_sparse_duplicate_indices(grad, var)
        return self._apply_sparse(grad, var)

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Variable, indices: Tensor) -> Update:
        if self._expects_distinct_rows():
            return super()._resource_apply_sparse_duplicate_indices(grad, handle, indices)
        return self._resource_apply_sparse(grad, handle, indices)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Update:
        return self._apply_sparse_shared(grad.values, var, grad.indices, scatter_add)

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Update:
        return self._apply_sparse_shared(grad, handle, indices, scatter_add)

    def _apply_sparse_shared(self, grad: Tensor, var: Variable, indices: Tensor, scatter_add: Any) -> Update:  # noqa: ARG002
        """Variants of Adam override this, for both kinds of variable."""
        return self._apply_rule(var, grad, indices)

    def _finish(self, update_ops: list[Update], name_scope: str) -> Update:
        graph = get_default_graph()
        with control_dependencies(update_ops), colocate_with(self._get_beta_accumulators()[0]), building(graph):
            ends = self._rule().finish(*self._shared())
        return group(update_ops, [graph._operation(end) for end in ends], name=name_scope)

    def _get_beta_accumulators(self) -> tuple[Any, Any]:
        return self._get_non_slot_variable("beta1_power"), self._get_non_slot_variable("beta2_power")
