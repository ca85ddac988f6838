"""The nodes that save and restore variables, under the names that TensorFlow gives them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from headrace._basics import group, placeholder_with_default, with_dependencies
from headrace._build import node, op
from headrace._devices import task_of
from headrace._dtypes import resource
from headrace._scopes import colocate_with, control_dependencies, device, name_scope, on_task_of
from headrace._tensor import Operation, Symbolic, Tensor
from headrace._variables.partitioned import parts_of
from headrace._variables.slices import slice_of
from headrace.proto.meta_graph_pb2 import SaverDef

REF_OPS = ("Variable", "VariableV2")
VARIABLE_OPS = (*REF_OPS, "VarHandleOp")


class Saveable(NamedTuple):
    key: str
    ref: Tensor  # a ref or a handle
    value: Tensor

    @staticmethod
    def of(variable: Any, key: str | None = None) -> Saveable:
        """Takes a variable, the tensor of a ref variable, or a read of a resource variable."""
        value = variable._as_graph_element() if isinstance(variable, Symbolic) else None
        if value is not None and value.op.type == "ReadVariableOp" and isinstance(variable, Tensor):
            ref = value.op.inputs[0]
        elif value is not None and (value.op.type in REF_OPS or not isinstance(variable, Tensor)):
            ref = variable._as_ref()
        else:
            raise TypeError(f"Only variables can be saved. Not a variable: {variable!r}")
        part = slice_of(ref)
        return Saveable((part.full_name if part else ref.op.name) if key is None else key, ref, value)

    @property
    def slice_spec(self) -> str:
        part = slice_of(self.ref)
        if part is None:
            return ""
        extents = ":".join(f"{start},{size}" for start, size in zip(part.var_offset, part.var_shape, strict=True))
        return " ".join([*map(str, part.full_shape), extents])

    def assign(self, value: Tensor, reshape: bool = False) -> Operation:
        shape = self.value.shape
        if reshape:
            value = op("Reshape", value, shape.as_list() if shape.is_fully_defined() else op("Shape", self.value))
        with colocate_with(self.ref):
            if self.ref.dtype == resource:
                return node("AssignVariableOp", self.ref, op("Identity", value))
            return node("Assign", self.ref, value, validate_shape=shape.is_fully_defined() and not reshape)


def saveables_of(var_list: Mapping[str, Any] | Iterable[Any]) -> list[Saveable]:
    """Sorted by key."""
    if isinstance(var_list, Mapping):
        if not all(isinstance(key, str) for key in var_list):
            raise TypeError(f"The keys of var_list must be strings, not {list(var_list)}")
        saveables = [Saveable.of(part, key) for key, item in var_list.items() for part in parts_of(item)]
    elif isinstance(var_list, Iterable) and not isinstance(var_list, Symbolic | str):
        saveables = [Saveable.of(variable) for variable in parts_of(list(var_list))]
    else:
        raise TypeError(f"Variables to save should be passed in a dict or a list, not {var_list!r}")

    saveables = sorted(dict.fromkeys(saveables), key=lambda saveable: saveable.key)
    places: set[tuple[str, str]] = set()
    keys: dict[Tensor, str] = {}
    for saveable in saveables:
        if (saveable.key, saveable.slice_spec) in places:
            raise ValueError(f"At least two variables have the same name: {saveable.key}")
        places.add((saveable.key, saveable.slice_spec))
        if keys.setdefault(saveable.ref, saveable.key) != saveable.key:
            raise ValueError(f"The same variable would be restored from both {keys[saveable.ref]} and {saveable.key}")
    return saveables


def build_saver(
    saveables: list[Saveable], name: str | None, filename: str | None, reshape: bool, sharded: bool
) -> SaverDef:
    """A sharded saver has a shard for each task that holds variables, which that task writes and reads."""
    shards: dict[str, list[Saveable]] = {}
    for saveable in saveables:
        shards.setdefault(task_of(saveable.ref.device) if sharded else "", []).append(saveable)
    shards = dict(sorted(shards.items()))
    with name_scope(name, "save", [saveable.ref for saveable in saveables]):
        prefix = placeholder_with_default(placeholder_with_default(filename or "model", (), "filename"), (), "Const")
        saved = _save(prefix, shards, "Identity" if sharded else None)
        restores = [_restore(prefix, task, shard, reshape, sharded) for task, shard in shards.items()]
        restore = group(restores, name="restore_all")
    return SaverDef(
        filename_tensor_name=prefix.name,
        save_tensor_name=saved.name,
        restore_op_name=restore.name,
        sharded=sharded,
        version=SaverDef.V2,
    )


@contextlib.contextmanager
def on_cpu_of(device_name: str) -> Iterator[None]:
    with on_task_of(device_name), device("/device:CPU:0"):
        yield


def _naming(saveables: list[Saveable]) -> tuple[list[str], list[str]]:
    return [saveable.key for saveable in saveables], [saveable.slice_spec for saveable in saveables]


def _save(prefix: Tensor, shards: dict[str, list[Saveable]], name: str | None) -> Tensor:
    """The prefix, once all is written. Several shards are written as checkpoints of their own, and then merged."""
    paths, writes = [], []
    for place, (task, shard) in enumerate(shards.items()):
        with on_cpu_of(task):
            path = prefix
            if len(shards) > 1:
                path = op("ShardedFilename", op("StringJoin", [prefix, "_temp/part"]), place, len(shards))
            paths.append(path)
            writes.append(node("SaveV2", path, *_naming(shard), [saveable.value for saveable in shard]))
    with on_cpu_of(list(shards)[-1]):
        if len(shards) > 1:
            with control_dependencies(writes):
                writes = [node("MergeV2Checkpoints", paths, prefix, delete_old_dirs=True)]
        saved: Tensor = with_dependencies(writes, prefix, name)
    return saved


def _restore(prefix: Tensor, task: str, shard: list[Saveable], reshape: bool, sharded: bool) -> list[Operation]:
    with on_cpu_of(task):
        values = node("RestoreV2", prefix, *_naming(shard), dtypes=[saveable.value.dtype for saveable in shard])
    with on_task_of(task):
        assignments = [each.assign(value, reshape) for each, value in zip(shard, values.outputs, strict=True)]
        return [group(assignments, name="restore_shard")] if sharded else assignments
