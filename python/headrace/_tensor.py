"""Handles to the nodes and tensors of a graph. The graph itself is in the engine."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from headrace import _attrs, _defaults, _engine, errors
from headrace._dtypes import DType
from headrace._shapes import ShapeLike, TensorShape, from_sizes, to_named_sizes
from headrace.proto.graph_pb2 import NodeDef

if TYPE_CHECKING:
    from headrace._graph import Graph
    from headrace._session import Session

# Whatever convert_to_tensor takes: a tensor, a variable, an array, a number, a string, or nested lists of these.
TensorLike = Any

# What each of Python's operators builds. _operators.py fills it in.
OPERATORS: dict[str, Callable[..., Tensor]] = {}


def _operator(name: str) -> Callable[[TensorLike, TensorLike], Tensor]:
    return lambda x, y: OPERATORS[name](x, y)  # noqa: PLW0108 - the table is filled later


def _operators(name: str) -> tuple[Callable[[TensorLike, TensorLike], Tensor], ...]:
    return _operator(name), lambda y, x: OPERATORS[name](x, y)


class Symbolic:
    """What stands for a tensor in formulas: a Tensor or a Variable. `==` compares identity, as in TensorFlow 1."""

    __array_ufunc__ = None  # makes `array + tensor` come to us

    @property
    def dtype(self) -> DType:
        raise NotImplementedError

    @property
    def shape(self) -> TensorShape:
        raise NotImplementedError

    def _as_tensor(self) -> Tensor:
        """Its value, for an op to read."""
        raise NotImplementedError

    def _as_ref(self) -> Tensor:
        """What an op that updates it takes."""
        return self._as_tensor()

    def _as_graph_element(self) -> Tensor:
        """What a session feeds or fetches."""
        return self._as_tensor()

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("sub")
    __mul__, __rmul__ = _operators("mul")
    __truediv__, __rtruediv__ = _operators("truediv")
    __floordiv__, __rfloordiv__ = _operators("floordiv")
    __mod__, __rmod__ = _operators("mod")
    __pow__, __rpow__ = _operators("pow")
    __matmul__, __rmatmul__ = _operators("matmul")
    __and__, __rand__ = _operators("and")
    __or__, __ror__ = _operators("or")
    __xor__, __rxor__ = _operators("xor")
    __lt__, __le__, __gt__, __ge__ = _operator("lt"), _operator("le"), _operator("gt"), _operator("ge")

    def __getitem__(self, key: Any) -> Tensor:
        return OPERATORS["getitem"](self, key)

    def __neg__(self) -> Tensor:
        return OPERATORS["neg"](self)

    def __abs__(self) -> Tensor:
        return OPERATORS["abs"](self)

    def __invert__(self) -> Tensor:
        return OPERATORS["invert"](self)

    def __iter__(self) -> Iterator[Tensor]:
        tensor = self._as_tensor()
        length = tensor.shape[0].value if tensor.shape.rank else None
        if length is None:
            raise TypeError(f"Cannot iterate over '{tensor.name}', which has shape {tensor.shape}. Use tf.map_fn.")
        return (tensor[i] for i in range(length))

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise NotImplementedError(f"{self!r} is symbolic, so it cannot become a NumPy array. Run it in a session.")


class Tensor(Symbolic):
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
    def device(self) -> str:
        return self._op.device

    @property
    def dtype(self) -> DType:
        return DType(self._op._node.dtype(self.value_index))

    @property
    def shape(self) -> TensorShape:
        return from_sizes(self._op._node.shape(self.value_index))

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: ShapeLike) -> None:
        """Adds to what is known of the shape. A run checks the rank, and takes the sizes on trust."""
        try:
            self.graph._native.set_shape(self._handle, to_named_sizes(shape))
        except errors.InvalidArgumentError as error:
            raise ValueError(error.message) from None

    def consumers(self) -> list[Operation]:
        return [op for op in self.graph.get_operations() if self in op.inputs]

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: Session | None = None) -> Any:
        return _defaults.session_for(self.graph, session).run(self, feed_dict)

    def _as_tensor(self) -> Tensor:
        return self

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"'{self.name}' has no value until it is run, so it cannot be used as a Python bool. "
            "Use `is not None` to test for a tensor, and tf.cond to branch on its value."
        )

    def __repr__(self) -> str:
        return f"<tf.Tensor '{self.name}' shape={self.shape} dtype={self.dtype.name}>"

    def __str__(self) -> str:
        shape = f", shape={self.shape}" if self.shape else ""
        device = f", device={self.device}" if self.device else ""
        return f'Tensor("{self.name}"{shape}, dtype={self.dtype.name}{device})' + sample_of(self)


def sample_of(item: Any) -> str:
    """What `debug.sample_feeds` adds to a tensor or a variable that is printed."""
    samples = item.graph._attachments.get("samples")
    return "" if samples is None else str(samples.shown(item))


class ArgDef(NamedTuple):
    name: str


class OpSignature(NamedTuple):
    """The names in an OpDef."""

    name: str
    input_arg: list[ArgDef]
    output_arg: list[ArgDef]


class Operation:
    """A node of a graph. Get one from its graph: the constructor is private."""

    def __init__(self, graph: Graph, node: _engine.Node) -> None:
        self._graph = graph
        self._node = node
        self._outputs: dict[int, Tensor] = {}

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
        return [self._output(index) for index in range(self._node.num_outputs)]

    def values(self) -> tuple[Tensor, ...]:
        return tuple(self.outputs)

    @property
    def node_def(self) -> NodeDef:
        return NodeDef.FromString(self._node.export())

    @property
    def op_def(self) -> OpSignature:
        inputs, outputs, _ = _engine.describe_op(self.type) or ([], [], [])
        return OpSignature(self.type, [ArgDef(arg[0]) for arg in inputs], [ArgDef(arg[0]) for arg in outputs])

    def get_attr(self, name: str) -> Any:
        attrs = self.node_def.attr
        if name not in attrs:
            raise ValueError(f"Operation '{self.name}' has no attr named '{name}'")
        return _attrs.from_proto(attrs[name])

    def colocation_groups(self) -> list[bytes]:
        """The entries "loc:@name" of its `_class` attr, or else one with its own name."""
        groups = [group for group in self.node_def.attr["_class"].list.s if group.startswith(b"loc:@")]
        return groups or [b"loc:@" + self.name.encode()]

    def run(self, feed_dict: Mapping[Any, Any] | None = None, session: Session | None = None) -> None:
        _defaults.session_for(self.graph, session).run(self, feed_dict)

    def _output(self, index: int) -> Tensor:
        known = self._outputs.get(index)
        return self._outputs.setdefault(index, Tensor(self, index)) if known is None else known

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"

    def __str__(self) -> str:
        return str(self.node_def)


class IndexedSlicesValue(NamedTuple):
    values: Any
    indices: Any
    dense_shape: Any


class IndexedSlices:
    """Some rows of a tensor that is otherwise zero: the gradient of a gather. Rows with the same index add up."""

    def __init__(self, values: Tensor, indices: Tensor, dense_shape: Tensor | None = None) -> None:
        self.values, self.indices, self.dense_shape = values, indices, dense_shape

    @property
    def name(self) -> str:
        return self.values.name

    @property
    def op(self) -> Operation:
        return self.values.op

    @property
    def graph(self) -> Graph:
        return self.values.graph

    @property
    def device(self) -> str:
        return self.values.device

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def shape(self) -> TensorShape:
        dense = self.dense_shape
        return from_sizes(None if dense is None else dense.op._node.sizes(dense.value_index))

    def __neg__(self) -> IndexedSlices:
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __repr__(self) -> str:
        dense_shape = "" if self.dense_shape is None else f", dense_shape={self.dense_shape}"
        return f"IndexedSlices(indices={self.indices}, values={self.values}{dense_shape})"
