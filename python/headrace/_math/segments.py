"""Reductions of the rows that share an id, and counting."""

from typing import Any, Protocol

from headrace import _dtypes
from headrace._arrays.sizes import rank_of, without_spare_axis
from headrace._basics import with_dependencies
from headrace._build import convert_to_tensor, node, op
from headrace._math import pointwise
from headrace._math.casts import cast
from headrace._math.reductions import reduce_all, reduce_max
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


class Sorted(Protocol):
    def __call__(self, data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor: ...


class Unsorted(Protocol):
    def __call__(
        self, data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
    ) -> Tensor: ...


def _both_forms(reduction: str) -> tuple[Sorted, Unsorted]:
    return (
        lambda data, segment_ids, name=None: op(f"Segment{reduction}", data, segment_ids, name=name),
        lambda data, segment_ids, num_segments, name=None: op(
            f"UnsortedSegment{reduction}", data, segment_ids, num_segments, name=name
        ),
    )


segment_sum, unsorted_segment_sum = _both_forms("Sum")
segment_prod, unsorted_segment_prod = _both_forms("Prod")
segment_max, unsorted_segment_max = _both_forms("Max")
segment_min, unsorted_segment_min = _both_forms("Min")


def segment_mean(data: TensorLike, segment_ids: TensorLike, name: str | None = None) -> Tensor:
    return op("SegmentMean", data, segment_ids, name=name)


def _sums_and_counts(data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike) -> tuple[Tensor, Tensor]:
    """The counts are at least 1, and broadcast against the sums."""
    ids = convert_to_tensor(segment_ids)
    sums = unsorted_segment_sum(data, ids, num_segments)
    counts = pointwise.maximum(unsorted_segment_sum(op("OnesLike", ids), ids, num_segments), 1)
    shape = op("ConcatV2", [[-1], op("OnesLike", op("Shape", sums)[1:])], 0)
    return sums, cast(op("Reshape", counts, shape), sums.dtype)


def unsorted_segment_mean(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    with name_scope(name, "UnsortedSegmentMean", [data, segment_ids]):
        sums, counts = _sums_and_counts(data, segment_ids, num_segments)
        return sums / counts


def unsorted_segment_sqrt_n(
    data: TensorLike, segment_ids: TensorLike, num_segments: TensorLike, name: str | None = None
) -> Tensor:
    with name_scope(name, "UnsortedSegmentSqrtN", [data, segment_ids]):
        sums, counts = _sums_and_counts(data, segment_ids, num_segments)
        return sums / pointwise.sqrt(counts)


def bincount(
    arr: TensorLike,
    weights: TensorLike = None,
    minlength: TensorLike = None,
    maxlength: TensorLike = None,
    dtype: Any = _dtypes.int32,
) -> Tensor:
    """How often each integer occurs, or the sum of its weights. Those from `maxlength` on are left out."""
    with name_scope(None, "bincount", [arr, weights]):
        values = cast(convert_to_tensor(arr, name="arr"), _dtypes.int32)
        size = pointwise.maximum(reduce_max(values) + 1, 0 if minlength is None else minlength)
        if maxlength is not None:
            size = pointwise.minimum(size, maxlength)
        return op("Bincount", values, size, convert_to_tensor([], dtype) if weights is None else weights)


def confusion_matrix(
    labels: TensorLike,
    predictions: TensorLike,
    num_classes: TensorLike = None,
    dtype: Any = _dtypes.int32,
    name: str | None = None,
    weights: TensorLike = None,
) -> Tensor:
    """There is a row for each label, and a column for each prediction."""
    with name_scope(name, "confusion_matrix", [labels, predictions, weights]):
        rows, columns = (cast(x, _dtypes.int64) for x in (labels, predictions))
        pairs = op("Pack", [without_spare_axis(rows, rank_of(columns)), without_spare_axis(columns, rank_of(rows))])
        size = pointwise.maximum(reduce_max(pairs), -1) + 1 if num_classes is None else cast(num_classes, _dtypes.int64)
        valid = reduce_all((pairs >= 0) & (pairs < size))
        check = node("Assert", valid, ["labels and predictions must be at least 0 and less than", size])
        cells = with_dependencies([check], pairs[0] * size + pairs[1])
        amounts = cast(op("OnesLike", cells) if weights is None else weights, dtype)
        return op("Reshape", unsorted_segment_sum(amounts, cells, size * size), [size, size])
