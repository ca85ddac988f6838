"""Running a restore op so that it changes every variable or none, and growing what it restores.

What the op restores is read from the graph, so an imported saver is served like one that was built here.
"""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace import _engine, errors
from headrace._build import get_static_value
from headrace._files.reader import CheckpointReader
from headrace._files.saver_ops import REF_OPS, VARIABLE_OPS
from headrace._session import Session
from headrace._shapes import TensorShape, to_sizes
from headrace._tensor import Operation, Symbolic, Tensor
from headrace._variables.partitioned import PartitionedVariable
from headrace._variables.variable import variable_of

Growth = str | Mapping[Any, str] | None


class Assignment(NamedTuple):
    variable: Operation
    shape: TensorShape  # the variable's
    stored: Tensor  # an output of RestoreV2
    key: bytes
    slice_spec: bytes
    reshaped: bool


class Restorer:
    def __init__(self, restore_op: Operation) -> None:
        self.op = restore_op
        self._assignments = list(find_assignments(restore_op))

    def run(self, session: Session, filename: str, prefix: str, grow: Growth) -> None:
        reader = CheckpointReader(prefix)
        shapes = reader.get_variable_to_shape_map()
        modes = self._modes(grow)
        feeds: dict[Any, Any] = {filename: os.fsencode(prefix)}
        for each in self._assignments:
            dtype = each.stored.dtype.as_datatype_enum
            reader._native.check(each.key, dtype, None)
            stored = shapes[each.key.decode(errors="surrogateescape")]
            if each.slice_spec:
                whole = [int(size) for size in each.slice_spec.split()[:-1]]
                if each.variable in modes and whole != stored:
                    raise ValueError(f"'{each.variable.name}' is part of a partitioned variable, which cannot grow")
                reader._native.check(each.key, dtype, whole)
                continue
            if each.shape.is_compatible_with(stored):
                continue
            if each.variable in modes and _fits_within(stored, each.shape):
                feeds[each.stored] = _grown(session, each, reader.get_tensor(each.key), modes[each.variable])
            elif not (each.reshaped and each.shape.num_elements() in (None, math.prod(stored))):
                reader._native.check(each.key, dtype, to_sizes(each.shape))

        # Old savers read one tensor at a time, so damage would show only after some had been assigned.
        reads = list(dict.fromkeys(each.stored.op for each in self._assignments))
        if len(reads) > 1:
            session.run(reads, {filename: feeds[filename]})
        session.run(self.op, feeds)

    def _modes(self, grow: Growth) -> dict[Operation, str]:
        """A variable's mode also holds for those named under it, which are its optimizer's slots and its averages."""
        variables = [each.variable for each in self._assignments]
        chosen = {} if grow is None else grow if isinstance(grow, Mapping) else {"": grow}
        if wrong := [mode for mode in chosen.values() if mode not in ("keep", "tile")]:
            raise ValueError(f"A way to grow is 'keep' or 'tile', not {wrong[0]!r}")
        modes: dict[Operation, str] = {}
        for name, mode in sorted((_name_of(key), mode) for key, mode in chosen.items()):
            named = [v for v in variables if not name or f"{v.name}/".startswith(f"{name}/")]
            if not named:
                raise ValueError(f"grow names '{name}', which is not among the saver's variables")
            modes |= dict.fromkeys(named, mode)
        return modes


def _name_of(variable: Symbolic | PartitionedVariable | str) -> str:
    if isinstance(variable, PartitionedVariable):
        return variable.name
    return variable.removesuffix(":0") if isinstance(variable, str) else variable._as_ref().op.name


def needed_operations(fetches: Sequence[Tensor | Operation]) -> list[Operation]:
    """All that a run would need, those within calls, loops and branches too."""
    tensors = [fetch._handle for fetch in fetches if isinstance(fetch, Tensor)]
    targets = [fetch._node for fetch in fetches if isinstance(fetch, Operation)]
    return [fetches[0].graph._operation(node) for node in _engine.needed_nodes([], tensors, targets)]


def find_assignments(restore_op: Operation) -> Iterator[Assignment]:
    texts: dict[Operation, list[Any]] = {}
    for op in needed_operations([restore_op]):
        if op.type not in ("Assign", "AssignVariableOp"):
            continue
        (ref, value), reshaped = op.inputs, False
        while value.op.type in ("Identity", "Reshape"):
            value, reshaped = value.op.inputs[0], reshaped or value.op.type == "Reshape"
        if value.op.type != "RestoreV2" or ref.op.type not in VARIABLE_OPS:
            continue
        if value.op not in texts:
            texts[value.op] = [get_static_value(tensor) for tensor in value.op.inputs[1:]]
        keys, specs = texts[value.op]
        if keys is not None and specs is not None:
            shape = ref.shape if ref.op.type in REF_OPS else TensorShape(ref.op.get_attr("shape"))
            yield Assignment(ref.op, shape, value, keys[value.value_index], specs[value.value_index], reshaped)


def _fits_within(stored: list[int], shape: TensorShape) -> bool:
    sizes = to_sizes(shape)  # an unknown size is negative
    return sizes is not None and len(sizes) == len(stored) and bool(np.less_equal(stored, sizes).all())


def _grown(session: Session, target: Assignment, stored: Any, mode: str) -> Any:
    sizes: list[Any] = target.shape.as_list()
    if mode == "tile":
        if stored.size == 0:
            raise ValueError(f"'{target.variable.name}' is empty in the checkpoint, so it cannot be tiled")
        return stored[np.ix_(*(np.arange(size) % old for size, old in zip(sizes, stored.shape, strict=True)))]
    variable = variable_of(target.variable.outputs[0])
    try:
        value = session.run(target.variable.outputs[0] if variable is None else variable)
    except errors.FailedPreconditionError:
        if variable is None or variable.initializer is None:
            raise
        value = session.run(variable.initializer.inputs[1])
    value[tuple(map(slice, stored.shape))] = stored
    return value
