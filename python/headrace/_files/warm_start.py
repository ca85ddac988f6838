"""Initialising variables from a checkpoint."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from headrace._build import op
from headrace._files.paths import PathLike
from headrace._files.reader import CheckpointReader, prefix_of
from headrace._files.saver_ops import Saveable, on_cpu_of
from headrace._scopes import init_scope, name_scope
from headrace._shapes import TensorShape
from headrace._variables.partitioned import parts_of
from headrace._variables.slices import slice_of
from headrace._variables.standard import global_variables, local_variables
from headrace._variables.store import stored_variables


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
    chosen = [
        (key, part) for key, target in _expand(sorted(pairs, key=lambda pair: pair[0])) for part in parts_of(target)
    ]
    for key, variable in chosen:
        if key not in shapes:
            raise ValueError(f"Tensor {key}, for variable {variable.name}, is not found in checkpoint {prefix}")
        part = slice_of(Saveable.of(variable).ref)
        shape = variable.shape if part is None else TensorShape(list(part.full_shape))
        if not shape.is_compatible_with(shapes[key]) or variable.dtype != dtypes[key]:
            raise ValueError(
                f"Variable {variable.name} is {variable.dtype.name}{shape}, which doesn't match with tensor "
                f"{key} ({dtypes[key].name}{shapes[key]}) in checkpoint {prefix}"
            )

    for key, variable in chosen:
        saveable = Saveable.of(variable, key)
        with name_scope(None, "checkpoint_initializer", [variable]) as scope, init_scope(), on_cpu_of(variable.device):
            spec = saveable.slice_spec
            value = op("RestoreV2", os.fsencode(prefix), [key], [spec], dtypes=[variable.dtype], name=scope)
            value.set_shape(variable.shape)
            variable._initializer, variable._initial_value = saveable.assign(value), value


def _expand(pairs: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    scoped = stored_variables()
    by_name = {variable.op.name: variable for variable in global_variables() + local_variables()} | scoped
    for key, target in pairs:
        if not isinstance(target, str):
            yield key, target
        elif target in by_name:
            yield key, by_name[target]
        elif key.endswith("/"):
            old, new = key.lstrip("/"), target[: target.rfind("/") + 1].lstrip("/")
            yield from ((old + name.removeprefix(new), v) for name, v in scoped.items() if name.startswith(new))
        else:
            raise ValueError(f"There is no variable '{target}'. To map scopes, end both in '/': 'scope/': 'other/'.")
