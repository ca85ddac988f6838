"""Iterators, through which a graph reads datasets."""

from __future__ import annotations

from typing import Any

from headrace import _dtypes, _engine, errors
from headrace._build import convert_to_tensor, node, op
from headrace._data import structure
from headrace._data.structure import Handle
from headrace._scopes import name_scope, on_task_of
from headrace._tensor import Operation, Tensor, TensorLike


class Iterator(structure.Described):
    """Each session keeps its own place. Get one from a dataset, or from one of the static methods."""

    def __init__(self, resource: Tensor, element_spec: Any) -> None:
        super().__init__(element_spec)
        self._iterator_resource = resource
        self._initializer: Operation | None = None
        # It is made now, since programs ask for it when the graph is finalized.
        self._string_handle = op("IteratorToStringHandle", resource)

    @staticmethod
    def from_structure(
        output_types: Any, output_shapes: Any = None, shared_name: str | None = None, output_classes: Any = None
    ) -> Iterator:
        """One that `make_initializer` can start on any dataset with such elements."""
        return _declared("IteratorV2", structure.specs_from(output_types, output_shapes, output_classes), shared_name)

    @staticmethod
    def from_string_handle(
        string_handle: TensorLike, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Iterator:
        """Stands for whichever iterator's `string_handle` is given in a run."""
        specs = structure.specs_from(output_types, output_shapes, output_classes)
        handle = convert_to_tensor(string_handle, _dtypes.string)
        return Iterator(op("IteratorFromStringHandleV2", handle, **structure.attrs_of(specs)), specs)

    @property
    def initializer(self) -> Operation:
        if self._initializer is None:
            raise ValueError("This iterator has no initializer. Use make_initializer or make_initializable_iterator.")
        return self._initializer

    def make_initializer(self, dataset: Handle, name: str | None = None) -> Operation:
        """An operation that puts the iterator at the start of `dataset`."""

        def check(own: Any, other: Any) -> None:
            if structure.is_nested(other):
                raise ValueError(f"The iterator has one component where the dataset has {other}")
            if (own.value_type, own.dtype) != (other.value_type, other.dtype):
                raise TypeError(f"The iterator gives {self.output_types}, but the dataset has {dataset.output_types}")
            if not own.shape.is_compatible_with(other.shape):
                raise TypeError(f"The iterator gives {self.output_shapes}, but the dataset has {dataset.output_shapes}")

        structure.map_leaves(check, self._element_spec, dataset.element_spec, error=ValueError)
        return node("MakeIterator", dataset._variant_tensor, self._iterator_resource, name=name or "make_initializer")

    def get_next(self, name: str | None = None) -> Any:
        """Each run that needs any part of the result takes one element. At the end it raises OutOfRangeError."""
        attrs = structure.attrs_of(self._element_spec)
        carriers = node("IteratorGetNext", self._iterator_resource, name=name, **attrs).outputs
        return structure.decode(self._element_spec, carriers)

    def string_handle(self, name: str | None = None) -> Tensor:
        return op("IteratorToStringHandle", self._iterator_resource, name=name) if name else self._string_handle


def _declared(op_type: str, specs: Any, shared_name: str | None = None, **attrs: Any) -> Iterator:
    resource = op(op_type, container="", shared_name=shared_name or "", **attrs, **structure.attrs_of(specs))
    return Iterator(resource, specs)


def make_initializable_iterator(dataset: Handle, shared_name: str | None = None) -> Iterator:
    """Its `initializer` starts it, as often as it is run. That run takes the feeds that the dataset needs."""
    variant = dataset._variant_tensor
    with variant.graph.as_default(), on_task_of(variant.device):
        iterator = _declared("IteratorV2", dataset.element_spec, shared_name)
        iterator._initializer = iterator.make_initializer(dataset, "MakeIterator")
        return iterator


def make_one_shot_iterator(dataset: Handle) -> Iterator:
    """It starts by itself, once in each session. The dataset must not depend on feeds, variables or tables."""
    variant = dataset._variant_tensor
    with variant.graph.as_default(), on_task_of(variant.device), name_scope("OneShotIterator") as scope:
        try:
            factory = _engine.enclose_whole(variant._handle, scope[:-1])
        except errors.InvalidArgumentError as error:
            raise ValueError(
                f"Cannot make a one-shot iterator for this dataset. Use make_initializable_iterator: {error.message}"
            ) from None
        return _declared("OneShotIterator", dataset.element_spec, dataset_factory=factory, name=scope)
