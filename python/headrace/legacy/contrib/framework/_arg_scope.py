"""Default arguments for some functions, within a `with` block."""

import contextlib
import contextvars
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

__all__ = ["add_arg_scope", "arg_scope", "arg_scoped_arguments", "current_arg_scope", "has_arg_scope"]

_Function = Callable[..., Any]
_Scope = dict[str, dict[str, Any]]  # by the key of a function

_current: contextvars.ContextVar[_Scope] = contextvars.ContextVar("arg_scope")


def current_arg_scope() -> _Scope:
    return _current.get({})


def add_arg_scope(func: _Function) -> _Function:
    """Decorates a function so that it takes defaults from `arg_scope`."""
    key = getattr(func, "_key_op", str(func))

    @functools.wraps(func)
    def with_defaults(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **current_arg_scope().get(key, {}) | kwargs)

    vars(with_defaults)["_key_op"] = key
    return with_defaults


def has_arg_scope(func: _Function) -> bool:
    return hasattr(func, "_key_op")


def arg_scoped_arguments(func: _Function) -> tuple[str, ...]:
    """The names of its parameters that have defaults."""
    return tuple(name for name, each in inspect.signature(func).parameters.items() if each.default is not each.empty)


@contextlib.contextmanager
def arg_scope(list_ops_or_scope: Sequence[Any] | _Scope, **kwargs: Any) -> Iterator[_Scope]:
    """Adds defaults for these functions, or enters a scope that an earlier block gave, in place of the present one."""
    if isinstance(list_ops_or_scope, dict):
        if kwargs:
            raise ValueError(f"An arg_scope that is entered again takes no more arguments, but got {list(kwargs)}")
        scope = dict(list_ops_or_scope)
    elif isinstance(list_ops_or_scope, list | tuple):
        scope = dict(current_arg_scope())
        for function in list_ops_or_scope:
            if not has_arg_scope(function):
                raise ValueError(f"{function!r} is not decorated with @add_arg_scope")
            scope[function._key_op] = scope.get(function._key_op, {}) | kwargs
    else:
        raise TypeError(f"arg_scope takes a list of functions or an earlier scope, not {list_ops_or_scope!r}")
    outer = current_arg_scope()
    _current.set(scope)
    try:
        yield scope
    finally:
        _current.set(outer)
