"""Cutting a signal into overlapping frames, and adding them up again."""

from typing import Any

from headrace._arrays.generators import range
from headrace._arrays.indexing import gather
from headrace._arrays.joining import concat
from headrace._arrays.reordering import transpose
from headrace._arrays.shapes import reshape, shape
from headrace._arrays.sizes import at_least, size_along
from headrace._build import convert_to_tensor, op
from headrace._math.pointwise import add
from headrace._math.reductions import reduce_prod
from headrace._scopes import name_scope
from headrace._signal.axes import as_length, extended
from headrace._tensor import Tensor, TensorLike


def _samples(frames: Any, length: Any, step: Any) -> Tensor:
    """[frames, length]: where in the signal each sample of each frame lies."""
    return add(range(frames)[:, None] * step, range(length))


def frame(
    signal: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    pad_end: bool = False,
    pad_value: TensorLike = 0,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Replaces an axis by [frames, frame_length]. Frames that reach beyond the end are dropped, or else padded."""
    with name_scope(name, "frame", [signal, frame_length, frame_step, pad_value]):
        x, length, step = convert_to_tensor(signal, name="signal"), as_length(frame_length), as_length(frame_step)
        x.shape.with_rank_at_least(1)
        total = size_along(x, axis)
        frames = (total + step - 1) // step if pad_end else at_least((total - length) // step + 1, 0)
        if pad_end:
            x = extended(x, (frames - 1) * step + length, axis, pad_value)
        return gather(x, _samples(frames, length, step), axis=axis)


def overlap_and_add(signal: TensorLike, frame_step: TensorLike, name: str | None = None) -> Tensor:
    """Replaces the last two axes, [frames, frame_length], by the sum of the frames at these steps."""
    with name_scope(name, "overlap_and_add", [signal, frame_step]):
        x, step = convert_to_tensor(signal, name="signal"), as_length(frame_step)
        x.shape.with_rank_at_least(2)
        batch, frames, length = shape(x)[:-2], size_along(x, -2), size_along(x, -1)
        total = (frames - 1) * step + length
        columns = transpose(reshape(x, [reduce_prod(batch), frames, length]), [1, 2, 0])
        sums = op("UnsortedSegmentSum", columns, _samples(frames, length, step), total)
        return reshape(transpose(sums), concat([batch, [total]], 0))
