"""The custom gradients of TensorFlow 2 models.

Each is an IdentityN node, for which the library names a function. That takes the gradients of the node's outputs, and
then some tensors of the forward pass, which only the object graph lists. `bind_gradients` makes those further inputs of
the node, and writes the rest into its attrs, where it survives inlining and export. A node that cannot be bound keeps
asking for a gradient that does not exist, which is an error.
"""

import collections
import functools
import importlib
from collections.abc import Iterator
from typing import Any

from headrace import _engine
from headrace._build import convert_to_tensor, op, op_def
from headrace._files.excerpts import Excerpts
from headrace._files.graph_defs import CALLS, all_nodes, used_functions
from headrace._gradients import custom_gradients_of
from headrace._graph import Graph
from headrace._tensor import Operation
from headrace.proto.graph_pb2 import AttrValue, FunctionDef, GraphDef, NameAttrList, NodeDef
from headrace.proto.meta_graph_pb2 import MetaGraphDef, StructuredValue

_NAME = "_gradient_op_type"
_FUNCTION = "_gradient_function"
_PLACES = "_gradient_places"  # the inputs to which the function's results belong
_OUTPUTS = "_gradient_outputs"  # how many the node had before it was bound


def bind_gradients(meta: MetaGraphDef, constants: _engine.LargeConstants) -> None:
    library = meta.graph_def.library
    registered = {entry.registered_op_type.encode(): entry.gradient_func for entry in library.registered_gradients}
    if not registered:
        return
    binder = _Binder(meta, constants)
    for function in library.function:
        for node in function.node_def:
            if node.op == "IdentityN" and _NAME in node.attr and node.attr[_NAME].s in registered:
                binder.bind(function, node, registered[node.attr[_NAME].s])
    library.ClearField("registered_gradients")


def register_gradients(graph: Graph, graph_def: GraphDef, constants: _engine.LargeConstants) -> None:
    """Call it with each GraphDef that is imported. A node keeps its gradient's name, even if devices are cleared."""
    gradients = custom_gradients_of(graph)
    for node in all_nodes(graph_def):
        if _FUNCTION in node.attr and _PLACES in node.attr and _NAME in node.attr:
            gradients[node.attr[_NAME].s.decode(errors="replace")] = functools.partial(
                _differentiate, _call_of(graph_def, constants, node), list(node.attr[_PLACES].list.i)
            )


def _call_of(graph_def: GraphDef, constants: _engine.LargeConstants, node: NodeDef) -> GraphDef:
    """A graph whose node "call" applies the node's gradient function. It is whole, so that it can be named."""
    call = NodeDef(name="call", op="StatefulPartitionedCall", attr={"f": node.attr[_FUNCTION]})
    library = used_functions(graph_def, [call])
    for signature in (f.signature for f in library.function if f.signature.name == call.attr["f"].func.name):
        call.input.extend(f"argument_{place}:0" for place in range(len(signature.input_arg)))
        call.attr["Tin"].list.type.extend(arg.type for arg in signature.input_arg)
        call.attr["Tout"].list.type.extend(arg.type for arg in signature.output_arg)
    light = GraphDef(node=[call], library=library, versions=graph_def.versions)
    return GraphDef.FromString(constants.put_back(light.SerializeToString()))


def _name_of(call: GraphDef, node: NodeDef) -> str:
    """TensorFlow's names are counted up in each process, so two models may well have the same ones."""
    content = call.library.SerializeToString(deterministic=True) + node.attr[_PLACES].SerializeToString()
    digest = importlib.import_module("hashlib").sha256(content)  # it loads OpenSSL, which is slow
    return f"CustomGradient-{digest.hexdigest()[:24]}"


def _differentiate(call: GraphDef, places: list[int], node: Operation, *dys: Any) -> list[Any]:
    names, inputs = call.node[0].input, node.inputs
    count = node.get_attr(_OUTPUTS)
    arrived = [op("ZerosLike", inputs[i]) if dy is None else convert_to_tensor(dy) for i, dy in enumerate(dys[:count])]
    given = dict(zip(names, [*arrived, *inputs[count:]], strict=True))
    scope = node.graph.unique_name("saved") + "/"
    wanted = [f"call:{index}" for index in range(len(places))]
    results = Excerpts(call, _engine.LargeConstants()).copy(wanted, given, scope)
    by_place = dict(zip(places, results, strict=True))
    return [by_place.get(place) for place in range(len(inputs))]


