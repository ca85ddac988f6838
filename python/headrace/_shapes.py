"""Static shapes, which may be partly known."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from typing import SupportsIndex, overload


class Dimension:
    """A size, or None if it is unknown."""

    __slots__ = ("_value",)

    def __init__(self, value: SupportsIndex | None) -> None:
        if isinstance(value, Dimension):
            value = value.value
        self._value: int | None = None if value is None else operator.index(value)
        if self._value is not None and self._value < 0:
            raise ValueError(f"A dimension cannot be negative, but is {value}")

    @property
    def value(self) -> int | None:
        return self._value

    def __index__(self) -> int:
        if self._value is None:
            raise TypeError("The dimension is unknown")
        return self._value

    def __eq__(self, other: object) -> bool:
        """An unknown size equals nothing, as in TensorFlow."""
        return self._value is not None and self._value == (other.value if isinstance(other, Dimension) else other)

    def __hash__(self) -> int:
        return hash(self._value)

    def __repr__(self) -> str:
        return f"Dimension({self._value})"

    def __str__(self) -> str:
        return "?" if self._value is None else str(self._value)


class TensorShape:
    """A sequence of dimensions, or None if even the rank is unknown."""

    __slots__ = ("_dims",)

    def __init__(self, dims: Iterable[SupportsIndex | None] | None) -> None:
        if isinstance(dims, TensorShape):
            dims = dims.dims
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

    def is_fully_defined(self) -> bool:
        return self._dims is not None and None not in self.as_list()

    def is_compatible_with(self, other: Iterable[SupportsIndex | None] | None) -> bool:
        """Whether some tensor has both shapes."""
        other = TensorShape(other)
        if self.rank is None or other.rank is None:
            return True
        pairs = zip(self.as_list(), other.as_list(), strict=True)
        return self.rank == other.rank and all(a is None or b is None or a == b for a, b in pairs)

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
