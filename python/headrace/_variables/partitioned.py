"""Variables that are cut along one axis into parts, each of which is a variable of its own."""

import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from headrace import _nest
from headrace._build import convert_to_tensor, node, op, register_tensor_conversion_function
from headrace._dtypes import DType
from headrace._graph import Graph
from headrace._scopes import init_scope, name_scope
from headrace._shapes import TensorShape
from headrace._tensor import Tensor, TensorLike
from headrace._variables.variable import Variable
from headrace.proto.meta_graph_pb2 import SaveSliceInfoDef


def _on_each_part(method: str) -> Callable[..., list[Any]]:
    def update(
        self: "PartitionedVariable",
        value: TensorLike,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> list[Any]:
        """Takes the whole value, or a list with that of each part. Gives the update of each part."""
        names = [name and f"{name}_{place}" for place in range(len(self))]
        triples = zip(self, self._pieces(value), names, strict=True)
        return [getattr(part, method)(piece, use_locking, label, read_value) for part, piece, label in triples]

    return update


class PartitionedVariable:
    """What `get_variable` gives under a partitioner. It iterates over its parts, and as a tensor it is all of them."""

    def __init__(self, name: str, shape: TensorShape, parts: Sequence[Variable], counts: Sequence[int]) -> None:
        self._name, self._shape, self._parts, self._counts = name, shape, list(parts), list(counts)
        self._axis = self._counts.index(max(counts))

    @property
    def name(self) -> str:
        return self._name

    @property
    def graph(self) -> Graph:
        return self._parts[0].graph

    @property
    def dtype(self) -> DType:
        return self._parts[0].dtype

    @property
    def shape(self) -> TensorShape:
        return self._shape

    def get_shape(self) -> TensorShape:
        return self._shape

    def __iter__(self) -> Iterator[Variable]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def as_tensor(self) -> Tensor:
        """The parts, joined. That happens outside all loops, branches and control dependencies."""
        with self.graph.as_default(), init_scope(), name_scope(self._name + "/"):
            if len(self) == 1:
                return op("Identity", self._parts[0], name="whole")
            return op("ConcatV2", self._parts, self._axis, name="whole")

    assign = _on_each_part("assign")
    assign_add = _on_each_part("assign_add")
    assign_sub = _on_each_part("assign_sub")

    def _pieces(self, value: TensorLike) -> list[Any]:
        if isinstance(value, PartitionedVariable) and (value._counts, value.shape) == (self._counts, self._shape):
            return list(value)
        if isinstance(value, list):
            if len(value) != len(self):
                raise ValueError(f"A list must have a value for each of the {len(self)} parts of '{self._name}'")
            return value
        with self.graph.as_default():
            sizes = [int(part.shape[self._axis]) for part in self]
            return node("SplitV", convert_to_tensor(value, self.dtype), sizes, self._axis, num_split=len(self)).outputs

    def __repr__(self) -> str:
        return f"<PartitionedVariable '{self._name}' shape={self._shape} dtype={self.dtype.name} parts={len(self)}>"


register_tensor_conversion_function(PartitionedVariable, lambda value, **_: value.as_tensor())


def parts_of(structure: Any) -> list[Any]:
    """Its leaves, with the parts in the place of each partitioned variable."""
    leaves = _nest.leaves_of(structure)
    return [part for leaf in leaves for part in (leaf if isinstance(leaf, PartitionedVariable) else [leaf])]


def count_parts(name: str, partitioner: Any, shape: TensorShape, dtype: DType) -> list[int]:
    """What the partitioner says, once it has been checked."""
    if not callable(partitioner):
        raise ValueError(f"Partitioner must be callable, but is {partitioner!r}")
    if not shape.is_fully_defined():
        raise ValueError(
            f"Shape of a new partitioned variable ({name}) must be fully defined, but instead was {shape}."
        )
    counts = partitioner(shape=shape, dtype=dtype)
    if not isinstance(counts, Sequence) or len(counts) != shape.rank:
        raise ValueError(f"The partitioner must give a count for each axis of {name}, of shape {shape}: {counts!r}")
    for count, size in zip(counts, shape, strict=True):
        if not isinstance(count, numbers.Integral) or not 1 <= int(count) <= max(1, int(size)):
            raise ValueError(f"Cannot cut {name}, of shape {shape}, into {counts} parts")
    if sum(count > 1 for count in counts) > 1:
        raise ValueError(f"A variable can be cut along only one axis, but the partitioner gives {counts} for {name}")
    return list(map(int, counts))


def cut(shape: TensorShape, counts: list[int]) -> Iterator[SaveSliceInfoDef]:
    """Where each part lies. If they cannot be equal, the first ones are longer by one."""
    whole, axis = [int(size) for size in shape], counts.index(max(counts))
    length, longer = divmod(whole[axis], counts[axis])
    for place in range(counts[axis]):
        part = SaveSliceInfoDef(full_shape=whole, var_offset=[0] * len(whole), var_shape=whole)
        part.var_offset[axis], part.var_shape[axis] = place * length + min(place, longer), length + (place < longer)
        yield part
