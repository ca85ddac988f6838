"""Giving variables values from arrays and checkpoints."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

import headrace as tf
from headrace.legacy.contrib.framework._variables import get_unique_variable

__all__ = ["assign_from_checkpoint", "assign_from_checkpoint_fn", "assign_from_values", "assign_from_values_fn"]

_Variables = Iterable[tf.Variable] | Mapping[str, tf.Variable]
_Assignment = tuple[tf.Operation, dict[tf.Tensor, Any]]


def _assignment(pairs: Iterable[tuple[tf.Variable, Any]]) -> _Assignment:
    updates, feeds = [], {}
    for variable, value in pairs:
        fed = tf.placeholder(variable.dtype, variable.shape, "placeholder/" + variable.op.name)
        updates.append(variable.assign(fed))
        feeds[fed] = np.reshape(value, list(map(int, variable.shape)))
    return tf.group(updates), feeds


def assign_from_values(var_names_to_values: Mapping[str, Any]) -> _Assignment:
    """An operation, and the feeds that it needs."""
    return _assignment((get_unique_variable(name.partition(":")[0]), x) for name, x in var_names_to_values.items())


def assign_from_values_fn(var_names_to_values: Mapping[str, Any]) -> Callable[[tf.Session], Any]:
    operation, feeds = assign_from_values(var_names_to_values)
    return lambda session: session.run(operation, feeds)


def _by_stored_name(model_path: str, var_list: _Variables, ignore_missing: bool) -> dict[str, Any]:
    named = dict(var_list) if isinstance(var_list, Mapping) else {each.op.name: each for each in var_list}
    for name in sorted(named.keys() - dict(tf.train.list_variables(model_path)).keys()) if ignore_missing else ():
        tf.logging.warning("Variable %s is missing in the checkpoint %s", name, model_path)
        del named[name]
    return named


def assign_from_checkpoint(model_path: str, var_list: _Variables, ignore_missing_vars: bool = False) -> _Assignment:
    """An operation, and the feeds that it needs. The checkpoint is read now."""
    reader, pairs = tf.train.NewCheckpointReader(model_path), []
    for name, variable in _by_stored_name(model_path, var_list, ignore_missing_vars).items():
        if not reader.has_tensor(name):
            raise ValueError(f"Checkpoint is missing variable [{name}]")
        value = reader.get_tensor(name)
        if not variable.shape.is_compatible_with(np.shape(value)):
            raise ValueError(
                f"'{name}' has shape {np.shape(value)} in the checkpoint, but the variable {variable.shape}"
            )
        pairs.append((variable, value))
    return _assignment(pairs)


def assign_from_checkpoint_fn(
    model_path: str, var_list: _Variables, ignore_missing_vars: bool = False, reshape_variables: bool = False
) -> Callable[[tf.Session], None] | None:
    """A function that restores these variables in a session, or None if the checkpoint has none of them."""
    if not var_list:
        raise ValueError("var_list cannot be empty")
    wanted = _by_stored_name(model_path, var_list, True) if ignore_missing_vars else var_list
    if not wanted:
        return None
    saver = tf.train.Saver(wanted, reshape=reshape_variables)
    return lambda session: saver.restore(session, model_path)
