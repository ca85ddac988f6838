"""Dilating any op that slides a window."""

from collections.abc import Callable, Sequence
from typing import Any

from headrace import _build
from headrace._arrays.sizes import size_along
from headrace._nn.arguments import channels_first
from headrace._tensor import Tensor, TensorLike


def with_space_to_batch(
    input: TensorLike,
    dilation_rate: TensorLike,
    padding: Any,
    op: Callable[[Tensor, int, Any], Tensor],
    filter_shape: TensorLike = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Tensor:
    """Calls `op(input, number of spatial axes, padding)` so that its window takes every `dilation_rate`-th element.

    SAME padding needs `filter_shape`, which starts with the size of the window.
    """
    x = _build.convert_to_tensor(input, name="input")
    known = _build.get_static_value(dilation_rate)
    if known is None or min(known) < 1:
        raise ValueError(f"dilation_rate must be positive numbers that are known now, but is {dilation_rate}")
    rates = [int(rate) for rate in known]
    if max(rates) == 1:
        return op(x, len(rates), padding)
    first = 2 if channels_first(data_format) else 1
    axes = list(range(first, first + len(rates)) if spatial_dims is None else spatial_dims)
    if axes != sorted(set(axes)) or axes[0] < 1:
        raise ValueError(f"spatial_dims must be positive and rising, but is {spatial_dims}")

    blocks, margins, crops = [1] * axes[-1], [[0, 0]] * axes[-1], list[Any]([[0, 0]] * axes[-1])
    for place, (axis, rate) in enumerate(zip(axes, rates, strict=True)):
        if isinstance(padding, list | tuple):
            before, after = padding[axis]
        elif padding == "VALID":
            before = after = 0
        elif padding == "SAME" and filter_shape is not None:
            total = (filter_shape[place] - 1) * rate
            before, after = total // 2, total - total // 2
        else:
            raise ValueError(f"padding must be 'VALID', pairs, or 'SAME' with a filter_shape, but is {padding!r}")
        filler = -(size_along(x, axis) + before + after) % rate
        blocks[axis - 1], margins[axis - 1], crops[axis - 1] = rate, [before, after + filler], [0, filler]
    result = op(_build.op("SpaceToBatchND", x, blocks, margins), len(rates), "VALID")
    return _build.op("BatchToSpaceND", result, blocks, crops)
