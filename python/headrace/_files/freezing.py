"""Turning a GraphDef's variables into constants.

A variable's node becomes a Const, and then its ref or handle is followed to everything that uses it, into the functions
of loops and branches too, so that each comes to take a plain tensor.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from headrace._build import op, op_def
from headrace._files.graph_defs import CALLS, drop_unused_functions, extract_sub_graph
from headrace._files.saver_ops import VARIABLE_OPS
from headrace._session import Session
from headrace._values import make_tensor_proto
from headrace.proto.graph_pb2 import FunctionDef, FunctionDefLibrary, GraphDef, NameAttrList, NodeDef
from headrace.proto.tensor_pb2 import DT_INT32, DT_RESOURCE, TensorProto

# The ops that pass their first input on: their forms for a plain tensor, and how many outputs they have.
_PASSING = {
    "Identity": ("Identity", 1), "StopGradient": ("StopGradient", 1), "RefIdentity": ("Identity", 1),
    "Enter": ("Enter", 1), "RefEnter": ("Enter", 1), "Switch": ("Switch", 2), "RefSwitch": ("Switch", 2),
}  # fmt: skip


def convert_variables_to_constants(
    sess: Session,
    input_graph_def: GraphDef,
    output_node_names: Iterable[str],
    variable_names_whitelist: Iterable[str] | None = None,
    variable_names_blacklist: Iterable[str] | None = None,
) -> GraphDef:
    """The nodes that the outputs need, with the session's values in place of the variables.

    An assignment to a frozen variable, such as batch norm makes in training, stores nothing any more. Any other update
    raises ValueError.
    """
    result = extract_sub_graph(input_graph_def, output_node_names)
    chosen = {node.name for node in result.node if node.op in VARIABLE_OPS}
    chosen &= chosen if variable_names_whitelist is None else set(variable_names_whitelist)
    chosen -= set(variable_names_blacklist or ())
    variables = [node for node in result.node if node.name in chosen]

    reads = {n.input[0]: n.name for n in input_graph_def.node if n.op == "ReadVariableOp" and len(n.input) == 1}
    values = sess.run([_readable(sess, node, reads) for node in variables])
    body = _Body(result.node, result.library)
    for node, value in zip(variables, values, strict=True):
        tensor = make_tensor_proto(value, node.attr["dtype"].type)
        is_handle = node.op == "VarHandleOp"
        _make_constant(node, tensor)
        body.freeze((node.name, 0), _Frozen(node.name, node.attr["value"].tensor, is_handle))
    drop_unused_functions(result)
    return result


def _readable(sess: Session, variable: NodeDef, reads: dict[str, str]) -> Any:
    tensor = sess.graph.get_tensor_by_name(reads.get(variable.name, variable.name) + ":0")
    return (
        op("ReadVariableOp", tensor, dtype=variable.attr["dtype"].type) if tensor.op.type == "VarHandleOp" else tensor
    )


def _make_constant(node: NodeDef, tensor: TensorProto) -> None:
    _become(node, "Const", dtype=tensor.dtype)
    node.attr["value"].tensor.CopyFrom(tensor)
    node.input[:] = [source for source in node.input if source.startswith("^")]


def _become(node: NodeDef, op_type: str, keep: Iterable[str] = (), **types: Any) -> None:
    node.op = op_type
    node.ClearField("experimental_type")
    for key in set(node.attr) - set(keep):
        del node.attr[key]
    for key, dtype in types.items():
        node.attr[key].type = dtype


class _Frozen(NamedTuple):
    """A variable that has become a constant."""

    name: str
    value: TensorProto
    was_handle: bool


_Output = tuple[str, int]


def _output_of(source: str) -> _Output:
    """From "x", "x:1" or, within a function, "x:output:1"."""
    name, *rest = source.split(":")
    return name, int(rest[-1]) if rest and rest[-1].isdecimal() else 0


class _Body:
    """The nodes of the graph or of one function, which are changed in place."""

    def __init__(self, nodes: Any, library: FunctionDefLibrary, function: FunctionDef | None = None) -> None:
        self._nodes, self._library, self._function = nodes, library, function
        self._names = {node.name for node in nodes}
        self._callees: dict[tuple[str, int], _Body] = {}
        self._consumers: dict[_Output, list[tuple[NodeDef, int]]] = collections.defaultdict(list)
        for node in nodes:
            for place, source in enumerate(node.input):
                self._consumers[_output_of(source)].append((node, place))

    def freeze(self, start: _Output, variable: _Frozen) -> list[_Output]:
        """Adapts what uses a tensor that was the variable's ref or handle. Returns all the tensors that were."""
        outputs = [start]
        for output in outputs:
            for node, place in self._consumers.pop(output, []):
                outputs += [(node.name, index) for index in self._adapt(node, place, variable)]
        return outputs

    def _adapt(self, node: NodeDef, place: int, variable: _Frozen) -> Iterable[int]:
        """Returns the outputs through which the variable goes on."""
        dtype = variable.value.dtype
        if node.op in CALLS:
            return self._adapt_call(node, place, variable)
        if node.op == "IdentityN":
            node.attr["T"].list.type[place] = dtype
            node.attr.pop("_output_shapes", None)
            return [place] if variable.was_handle else []
        if node.op in _PASSING and place == 0:
            plain, outputs = _PASSING[node.op]
            _become(node, plain, [key for key in node.attr if not key.startswith("_")], T=dtype)
            return range(outputs)
        if place == 0 and (output_name := self._replace(node, dtype)) is not None:
            self._rename_output(node, output_name)
            return [] if variable.was_handle else [0]  # an assignment gives the ref again
        if variable.was_handle or _takes_ref(node, place):
            raise ValueError(
                f"Cannot freeze '{variable.name}', because {node.op} '{node.name}' needs it to be a variable. "
                "Leave that node out of what the outputs need, or list the variable in variable_names_blacklist."
            )
        return ()

    def _replace(self, node: NodeDef, dtype: int) -> str | None:
        """Turns an op on a variable into one on a tensor, and returns the name of its output; None if there is none."""
        match node.op:
            case "ReadVariableOp":
                _become(node, "Identity", T=dtype)
            case "VariableShape":
                _become(node, "Shape", ["out_type"], T=dtype)
            case "ResourceGatherNd":
                _become(node, "GatherNd", ["Tindices"], Tparams=dtype)
            case "ResourceGather":
                axis = self._nodes.add(name=_unused(f"{node.name}/axis", self._names))
                batch_dims = node.attr["batch_dims"].i if "batch_dims" in node.attr else 0
                _make_constant(axis, make_tensor_proto(np.int32(batch_dims)))
                node.input.insert(2, axis.name if self._function is None else f"{axis.name}:output:0")
                _become(node, "GatherV2", ["Tindices", "batch_dims"], Tparams=dtype, Taxis=DT_INT32)
            case "IsVariableInitialized" | "VarIsInitializedOp":
                _make_constant(node, make_tensor_proto(True))
            case "Assign":
                del node.input[0]
                _become(node, "Identity", T=dtype)
            case "AssignAdd" | "AssignSub":
                _become(node, node.op.removeprefix("Assign"), T=dtype)
                return "z"
            case "AssignVariableOp" | "AssignAddVariableOp" | "AssignSubVariableOp":
                del node.input[:2]
                _become(node, "NoOp")
            case _:
                return None
        return "output"

    def _rename_output(self, node: NodeDef, output_name: str) -> None:
        """A function spells out which output it means."""
        if self._function is None:
            return
        output, source = (node.name, 0), f"{node.name}:{output_name}:0"
        for consumer, _ in self._consumers[output]:
            consumer.input[:] = [source if _output_of(old) == output else old for old in consumer.input]
        for key in [key for key, old in self._function.ret.items() if _output_of(old) == output]:
            self._function.ret[key] = source

    def _adapt_call(self, node: NodeDef, place: int, variable: _Frozen) -> list[int]:
        attrs, skipped = CALLS[node.op]
        if place < skipped:
            return []
        listed = [node.attr[attr] for attr in attrs]
        references = [reference for attr in listed for reference in attr.list.func or [attr.func]]
        callees = [self._callee(node, number, reference) for number, reference in enumerate(references)]
        results = [callee._freeze_argument(place - skipped, variable) for callee in callees][-1]
        if not variable.was_handle:  # the types are those of plain tensors already
            return []
        loops = "T" in node.attr
        node.attr["T" if loops else "Tin"].list.type[place - skipped] = variable.value.dtype
        for index in results:
            node.attr["T" if loops else "Tout"].list.type[index] = variable.value.dtype
            if "output_shapes" in node.attr and node.attr["output_shapes"].list.shape:
                node.attr["output_shapes"].list.shape[index].CopyFrom(variable.value.tensor_shape)
        _become(node, node.op, set(node.attr) - {"_output_shapes", "_read_only_resource_inputs"})
        return results

    def _callee(self, node: NodeDef, number: int, reference: NameAttrList) -> _Body:
        """A copy of the function for this node alone, since others may call it with other variables."""
        if (node.name, number) not in self._callees:
            functions = {function.signature.name: function for function in self._library.function}
            copy = self._library.function.add()
            copy.CopyFrom(functions[reference.name])
            reference.name = copy.signature.name = _unused(f"{reference.name}_frozen", set(functions))
            self._callees[node.name, number] = _Body(copy.node_def, self._library, copy)
        return self._callees[node.name, number]

    def _freeze_argument(self, place: int, variable: _Frozen) -> list[int]:
        """Returns the results that hand the argument back."""
        function: Any = self._function
        inputs, outputs = function.signature.input_arg, function.signature.output_arg
        frozen = set(self.freeze((inputs[place].name, 0), variable))
        results = [index for index, arg in enumerate(outputs) if _output_of(function.ret[arg.name]) in frozen]
        for arg in (inputs[place], *(outputs[index] for index in results)):
            if arg.type == DT_RESOURCE:
                arg.CopyFrom(type(arg)(name=arg.name, type=variable.value.dtype))
                function.attr.pop("_input_shapes", None)
                function.arg_attr.pop(place, None)
                function.resource_arg_unique_id.pop(place, None)
        return results


def _takes_ref(node: NodeDef, place: int) -> bool:
    with contextlib.suppress(NotImplementedError):
        return any(arg.is_ref for arg in op_def(node.op).inputs[place : place + 1])
    return False


def _unused(name: str, taken: set[str]) -> str:
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(1)))
    return next(candidate for candidate in candidates if candidate not in taken)
