"""Static shapes, which may be partly known."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, overload

from headrace.proto.tensor_pb2 import TensorShapeProto

# Whatever TensorShape takes: None, a size, a sequence of sizes, names and Nones, or a TensorShapeProto.
ShapeLike = Any


def _arithmetic(function: Callable[[Any, Any], Any]) -> tuple[Callable[[Dimension, Any], Any], ...]:
    """An operator and its reflection. With a size it gives a Dimension, and with a float a float."""

    def apply(a: Any, b: Any) -> Any:
        x, y = dimension_value(a), dimension_value(b)
        if isinstance(x, float) or isinstance(y, float):
            return function(x, y)
        try:
            x, y = (None if size is None else operator.index(size) for size in (x, y))
        except TypeError:
            return NotImplemented
        if x is None or y is None:
            return Dimension(None)
        result = function(x, y)
        return Dimension(result) if isinstance(result, int) and result >= 0 else result

    return apply, lambda a, b: apply(b, a)


def _comparison(function: Callable[[Any, Any], bool]) -> Callable[[Dimension, Any], bool | None]:
    return lambda a, b: None if a.value is None or dimension_value(b) is None else function(a.value, dimension_value(b))


class Dimension:
    """A size, a name such as "batch", or None. The value of a name is None, as that of any unknown size is."""

    __slots__ = ("_name", "_value")

    def __init__(self, value: Any) -> None:
        self._name: str | None = value._name if isinstance(value, Dimension) else None
        if isinstance(value, str):
            if not value[:1].isidentifier():
                raise TypeError(f"A dimension is a size, None, or a name that starts with a letter, and not {value!r}")
            self._name, value = value, None
        value = dimension_value(value)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        self._value: int | None = None if value is None else operator.index(value)
        if self._value is not None and self._value < 0:
            raise ValueError(f"A dimension cannot be negative, but is {value}")

    @property
    def value(self) -> int | None:
        return self._value

    @property
    def name(self) -> str | None:
        return self._name

    def is_compatible_with(self, other: Any) -> bool:
        if isinstance(other, Dimension | str) and (name := Dimension(other)._name):
            return self._name in (None, name)
        return self._value is None or dimension_value(other) in (None, self._value)

    def assert_is_compatible_with(self, other: Any) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Dimensions {self} and {other} are not compatible")

    def merge_with(self, other: Any) -> Dimension:
        self.assert_is_compatible_with(other)
        other = Dimension(other)
        return self if self._value is not None or (self._name and other._value is None) else other

    __add__, __radd__ = _arithmetic(operator.add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(operator.mul)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __index__(self) -> int:
        if self._value is None:
            raise TypeError("The dimension is unknown")
        return self._value

    def __bool__(self) -> bool:
        return bool(self._value)

    def __eq__(self, other: object) -> bool:
        """An unknown size equals nothing, as in TensorFlow."""
        return self._value is not None and self._value == dimension_value(other)

    def __hash__(self) -> int:
        return hash(self._value)

    def __repr__(self) -> str:
        return f"Dimension({self._name or self._value!r})"

    def __str__(self) -> str:
        return (self._name or "?") if self._value is None else str(self._value)


def dimension_value(dimension: Any) -> Any:
    return dimension.value if isinstance(dimension, Dimension) else dimension


def dimension_at_index(shape: TensorShape, index: int) -> Dimension:
    return shape[index]


class TensorShape:
    """A sequence of dimensions, or None if even the rank is unknown."""

    __slots__ = ("_dims",)

    def __init__(self, dims: ShapeLike) -> None:
        if isinstance(dims, TensorShape):
            dims = dims._dims
        elif isinstance(dims, TensorShapeProto):
            dims = (
                None if dims.unknown_rank else [_from_size(dim.size if dim.size >= 0 else dim.name) for dim in dims.dim]
            )
        elif isinstance(dims, str):
            raise TypeError(f"A shape is a list of dimensions, and not the string {dims!r}")
        elif dims is not None and (not hasattr(dims, "__iter__") or getattr(dims, "ndim", None) == 0):
            dims = [dims]
        self._dims: tuple[Dimension, ...] | None = None if dims is None else tuple(map(Dimension, dims))

    @property
    def dims(self) -> list[Dimension] | None:
        return None if self._dims is None else list(self._dims)

    @property
    def rank(self) -> int | None:
        return None if self._dims is None else len(self._dims)

    ndims = rank

    def as_list(self) -> list[int | None]:
        return [dim.value for dim in self]

    def as_proto(self) -> TensorShapeProto:
        dims = [TensorShapeProto.Dim(size=-1 if d.value is None else d.value, name=d.name) for d in self._dims or ()]
        return TensorShapeProto(unknown_rank=self._dims is None, dim=dims)

    def num_elements(self) -> int | None:
        return math.prod(map(int, self)) if self.is_fully_defined() else None

    def is_fully_defined(self) -> bool:
        return self._dims is not None and None not in self.as_list()

    def is_compatible_with(self, other: ShapeLike) -> bool:
        """Whether some tensor has both shapes."""
        other = TensorShape(other)
        if self.rank is None or other.rank is None:
            return True
        return self.rank == other.rank and all(map(Dimension.is_compatible_with, self, other))

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    def assert_is_compatible_with(self, other: ShapeLike) -> None:
        if not self.is_compatible_with(other):
            raise ValueError(f"Shapes {self} and {TensorShape(other)} are incompatible")

    def assert_has_rank(self, rank: int) -> None:
        if self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}")

    def assert_same_rank(self, other: ShapeLike) -> None:
        if (rank := TensorShape(other).rank) is not None:
            self.assert_has_rank(rank)

    def merge_with(self, other: ShapeLike) -> TensorShape:
        """All that either shape says."""
        self.assert_is_compatible_with(other)
        other = TensorShape(other)
        return TensorShape(list(map(Dimension.merge_with, self, other))) if self and other else self or other

    def most_specific_compatible_shape(self, other: ShapeLike) -> TensorShape:
        """All that both shapes say."""
        other = TensorShape(other)
        if self.rank is None or self.rank != other.rank:
            return TensorShape(None)
        return TensorShape(
            [a if a == b or (a.name and a.name == b.name) else None for a, b in zip(self, other, strict=True)]
        )

    def concatenate(self, other: ShapeLike) -> TensorShape:
        other = TensorShape(other)
        return TensorShape([*self, *other] if self and other else None)

    __add__ = concatenate

    def __radd__(self, other: ShapeLike) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def with_rank(self, rank: int) -> TensorShape:
        self.assert_has_rank(rank)
        return self or TensorShape([None] * rank)

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self and len(self) < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        if self and len(self) > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def _known_dims(self) -> tuple[Dimension, ...]:
        if self._dims is None:
            raise ValueError("The rank of this shape is unknown")
        return self._dims

    def __bool__(self) -> bool:
        return self._dims is not None

    def __len__(self) -> int:
        return len(self._known_dims())

    def __iter__(self) -> Iterator[Dimension]:
        return iter(self._known_dims())

    @overload
    def __getitem__(self, key: int) -> Dimension: ...
    @overload
    def __getitem__(self, key: slice) -> TensorShape: ...
    def __getitem__(self, key: int | slice) -> Dimension | TensorShape:
        if isinstance(key, slice):
            return self if self._dims is None else TensorShape(self._dims[key])
        return Dimension(None) if self._dims is None else self._dims[key]

    def _key(self) -> tuple[int | None, ...] | None:
        return None if self._dims is None else tuple(self.as_list())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorShape | list | tuple | None):
            return NotImplemented
        return self._key() == TensorShape(other)._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        if self._dims is None:
            return "<unknown>"
        return f"({', '.join(map(str, self._dims))}{',' if len(self._dims) == 1 else ''})"


def to_sizes(shape: ShapeLike) -> list[int] | None:
    """As ops take a shape in a tensor: -1 for an unknown size."""
    shape = TensorShape(shape)
    return [-1 if size is None else size for size in shape.as_list()] if shape else None


def to_named_sizes(shape: ShapeLike) -> list[int | str] | None:
    """As the engine takes a shape: the same, but with the names."""
    shape = TensorShape(shape)
    return [dim.name or (-1 if dim.value is None else dim.value) for dim in shape] if shape else None


def from_sizes(sizes: Sequence[int | str] | None) -> TensorShape:
    return TensorShape(None if sizes is None else map(_from_size, sizes))


def _from_size(size: int | str) -> int | str | None:
    """A file may hold any name."""
    return size if (size[:1].isidentifier() if isinstance(size, str) else size >= 0) else None
