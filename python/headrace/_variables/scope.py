"""Variable scopes, which name variables and let parts of a model share them."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from headrace import _dtypes
from headrace._graph import get_default_graph
from headrace._scopes import GraphKeys, get_collection, graph_of, name_scope
from headrace._shapes import ShapeLike
from headrace._variables import store
from headrace._variables.scope_state import scope_state
from headrace._variables.store import AUTO_REUSE
from headrace._variables.variable import Variable, VariableAggregation, VariableSynchronization


def _setter(field: str) -> Callable[[VariableScope, Any], None]:
    return lambda scope, value: setattr(scope, field, value)


class VariableScope:
    """A prefix for the names of variables, and the defaults for `get_variable`."""

    def __init__(
        self,
        reuse: Any,
        name: str = "",
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        custom_getter: Callable[..., Any] | None = None,
        name_scope: str = "",
        dtype: Any = _dtypes.float32,
        use_resource: bool | None = None,
        constraint: Any = None,
    ) -> None:
        self._reuse, self._name, self.original_name_scope = reuse, name, name_scope
        self.initializer, self.regularizer, self.constraint = initializer, regularizer, constraint
        self.caching_device, self.partitioner, self.custom_getter = caching_device, partitioner, custom_getter
        self.dtype, self.use_resource = dtype, use_resource

    @property
    def name(self) -> str:
        return self._name

    @property
    def reuse(self) -> Any:
        return self._reuse

    def reuse_variables(self) -> None:
        self._reuse = True

    set_initializer = _setter("initializer")
    set_regularizer = _setter("regularizer")
    set_caching_device = _setter("caching_device")
    set_partitioner = _setter("partitioner")
    set_custom_getter = _setter("custom_getter")
    set_dtype = _setter("dtype")
    set_use_resource = _setter("use_resource")

    def get_collection(self, name: str) -> list[Any]:
        return get_collection(name, self._name + "/")

    def trainable_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def global_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def local_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)

    def _within(self, name: str) -> str:
        return f"{self._name}/{name}" if self._name else name


def get_variable_scope() -> VariableScope:
    state = scope_state()
    if state.current is None:
        state.current = VariableScope(False)
    return state.current


def unused_name(prefix: str) -> str:
    """`prefix`, with a number if a scope of that name has been opened within the present one."""
    opened, scope = scope_state().opened, get_variable_scope()
    name, number = prefix, 0
    while opened[scope._within(name)]:
        number += 1
        name = f"{prefix}_{number}"
    return name


@contextlib.contextmanager
def entered(
    name_or_scope: str | VariableScope, reuse: Any = None, original_name_scope: str = "", **defaults: Any
) -> Iterator[VariableScope]:
    """Enters a variable scope, and leaves the name scope as it is. Defaults that are None are inherited."""
    state, outer = scope_state(), get_variable_scope()
    scope = copy.copy(outer if isinstance(name_or_scope, str) else name_or_scope)
    if isinstance(name_or_scope, str):
        scope._name, scope.original_name_scope = outer._within(name_or_scope), original_name_scope or name_or_scope
    scope._reuse = reuse or scope.reuse
    if defaults.get("custom_getter") is not None and scope.custom_getter is not None:
        defaults["custom_getter"] = _chained(defaults["custom_getter"], scope.custom_getter)
    vars(scope).update({key: value for key, value in defaults.items() if value is not None})

    state.opened[scope.name] += 1
    before = None if isinstance(name_or_scope, str) else state.opened.copy()
    state.current = scope
    try:
        yield scope
    finally:
        state.current = outer
        # The default names within start again on the next visit, so that it finds the same variables.
        if before is not None:
            state.opened = before
        else:
            for name in [name for name in state.opened if name.startswith(scope.name + "/")]:
                del state.opened[name]


def _chained(inner: Callable[..., Any], outer: Callable[..., Any]) -> Callable[..., Any]:
    return lambda getter, *args, **kwargs: inner(functools.partial(outer, getter), *args, **kwargs)


class variable_scope:
    """A `with` block that gives a VariableScope, and also opens a name scope.

    A name is added to that of the present scope, while a VariableScope is entered as it is. Without either,
    `default_name` is made unique. Reuse is inherited, and cannot be switched off further in.
    """

    def __init__(
        self,
        name_or_scope: str | VariableScope | None,
        default_name: str | None = None,
        values: Iterable[Any] | None = None,
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        custom_getter: Callable[..., Any] | None = None,
        reuse: Any = None,
        dtype: Any = None,
        use_resource: bool | None = None,
        constraint: Any = None,
        auxiliary_name_scope: bool = True,
    ) -> None:
        if name_or_scope is None and default_name is None:
            raise TypeError("If default_name is None then name_or_scope is required")
        if not isinstance(name_or_scope, str | VariableScope | None):
            raise TypeError(f"name_or_scope must be a string or a VariableScope, not {name_or_scope!r}")
        if reuse is not AUTO_REUSE and reuse not in (True, False, None):
            raise ValueError(f"The reuse parameter must be True or False or None or tf.AUTO_REUSE, not {reuse!r}")
        if name_or_scope is None and reuse:
            raise ValueError("reuse=True cannot be used without a name_or_scope")
        self._name_or_scope, self._default_name, self._values = name_or_scope, default_name or "", list(values or ())
        self._reuse, self._auxiliary_name_scope = reuse if reuse is AUTO_REUSE else bool(reuse), auxiliary_name_scope
        self._defaults = {
            "initializer": initializer, "regularizer": regularizer, "caching_device": caching_device,
            "partitioner": partitioner, "custom_getter": custom_getter, "dtype": dtype, "use_resource": use_resource,
            "constraint": constraint,
        }  # fmt: skip
        self._visits: list[contextlib.ExitStack] = []

    def __enter__(self) -> VariableScope:
        with contextlib.ExitStack() as stack:
            stack.enter_context(graph_of(self._values).as_default())
            target = self._name_or_scope
            label = target.name.split("/")[-1] if isinstance(target, VariableScope) else target
            label = self._default_name if label is None else label
            prefix = get_default_graph()._scopes.prefix
            if self._auxiliary_name_scope:
                prefix = stack.enter_context(name_scope(label)) if label else ""
            target = unused_name(self._default_name) if target is None else target
            scope = stack.enter_context(entered(target, self._reuse, prefix, **self._defaults))
            self._visits.append(stack.pop_all())
        return scope

    def __exit__(self, *exception: object) -> None:
        self._visits.pop().close()


def variable_op_scope(
    values: Iterable[Any], name_or_scope: Any, default_name: str | None = None, *args: Any, **kwargs: Any
) -> variable_scope:
    return variable_scope(name_or_scope, default_name, values, *args, **kwargs)


def get_variable(
    name: str,
    shape: ShapeLike = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Iterable[str] | None = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Callable[..., Any] | None = None,
    constraint: Any = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Variable:
    """Makes the variable of this name in the present variable scope, or finds it if the scope says to reuse.

    The initializer is a value or a function of the shape. By default floats are Glorot uniform, and the rest zeros.
    With a partitioner the result is a PartitionedVariable, which stands in for one, unless it is a scalar.
    """
    scope = get_variable_scope()
    store.check_initial_type(initializer, dtype)
    inheritable = {
        "dtype": dtype, "initializer": initializer, "regularizer": regularizer, "caching_device": caching_device,
        "partitioner": partitioner, "use_resource": use_resource, "constraint": constraint,
        "custom_getter": custom_getter,
    }  # fmt: skip
    with name_scope(None):
        made: Variable = store.get(
            name=scope._within(name),
            shape=shape,
            reuse=scope.reuse,
            trainable=synchronization != VariableSynchronization.ON_READ if trainable is None else trainable,
            collections=collections,
            validate_shape=validate_shape,
            synchronization=synchronization,
            aggregation=aggregation,
            **{key: getattr(scope, key) if value is None else value for key, value in inheritable.items()},
        )
    return made


def get_local_variable(
    name: str,
    shape: ShapeLike = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = False,  # noqa: ARG001 - a local variable is never trained
    collections: Iterable[str] | None = None,
    *args: Any,
    **kwargs: Any,
) -> Variable:
    """As `get_variable`, for a variable that is neither trained nor saved."""
    keys = [*(collections or ()), GraphKeys.LOCAL_VARIABLES]
    return get_variable(name, shape, dtype, initializer, regularizer, False, keys, *args, **kwargs)


def no_regularizer(_: Any) -> None:
    """Overrides the regularizer of a scope."""
