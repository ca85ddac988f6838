"""Making a model's variables, and finding them by name."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

import headrace as tf
from headrace.legacy.contrib.framework._arg_scope import add_arg_scope

__all__ = [
    "add_model_variable", "filter_variables", "get_local_variables", "get_model_variables", "get_trainable_variables",
    "get_unique_variable", "get_variables", "get_variables_by_name", "get_variables_by_suffix",
    "get_variables_to_restore", "local_variable", "model_variable", "variable",
]  # fmt: skip

_Scope = str | tf.VariableScope | None


@add_arg_scope
def variable(
    name: str, shape: Any = None, dtype: Any = None, initializer: Any = None, regularizer: Any = None,
    trainable: bool = True, collections: Iterable[str] | None = None, caching_device: Any = None, device: Any = None,
    partitioner: Any = None, custom_getter: Any = None, use_resource: bool | None = None, **kwargs: Any,
) -> tf.Variable:  # fmt: skip
    """`tf.get_variable`, on a device."""
    keys = None if collections is None else list(dict.fromkeys(collections))
    with tf.device(device) if device else contextlib.nullcontext():
        return tf.get_variable(
            name, shape, dtype, initializer, regularizer, trainable, keys, caching_device, partitioner,
            use_resource=use_resource, custom_getter=custom_getter, **kwargs,
        )  # fmt: skip


@add_arg_scope
def model_variable(
    name: str, shape: Any = None, dtype: Any = tf.float32, initializer: Any = None, regularizer: Any = None,
    trainable: bool = True, collections: Iterable[str] | None = None, *args: Any, **kwargs: Any,
) -> Any:  # fmt: skip
    """A `variable` that is also in MODEL_VARIABLES."""
    keys = [*(collections or ()), tf.GraphKeys.GLOBAL_VARIABLES, tf.GraphKeys.MODEL_VARIABLES]
    return variable(name, shape, dtype, initializer, regularizer, trainable, keys, *args, **kwargs)


def local_variable(
    initial_value: Any, validate_shape: bool = True, name: str | None = None, use_resource: bool | None = None
) -> tf.Variable:
    keys = [tf.GraphKeys.LOCAL_VARIABLES]
    return tf.Variable(initial_value, False, keys, validate_shape, name=name, use_resource=use_resource)


def add_model_variable(var: tf.Variable) -> None:
    if var not in tf.model_variables():
        tf.add_to_collection(tf.GraphKeys.MODEL_VARIABLES, var)


def get_variables(
    scope: _Scope = None, suffix: str | None = None, collection: str = tf.GraphKeys.GLOBAL_VARIABLES
) -> list[tf.Variable]:
    """Those whose names start with `scope` and end with `suffix`. Both are regular expressions."""
    pattern = scope.name if isinstance(scope, tf.VariableScope) else scope
    if suffix is not None:
        pattern = f"{pattern or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return tf.get_collection(collection, pattern)


def get_model_variables(scope: _Scope = None, suffix: str | None = None) -> list[tf.Variable]:
    return get_variables(scope, suffix, tf.GraphKeys.MODEL_VARIABLES)


def get_local_variables(scope: _Scope = None, suffix: str | None = None) -> list[tf.Variable]:
    return get_variables(scope, suffix, tf.GraphKeys.LOCAL_VARIABLES)


def get_trainable_variables(scope: _Scope = None, suffix: str | None = None) -> list[tf.Variable]:
    return get_variables(scope, suffix, tf.GraphKeys.TRAINABLE_VARIABLES)


def get_variables_by_suffix(suffix: str, scope: _Scope = None) -> list[tf.Variable]:
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: _Scope = None) -> list[tf.Variable]:
    """Those whose names have this as their last part."""
    return get_variables(scope, f"(/|^){given_name}:")


def get_unique_variable(var_op_name: str) -> tf.Variable:
    for candidate in tf.global_variables():
        if candidate.op.name == var_op_name:
            return candidate
    raise ValueError(f"There is no variable named '{var_op_name}'")


def get_variables_to_restore(
    include: Sequence[_Scope] | None = None, exclude: Sequence[_Scope] | None = None
) -> list[tf.Variable]:
    """The variables in the scopes of `include`, by default all, but for those in the scopes of `exclude`."""
    if not isinstance(include, list | tuple | None) or not isinstance(exclude, list | tuple | None):
        raise TypeError(f"include and exclude must be lists of scopes, not {include!r} and {exclude!r}")
    unwanted = {each for scope in exclude or () for each in get_variables(scope)}
    scopes = [None] if include is None else include
    return [each for scope in scopes for each in get_variables(scope) if each not in unwanted]


def filter_variables(
    var_list: Iterable[tf.Variable],
    include_patterns: Sequence[str] | None = None,
    exclude_patterns: Sequence[str] | None = None,
    reg_search: bool = True,
) -> list[tf.Variable]:
    """The patterns may match anywhere in a name, or without `reg_search` only at its start."""
    find = re.search if reg_search else re.match

    def matches(patterns: Sequence[str], each: tf.Variable) -> bool:
        return any(find(pattern, each.name) for pattern in patterns)

    included = (each for each in var_list if include_patterns is None or matches(include_patterns, each))
    return [each for each in included if not matches(exclude_patterns or (), each)]
