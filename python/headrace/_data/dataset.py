"""Datasets. Each method adds a node to the graph, and gives a new dataset."""

from __future__ import annotations

import builtins
import dataclasses
import os
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, Self

from headrace import _dtypes
from headrace._basics import with_dependencies
from headrace._build import convert_to_tensor, node, op
from headrace._data import arguments, iterators, structure
from headrace._data.arguments import AUTOTUNE, int64
from headrace._data.functions import Traced, trace
from headrace._data.generators import generated
from headrace._data.structure import TensorSpec, map_leaves
from headrace._scopes import name_scope
from headrace._shapes import TensorShape
from headrace._tensor import Tensor, TensorLike

_Function = Callable[..., Any]


class Dataset(structure.Handle):
    """A sequence of elements: tensors and sparse tensors, nested in tuples and mappings. An iterator reads it."""

    # Sources.

    @staticmethod
    def from_tensors(tensors: Any) -> Dataset:
        """Has the one element."""
        element = structure.normalized(tensors)
        return _of_components("TensorDataset", structure.encode(element), structure.specs_of(element))

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        """Has an element for each row, with that row of each component."""
        element = structure.normalized(tensors)
        wholes = structure.specs_of(element)
        specs = map_leaves(lambda spec: spec._row(), wholes)
        if len({spec.shape[0].value for spec in structure.leaves(wholes)} - {None}) > 1:
            shapes = map_leaves(lambda spec: spec.shape, wholes)
            raise ValueError(f"The components must have the same number of rows, but have the shapes {shapes}")
        return _of_components("TensorSliceDataset", structure.encode(element, rows=True), specs)

    @staticmethod
    def from_generator(
        generator: Callable[..., Iterable[Any]], output_types: Any, output_shapes: Any = None, args: Any = None
    ) -> Dataset:
        """Each pass calls `generator`, with the values of the tensors `args`."""
        specs = structure.specs_from(output_types, output_shapes)
        return Dataset(generated(generator, specs, () if args is None else args), specs)

    @staticmethod
    def range(*args: TensorLike) -> Dataset:
        """As Python's. The numbers are int64."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"range takes one, two or three arguments, not {len(args)}")
        bounds = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        return made("RangeDataset", TensorSpec(TensorShape([]), _dtypes.int64), *map(int64, bounds, _BOUNDS))

    @staticmethod
    def zip(datasets: Any) -> Dataset:
        """Takes a structure of datasets, and ends with the shortest."""
        inputs = structure.leaves(structure.as_element(datasets))
        if not inputs or not all(isinstance(dataset, Dataset) for dataset in inputs):
            raise TypeError(f"zip takes a tuple or a mapping of datasets, not {datasets!r}")
        specs = map_leaves(lambda dataset: dataset.element_spec, structure.as_element(datasets))
        return made("ZipDataset", specs, [dataset._variant_tensor for dataset in inputs])

    @staticmethod
    def list_files(file_pattern: Any, shuffle: bool | None = None, seed: TensorLike = None) -> Dataset:
        """The paths that match one or more patterns. They are shuffled, or with `shuffle=False` sorted."""
        with name_scope("list_files"):
            pattern = as_paths(file_pattern)
            paths = op("MatchingFiles", pattern)
            count = op("Size", paths, out_type=_dtypes.int64)
            check = node("Assert", count > 0, ["No files matched pattern:", pattern])
            dataset = Dataset.from_tensor_slices(with_dependencies([check], paths))
            return dataset.shuffle(count, seed) if shuffle is None or shuffle else dataset

    # Functions.

    def map(self, map_func: _Function, num_parallel_calls: TensorLike = None) -> Dataset:
        """With `num_parallel_calls`, so many threads work ahead. The order is kept."""
        traced = trace(map_func, self._element_spec, "map")
        if num_parallel_calls is None:
            return self._calling("MapDataset", traced, traced.result_specs)
        calls = int64(num_parallel_calls, "num_parallel_calls")
        return self._calling("ParallelMapDatasetV2", traced, traced.result_specs, calls)

    def filter(self, predicate: _Function) -> Dataset:
        traced = trace(predicate, self._element_spec, "filter")
        result = traced.result_specs
        if type(result) is not TensorSpec or result.dtype != _dtypes.bool or result.shape.rank not in (0, None):
            raise ValueError(f"The predicate must return one bool, not {result}")
        return self._calling("FilterDataset", traced, self._element_spec, role="predicate")

    def flat_map(self, map_func: _Function) -> Dataset:
        """Joins the datasets that the function returns."""
        traced = trace(map_func, self._element_spec, "flat_map")
        return self._calling("FlatMapDataset", traced, inner_specs(traced))

    def interleave(
        self,
        map_func: _Function,
        cycle_length: TensorLike = AUTOTUNE,
        block_length: TensorLike = 1,
        num_parallel_calls: TensorLike = None,
    ) -> Dataset:
        """Takes a block in turn from each of `cycle_length` of the datasets that the function returns."""
        traced = trace(map_func, self._element_spec, "interleave")
        lengths = [int64(cycle_length, "cycle_length"), int64(block_length, "block_length")]
        if num_parallel_calls is None:
            return self._calling("InterleaveDataset", traced, inner_specs(traced), *lengths)
        calls = int64(num_parallel_calls, "num_parallel_calls")
        return self._calling("ParallelInterleaveDatasetV2", traced, inner_specs(traced), *lengths, calls)

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        dataset = transformation_func(self)
        if not isinstance(dataset, Dataset):
            raise TypeError(f"The function given to apply must return a Dataset, not {dataset!r}")
        return dataset

    # Order.

    def shuffle(
        self, buffer_size: TensorLike, seed: TensorLike = None, reshuffle_each_iteration: bool | None = None
    ) -> Dataset:
        """Draws each element from the next `buffer_size` that are left."""
        inputs = [int64(buffer_size, "buffer_size"), *arguments.seeds(seed)]
        return self._then("ShuffleDataset", *inputs, reshuffle_each_iteration=reshuffle_each_iteration)

    def repeat(self, count: TensorLike = None) -> Dataset:
        """For ever, if `count` is None or -1."""
        return self._then("RepeatDataset", int64(-1 if count is None else count, "count"))

    def take(self, count: TensorLike) -> Dataset:
        return self._then("TakeDataset", int64(count, "count"))

    def skip(self, count: TensorLike) -> Dataset:
        return self._then("SkipDataset", int64(count, "count"))

    def shard(self, num_shards: TensorLike, index: TensorLike) -> Dataset:
        return self._then("ShardDataset", int64(num_shards, "num_shards"), int64(index, "index"))

    def concatenate(self, dataset: Dataset) -> Dataset:
        def common(own: TensorSpec, other: Any) -> TensorSpec:
            if type(own) is not type(other) or own.dtype != other.dtype:
                raise TypeError(f"Cannot concatenate datasets of {self.output_types} and {dataset.output_types}")
            return own._with_shape(own.shape.most_specific_compatible_shape(other.shape))

        specs = map_leaves(common, self._element_spec, dataset.element_spec)
        return made("ConcatenateDataset", specs, self._variant_tensor, dataset._variant_tensor)

    def enumerate(self, start: TensorLike = 0) -> Dataset:
        return Dataset.zip((Dataset.range(start, _dtypes.int64.max), self))

    def cache(self, filename: Any = "") -> Dataset:
        """Keeps the first whole pass, in memory or in a file whose name starts so."""
        return self._then("CacheDataset", as_paths(filename))

    def prefetch(self, buffer_size: TensorLike) -> Dataset:
        """A thread keeps so many elements ready."""
        return self._then("PrefetchDataset", int64(AUTOTUNE if buffer_size is None else buffer_size, "buffer_size"))

    def with_options(self, options: Any) -> Self:  # noqa: ARG002 - they only tune TensorFlow
        return self

    # Batches.

    def batch(self, batch_size: TensorLike, drop_remainder: TensorLike = False) -> Dataset:
        size = int64(batch_size, "batch_size")
        known = arguments.static_batch_size(size, drop_remainder)
        specs = map_leaves(lambda spec: spec._batched(known), self._element_spec)
        return made("BatchDatasetV2", specs, self._variant_tensor, size, drop_remainder)

    def padded_batch(
        self,
        batch_size: TensorLike,
        padded_shapes: Any = None,
        padding_values: Any = None,
        drop_remainder: TensorLike = False,
    ) -> Dataset:
        """A size that is None or -1 is the largest in the batch. The padding is 0 or "" unless it is given."""
        own, size = self._element_spec, int64(batch_size, "batch_size")
        flat = structure.leaves(own)
        if any(type(spec) is not TensorSpec for spec in flat):
            raise TypeError(f"Only dense tensors can be padded, and the elements are {self.output_classes}")
        given = structure.leaves(own, self.output_shapes if padded_shapes is None else padded_shapes)
        vectors, shapes = builtins.zip(*map(arguments.padded_shape, given, flat), strict=True)
        if not structure.is_nested(structure.as_element(padding_values)):
            padding_values = map_leaves(lambda _: padding_values, own)
        values = list(map(arguments.padding_value, structure.leaves(own, padding_values), flat))
        known, rest = arguments.static_batch_size(size, drop_remainder), iter(shapes)
        specs = map_leaves(lambda spec: spec._with_shape(next(rest))._batched(known), own)
        inputs = self._variant_tensor, size, vectors, values, drop_remainder
        return Dataset(op("PaddedBatchDatasetV2", *inputs, output_shapes=_carrier_shapes(specs)), specs)

    def unbatch(self) -> Dataset:
        specs = map_leaves(lambda spec: spec._row(), self._element_spec)
        is_dense = all(type(spec) is TensorSpec for spec in structure.leaves(specs))
        rows = self if is_dense else self.map(lambda *parts: tuple(structure.encode(parts, rows=True)))
        return made("UnbatchDataset", specs, rows._variant_tensor)

    def window(
        self, size: TensorLike, shift: TensorLike = None, stride: TensorLike = 1, drop_remainder: TensorLike = False
    ) -> Dataset:
        """Each component of an element is a dataset of `size` of that component's values."""
        specs = map_leaves(DatasetSpec.of, self._element_spec)
        steps = int64(size, "size"), int64(size if shift is None else shift, "shift"), int64(stride, "stride")
        return made("WindowDataset", specs, self._variant_tensor, *steps, drop_remainder)

    # Reading.

    def make_one_shot_iterator(self) -> iterators.Iterator:
        return iterators.make_one_shot_iterator(self)

    def make_initializable_iterator(self, shared_name: str | None = None) -> iterators.Iterator:
        return iterators.make_initializable_iterator(self, shared_name)

    def __iter__(self) -> NoReturn:
        raise RuntimeError("A dataset has elements only in a session. Run make_one_shot_iterator().get_next() there.")

    def __repr__(self) -> str:
        shapes, types = (map_leaves(str, self.output_shapes), map_leaves(lambda t: t.name, self.output_types))
        return f"<{type(self).__name__} shapes: {shapes}, types: {types}>".replace("'", "")

    def _spec(self) -> TensorSpec:
        return DatasetSpec.of(self._element_spec)

    def _then(self, op_type: str, *inputs: TensorLike, **attrs: Any) -> Dataset:
        return made(op_type, self._element_spec, self._variant_tensor, *inputs, **attrs)

    def _calling(self, op_type: str, traced: Traced, specs: Any, *inputs: TensorLike, role: str = "f") -> Dataset:
        return made(op_type, specs, self._variant_tensor, traced.captures, *inputs, **{role: traced.closure})


