"""Grey-scale morphology of NHWC images, by a filter of shape [height, width, channels]."""

from collections.abc import Sequence

from headrace._arrays.arguments import either
from headrace._arrays.reordering import reverse
from headrace._build import op
from headrace._math.pointwise import negative
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


def dilation2d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Sequence[int] | None = None,
    rates: Sequence[int] | None = None,
    padding: str | None = None,
    name: str | None = None,
    filters: TensorLike = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """The maximum over each window of the pixels plus the filter."""
    kernel, rates = either(filter=filter, filters=filters), either(rates=rates, dilations=dilations)
    return op("Dilation2D", input, kernel, strides=strides, rates=rates, padding=padding, name=name)


def erosion2d(
    value: TensorLike,
    kernel: TensorLike,
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
    name: str | None = None,
) -> Tensor:
    """The minimum over each window of the pixels less the mirrored filter."""
    with name_scope(name, "erosion2d", [value, kernel]) as scope:
        return negative(dilation2d(negative(value), reverse(kernel, [0, 1]), strides, rates, padding), scope)
