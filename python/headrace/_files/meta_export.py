"""Writing MetaGraphs: a graph, with its collections and its saver."""

import numbers
from collections.abc import Iterable
from typing import Any

from google.protobuf import any_pb2

from headrace import _logging
from headrace._files.graph_defs import clear_devices_of, node_name
from headrace._files.paths import PathLike, write_message
from headrace._graph import Graph, get_default_graph
from headrace._scopes import GraphKeys
from headrace._tensor import Operation, Symbolic
from headrace._variables.variable import Variable
from headrace.proto.graph_pb2 import GraphDef
from headrace.proto.meta_graph_pb2 import CollectionDef, MetaGraphDef, SaverDef

# The collections whose members are stored as VariableDefs.
VARIABLE_COLLECTIONS = (
    GraphKeys.TRAINABLE_VARIABLES,
    GraphKeys.GLOBAL_VARIABLES,
    GraphKeys.LOCAL_VARIABLES,
    GraphKeys.METRIC_VARIABLES,
    GraphKeys.MODEL_VARIABLES,
    GraphKeys.MOVING_AVERAGE_VARIABLES,
    GraphKeys.GLOBAL_STEP,
)

# An input from outside the exported scope gets this before its name, and is listed in this collection.
UNBOUND_PREFIX = "$unbound_inputs_"
UNBOUND_INPUTS = "unbound_inputs"


def as_prefix(scope: str | None) -> str:
    return scope.removesuffix("/") + "/" if scope else ""


def renamed_saver(saver_def: SaverDef, old: str = "", new: str = "") -> SaverDef | None:
    """A copy with one prefix in the place of another; None if it does not have the old one."""
    result = SaverDef()
    result.CopyFrom(saver_def)
    for field in ("filename_tensor_name", "save_tensor_name", "restore_op_name"):
        setattr(result, field, new + getattr(saver_def, field).removeprefix(old))
    return result if saver_def.restore_op_name.startswith(old) else None


def export_meta_graph(
    filename: PathLike | None = None,
    meta_info_def: MetaGraphDef.MetaInfoDef | None = None,
    graph_def: GraphDef | None = None,
    saver_def: SaverDef | None = None,
    collection_list: Iterable[str] | None = None,
    as_text: bool = False,
    graph: Graph | None = None,
    export_scope: str | None = None,
    clear_devices: bool = False,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,  # noqa: ARG001 - a node has only the attrs that it was given
    save_debug_info: bool = False,  # noqa: ARG001 - there is none
) -> MetaGraphDef:
    """Returns the MetaGraph, and also writes it if there is a `filename`.

    With `export_scope`, it holds only the nodes under that scope, and their names lose it.
    """
    graph = graph or get_default_graph()
    prefix = as_prefix(export_scope)
    meta = MetaGraphDef(
        meta_info_def=meta_info_def,
        graph_def=graph.as_graph_def(add_shapes=True) if graph_def is None else graph_def,
        saver_def=None if saver_def is None else renamed_saver(saver_def, old=prefix),
    )
    if clear_devices:
        clear_devices_of(meta.graph_def)
    if clear_extraneous_savers:
        _drop_other_savers(meta.graph_def, saver_def)
    if prefix and (unbound := _narrow(meta.graph_def, prefix)):
        meta.collection_def[UNBOUND_INPUTS].bytes_list.value.extend(name.encode() for name in unbound)

    present = {node.name for node in meta.graph_def.node}
    for key in graph.get_all_collection_keys() if collection_list is None else collection_list:
        collection = _collection_def(key, graph.get_collection(key), prefix, present)
        if collection is not None:
            meta.collection_def[key].CopyFrom(collection)
    if filename:
        write_message(meta, filename, as_text)
    return meta


def _drop_other_savers(graph_def: GraphDef, saver_def: SaverDef | None) -> None:
    own = "" if saver_def is None else saver_def.restore_op_name.rpartition("/")[0]
    scopes = {node.name.rpartition("/")[0] for node in graph_def.node if node.op == "SaveV2"} - {own, ""}
    others = tuple(map(as_prefix, scopes))
    for place in reversed(range(len(graph_def.node))):
        if graph_def.node[place].name.startswith(others):
            del graph_def.node[place]


def _narrow(graph_def: GraphDef, prefix: str) -> list[str]:
    """Keeps the nodes under a scope, and strips it. Returns what they read from outside."""
    unbound: dict[str, None] = {}

    def renamed(source: str) -> str:
        mark, name = ("^", source[1:]) if source.startswith("^") else ("", source)
        if name.startswith(prefix):
            return mark + name.removeprefix(prefix)
        unbound[mark + UNBOUND_PREFIX + name] = None
        return mark + UNBOUND_PREFIX + name

    for place in reversed(range(len(graph_def.node))):
        node = graph_def.node[place]
        if not node.name.startswith(prefix):
            del graph_def.node[place]
            continue
        node.name = renamed(node.name)
        node.input[:] = [renamed(source) for source in node.input]
        node.attr.pop("_class", None)
    return sorted(unbound)


def _collection_def(key: str, items: list[Any], prefix: str, present: set[str]) -> CollectionDef | None:
    """Leaves out the members whose nodes are not exported, such as those inside a loop. None if none is left."""

    def is_exported(name: str) -> bool:
        return name.startswith(prefix) and node_name(name.removeprefix(prefix)) in present

    def all_are(kind: Any) -> bool:
        return all(isinstance(item, kind) for item in items)

    result = CollectionDef()
    if key in VARIABLE_COLLECTIONS and all_are(Variable):
        definitions = [item.to_proto(prefix.removesuffix("/")) for item in items if is_exported(item.name)]
        result.bytes_list.value.extend(definition.SerializeToString() for definition in definitions)
    elif key == GraphKeys.SAVERS and all(hasattr(item, "saver_def") for item in items):
        savers = [item for item in items if item.saver_def is not None and is_exported(item.saver_def.restore_op_name)]
        result.bytes_list.value.extend(saver.to_proto(prefix).SerializeToString() for saver in savers)
    elif all_are(Symbolic | Operation):
        result.node_list.value.extend(item.name.removeprefix(prefix) for item in items if is_exported(item.name))
    elif all_are(str | bytes):
        result.bytes_list.value.extend(item.encode() if isinstance(item, str) else item for item in items)
    elif all_are(numbers.Integral):
        result.int64_list.value.extend(map(int, items))
    elif all_are(numbers.Real):
        result.float_list.value.extend(map(float, items))
    elif all_are(any_pb2.Any):
        result.any_list.value.extend(items)
    else:
        _logging.warning("The collection '%s' is left out of the MetaGraph, which cannot hold its members", key)
    return result if any(members.value for _, members in result.ListFields()) else None