@dataclasses.dataclass(frozen=True)
class DatasetSpec(TensorSpec):
    element_spec: Any

    value_type = Dataset

    @staticmethod
    def of(element_spec: Any) -> DatasetSpec:
        return DatasetSpec(TensorShape([]), _dtypes.variant, element_spec)

    def _encode(self, leaf: Any) -> Tensor:
        return super()._encode(leaf._variant_tensor)

    def _decode(self, carrier: Tensor) -> Any:
        return Dataset(carrier, self.element_spec)

    def _batched(self, size: int | None) -> NoReturn:  # noqa: ARG002
        raise TypeError("Datasets cannot be batched. Use flat_map to turn them into elements.")


_BOUNDS = "start", "stop", "step"


def made(op_type: str, specs: Any, *inputs: TensorLike, **attrs: Any) -> Dataset:
    return Dataset(op(op_type, *inputs, **attrs, **structure.attrs_of(specs)), specs)


def inner_specs(traced: Traced) -> Any:
    """Those of the dataset that a function returns."""
    if not isinstance(traced.result_specs, DatasetSpec):
        raise TypeError(f"The function must return a Dataset, not {traced.result_specs}")
    return traced.result_specs.element_spec


def as_paths(paths: Any) -> Tensor:
    def plain(path: Any) -> Any:
        return os.fsencode(path) if isinstance(path, str | os.PathLike) else path

    given = list(map(plain, paths)) if isinstance(paths, list | tuple) else plain(paths)
    return convert_to_tensor(given, _dtypes.string, "paths")


def _carrier_shapes(specs: Any) -> Any:
    return structure.attrs_of(specs)["output_shapes"]


def _of_components(op_type: str, carriers: list[Tensor], specs: Any) -> Dataset:
    return Dataset(op(op_type, carriers, output_shapes=_carrier_shapes(specs)), specs)
