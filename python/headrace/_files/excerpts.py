"""Importing the part of a GraphDef that lies between some of its tensors."""

from collections.abc import Collection, Iterable, Mapping

from headrace import _engine
from headrace._files.graph_defs import all_nodes, node_name, used_functions
from headrace._graph import get_default_graph
from headrace._importer import import_light
from headrace._tensor import Operation, Tensor
from headrace.proto.graph_pb2 import GraphDef, NodeDef


def keep_state_apart(graph_def: GraphDef, prefix: str) -> None:
    """Sessions know variables and tables by their shared names, which two imports must not have in common."""
    for node in all_nodes(graph_def):
        if "shared_name" in node.attr and node.attr["shared_name"].s:
            node.attr["shared_name"].s = prefix.encode() + node.attr["shared_name"].s


class Excerpts:
    """Tensors are named as "node:index", and operations as "node"."""

    def __init__(self, graph_def: GraphDef, constants: _engine.LargeConstants) -> None:
        self._graph_def, self._constants = graph_def, constants
        self._nodes = {node.name: node for node in graph_def.node}

    def needed(self, wanted: Iterable[str], given: Collection[str] = ()) -> list[NodeDef]:
        replaced = {"^" + node_name(name) for name in given}
        found: dict[str, NodeDef] = {}
        pending = [name if ":" in name else "^" + name for name in wanted]
        while pending:
            source = pending.pop()
            name = node_name(source)
            if name not in found and source not in given and source not in replaced and f"{source}:0" not in given:
                found[name] = self._nodes[name]
                pending += found[name].input
        return [node for name, node in self._nodes.items() if name in found]

    def copy(
        self, wanted: list[str], given: Mapping[str, Tensor], scope: str, state_prefix: str = ""
    ) -> list[Tensor | Operation]:
        """Adds what is needed to the default graph, under a scope that ends in "/", and returns what is wanted."""
        nodes = self.needed(wanted, given)
        part = GraphDef(node=nodes, versions=self._graph_def.versions, library=used_functions(self._graph_def, nodes))
        keep_state_apart(part, state_prefix)
        copied, read = {node.name for node in nodes}, {node_name(source) for node in nodes for source in node.input}
        for node in part.node:
            node.attr.pop("_class", None)
        input_map = {name: tensor for name, tensor in given.items() if node_name(name) in read}
        for name, tensor in list(input_map.items()):
            # The importer wants a node for each name, even if nothing is to read it.
            if node_name(name) not in copied:
                copied.add(part.node.add(name=node_name(name), op="NoOp").name)
                input_map["^" + node_name(name)] = tensor
        names = [name for name in wanted if name not in given]
        with get_default_graph().name_scope(None):
            imported = import_light(part, self._constants, input_map, names, scope)
        elements = dict(zip(names, imported or (), strict=True))
        return [given[name] if name in given else elements[name] for name in wanted]