class _Binder:
    def __init__(self, meta: MetaGraphDef, constants: _engine.LargeConstants) -> None:
        self._graph_def, self._constants, self._objects = meta.graph_def, constants, meta.object_graph_def
        self._functions = {function.signature.name: function for function in meta.graph_def.library.function}
        # By the function that is called: the calling function, and what it passes.
        self._calls: dict[str, list[tuple[FunctionDef, list[str]]]] = collections.defaultdict(list)
        for function in self._functions.values():
            for node in (node for node in function.node_def if node.op in CALLS):
                attrs, skipped = CALLS[node.op]
                for attr in (node.attr[name] for name in attrs if name in node.attr):
                    for callee in (attr.func, *attr.list.func):
                        self._calls[callee.name].append((function, node.input[skipped:]))

    def bind(self, function: FunctionDef, node: NodeDef, gradient: str) -> None:
        if gradient not in self._functions or gradient not in self._objects.concrete_functions:
            return
        saved, signature = self._objects.concrete_functions[gradient], self._functions[gradient].signature
        types = node.attr["T"].list.type
        count = len(types)
        places = [place for place, kind in enumerate(_kinds(saved.output_signature)) if kind != "none_value"]
        bound = [self._spell(function, thing, set()) for thing in saved.bound_inputs]
        fits = (count + len(bound), len(places)) == (len(signature.input_arg), len(signature.output_arg))
        if not fits or not all(bound):
            return
        node.input[:] = [*node.input[:count], *bound, *node.input[count:]]
        types.extend(arg.type for arg in signature.input_arg[count:])
        node.attr.pop("_output_shapes", None)
        node.attr[_FUNCTION].CopyFrom(AttrValue(func=NameAttrList(name=gradient)))
        node.attr[_PLACES].list.i[:] = places
        node.attr[_OUTPUTS].i = count
        node.attr[_NAME].s = _name_of(_call_of(self._graph_def, self._constants, node), node).encode()

    def _spell(self, function: FunctionDef, thing: int, seen: set[str]) -> str:
        """How a function refers to a member of the object graph; empty if it does not have that."""
        name, args = function.signature.name, [arg.name for arg in function.signature.input_arg]
        if name in seen or not 0 <= thing < len(self._objects.nodes):
            return ""
        seen.add(name)
        captured = self._objects.nodes[thing].captured_tensor
        if captured.concrete_function == name:
            return _output_in(function, captured.name)
        bound = self._objects.concrete_functions[name].bound_inputs if name in self._objects.concrete_functions else []
        own = dict(zip(reversed(bound), reversed(args), strict=False))
        if thing in own:
            return own[thing]
        for caller, passed in self._calls[name]:
            if arg := dict(zip(passed, args, strict=False)).get(self._spell(caller, thing, seen)):
                return arg
        return ""


def _output_in(function: FunctionDef, tensor: str) -> str:
    """From "node:1" to the "node:argument:0" that a function says."""
    name, _, number = tensor.partition(":")
    node = next((node for node in function.node_def if node.name == name), None)
    if node is None or not number.isdecimal():
        return name if any(arg.name == name for arg in function.signature.input_arg) else ""
    try:
        outputs = op_def(node.op).outputs
    except NotImplementedError:
        return ""
    if len(outputs) == 1:
        return f"{name}:{outputs[0].name}:{number}"
    is_plain = int(number) < len(outputs) and not any(arg.is_list for arg in outputs)
    return f"{name}:{outputs[int(number)].name}:0" if is_plain else ""


def _kinds(value: StructuredValue) -> Iterator[str | None]:
    kind = value.WhichOneof("kind")
    if kind in ("list_value", "tuple_value"):
        for item in getattr(value, kind).values:
            yield from _kinds(item)
    else:
        yield kind
