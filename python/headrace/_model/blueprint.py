"""What it takes to build a loaded model in another graph. Only fine-tuning needs it, so it is read on demand."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from headrace import errors
from headrace._build import op, op_def
from headrace._files.excerpts import Excerpts
from headrace._files.reader import CheckpointReader
from headrace._files.restoring import find_assignments, needed_operations
from headrace._files.saved_gradients import bind_gradients
from headrace._files.saver_ops import REF_OPS
from headrace._files.stored import Stored
from headrace._graph import Graph
from headrace._scopes import GraphKeys
from headrace._shapes import TensorShape
from headrace._tensor import Operation, Tensor
from headrace.proto.meta_graph_pb2 import TrackableObjectGraph, VariableDef

_OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


class Weight(NamedTuple):
    """A variable that the checkpoint holds."""

    node: Operation  # in the model's own graph
    trainable: bool
    key: bytes  # empty if the saver does more than copy it
    slice_spec: bytes
    value: Any  # given only if there is no key

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.node.get_attr("shape"))


class Filling(NamedTuple):
    """The op by which the saver fills a table, with the values of its other inputs."""

    op_type: str
    table: str
    values: list[Any]


class Blueprint:
    def __init__(
        self,
        stored: Stored,
        graph: Graph,
        outputs: Sequence[Tensor | Operation],
        run: Callable[[Sequence[Any], dict[Any, Any]], list[Any]],
    ) -> None:
        """`graph` is the model's own, `outputs` are those of all its signatures, and `run` is a session on it."""
        bind_gradients(stored.meta)
        self.graph_def, self.checkpoint = stored.meta.graph_def, stored.checkpoint
        self.excerpts = Excerpts(self.graph_def)
        self._stored, self._graph, self._run = stored, graph, run

        used = set(needed_operations(outputs))
        tables = [graph.get_operation_by_name(name) for name in stored.table_initializers]
        self.init_ops = (
            [stored.init_op] if stored.init_op else [t.name for t in tables if {x.op for x in t.inputs[:1]} <= used]
        )
        used |= set(needed_operations([graph.get_operation_by_name(name) for name in self.init_ops]))

        self.weights, self.fillings = self._restored(used)
        del self._run  # the session may go while some graph still holds the blueprint

        # A call may be passed handles that it never uses.
        named = self.excerpts.needed([*(output.name for output in outputs), *self.init_ops])
        weights = {weight.node.name for weight in self.weights}
        self.assets = [name for name in stored.assets if name.removesuffix(":0") in {node.name for node in named}]
        # What all calls share, besides the weights and the assets.
        self.state = [f"{node.name}:0" for node in named if node.name not in weights and _is_state(node.op)]

    def _restored(self, used: set[Operation]) -> tuple[list[Weight], list[Filling]]:
        saver = self._stored.meta.saver_def
        try:
            restore_op = self._graph.get_operation_by_name(saver.restore_op_name.partition(":")[0])
        except KeyError:  # there is no saver, or freezing has removed it
            listed = self._collection(GraphKeys.GLOBAL_VARIABLES)
            nodes = [node for node in used if node.name in listed and _is_variable(node)]
            return self._weights({node: (b"", b"", self._read(node)) for node in nodes}), []

        sources = {
            each.variable: (each.key, each.slice_spec, None)
            for each in find_assignments(restore_op)
            if not each.reshaped
        }
        fillings = []
        for node in needed_operations([restore_op]):
            target = node.inputs[0].op if len(node.inputs) > 1 else None
            if target in used and target is not None and target not in sources and _is_state(target.type):
                values = self._run(node.inputs[1:], {saver.filename_tensor_name: self.checkpoint})
                if _is_variable(target):
                    sources[target] = (b"", b"", values[0])
                else:
                    fillings.append(Filling(node.type, f"{target.name}:0", values))
        return self._weights({node: source for node, source in sources.items() if node in used}), fillings

    def _read(self, node: Operation) -> Any:
        return self._run([read_of(node)], {})[0]

    def _weights(self, sources: dict[Operation, tuple[bytes, bytes, Any]]) -> list[Weight]:
        """In the order in which their author made them, as far as the files tell."""
        objects, listed = self._objects(), self._collection(GraphKeys.GLOBAL_VARIABLES)
        trainable = self._collection(GraphKeys.TRAINABLE_VARIABLES)

        def is_trainable(node: Operation, key: bytes) -> bool:
            if key in objects:
                return self._stored.meta.object_graph_def.nodes[objects[key]].variable.trainable
            return node.name in trainable if listed or trainable else bool(node.get_attr("dtype").is_floating)

        weights = [Weight(node, is_trainable(node, source[0]), *source) for node, source in sources.items()]
        return sorted(weights, key=lambda w: (objects.get(w.key, 0), w.node._node.id))

    def _collection(self, key: str) -> set[str]:
        collections = self._stored.meta.collection_def
        values: Iterable[bytes] = collections[key].bytes_list.value if key in collections else ()
        return {VariableDef.FromString(value).variable_name.partition(":")[0] for value in values}

    def _objects(self) -> dict[bytes, int]:
        """By checkpoint key, the places of TensorFlow 2's variables in the object graph."""
        count = len(self._stored.meta.object_graph_def.nodes)
        try:
            content = CheckpointReader(self.checkpoint).get_tensor(_OBJECT_GRAPH_KEY) if count else b""
        except errors.NotFoundError:
            return {}
        nodes = TrackableObjectGraph.FromString(content).nodes[:count]
        return {tensor.checkpoint_key.encode(): place for place, node in enumerate(nodes) for tensor in node.attributes}


def read_of(variable: Operation) -> Tensor:
    ref = variable.outputs[0]
    return ref if variable.type in REF_OPS else op("ReadVariableOp", ref, dtype=variable.get_attr("dtype"))


def _is_variable(node: Operation) -> bool:
    return node.type in (*REF_OPS, "VarHandleOp")


def _is_state(op_type: str) -> bool:
    """Whether its nodes name something that a session keeps."""
    try:
        return "container" in op_def(op_type).attrs
    except NotImplementedError:
        return False
