"""Initial values that depend on other variables."""

from collections.abc import Callable

from headrace import _attrs, _dtypes
from headrace._build import op_def
from headrace._scopes import control_dependencies, device
from headrace._tensor import Operation, Tensor

# These guard themselves, or cannot be copied.
_OPAQUE = {"IsVariableInitialized", "VarIsInitializedOp", "If", "StatelessIf", "While", "StatelessWhile", "Switch",
           "RefSwitch", "Merge", "Exit"}  # fmt: skip


def guarded(value: Tensor, stand_in: Callable[[Tensor], Tensor | None], suffix: str) -> Tensor:
    """`value`, computed from what `stand_in` gives for each variable's ref or handle that it reads.

    The nodes on the way are copied, under names that end in `suffix`.
    """
    copies: dict[Operation, list[Tensor]] = {}
    stack = [value.op]
    while stack:
        operation = stack[-1]
        if operation in copies:
            stack.pop()
        elif operation.type in _OPAQUE or not operation.inputs:
            copies[operation] = operation.outputs
        elif waiting := [tensor.op for tensor in operation.inputs if tensor.op not in copies]:
            stack += waiting
        elif operation.type == "ReadVariableOp":
            copies[operation] = [_or(stand_in(operation.inputs[0]), operation.outputs[0])]
        else:
            copies[operation] = _copy(operation, copies, stand_in, suffix)
    return _or(stand_in(value), copies[value.op][value.value_index])


def _or(first: Tensor | None, second: Tensor) -> Tensor:
    return second if first is None else first


def _copy(
    operation: Operation,
    copies: dict[Operation, list[Tensor]],
    stand_in: Callable[[Tensor], Tensor | None],
    suffix: str,
) -> list[Tensor]:
    try:
        definition = op_def(operation.type)
    except NotImplementedError:
        return operation.outputs
    if any(arg.is_ref or arg.dtype == _dtypes.resource.as_datatype_enum for arg in definition.inputs):
        return operation.outputs  # it needs the variable itself
    inputs = [_or(stand_in(tensor), copies[tensor.op][tensor.value_index]) for tensor in operation.inputs]
    if all(new is old for new, old in zip(inputs, operation.inputs, strict=True)):
        return operation.outputs
    attrs = {
        key: _attrs.to_native(definition.attrs[key].kind, _attrs.from_proto(attr))
        for key, attr in operation.node_def.attr.items()
        if key in definition.attrs
    }
    graph = operation.graph
    with graph.name_scope(None), device(operation.device), control_dependencies(operation.control_inputs):
        copy = graph._add(operation.type, inputs, attrs, graph.unique_name(f"{operation.name}_{suffix}"))
    for new, old in zip(copy.outputs, operation.outputs, strict=True):
        new.set_shape(old.shape)
    return copy.outputs
