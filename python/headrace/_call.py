"""One combination of fetches and feed keys, with its names looked up."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from headrace import _engine, errors
from headrace._dlpack import DeviceArray, borrow
from headrace._dtypes import as_dtype
from headrace._graph import Graph
from headrace._sparse_tensor import SparseTensor, SparseTensorValue
from headrace._tensor import IndexedSlices, IndexedSlicesValue, Operation, Symbolic, Tensor

_SPARSE = (IndexedSlices, SparseTensor)
_COMPOUND = (tuple, list, *_SPARSE)

_Feed = npt.NDArray[Any] | _engine.Array


class Call:
    def __init__(
        self,
        graph: Graph,
        session: _engine.Session,
        fetches: Sequence[Any],
        keys: Sequence[Any],
        on_device: bool = False,
    ) -> None:
        elements = [_find_fetch(graph, part) for fetch in fetches for part in _parts(fetch)]
        self._sparse = [
            (place, len(_parts(fetch)), SparseTensorValue if isinstance(fetch, SparseTensor) else IndexedSlicesValue)
            for place, fetch in enumerate(fetches)
            if isinstance(fetch, _SPARSE)
        ]
        self._feeds = [tensor for key in keys for tensor in _find_feeds(graph, key)]
        self._nested_keys = list(keys) if any(isinstance(key, _COMPOUND) for key in keys) else None
        # The type stays open behind an unknown op, if nothing reads the tensor with a known one.
        self._dtypes = [np.dtype(t.dtype.as_numpy_dtype) if t.dtype.as_datatype_enum else None for t in self._feeds]
        self._names = [tensor.name for tensor in self._feeds]
        self._target_places = [place for place, element in enumerate(elements) if isinstance(element, Operation)]
        self._fed = [tensor._handle for tensor in self._feeds]
        self._fetched = [element._handle for element in elements if isinstance(element, Tensor)]
        self._targets = [element._node for element in elements if isinstance(element, Operation)]
        self._on_device = bool(on_device)
        self._native = session.make_callable(self._fed, self._fetched, self._targets, self._on_device)
        self._run = self._native.run_on_device if on_device else self._native.run

    def run(
        self,
        values: Iterable[Any],
        timeout_ms: int,
        profile: _engine.Profile | None = None,
        watch: Callable[[str, list[Any]], bool] | None = None,
    ) -> list[Any]:
        """Takes a value for each key. Returns a result for each fetch, which is None for an operation."""
        if self._nested_keys is not None:
            values = _spread(self._nested_keys, values)
        arrays = [*values]
        if not _engine.are_plain_arrays(arrays, self._dtypes):
            arrays = list(map(to_feed, arrays, self._dtypes, self._names))
        try:
            if profile is None and watch is None:
                results = self._run(arrays, timeout_ms)
            else:
                results = self._native.run_observed(arrays, timeout_ms, self._on_device, profile, watch)
        except errors.InvalidArgumentError as error:
            self._check_shapes(arrays, error)
            raise
        if self._on_device:
            results = [DeviceArray(result) if isinstance(result, _engine.Array) else result for result in results]
        for place in self._target_places:
            results.insert(place, None)
        for place, count, kind in self._sparse:
            results[place : place + count] = [kind(*[*results[place : place + count], None][:3])]
        return results

    def explain(self, session: _engine.Session, values: Iterable[Any]) -> str:
        flat = values if self._nested_keys is None else _spread(self._nested_keys, values)
        arrays = list(map(to_feed, flat, self._dtypes, self._names))
        try:
            return session.explain(self._fed, arrays, self._fetched, self._targets)
        except errors.InvalidArgumentError as error:
            self._check_shapes(arrays, error)
            raise

    def _check_shapes(self, arrays: list[_Feed], error: errors.OpError) -> None:
        """TensorFlow raises ValueError for these. The engine checks them anyway, so a good run need not."""
        for tensor, array in zip(self._feeds, arrays, strict=True):
            if not tensor.shape.is_compatible_with(array.shape):
                raise ValueError(
                    f"Cannot feed value of shape {array.shape} for Tensor '{tensor.name}', "
                    f"which has shape {tensor.shape}"
                ) from None
        if error.message.startswith("The feeds disagree"):
            raise ValueError(error.message) from None


def _parts(item: Any) -> list[Any]:
    if isinstance(item, SparseTensor):
        return list(item._parts())
    if not isinstance(item, IndexedSlices):
        return [item]
    return [item.values, item.indices] + ([] if item.dense_shape is None else [item.dense_shape])


def _find_fetch(graph: Graph, fetch: object) -> Tensor | Operation:
    try:
        return graph.as_graph_element(fetch)
    except (KeyError, ValueError) as error:
        raise ValueError(f"Cannot fetch {fetch!r}: {error.args[0]}") from None
    except TypeError as error:
        raise TypeError(f"Cannot fetch {fetch!r}: {error}") from None


def _find_feeds(graph: Graph, key: object) -> Iterator[Tensor]:
    if isinstance(key, _COMPOUND):
        for item in _parts(key) if isinstance(key, _SPARSE) else key:
            yield from _find_feeds(graph, item)
        return
    try:
        tensor = graph.as_graph_element(key, allow_operation=False)
    except (KeyError, ValueError, TypeError) as error:
        raise TypeError(f"Cannot interpret feed_dict key as Tensor: {error.args[0]}") from None
    assert isinstance(tensor, Tensor)
    yield tensor


def _spread(keys: Sequence[Any], values: Iterable[Any]) -> Iterator[Any]:
    """A key that is a tuple of tensors takes a tuple of values."""
    items = list(values)
    if len(items) != len(keys):
        raise ValueError(f"Cannot feed {len(items)} values to the {len(keys)} tensors {keys}")
    for key, value in zip(keys, items, strict=True):
        if isinstance(key, IndexedSlices):
            yield from value[: len(_parts(key))]
        elif isinstance(key, SparseTensor):
            if not isinstance(value, tuple | list) or len(value) != 3:
                raise TypeError(f"Cannot feed {value!r} to a SparseTensor: it takes (indices, values, dense_shape)")
            yield from value
        else:
            yield from _spread(key, value) if isinstance(key, tuple | list) else [value]


def to_feed(value: Any, dtype: np.dtype[Any] | None, name: str) -> _Feed:
    """Copies only if the type or the layout is not already right."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return _to_array(value, dtype, name)
    try:
        return borrow(value, dtype, name)
    except (TypeError, ValueError):
        # Some libraries let NumPy convert what cannot be borrowed.
        if hasattr(value, "__array__") and not isinstance(value, DeviceArray):
            with contextlib.suppress(TypeError, ValueError, RuntimeError):
                return _to_array(value, dtype, name)
        raise


def _to_array(value: Any, dtype: np.dtype[Any] | None, name: str) -> npt.NDArray[Any]:
    if value is None or isinstance(value, Symbolic):
        raise TypeError(f"Cannot feed {value!r} to '{name}': a feed is an array, a list, a number or a string")
    try:
        if dtype is None:
            found = np.asarray(value).dtype
            dtype = np.dtype(object) if found.kind in "SU" else found.newbyteorder("=")
        array = np.asarray(value, dtype, order="C")
    except ValueError as error:
        raise ValueError(f"Cannot feed '{name}', which has type {_spelled(dtype)}: {error}") from None
    except (TypeError, OverflowError) as error:
        raise TypeError(f"Cannot feed '{name}', which has type {_spelled(dtype)}: {error}") from None
    return array if array.flags.aligned else array.copy()


def _spelled(dtype: np.dtype[Any] | None) -> str:
    return "unknown" if dtype is None else as_dtype(dtype).name
