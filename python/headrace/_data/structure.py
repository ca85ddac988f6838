"""What the elements of a dataset are made of.

An element is a leaf, or a tuple or a mapping of elements. A list is a leaf, since it becomes a tensor. The engine sees
one tensor for each leaf, its carrier, with those of a mapping in the order of its sorted keys.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Self

from headrace import _dtypes, _nest
from headrace._build import convert_to_tensor, node, op
from headrace._dtypes import DType, as_dtype
from headrace._shapes import TensorShape
from headrace._sparse_tensor import SparseLike, SparseTensor, SparseTensorValue, as_sparse
from headrace._tensor import Tensor


def is_nested(element: Any) -> bool:
    return isinstance(element, tuple | Mapping) and not isinstance(element, SparseTensorValue)


def map_leaves(function: Callable[..., Any], like: Any, *others: Any, error: type[Exception] = TypeError) -> Any:
    """Calls `function` on each leaf of `like`, and on whatever the others have in its place."""
    if not is_nested(like):
        return function(like, *others)
    is_mapping = isinstance(like, Mapping)
    for other in others:
        is_sequence = isinstance(other, tuple | list) and len(other) == len(like)
        if not ((isinstance(other, Mapping) and set(other) == set(like)) if is_mapping else is_sequence):
            raise error(f"The two structures differ:\n  {like}\n  {other}")
    keys = sorted(like) if is_mapping else range(len(like))
    items = {key: map_leaves(function, like[key], *(other[key] for other in others), error=error) for key in keys}
    return _nest.container_like(like, {key: items[key] for key in like} if is_mapping else items.values())


def leaves(like: Any, element: Any = ...) -> list[Any]:
    """Those of `like`, or what `element` has in their places."""
    found: list[Any] = []
    map_leaves(lambda _, leaf: found.append(leaf), like, like if element is ... else element)
    return found


def as_element(value: Any) -> Any:
    """Where several values are expected, a list of them is taken for a tuple."""
    return tuple(value) if isinstance(value, list) else value


@dataclasses.dataclass(frozen=True)
class TensorSpec:
    """Describes a leaf that is a tensor. Its subclasses describe the other kinds."""

    shape: TensorShape
    dtype: DType

    value_type: ClassVar[type] = Tensor

    def _carrier(self) -> tuple[DType, TensorShape]:
        return self.dtype, self.shape

    def _encode(self, leaf: Any) -> Tensor:
        tensor: Tensor = leaf
        return tensor

    def _encode_rows(self, leaf: Any) -> Tensor:
        """A tensor whose rows are the carriers of the leaf's rows."""
        return self._encode(leaf)

    def _decode(self, carrier: Tensor) -> Any:
        return carrier

    def _with_shape(self, shape: TensorShape) -> Self:
        return dataclasses.replace(self, shape=shape)

    def _batched(self, size: int | None) -> Self:
        return self._with_shape(TensorShape([size]).concatenate(self.shape))

    def _row(self) -> Self:
        if self.shape.rank == 0:
            raise ValueError("A scalar cannot be sliced: each component needs at least one dimension")
        return self._with_shape(self.shape[1:])


class SparseTensorSpec(TensorSpec):
    value_type = SparseTensor

    def _carrier(self) -> tuple[DType, TensorShape]:
        return _dtypes.string, TensorShape(None)  # three strings, under the axes of any batches

    def _encode(self, leaf: Any) -> Tensor:
        return op("SerializeSparse", *leaf._parts())

    def _encode_rows(self, leaf: Any) -> Tensor:
        return op("SerializeManySparse", *leaf._parts())

    def _decode(self, carrier: Tensor) -> Any:
        indices, values, dense_shape = node("DeserializeSparse", carrier, dtype=self.dtype).outputs
        indices.set_shape([None, self.shape.rank])
        dense_shape.set_shape([self.shape.rank])
        sparse = SparseTensor(indices, values, dense_shape)
        sparse.set_shape(self.shape)
        return sparse


class Described:
    """A dataset or an iterator."""

    def __init__(self, element_spec: Any) -> None:
        self._element_spec = element_spec

    @property
    def element_spec(self) -> Any:
        return self._element_spec

    @property
    def output_types(self) -> Any:
        return map_leaves(lambda spec: spec.dtype, self._element_spec)

    @property
    def output_shapes(self) -> Any:
        return map_leaves(lambda spec: spec.shape, self._element_spec)

    @property
    def output_classes(self) -> Any:
        return map_leaves(lambda spec: spec.value_type, self._element_spec)


class Handle(Described):
    """A dataset, as far as its being a leaf of another's elements goes."""

    def __init__(self, variant: Tensor, element_spec: Any) -> None:
        super().__init__(element_spec)
        self._variant_tensor = variant

    def _spec(self) -> TensorSpec:
        raise NotImplementedError


def normalized(element: Any) -> Any:
    """With tensors for the leaves that are not sparse and are no datasets."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, Handle):
            return leaf
        return as_sparse(leaf) if isinstance(leaf, SparseLike) else convert_to_tensor(leaf, name="component")

    if not leaves(element):
        raise ValueError(f"An element needs at least one component, and {element!r} has none")
    return map_leaves(convert, element)


def specs_of(element: Any) -> Any:
    """Takes a normalized one, as `encode` does."""

    def describe(leaf: Any) -> TensorSpec:
        if isinstance(leaf, Handle):
            return leaf._spec()
        return (SparseTensorSpec if isinstance(leaf, SparseTensor) else TensorSpec)(leaf.shape, leaf.dtype.base_dtype)

    return map_leaves(describe, element)


def specs_from(types: Any, shapes: Any = None, classes: Any = None) -> Any:
    types = as_element(types)

    def describe(dtype: Any, shape: Any, kind: Any) -> TensorSpec:
        return (SparseTensorSpec if kind is SparseTensor else TensorSpec)(TensorShape(shape), as_dtype(dtype))

    blank = map_leaves(lambda _: None, types)
    return map_leaves(describe, types, blank if shapes is None else shapes, blank if classes is None else classes)


def encode(element: Any, rows: bool = False) -> list[Tensor]:
    pairs = zip(leaves(specs_of(element)), leaves(element), strict=True)
    return [spec._encode_rows(leaf) if rows else spec._encode(leaf) for spec, leaf in pairs]


def decode(specs: Any, carriers: Iterable[Tensor]) -> Any:
    rest = iter(carriers)
    return map_leaves(lambda spec: spec._decode(next(rest)), specs)


def attrs_of(specs: Any) -> dict[str, Any]:
    """Those by which an op describes the carriers."""
    dtypes, shapes = zip(*(spec._carrier() for spec in leaves(specs)), strict=True)
    return {"output_types": list(dtypes), "output_shapes": list(shapes)}
