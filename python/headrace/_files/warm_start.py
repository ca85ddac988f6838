"""Initialising variables from a checkpoint."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from headrace._build import op
from headrace._files.paths import PathLike
from headrace._files.reader import CheckpointReader, prefix_of
from headrace._files.saver_ops import Saveable
from headrace._graph import get_default_graph
from headrace._scopes import device, init_scope, name_scope
from headrace._variables.standard import global_variables, local_variables
from headrace._variables.variable import Variable


def init_from_checkpoint(
    ckpt_dir_or_file: PathLike, assignment_map: Mapping[str, Any] | Iterable[tuple[str, Any]]
) -> None:
    """Gives variables new initializers, which read a checkpoint. Call it before `global_variables_initializer`.

    A key is the name of a stored tensor, for a variable or its name; or else both are scopes that end in "/", and "/"
    is the top. A scope covers the variables that `get_variable` has made in it.
    """
    prefix = prefix_of(ckpt_dir_or_file)
    reader = CheckpointReader(prefix)
    shapes, dtypes = reader.get_variable_to_shape_map(), reader.get_variable_to_dtype_map()
    pairs = assignment_map.items() if isinstance(assignment_map, Mapping) else assignment_map
    chosen = list(_expand(sorted(pairs, key=lambda pair: pair[0])))
    for key, variable in chosen:
        if key not in shapes:
            raise ValueError(f"Tensor {key}, for variable {variable.name}, is not found in checkpoint {prefix}")
        shape_fits = Saveable.of(variable).slice_spec or variable.shape.is_compatible_with(shapes[key])
        if not shape_fits or variable.dtype != dtypes[key]:
            raise ValueError(
                f"Variable {variable.name} is {variable.dtype.name}{variable.shape}, which doesn't match with tensor "
                f"{key} ({dtypes[key].name}{shapes[key]}) in checkpoint {prefix}"
            )

    for key, variable in chosen:
        saveable = Saveable.of(variable, key)
        with name_scope(None, "checkpoint_initializer", [variable]) as scope, init_scope(), device("/device:CPU:0"):
            spec = saveable.slice_spec
            value = op("RestoreV2", os.fsencode(prefix), [key], [spec], dtypes=[variable.dtype], name=scope)
            value.set_shape(variable.shape)
            variable._initializer, variable._initial_value = saveable.assign(value), value


def _expand(pairs: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Variable]]:
    scoped: dict[str, Variable] = get_default_graph()._attachments.get("variables", {})
    by_name = {variable.op.name: variable for variable in global_variables() + local_variables()} | scoped
    for key, target in pairs:
        if not isinstance(target, str):
            yield from ((key, part) for part in (target if isinstance(target, list | tuple) else [target]))
        elif target in by_name:
            yield key, by_name[target]
        elif key.endswith("/"):
            old, new = key.lstrip("/"), target[: target.rfind("/") + 1].lstrip("/")
            yield from ((old + name.removeprefix(new), v) for name, v in scoped.items() if name.startswith(new))
        else:
            raise ValueError(f"There is no variable '{target}'. To map scopes, end both in '/': 'scope/': 'other/'.")
