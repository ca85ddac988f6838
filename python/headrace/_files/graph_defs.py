"""Cutting GraphDefs down."""

from collections.abc import Iterable, Iterator

from headrace._devices import colocated_with
from headrace._graph import Graph
from headrace._shapes import TensorShape
from headrace.proto.graph_pb2 import FunctionDefLibrary, GraphDef, NodeDef

# The ops that call functions: the attrs that name those, and how many of the first inputs are not arguments.
CALLS = {
    "While": (("cond", "body"), 0), "StatelessWhile": (("cond", "body"), 0),
    "If": (("then_branch", "else_branch"), 1), "StatelessIf": (("then_branch", "else_branch"), 1),
    "PartitionedCall": (("f",), 0), "StatefulPartitionedCall": (("f",), 0),
    "Case": (("branches",), 1), "StatelessCase": (("branches",), 1),
}  # fmt: skip


def node_name(source: str) -> str:
    """The node in an input such as "x:1" or "^x"."""
    return source.removeprefix("^").partition(":")[0]


def all_nodes(graph_def: GraphDef) -> Iterator[NodeDef]:
    """Those of its functions too."""
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def clear_devices_of(graph_def: GraphDef) -> None:
    for node in all_nodes(graph_def):
        node.device = ""


def extract_sub_graph(graph_def: GraphDef, dest_nodes: Iterable[str]) -> GraphDef:
    """These nodes and all that they need, in the same order."""
    if not isinstance(graph_def, GraphDef):
        raise TypeError(f"graph_def must be a GraphDef, not {type(graph_def).__name__}")
    if isinstance(dest_nodes, str):
        raise TypeError("dest_nodes must be a list of names, not one name")
    nodes = {node.name: node for node in graph_def.node}
    pending = list(dest_nodes)
    for name in pending:
        if name not in nodes:
            hint = f". Did you mean the node '{node_name(name)}'?" if node_name(name) in nodes else ""
            raise AssertionError(f"{name} is not in graph{hint}")
    needed = set()
    while pending:
        name = pending.pop()
        if name not in needed and name in nodes:
            needed.add(name)
            pending += [*map(node_name, nodes[name].input), *colocated_with(nodes[name])]
    return _with_nodes(graph_def, (node for node in graph_def.node if node.name in needed))


def _with_nodes(graph_def: GraphDef, nodes: Iterable[NodeDef]) -> GraphDef:
    result = GraphDef(node=nodes, versions=graph_def.versions)
    if graph_def.HasField("library"):
        result.library.CopyFrom(graph_def.library)
    return result


def used_functions(graph_def: GraphDef, nodes: Iterable[NodeDef]) -> FunctionDefLibrary:
    """The part of the graph's library that these nodes need."""
    functions = {function.signature.name: function for function in graph_def.library.function}
    gradients = {entry.function_name: entry for entry in graph_def.library.gradient}
    used: set[str] = set()
    pending = list(_mentioned(nodes))
    while pending:
        name = pending.pop()
        if name not in used and name in functions:
            used.add(name)
            pending += _mentioned(functions[name].node_def)
            pending += [gradients[name].gradient_func] if name in gradients else []
    return FunctionDefLibrary(
        function=[function for name, function in functions.items() if name in used],
        gradient=[entry for name, entry in gradients.items() if name in used],
    )


def drop_unused_functions(graph_def: GraphDef) -> None:
    kept = used_functions(graph_def, graph_def.node)
    if len(kept.function) < len(graph_def.library.function):
        graph_def.library.CopyFrom(kept)


def _mentioned(nodes: Iterable[NodeDef]) -> Iterator[str]:
    for node in nodes:
        yield node.op
        for attr in node.attr.values():
            yield from (function.name for function in (attr.func, *attr.list.func))


def remove_training_nodes(input_graph: GraphDef, protected_nodes: Iterable[str] | None = None) -> GraphDef:
    """Takes out CheckNumerics, and the Identity and StopGradient nodes that no control edge touches."""
    protected = set(protected_nodes or ())
    checks = {node.name for node in input_graph.node if node.op == "CheckNumerics"} - protected
    for node in input_graph.node:
        controls = [source[1:] for source in node.input if source.startswith("^") and source[1:] not in checks]
        protected.update(controls, [node.name] if controls else [], colocated_with(node))
    passing = ("CheckNumerics", "Identity", "StopGradient")
    removed = {n.name: n.input[0] for n in input_graph.node if n.op in passing and n.input and n.name not in protected}

    def bypass(source: str) -> str:
        for _ in range(len(removed) + 1):
            if node_name(source) not in removed:
                return source
            source = removed[node_name(source)]
        raise ValueError(f"The graph has a cycle through '{source}'")

    result = _with_nodes(input_graph, (node for node in input_graph.node if node.name not in removed))
    for node in result.node:
        node.input[:] = [bypass(source) for source in node.input if not (source[:1] == "^" and source[1:] in removed)]
    return result


def tensor_shape_from_node_def_name(graph: Graph, input_name: str) -> TensorShape:
    return graph.get_tensor_by_name(input_name if ":" in input_name else input_name + ":0").shape
