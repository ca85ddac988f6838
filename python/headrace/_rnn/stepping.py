"""What the static and the dynamic drivers share."""

from collections.abc import Sequence
from typing import Any

from headrace import _dtypes, _nest
from headrace._build import convert_to_tensor, op
from headrace._dtypes import DType, as_dtype
from headrace._shapes import Dimension
from headrace._tensor import Tensor, TensorLike
from headrace._tensor_array import TensorArray


def common_size(inputs: Sequence[Tensor], axis: int) -> TensorLike:
    """The size that all have on this axis: a number, if any shape gives it."""
    size = Dimension(None)
    for tensor in inputs:
        size = size.merge_with(tensor.shape.with_rank_at_least(axis + 1)[axis])
    return op("Shape", inputs[0])[axis] if size.value is None else size.value


def as_tensors(structure: Any) -> Any:
    return _nest.map_structure(lambda x: x if isinstance(x, TensorArray) else convert_to_tensor(x), structure)


def first_state(cell: Any, initial_state: Any, batch_size: TensorLike, dtype: Any) -> Any:
    if initial_state is not None:
        return as_tensors(initial_state)
    if dtype is None:
        raise ValueError("If there is no initial_state, you must give a dtype.")
    if hasattr(cell, "get_initial_state"):
        return cell.get_initial_state(inputs=None, batch_size=batch_size, dtype=dtype)
    return cell.zero_state(batch_size, dtype)


def output_dtype(dtype: Any, state: Any) -> DType:
    found = {leaf.dtype for leaf in _nest.leaves_of(state)} if dtype is None else {dtype}
    if len(found) != 1:
        raise ValueError(f"Cannot tell the type of the outputs from the state {state}. Give a dtype.")
    return as_dtype(found.pop())


def checked_lengths(sequence_length: TensorLike) -> Tensor:
    lengths = op("Cast", sequence_length, DstT=_dtypes.int32, name="sequence_length")
    if lengths.shape.rank not in (None, 1):
        raise ValueError(
            f"sequence_length must be a vector with a length for each example, but has shape {lengths.shape}"
        )
    return lengths


def unless_finished(finished: Tensor, old: Any, new: Any) -> Any:
    """`new`, but for the examples that are finished. What has no batch axis is always new."""

    def select(before: Any, after: Any) -> Any:
        if isinstance(after, TensorArray) or before.shape.rank == 0:
            return after
        return op("Select", finished, before, after)

    return _nest.map_structure(lambda after, before: select(before, after), new, old, check_types=False)


def reversed_in_time(x: TensorLike, lengths: TensorLike, time_axis: int) -> Tensor:
    """Each sequence is reversed within its own length. The time and the batch are the first two axes."""
    if lengths is None:
        return op("ReverseV2", x, [time_axis])
    return op("ReverseSequence", x, checked_lengths(lengths), seq_dim=time_axis, batch_dim=1 - time_axis)
