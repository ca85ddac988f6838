"""The base of the optimizers that only decide which gradients another one applies."""

from typing import Any

from headrace._train.optimizer import Optimizer
from headrace._variables.variable import Variable


class WrappingOptimizer(Optimizer):
    """Its slots and variables are those of the other. Without a name of its own, it has the other's too."""

    def __init__(self, optimizer: Optimizer, use_locking: bool = False, name: str | None = None) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{type(self).__name__} wraps an Optimizer, not {optimizer!r}")
        super().__init__(use_locking, optimizer.get_name() if name is None else name)
        self._optimizer = optimizer

    def get_slot(self, var: Variable, name: str) -> Any:
        return self._optimizer.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        return self._optimizer.get_slot_names()

    def variables(self) -> list[Variable]:
        return self._optimizer.variables()
