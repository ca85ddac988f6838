"""Functions for Dataset.apply, most of which only put other transformations together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from headrace import _dtypes
from headrace._basics import with_dependencies
from headrace._build import constant, node, op
from headrace._data import structure
from headrace._data.arguments import AUTOTUNE, int64
from headrace._data.dataset import Dataset, DatasetSpec, inner_specs, made
from headrace._data.functions import trace
from headrace._data.structure import TensorSpec
from headrace._shapes import TensorShape, to_sizes
from headrace._tensor import Tensor, TensorLike

_Function = Callable[..., Any]
Transformation = Callable[[Dataset], Dataset]


def map_and_batch(
    map_func: _Function,
    batch_size: TensorLike,
    num_parallel_batches: TensorLike = None,
    drop_remainder: TensorLike = False,
    num_parallel_calls: TensorLike = None,
) -> Transformation:
    if num_parallel_batches is not None and num_parallel_calls is not None:
        raise ValueError("Give num_parallel_batches or num_parallel_calls, not both")
    calls = AUTOTUNE if num_parallel_calls is None else num_parallel_calls
    return lambda dataset: dataset.map(map_func, calls).batch(batch_size, drop_remainder)


def shuffle_and_repeat(buffer_size: TensorLike, count: TensorLike = None, seed: TensorLike = None) -> Transformation:
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def parallel_interleave(
    map_func: _Function,
    cycle_length: TensorLike,
    block_length: TensorLike = 1,
    sloppy: TensorLike = False,  # noqa: ARG001 - the order is always kept
    buffer_output_elements: TensorLike = None,  # noqa: ARG001
    prefetch_input_elements: TensorLike = None,  # noqa: ARG001
) -> Transformation:
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length, cycle_length)


def prefetch_to_device(device: str, buffer_size: TensorLike = None) -> Transformation:  # noqa: ARG001
    """Prefetches on the host. The step copies the element to its device."""
    return lambda dataset: dataset.prefetch(buffer_size)


def unbatch() -> Transformation:
    return Dataset.unbatch


def enumerate_dataset(start: TensorLike = 0) -> Transformation:
    return lambda dataset: dataset.enumerate(start)


def ignore_errors() -> Transformation:
    """Drops the elements that fail. After a damaged record, it goes on with the next file."""
    return lambda dataset: dataset._then("IgnoreErrorsDataset")


def Counter(start: TensorLike = 0, step: TensorLike = 1, dtype: Any = _dtypes.int64) -> Dataset:
    """Has no end."""
    return Dataset.range(_dtypes.int64.max).map(lambda number: start + op("Cast", number, DstT=dtype) * step)


def group_by_window(
    key_func: _Function, reduce_func: _Function, window_size: TensorLike = None, window_size_func: Any = None
) -> Transformation:
    """When `window_size` elements have the same int64 key, `reduce_func(key, window)` makes a dataset of them."""
    if (window_size is None) == (window_size_func is None):
        raise ValueError("Give either window_size or window_size_func")
    key = TensorSpec(TensorShape([]), _dtypes.int64)

    def group(dataset: Dataset) -> Dataset:
        size_of = window_size_func or (lambda _: window_size)
        functions = {
            "key_func": trace(lambda *parts: int64(key_func(*parts), "key"), dataset.element_spec, "key_func"),
            "reduce_func": trace(reduce_func, (key, DatasetSpec.of(dataset.element_spec)), "reduce_func"),
            "window_size_func": trace(lambda value: int64(size_of(value), "size"), key, "window_size_func"),
        }
        inputs = dataset._variant_tensor, *(traced.captures for traced in functions.values())
        closures = {role: traced.closure for role, traced in functions.items()}
        return made("GroupByWindowDataset", inner_specs(functions["reduce_func"]), *inputs, **closures)

    return group


def bucket_by_sequence_length(
    element_length_func: _Function,
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: bool = False,
) -> Transformation:
    """Batches elements of about the same length. A bucket holds the lengths below its boundary."""
    if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
        raise ValueError("bucket_batch_sizes must have one item more than bucket_boundaries")

    def pick(numbers: Sequence[int], bucket: Tensor) -> Tensor:
        return constant(numbers, _dtypes.int64)[bucket]

    def bucket_of(*parts: Any) -> Tensor:
        passed = constant(bucket_boundaries, _dtypes.int64) <= int64(element_length_func(*parts), "length")
        return op("Sum", op("Cast", passed, DstT=_dtypes.int64), 0)

    def to_boundary(shapes: Any, bucket: Tensor, window: Dataset) -> Any:
        message = f"With pad_to_bucket_boundary, lengths must be less than {max(bucket_boundaries)}"
        check = node("Assert", bucket < len(bucket_boundaries), [message])
        longest = pick(bucket_boundaries, with_dependencies([check], bucket)) - 1

        def fill(_: TensorSpec, shape: Any) -> list[Any]:
            return [longest if size < 0 else size for size in to_sizes(shape) or ()]

        return structure.map_leaves(fill, window.element_spec, shapes)

    def batch(bucket: Tensor, window: Dataset) -> Dataset:
        size = pick(bucket_batch_sizes, bucket)
        if no_padding:
            return window.batch(size, drop_remainder)
        shapes = window.output_shapes if padded_shapes is None else padded_shapes
        shapes = to_boundary(shapes, bucket, window) if pad_to_bucket_boundary else shapes
        return window.padded_batch(size, shapes, padding_values, drop_remainder)

    return group_by_window(bucket_of, batch, window_size_func=lambda bucket: pick(bucket_batch_sizes, bucket))
