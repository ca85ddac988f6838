"""Variables."""

from __future__ import annotations

import contextlib
import enum
import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from headrace import _attrs, _defaults
from headrace._build import convert_to_tensor, node, op
from headrace._control_flow import cond
from headrace._dtypes import DType
from headrace._graph import Graph, get_default_graph
from headrace._operators import slice_spec
from headrace._scopes import GraphKeys, colocate_with, device, graph_of, init_scope, name_scope, on_task_of
from headrace._shapes import ShapeLike, TensorShape
from headrace._tensor import IndexedSlices, Operation, Symbolic, Tensor, TensorLike, sample_of
from headrace._variables import updates
from headrace._variables.guard import guarded
from headrace._variables.scope_state import wants_resource
from headrace._variables.slices import set_slice, slice_of
from headrace.proto import meta_graph_pb2

if TYPE_CHECKING:
    from headrace._session import Session


class VariableSynchronization(enum.Enum):
    AUTO, NONE, ON_WRITE, ON_READ = range(4)


class VariableAggregation(enum.Enum):
    NONE, SUM, MEAN, ONLY_FIRST_REPLICA = range(4)


def _by_delta(function: Callable[..., Tensor]) -> Callable[..., Any]:
    def method(
        self: Variable, delta: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Tensor | Operation:
        result = function(self, delta, use_locking, name)
        return result if read_value else result.op

    return method


def _scatter_nd(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda self, indices, updates, name=None: function(self, indices, updates, name=name)


def _scatter(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(
        self: Variable, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None
    ) -> Tensor:
        if not isinstance(sparse_delta, IndexedSlices):
            raise TypeError(f"sparse_delta must be IndexedSlices, not {sparse_delta!r}")
        return function(self, sparse_delta.indices, sparse_delta.values, use_locking, name)

    return method


class Variable(Symbolic):
    """A tensor whose value lasts from one run of a session to the next. Its `initializer` must run before it is read.

    It belongs to the graph as a whole, even if it is made within a loop or a branch. There, an initial value that needs
    nodes must be given as a function.
    """

    def __init__(
        self,
        initial_value: TensorLike = None,
        trainable: bool | None = None,
        collections: Iterable[str] | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,  # noqa: ARG002 - a read is never a copy
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        expected_shape: ShapeLike = None,
        import_scope: str | None = None,
        constraint: Callable[[Tensor], Tensor] | None = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        shape: ShapeLike = None,
    ) -> None:
        if (initial_value is None) == (variable_def is None):
            raise ValueError("initial_value must be specified, unless variable_def is, and then it must not be")
        if not isinstance(collections, list | tuple | set | None):
            raise ValueError(f"collections must be a list, a tuple or a set, not {collections!r}")
        if constraint is not None and not callable(constraint):
            raise ValueError(f"constraint must be a function, not {constraint!r}")
        self._constraint, self._synchronization, self._aggregation = constraint, synchronization, aggregation
        self._trainable = synchronization != VariableSynchronization.ON_READ if trainable is None else bool(trainable)
        if variable_def is not None:
            self._find(variable_def, f"{import_scope}/" if import_scope else "")
        else:
            with graph_of([initial_value]).as_default() as graph, init_scope(), name_scope(name, "Variable") as scope:
                resource = wants_resource(use_resource)
                home = _home(resource, scope[:-1], dtype, expected_shape) if callable(initial_value) else None
                self._declare(initial_value, dtype, shape, validate_shape, resource, scope, home)
            keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
            graph.add_to_collections(keys + [GraphKeys.TRAINABLE_VARIABLES] * self._trainable, self)
        self.graph._attachments.setdefault("variable_of_ref", {})[self._ref] = self

    def _declare(
        self, value: Any, dtype: Any, shape: ShapeLike, validate: bool, resource: bool, scope: str, home: str | None
    ) -> None:
        if callable(value) or resource:
            with name_scope("Initializer"), device(None), on_task_of(home or ""):
                initial = convert_to_tensor(value() if callable(value) else value, dtype, "initial_value")
        else:
            initial = convert_to_tensor(value, dtype, "initial_value")
        if not initial.graph.is_fetchable(initial):
            raise ValueError(
                f"Initializer for variable {scope} is from inside a control-flow construct, such as a loop or "
                "conditional. Pass a function that makes the initial value instead."
            )
        if validate and not resource and not initial.shape.is_fully_defined():
            raise ValueError(f"initial_value must have a shape specified, or else validate_shape=False: {initial!r}")
        declared = TensorShape(initial.shape if shape is None and validate else shape)
        declared.assert_is_compatible_with(initial.shape)
        self._initial_value: Tensor | None = initial
        attrs = {"dtype": initial.dtype, "shape": declared, "shared_name": scope[:-1] if resource else None}
        with contextlib.nullcontext() if home is None else get_default_graph()._scoped("devices", (lambda _: home,)):
            self._ref = op(_op_type(resource), name=scope, **attrs)
        safe = guarded(initial, functools.cache(_initialized_value_of), scope[:-1])
        with colocate_with(self._ref):
            if resource:
                self._initializer: Operation | None = node("AssignVariableOp", self._ref, safe, name="Assign")
                self._snapshot = op("ReadVariableOp", self._ref, dtype=initial.dtype, name="Read/ReadVariableOp")
            else:
                self._initializer = node("Assign", self._ref, safe, validate_shape=validate)
                self._snapshot = op("Identity", self._ref, name="read")

    def _find(self, definition: Any, prefix: str) -> None:
        def element(name: str) -> Any:
            return get_default_graph().as_graph_element(prefix + name) if name else None

        self._ref, self._snapshot = element(definition.variable_name), element(definition.snapshot_name)
        self._initial_value, initializer = element(definition.initial_value_name), element(definition.initializer_name)
        self._initializer = initializer.op if isinstance(initializer, Tensor) else initializer
        self._trainable = definition.trainable
        if definition.HasField("save_slice_info_def"):
            set_slice(self, definition.save_slice_info_def, prefix + definition.save_slice_info_def.full_name)

    @staticmethod
    def from_proto(variable_def: Any, import_scope: str | None = None) -> Variable:
        """A variable for nodes that the default graph has. It is added to no collection."""
        return Variable(variable_def=variable_def, import_scope=import_scope)

    def to_proto(self, export_scope: str | None = None) -> Any:
        """A VariableDef, or None if the variable is outside `export_scope`."""
        if export_scope and not self.name.startswith(export_scope):
            return None
        prefix = f"{export_scope}/" if export_scope else ""

        def name(element: Tensor | Operation | None) -> str:
            return "" if element is None else element.name.removeprefix(prefix)

        definition = meta_graph_pb2.VariableDef(
            variable_name=name(self._ref),
            initial_value_name=name(self._initial_value),
            initializer_name=name(self._initializer),
            snapshot_name=name(self._snapshot),
            is_resource=updates.is_resource(self),
            trainable=self._trainable,
            save_slice_info_def=slice_of(self),
        )
        if definition.HasField("save_slice_info_def"):
            definition.save_slice_info_def.full_name = definition.save_slice_info_def.full_name.removeprefix(prefix)
        return definition

    name = property(lambda self: self._ref.name)
    op = property(lambda self: self._ref.op)
    device = property(lambda self: self._ref.device)
    trainable = property(lambda self: self._trainable)
    constraint = property(lambda self: self._constraint, doc="What optimizers apply to the value after an update.")
    synchronization = property(lambda self: self._synchronization)
    aggregation = property(lambda self: self._aggregation)
    initializer = property(lambda self: self._initializer)
    initial_value = property(lambda self: self._initial_value)

    @property
    def handle(self) -> Tensor:
        if not updates.is_resource(self):
            raise AttributeError(f"'{self.name}' has no handle: it was not made with use_resource=True")
        return self._ref

    @property
    def graph(self) -> Graph:
        return self._ref.graph

    @property
    def dtype(self) -> DType:
        return self._snapshot.dtype

    @property
    def shape(self) -> TensorShape:
        return self._snapshot.shape

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: ShapeLike) -> None:
        self._snapshot.set_shape(shape)
        self._as_graph_element().set_shape(shape)

    def value(self) -> Tensor:
        """What formulas use. It is read when its consumer runs."""
        if not updates.is_resource(self):
            return self._snapshot
        value = op("ReadVariableOp", self._ref, dtype=self.dtype)
        value.set_shape(self.shape)
        return value

    def read_value(self) -> Tensor:
        """A read of its own, under the present control dependencies."""
        return op("Identity", self.value() if updates.is_resource(self) else self._ref, name="read")

    def sparse_read(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """These rows."""
        if updates.is_resource(self):
            return op("ResourceGather", self._ref, indices, dtype=self.dtype, name=name or "Gather")
        return op("GatherV2", self._snapshot, indices, 0, name=name)

    def initialized_value(self) -> Tensor:
        """Its value if it has one, and otherwise its initial value: for the initial values of other variables."""
        if self._initializer is None:
            return self.read_value()
        with self.graph.as_default(), init_scope(), on_task_of(self.device):
            initial = self._initializer.inputs[1]  # guarded in its turn
            value: Tensor = cond(updates.is_variable_initialized(self), self.read_value, lambda: initial)
        value.set_shape(self.shape)
        return value

    def eval(self, session: Session | None = None) -> Any:
        return self._as_graph_element().eval(session=session)

    def load(self, value: Any, session: Session | None = None) -> None:
        """Sets the value in a session, without adding nodes to the graph."""
        _defaults.session_for(self.graph, session).run(self.initializer, {self.initializer.inputs[1]: value})

    def assign(
        self, value: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        result = updates.assign(self, value, use_locking=use_locking, name=name)
        return result if read_value else result.op

    assign_add = _by_delta(updates.assign_add)
    assign_sub = _by_delta(updates.assign_sub)
    scatter_update = _scatter(updates.scatter_update)
    scatter_add = _scatter(updates.scatter_add)
    scatter_sub = _scatter(updates.scatter_sub)
    scatter_mul = _scatter(updates.scatter_mul)
    scatter_div = _scatter(updates.scatter_div)
    scatter_min = _scatter(updates.scatter_min)
    scatter_max = _scatter(updates.scatter_max)
    scatter_nd_update = _scatter_nd(updates.scatter_nd_update)
    scatter_nd_add = _scatter_nd(updates.scatter_nd_add)
    scatter_nd_sub = _scatter_nd(updates.scatter_nd_sub)

    def __getitem__(self, key: Any) -> Any:
        """The slice also has `assign(value)`, which sets that part of the variable."""

        def assign(value: TensorLike, name: str | None = None) -> Tensor:
            with name_scope(name, "strided_slice/_assign", [self]) as scope:
                bounds, masks = slice_spec(key)
                return updates.update("StridedSliceAssign", self, bounds, value, scope, **masks)

        part: Any = super().__getitem__(key)
        part.assign = assign
        return part

    def _as_tensor(self) -> Tensor:
        return self.value()

    def _as_ref(self) -> Tensor:
        return self._ref

    def _as_graph_element(self) -> Tensor:
        return self._snapshot if updates.is_resource(self) else self._ref

    def __repr__(self) -> str:
        suffix = "" if updates.is_resource(self) else "_ref"
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}{suffix}>"

    def __str__(self) -> str:
        return repr(self) + sample_of(self)


def _op_type(resource: bool) -> str:
    return "VarHandleOp" if resource else "VariableV2"


def _home(resource: bool, name: str, dtype: Any, shape: ShapeLike) -> str | None:
    """The device of a variable that is yet to be made, so that its initial value can be computed in the same task.

    None if a device function could not be told the type and the shape yet.
    """
    if dtype is None or not TensorShape(shape).is_fully_defined():
        return None
    attrs = {"dtype": _attrs.to_native("type", dtype), "shape": _attrs.to_native("shape", shape)}
    return get_default_graph()._device_for(_op_type(resource), name, attrs)


def variable_of(ref: Tensor) -> Variable | None:
    """The object for a ref or a handle. An imported graph may have none."""
    variable: Variable | None = ref.graph._attachments.get("variable_of_ref", {}).get(ref)
    return variable


def _initialized_value_of(ref: Tensor) -> Tensor | None:
    variable = variable_of(ref)
    return None if variable is None else variable.initialized_value()
