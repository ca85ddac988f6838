"""Graphs, and handles to their nodes and tensors. The graph itself is in the engine."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

from headrace import _engine, errors
from headrace._dtypes import DType
from headrace._shapes import TensorShape
from headrace.proto.graph_pb2 import GraphDef


class Tensor:
    """One output of an operation. There is one such object for each, so they compare by identity."""

    def __init__(self, op: Operation, value_index: int) -> None:
        self._op = op
        self._handle = (op._node, value_index)

    @property
    def op(self) -> Operation:
        return self._op

    @property
    def value_index(self) -> int:
        return self._handle[1]

    @property
    def graph(self) -> Graph:
        return self._op.graph

    @property
    def name(self) -> str:
        return f"{self._op.name}:{self.value_index}"

    @property
    def dtype(self) -> DType:
        return DType(self._op._node.dtype(self.value_index))

    @property
    def shape(self) -> TensorShape:
        sizes = self._op._node.shape(self.value_index)
        return TensorShape(None if sizes is None else [None if size < 0 else size for size in sizes])

    def get_shape(self) -> TensorShape:
        return self.shape

    def __repr__(self) -> str:
        return f"<tf.Tensor '{self.name}' shape={self.shape} dtype={self.dtype.name}>"


class Operation:
    """A node of a graph. Get one from its graph: the constructor is private."""

    def __init__(self, graph: Graph, node: _engine.Node) -> None:
        self._graph = graph
        self._node = node
        self._outputs = tuple(Tensor(self, index) for index in range(node.num_outputs))

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def name(self) -> str:
        return self._node.name

    @property
    def type(self) -> str:
        return self._node.op

    @property
    def device(self) -> str:
        return self._node.device

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(self._graph._tensor(output) for output in self._node.inputs)

    @property
    def control_inputs(self) -> list[Operation]:
        return [self._graph._operation(node) for node in self._node.control_inputs]

    @property
    def outputs(self) -> list[Tensor]:
        return list(self._outputs)

    def values(self) -> tuple[Tensor, ...]:
        return self._outputs

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"


class Graph:
    """Thread-safe. It may grow while a session runs it."""

    def __init__(self) -> None:
        self._native = _engine.Graph()
        self._operations: dict[str, Operation] = {}  # those that have been asked for

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Graph]:
        """Makes this the default graph of this thread, within a `with` block."""
        _scopes.graphs.append(self)
        try:
            yield self
        finally:
            _scopes.graphs.pop()

    def as_graph_def(self) -> GraphDef:
        return GraphDef.FromString(self._native.export())

    def get_operations(self) -> list[Operation]:
        return [self._operation(node) for node in self._native.nodes()]

    def get_operation_by_name(self, name: str) -> Operation:
        """Raises KeyError if there is none."""
        if ":" in _checked_name(name):
            raise ValueError(f"'{name}' names a tensor, but an operation is needed here")
        try:
            return self._operation(self._native.find_node(name))
        except errors.NotFoundError as error:
            raise KeyError(error.message) from None

    def get_tensor_by_name(self, name: str) -> Tensor:
        """Takes "operation:index". Raises KeyError if there is none."""
        try:
            output = self._native.find_value(_checked_name(name))
        except errors.NotFoundError as error:
            raise KeyError(error.message) from None
        if ":" not in name:
            raise ValueError(f"'{name}' names an operation, but a tensor is needed here. Did you mean '{name}:0'?")
        return self._tensor(output)

    def as_graph_element(
        self, obj: object, allow_tensor: bool = True, allow_operation: bool = True
    ) -> Tensor | Operation:
        """The tensor or operation of this graph that `obj` is or names."""
        if isinstance(obj, bytes):
            obj = obj.decode()
        if isinstance(obj, str):
            names_tensor = not allow_operation or (allow_tensor and ":" in obj)
            return self.get_tensor_by_name(obj) if names_tensor else self.get_operation_by_name(obj)
        if (allow_tensor and isinstance(obj, Tensor)) or (allow_operation and isinstance(obj, Operation)):
            if obj.graph is not self:
                raise ValueError(f"{obj!r} is not an element of this graph")
            return obj
        kinds = " or ".join(["a Tensor"] * allow_tensor + ["an Operation"] * allow_operation)
        raise TypeError(f"Cannot convert a value of type {type(obj).__name__} into {kinds}")

    def _operation(self, node: _engine.Node) -> Operation:
        return self._operations.get(node.name) or self._operations.setdefault(node.name, Operation(self, node))

    def _tensor(self, output: tuple[_engine.Node, int]) -> Tensor:
        return self._operation(output[0]).values()[output[1]]


def _checked_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A name is a string, not {type(name).__name__}")
    return name


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.graphs: list[Graph] = []


_scopes = _Scopes()
_global_graph = Graph()


def get_default_graph() -> Graph:
    """The graph of this thread's innermost `as_default`, or else the one that all threads share."""
    return _scopes.graphs[-1] if _scopes.graphs else _global_graph


def reset_default_graph() -> None:
    """Replaces the shared default graph with an empty one."""
    global _global_graph  # noqa: PLW0603
    if _scopes.graphs:
        raise AssertionError("reset_default_graph() cannot be called within a graph's or a session's `with` block")
    _global_graph = Graph()
