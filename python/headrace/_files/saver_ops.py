"""The nodes that save and restore variables, under the names that TensorFlow gives them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from headrace import _nest
from headrace._basics import group, placeholder_with_default, with_dependencies
from headrace._build import node, op
from headrace._dtypes import resource
from headrace._graph import Graph
from headrace._scopes import colocate_with, device, name_scope
from headrace._tensor import Operation, Symbolic, Tensor
from headrace.proto.meta_graph_pb2 import SaverDef, SaveSliceInfoDef

REF_OPS = ("Variable", "VariableV2")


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
        part = partitions(ref.graph).get(ref)
        return Saveable((part.full_name if part else ref.op.name) if key is None else key, ref, value)

    @property
    def slice_spec(self) -> str:
        part = partitions(self.ref.graph).get(self.ref)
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


def partitions(graph: Graph) -> dict[Tensor, SaveSliceInfoDef]:
    """Which of a graph's variables, by ref or handle, were imported as parts of a partitioned one."""
    parts: dict[Tensor, SaveSliceInfoDef] = graph._attachments.setdefault("partitions", {})
    return parts


def saveables_of(var_list: Mapping[str, Any] | Iterable[Any]) -> list[Saveable]:
    """Sorted by key."""
    if isinstance(var_list, Mapping):
        if not all(isinstance(key, str) for key in var_list):
            raise TypeError(f"The keys of var_list must be strings, not {list(var_list)}")
        saveables = [Saveable.of(part, key) for key, item in var_list.items() for part in _nest.leaves_of(item)]
    elif isinstance(var_list, Iterable) and not isinstance(var_list, Symbolic | str):
        saveables = [Saveable.of(variable) for variable in _nest.leaves_of(list(var_list))]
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
    """There is one process to do the writing, so a sharded saver has one shard, and differs only in its names."""
    keys, specs = [saveable.key for saveable in saveables], [saveable.slice_spec for saveable in saveables]
    with name_scope(name, "save", [saveable.ref for saveable in saveables]):
        prefix = placeholder_with_default(placeholder_with_default(filename or "model", (), "filename"), (), "Const")
        with device("/device:CPU:0"):
            save = node("SaveV2", prefix, keys, specs, [saveable.value for saveable in saveables])
            saved = with_dependencies([save], prefix, "Identity" if sharded else None)
            values = node("RestoreV2", prefix, keys, specs, dtypes=[saveable.value.dtype for saveable in saveables])
        assignments = [each.assign(value, reshape) for each, value in zip(saveables, values.outputs, strict=True)]
        restore = group(group(assignments, name="restore_shard") if sharded else assignments, name="restore_all")
    return SaverDef(
        filename_tensor_name=prefix.name,
        save_tensor_name=saved.name,
        restore_op_name=restore.name,
        sharded=sharded,
        version=SaverDef.V2,
    )
