"""What it takes to build a loaded model in another graph. Only fine-tuning needs it, so it is read on demand."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from headrace import _engine, errors
from headrace._build import op, op_def
from headrace._dtypes import DType
from headrace._files.excerpts import Excerpts
from headrace._files.reader import CheckpointReader
from headrace._files.restoring import find_assignments, needed_operations
from headrace._files.saved_gradients import bind_gradients
from headrace._files.saver_ops import REF_OPS, VARIABLE_OPS
from headrace._files.stored import Stored
from headrace._graph import Graph
from headrace._scopes import GraphKeys
from headrace._shapes import TensorShape
from headrace._tensor import Operation, Tensor
from headrace.proto.graph_pb2 import GraphDef
from headrace.proto.meta_graph_pb2 import TrackableObjectGraph, VariableDef

_OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"

Run = Callable[[Sequence[Any], dict[Any, Any]], list[Any]]


class Source(NamedTuple):
    """Where a variable's saved value is: under a key of the checkpoint, or else right here."""

    key: bytes = b""
    slice_spec: bytes = b""
    value: Any = None


class Weight(NamedTuple):
    name: str
    dtype: DType
    shape: TensorShape
    is_resource: bool
    trainable: bool
    source: Source


class Filling(NamedTuple):
    """The op by which the saver fills a table, with the values of its other inputs."""

    op_type: str
    table: str
    values: list[Any]


class Blueprint(NamedTuple):
    graph_def: GraphDef  # light
    constants: _engine.LargeConstants
    excerpts: Excerpts
    checkpoint: bytes
    weights: list[Weight]  # in the order in which their author made them, as far as the files tell
    state: list[str]  # the other handles that all calls share, such as those of tables
    assets: list[str]
    fillings: list[Filling]
    init_ops: list[str]


def make_blueprint(stored: Stored, graph: Graph, outputs: Sequence[Tensor | Operation], run: Run) -> Blueprint:
    """`graph` is the model's own, `outputs` are those of all its signatures, and `run` is its session."""
    bind_gradients(stored.meta, stored.constants)
    used = set(needed_operations(outputs))
    if stored.init_op:
        init_ops = [graph.get_operation_by_name(stored.init_op)]
    else:  # a table that nothing uses may be filled from a file that only its author had
        listed = map(graph.get_operation_by_name, stored.table_initializers)
        init_ops = [each for each in listed if not each.inputs or each.inputs[0].op in used]
    used.update(needed_operations(init_ops))
    sources, fillings = _restored(stored, graph, used, run)
    weights = _weights(stored, sources)

    # These are more than the used ones, since a call may be passed handles that it ignores.
    excerpts, taken = Excerpts(stored.meta.graph_def, stored.constants), {weight.name for weight in weights}
    named = {f"{n.name}:0": n for n in excerpts.needed(each.name for each in (*outputs, *init_ops))}
    return Blueprint(
        graph_def=stored.meta.graph_def,
        constants=stored.constants,
        excerpts=excerpts,
        checkpoint=stored.checkpoint,
        weights=weights,
        state=[name for name, node in named.items() if node.name not in taken and _is_state(node.op)],
        assets=[name for name in stored.assets if name in named],
        fillings=fillings,
        init_ops=[each.name for each in init_ops],
    )


def read_of(variable: Operation) -> Tensor:
    ref = variable.outputs[0]
    return ref if variable.type in REF_OPS else op("ReadVariableOp", ref, dtype=variable.get_attr("dtype"))


def _restored(
    stored: Stored, graph: Graph, used: set[Operation], run: Run
) -> tuple[dict[Operation, Source], list[Filling]]:
    """What restoring does to the variables and tables that are used."""
    saver = stored.meta.saver_def
    try:
        restore_op = graph.get_operation_by_name(saver.restore_op_name.partition(":")[0])
    except KeyError:  # there is no saver, or freezing has removed it
        listed = _collection(stored, GraphKeys.GLOBAL_VARIABLES)
        variables = [node for node in used if node.name in listed and _is_variable(node)]
        keys = CheckpointReader(stored.checkpoint).get_variable_to_shape_map() if variables else {}
        return {
            v: Source(v.name.encode()) if v.name in keys else Source(value=run([read_of(v)], {})[0]) for v in variables
        }, []

    copied = [each for each in find_assignments(restore_op) if each.variable in used and not each.reshaped]
    sources, fillings = {each.variable: Source(each.key, each.slice_spec) for each in copied}, []
    for node in needed_operations([restore_op]):
        target = node.inputs[0].op if len(node.inputs) > 1 else node
        if target is not node and target in used and target not in sources and _is_state(target.type):
            values = run(node.inputs[1:], {saver.filename_tensor_name: stored.checkpoint})
            if _is_variable(target):
                sources[target] = Source(value=values[0])
            else:
                fillings.append(Filling(node.type, f"{target.name}:0", values))
    return sources, fillings


def _weights(stored: Stored, sources: dict[Operation, Source]) -> list[Weight]:
    objects, trainable = _objects(stored), _collection(stored, GraphKeys.TRAINABLE_VARIABLES)
    has_collections = bool(trainable or _collection(stored, GraphKeys.GLOBAL_VARIABLES))

    def weight(node: Operation) -> Weight:
        dtype, source = node.get_attr("dtype"), sources[node]
        if source.key in objects:
            trains = stored.meta.object_graph_def.nodes[objects[source.key]].variable.trainable
        else:
            trains = node.name in trainable if has_collections else dtype.is_floating
        return Weight(node.name, dtype, TensorShape(node.get_attr("shape")), node.type not in REF_OPS, trains, source)

    return list(map(weight, sorted(sources, key=lambda node: (objects.get(sources[node].key, 0), node._node.id))))


def _collection(stored: Stored, key: str) -> set[str]:
    collections = stored.meta.collection_def
    values: Iterable[bytes] = collections[key].bytes_list.value if key in collections else ()
    return {VariableDef.FromString(value).variable_name.partition(":")[0] for value in values}


def _objects(stored: Stored) -> dict[bytes, int]:
    """By checkpoint key, the places of TensorFlow 2's variables in the object graph."""
    count = len(stored.meta.object_graph_def.nodes)
    try:
        content = CheckpointReader(stored.checkpoint).get_tensor(_OBJECT_GRAPH_KEY) if count else b""
    except errors.NotFoundError:
        return {}
    nodes = TrackableObjectGraph.FromString(content).nodes[:count]
    return {tensor.checkpoint_key.encode(): place for place, node in enumerate(nodes) for tensor in node.attributes}


def _is_variable(node: Operation) -> bool:
    return node.type in VARIABLE_OPS


def _is_state(op_type: str) -> bool:
    """Whether its nodes name something that a session keeps."""
    try:
        return "container" in op_def(op_type).attrs
    except NotImplementedError:
        return False
