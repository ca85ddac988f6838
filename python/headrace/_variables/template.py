"""Functions that make their variables on the first call, and share them afterwards."""

import functools
from collections.abc import Callable
from typing import Any

from headrace._variables.scope import VariableScope, entered, unused_name, variable_scope
from headrace._variables.standard import global_variables, local_variables, trainable_variables
from headrace._variables.variable import Variable


class Template:
    def __init__(
        self,
        name: str,
        func: Callable[..., Any],
        create_scope_now: bool,
        unique_name: str | None,
        custom_getter: Callable[..., Any] | None,
    ) -> None:
        if name is None:
            raise ValueError("A template needs a name")
        self.name, self.func = name, func
        self.variable_scope: VariableScope | None = None
        self._unique_name, self._custom_getter, self._called = unique_name, custom_getter, False
        if create_scope_now:
            with entered(unique_name or unused_name(name), custom_getter=custom_getter) as self.variable_scope:
                pass

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.variable_scope is None:
            block = variable_scope(self._unique_name, self.name, custom_getter=self._custom_getter)
        else:
            block = variable_scope(self.variable_scope, reuse=self._called)
        with block as scope:
            self.variable_scope = self.variable_scope or scope
            count = len(trainable_variables())
            result = self.func(*args, **kwargs)
            if self._called and (new := trainable_variables()[count:]):
                raise ValueError(
                    f"Trainable variable created when calling a template after the first time: {new}. "
                    "Use tf.get_variable rather than tf.Variable."
                )
            self._called = True
            return result

    @property
    def variable_scope_name(self) -> str | None:
        return None if self.variable_scope is None else self.variable_scope.name + "/"

    def _own(self, collection: Callable[[str | None], list[Variable]]) -> list[Variable]:
        return collection(self.variable_scope_name) if self._called else []

    trainable_variables = trainable_weights = property(lambda self: self._own(trainable_variables))
    global_variables = property(lambda self: self._own(global_variables))
    local_variables = property(lambda self: self._own(local_variables))
    variables = weights = property(lambda self: self.global_variables + self.local_variables)
    non_trainable_variables = property(lambda self: [v for v in self.global_variables if not v.trainable])


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Callable[..., Any] | None = None,
    **kwargs: Any,
) -> Template:
    """Wraps a function that calls `get_variable`. Its scope is made where it is first called, or else here."""
    function = functools.partial(func_, **kwargs) if kwargs else func_
    return Template(name_, function, create_scope_now_, unique_name_, custom_getter_)
