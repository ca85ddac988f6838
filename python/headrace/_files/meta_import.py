"""Reading MetaGraphs."""

from collections.abc import Callable, Mapping
from typing import Any

from headrace import _engine
from headrace._build import convert_to_tensor
from headrace._files.excerpts import keep_state_apart
from headrace._files.graph_defs import clear_devices_of
from headrace._files.meta_export import UNBOUND_INPUTS, UNBOUND_PREFIX, VARIABLE_COLLECTIONS
from headrace._files.paths import PathLike
from headrace._files.saved_gradients import bind_gradients, register_gradients
from headrace._files.saver import Saver
from headrace._files.stored import read_as
from headrace._graph import Graph, get_default_graph
from headrace._imported_tasks import with_tasks
from headrace._importer import import_light
from headrace._scopes import GraphKeys
from headrace._tensor import Tensor
from headrace._variables.variable import Variable
from headrace.proto.graph_pb2 import GraphDef
from headrace.proto.meta_graph_pb2 import MetaGraphDef, SaverDef, VariableDef


def import_meta_graph(
    meta_graph_or_file: MetaGraphDef | PathLike,
    clear_devices: bool = False,
    import_scope: str | None = None,
    *,
    input_map: Mapping[str, Tensor] | None = None,
    graph: Graph | None = None,
    restore_collections_predicate: Callable[[str], bool] | None = None,
) -> Saver | None:
    """Adds a MetaGraph's nodes and collections to the graph. Returns its saver, or None if it has no variables.

    The file may be binary or text, and a checkpoint or its folder stands for its MetaGraph. A file that is missing
    or cannot be parsed raises OSError.
    """
    if isinstance(meta_graph_or_file, MetaGraphDef):
        meta, constants = meta_graph_or_file, _engine.LargeConstants()
    else:
        stored = read_as("MetaGraphDef", meta_graph_or_file)
        meta, constants = stored.meta, stored.constants
    with (graph or get_default_graph()).as_default():
        return import_scoped(meta, constants, import_scope, clear_devices, input_map, restore_collections_predicate)[0]


def import_scoped(
    meta: MetaGraphDef,
    constants: _engine.LargeConstants,
    import_scope: str | None = None,
    clear_devices: bool = False,
    input_map: Mapping[str, Tensor] | None = None,
    restore_collections_predicate: Callable[[str], bool] | None = None,
) -> tuple[Saver | None, str]:
    """Imports into the default graph. Also returns the prefix that the names have got."""
    graph = get_default_graph()
    with graph.name_scope(import_scope or graph._scopes.prefix) as prefix:
        copy = MetaGraphDef(graph_def=meta.graph_def, object_graph_def=meta.object_graph_def)
        graph_def = copy.graph_def
        if clear_devices:
            clear_devices_of(graph_def)
        bind_gradients(copy, constants)
        keep_state_apart(graph_def, prefix)
        register_gradients(graph, graph_def, constants)
        mapped = _bind(graph_def, meta, input_map or {})
        import_light(with_tasks(graph_def, graph), constants, mapped, name=prefix)

    variables: dict[str, Variable] = {}
    # The trainable ones come first, because old files tell them by that collection alone.
    for key in sorted(meta.collection_def, key=lambda key: (key != GraphKeys.TRAINABLE_VARIABLES, key)):
        if key != UNBOUND_INPUTS and (restore_collections_predicate is None or restore_collections_predicate(key)):
            for member in _members(meta, key, prefix, variables):
                graph.add_to_collection(key, member)

    if meta.saver_def.restore_op_name:
        return Saver.from_proto(meta.saver_def, prefix), prefix
    saved = [v for v in graph.get_collection(GraphKeys.GLOBAL_VARIABLES) if v.name.startswith(prefix)]
    return Saver(saved) if saved else None, prefix


def _bind(graph_def: GraphDef, meta: MetaGraphDef, input_map: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Gives the inputs from outside an exported scope placeholders, and returns an input map that replaces those."""
    mapped = dict(input_map)
    if UNBOUND_INPUTS not in meta.collection_def:
        return mapped
    unbound = [name.decode() for name in meta.collection_def[UNBOUND_INPUTS].bytes_list.value]
    stand_ins = {name: f"unbound_inputs/{place}" for place, name in enumerate(unbound) if not name.startswith("^")}
    if missing := [name for name in stand_ins if name not in mapped]:
        raise ValueError(f"Graph contains unbound inputs: {', '.join(missing)}. Provide them through input_map.")
    for node in graph_def.node:
        node.input[:] = [stand_ins.get(name, name) for name in node.input if not name.startswith("^" + UNBOUND_PREFIX)]
    for name, stand_in in stand_ins.items():
        mapped[stand_in] = tensor = convert_to_tensor(mapped.pop(name))
        attr: Any = graph_def.node.add(name=stand_in, op="Placeholder").attr
        attr["dtype"].type = tensor.dtype.as_datatype_enum
    return mapped


def _members(meta: MetaGraphDef, key: str, prefix: str, variables: dict[str, Variable]) -> list[Any]:
    collection = meta.collection_def[key]
    kind = collection.WhichOneof("kind")
    values = [] if kind is None else list(getattr(collection, kind).value)
    if kind == "node_list":
        return [get_default_graph().as_graph_element(prefix + name) for name in values]
    if kind == "bytes_list" and key in VARIABLE_COLLECTIONS:
        return [_variable(VariableDef.FromString(value), key, prefix, variables) for value in values]
    if kind == "bytes_list" and key == GraphKeys.SAVERS:
        return [Saver.from_proto(SaverDef.FromString(value), prefix) for value in values]
    # These are only carried for TensorFlow, and the names in them would be wrong under a scope.
    if prefix and key in (GraphKeys.COND_CONTEXT, GraphKeys.WHILE_CONTEXT, GraphKeys.QUEUE_RUNNERS):
        return []
    return values


def _variable(definition: VariableDef, key: str, prefix: str, variables: dict[str, Variable]) -> Variable:
    """A variable that is in several collections is one object."""
    if definition.variable_name not in variables:
        definition.trainable |= key == GraphKeys.TRAINABLE_VARIABLES
        variables[definition.variable_name] = Variable.from_proto(definition, prefix.removesuffix("/"))
    return variables[definition.variable_name]
