"""Importing GraphDefs."""

from collections.abc import Iterable, Mapping

from google.protobuf.message import Message

from headrace import _engine, errors
from headrace._build import convert_to_tensor
from headrace._graph import get_default_graph
from headrace._imported_tasks import with_tasks
from headrace._tensor import Operation, Symbolic, Tensor
from headrace.proto.graph_pb2 import GraphDef


def import_graph_def(
    graph_def: GraphDef,
    input_map: Mapping[str, Tensor] | None = None,
    return_elements: Iterable[str] | None = None,
    name: str | None = None,
    op_dict: object = None,  # noqa: ARG001 - TensorFlow ignores it too
    producer_op_list: object = None,  # noqa: ARG001 - unknown attrs are tolerated without it
) -> list[Tensor | Operation] | None:
    """Adds a GraphDef's nodes to the default graph, under the scope `name` ("import" by default).

    `input_map` gives tensors of the graph for the new nodes to read in place of the named ones. The result holds the
    tensors and operations that `return_elements` names. A cycle, a dangling input or a duplicate name raises
    ValueError. An unknown op or a faulty node raises only when a run needs it.
    """
    if not isinstance(graph_def, Message) or graph_def.DESCRIPTOR.name != "GraphDef":
        raise TypeError(f"graph_def must be a GraphDef, not {type(graph_def).__name__}")
    graph_def = with_tasks(graph_def, get_default_graph())
    return import_light(graph_def, _engine.LargeConstants(), input_map, return_elements, name)


def import_light(
    graph_def: GraphDef,
    constants: _engine.LargeConstants,
    input_map: Mapping[str, Tensor] | None = None,
    return_elements: Iterable[str] | None = None,
    name: str | None = None,
) -> list[Tensor | Operation] | None:
    """The same for a GraphDef that has placeholders for `constants`, which the new nodes share."""
    if isinstance(return_elements, str):
        raise TypeError("return_elements must be a list of names, not one name")
    graph = get_default_graph()

    mapped = {}
    for key, tensor in (input_map or {}).items():
        if not isinstance(tensor, Symbolic):
            raise TypeError(f"input_map must hold tensors, but has {type(tensor).__name__} for '{key}'")
        mapped[key] = convert_to_tensor(tensor)._handle

    wanted = [element.partition(":") for element in return_elements or ()]
    present = {node.name for node in graph_def.node} if wanted else set()
    for node_name, colon, index in wanted:
        if node_name not in present or (colon and not index.isdecimal()):
            raise ValueError(f"return_elements names '{node_name}{colon}{index}', which is not in graph_def")

    graph._check_not_finalized()
    scope = "import" if name is None else name
    if not scope.endswith("/"):
        scope = graph._scopes.prefix + scope
    try:
        nodes = graph._native.import_graph_def(
            graph_def.SerializeToString(), constants, scope, mapped, [node_name for node_name, _, _ in wanted]
        )
        elements = [
            graph.as_graph_element(node.name + colon + index)
            for node, (_, colon, index) in zip(nodes, wanted, strict=True)
        ]
    except (errors.InvalidArgumentError, KeyError) as error:
        raise ValueError(f"Cannot import the graph: {error}") from None
    return None if return_elements is None else elements
