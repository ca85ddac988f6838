"""How `device` scopes reach the nodes of a graph that is being imported."""

from headrace import _attrs
from headrace._devices import DeviceSpec, colocated_with, task_of
from headrace._graph import Graph
from headrace.proto.graph_pb2 import GraphDef, NodeDef


def with_tasks(graph_def: GraphDef, graph: Graph) -> GraphDef:
    """Gives the nodes that name no job or task those of the graph's scopes, in a copy. Colocated ones stay together."""
    if not graph._scopes.devices:
        return graph_def
    result = GraphDef()
    result.CopyFrom(graph_def)
    tasks: dict[str, str] = {}
    names = {node.name for node in result.node}
    leaders = {node.name: _leader(node, names) for node in result.node}
    # The leaders go first, as an initial value comes before the variable that it follows.
    for node in sorted(result.node, key=lambda node: leaders[node.name] != node.name):
        if not task_of(node.device):
            task = tasks.get(leaders[node.name])
            task = task_of(graph._device_for(node.op, node.name, _declared(node))) if task is None else task
            if task:
                node.device = (
                    DeviceSpec.from_string(task).make_merged_spec(DeviceSpec.from_string(node.device)).to_string()
                )
        tasks[node.name] = task_of(node.device)
    return result


def _leader(node: NodeDef, names: set[str]) -> str:
    return next((name for name in colocated_with(node) if name in names), node.name)


def _declared(node: NodeDef) -> dict[str, tuple[str, object]]:
    if "dtype" not in node.attr or "shape" not in node.attr:
        return {}
    return {"dtype": ("type", node.attr["dtype"].type), "shape": _attrs.to_native("shape", node.attr["shape"].shape)}
