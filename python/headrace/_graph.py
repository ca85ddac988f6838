"""Graphs: their elements, their collections, and the scopes that apply to new nodes."""

from __future__ import annotations

import contextlib
import importlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from headrace import _defaults, _engine, errors
from headrace._devices import Colocation, DeviceSpec
from headrace._pending import NativeAttrs, PendingOperation
from headrace._tensor import IndexedSlices, Operation, Tensor
from headrace.proto.graph_pb2 import GraphDef

_ROOT_SCOPE = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\\/>-]*")
_INNER_SCOPE = re.compile(r"[A-Za-z0-9_.\\/>-]*")

Device = str | DeviceSpec | Callable[[Any], Any] | None


class _Scopes(threading.local):
    def __init__(self) -> None:
        self.prefix = ""  # empty, or ends in "/"
        self.devices: tuple[DeviceSpec | Callable[[Any], Any], ...] = ()
        self.colocation = Colocation()
        self.after: tuple[Operation, ...] = ()
        self.gradients: Mapping[str, str] = {}


class Graph:
    """Thread-safe, and each thread has scopes of its own. It may grow while a session runs it."""

    def __init__(self) -> None:
        self._native = _engine.Graph()
        self._operations: dict[int, Operation] = {}  # those that have been asked for
        self._collections: dict[Any, list[Any]] = {}
        self._scopes = _Scopes()
        self._finalized = False
        self._attachments: dict[str, Any] = {}  # what other modules keep for as long as the graph lives
        self.seed: int | None = None

    def as_default(self) -> contextlib.AbstractContextManager[Graph]:
        """Makes this the default graph of this thread, within a `with` block."""
        return _defaults.pushed(_defaults.stacks.graphs, self)

    def as_graph_def(self, from_version: None = None, add_shapes: bool = False) -> GraphDef:  # noqa: ARG002
        graph_def = GraphDef.FromString(self._native.export())
        nodes = {node.name: node for node in self._native.nodes()} if add_shapes else {}
        for node_def in graph_def.node if add_shapes else ():
            # A loop has more outputs in a file than here.
            if "_output_shapes" not in node_def.attr and not node_def.op.endswith("While"):
                node = nodes[node_def.name]
                for sizes in map(node.shape, range(node.num_outputs)):
                    dims = [{"size": -1, "name": s} if isinstance(s, str) else {"size": s} for s in sizes or ()]
                    node_def.attr["_output_shapes"].list.shape.add(unknown_rank=sizes is None, dim=dims)
        return graph_def

    def _repr_html_(self) -> str:
        """What a notebook shows: the page of `headrace view`, in a frame that keeps it and the notebook apart."""
        style = "width: 100%; height: 600px; border: 1px solid #8885; border-radius: 6px; resize: vertical"
        page = importlib.import_module("html").escape(self._native.page())  # slow to import
        return f'<iframe title="The graph" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    def finalize(self) -> None:
        """From now on, adding a node raises RuntimeError."""
        self._finalized = True

    def _unsafe_unfinalize(self) -> None:
        """Programs call it by this name, to add nodes under a Supervisor or a monitored session."""
        self._finalized = False

    @property
    def finalized(self) -> bool:
        return self._finalized

    @property
    def version(self) -> int:
        """A number that grows as nodes are added."""
        return len(self._native.nodes())

    # Elements.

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

    def as_graph_element(self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Tensor | Operation:
        """The tensor or operation of this graph that `obj` is, names or stands for."""
        if isinstance(obj, bytes):
            obj = obj.decode()
        if isinstance(obj, str):
            names_tensor = not allow_operation or (allow_tensor and ":" in obj)
            return self.get_tensor_by_name(obj) if names_tensor else self.get_operation_by_name(obj)
        element = obj._as_graph_element() if hasattr(obj, "_as_graph_element") else obj
        if (allow_tensor and isinstance(element, Tensor)) or (allow_operation and isinstance(element, Operation)):
            if element.graph is not self:
                raise ValueError(f"{obj!r} is not an element of this graph")
            return element
        kinds = " or ".join(["a Tensor"] * allow_tensor + ["an Operation"] * allow_operation)
        raise TypeError(f"Cannot convert a value of type {type(obj).__name__} into {kinds}")

    def is_fetchable(self, tensor_or_op: Tensor | Operation) -> bool:
        """What is inside a loop or a branch can be neither fetched nor fed."""
        return not (tensor_or_op.op if isinstance(tensor_or_op, Tensor) else tensor_or_op)._node.nested

    is_feedable = is_fetchable

    # Collections.

    def add_to_collection(self, name: Any, value: Any) -> None:
        self._check_not_finalized()
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: str | Iterable[Any], value: Any) -> None:
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def get_collection_ref(self, name: Any) -> list[Any]:
        return self._collections.setdefault(name, [])

    def get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        """A copy. With `scope`, only the items whose names start with a match for that regular expression."""
        items = self._collections.get(name, [])
        return [item for item in items if scope is None or (hasattr(item, "name") and re.match(scope, item.name))]

    def clear_collection(self, name: Any) -> None:
        self._check_not_finalized()
        self._collections.pop(name, None)

    def get_all_collection_keys(self) -> list[str]:
        return [key for key in self._collections if isinstance(key, str)]

    @property
    def collections(self) -> list[Any]:
        return list(self._collections)

    # Scopes.

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        return self._native.unique_name(self._scopes.prefix + name, mark_as_used)

    def get_name_scope(self) -> str:
        return self._scopes.prefix.removesuffix("/")

    @contextlib.contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        """A name that ends in "/" is taken as it is, and None or "" goes back to the top. Gives the new prefix."""
        if name and not (_INNER_SCOPE if self._scopes.prefix else _ROOT_SCOPE).fullmatch(name):
            raise ValueError(f"'{name}' is not a valid scope name")
        prefix = "" if not name else name if name.endswith("/") else self.unique_name(name) + "/"
        with self._scoped("prefix", prefix):
            yield prefix

    def device(self, device_name_or_function: Device) -> contextlib.AbstractContextManager[None]:
        """A name overrides only the parts that it gives. A function is asked about each node. None clears all."""
        device = device_name_or_function
        entry = DeviceSpec.from_string(device) if isinstance(device, str) else device
        return self._scoped("devices", () if entry is None else (*self._scopes.devices, entry))

    @contextlib.contextmanager
    def colocate_with(self, op: Any, ignore_existing: bool = False) -> Iterator[None]:
        """New nodes are placed with `op`, and with those of the scopes around, unless `ignore_existing`.

        The `device` scopes around are cleared, and those within count only if `op` asks for no device.
        """
        colocation = Colocation() if ignore_existing or op is None else self._scopes.colocation
        if op is not None:
            operation = getattr(op, "op", op)
            is_member = isinstance(operation, Operation) and operation.graph is self
            colocation = colocation.joined(op.device, operation.colocation_groups() if is_member else [])
        with self._scoped("devices", ()), self._scoped("colocation", colocation):
            yield

    @contextlib.contextmanager
    def control_dependencies(self, control_inputs: Iterable[Any] | None) -> Iterator[None]:
        """New nodes wait for these. None clears all, and also leaves the loop or branch that is being built."""
        if control_inputs is None:
            with self._scoped("after", ()), self._building(top_level=True):
                yield
            return
        items = [item.op if isinstance(item, IndexedSlices) else self.as_graph_element(item) for item in control_inputs]
        operations = [item.op if isinstance(item, Tensor) else item for item in items]
        with self._scoped("after", tuple(dict.fromkeys([*self._scopes.after, *operations]))):
            yield

    def gradient_override_map(self, op_type_map: Mapping[str, str]) -> contextlib.AbstractContextManager[None]:
        """New nodes of the keys' op types take the gradients that the values name: see RegisterGradient."""
        return self._scoped("gradients", {**self._scopes.gradients, **op_type_map})

    @contextlib.contextmanager
    def _scoped(self, field: str, value: object) -> Iterator[None]:
        outer = getattr(self._scopes, field)
        setattr(self._scopes, field, value)
        try:
            yield
        finally:
            setattr(self._scopes, field, outer)

    @contextlib.contextmanager
    def _building(self, top_level: bool = False) -> Iterator[None]:
        """Hands this thread's scopes to the engine, for the nodes that it builds itself."""
        after = [op._node for op in self._scopes.after]
        _engine.enter(self._native, self._scopes.prefix, self._device_for("NoOp", "", {}), after, top_level)
        try:
            yield
        finally:
            _engine.leave()

    # Nodes.

    def _add(self, op_type: str, inputs: Sequence[Tensor], attrs: dict[str, tuple[str, Any]], name: str) -> Operation:
        """`name` is whole, and unique."""
        self._check_not_finalized()
        scopes = self._scopes
        if op_type in scopes.gradients:
            attrs["_gradient_op_type"] = ("string", scopes.gradients[op_type].encode())
        if scopes.colocation.groups:
            attrs["_class"] = ("list(string)", scopes.colocation.groups)
        handles, after = [tensor._handle for tensor in inputs], [op._node for op in scopes.after]
        device = self._device_for(op_type, name, attrs)
        try:
            node = _engine.add_node(self._native, op_type, handles, attrs, name, device, after)
        except errors.InvalidArgumentError as error:
            raise ValueError(error.message) from None
        return self._operation(node)

    def _device_for(self, op_type: str, name: str, attrs: NativeAttrs) -> str:
        device = ""
        for entry in reversed(self._scopes.devices):
            if isinstance(entry, DeviceSpec):
                device = entry.make_merged_spec(DeviceSpec.from_string(device)).to_string()
            else:
                chosen = entry(PendingOperation(op_type, name, device, attrs))
                device = chosen.to_string() if isinstance(chosen, DeviceSpec) else chosen or ""
        return self._scopes.colocation.device or device

    def _check_not_finalized(self) -> None:
        if self._finalized:
            raise RuntimeError("Graph is finalized and cannot be modified.")

    def _operation(self, node: _engine.Node) -> Operation:
        return self._operations.get(node.id) or self._operations.setdefault(node.id, Operation(self, node))

    def _tensor(self, output: tuple[_engine.Node, int]) -> Tensor:
        return self._operation(output[0])._output(output[1])


def _checked_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"A name is a string, not {type(name).__name__}")
    return name


_global_graph = Graph()


def get_default_graph() -> Graph:
    """The graph of this thread's innermost `as_default`, or else the one that all threads share."""
    graphs = _defaults.stacks.graphs
    return graphs[-1] if graphs else _global_graph


def reset_default_graph() -> None:
    """Replaces the shared default graph with an empty one."""
    global _global_graph  # noqa: PLW0603
    if _defaults.stacks.graphs:
        raise AssertionError("reset_default_graph() cannot be called within a graph's or a session's `with` block")
    _global_graph = Graph()
