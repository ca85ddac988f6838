"""The many ways in which programs spell arguments, above all those of convolutions and pools."""

from collections.abc import Callable, Iterable
from typing import Any

from headrace import _dtypes
from headrace._build import op
from headrace._tensor import Tensor, TensorLike


def channels_first(data_format: str | None) -> bool:
    return data_format is not None and data_format.startswith("NC")


def per_axis(value: Any, axes: int, data_format: str | None, name: str) -> list[int]:
    """A number for the batch, the channels and each of `axes` spatial axes, from one, from `axes` or from all."""
    numbers = [int(item) for item in value] if isinstance(value, Iterable) else [1 if value is None else int(value)]
    if len(numbers) == axes + 2:
        return numbers
    if len(numbers) not in (1, axes):
        raise ValueError(f"{name} should be of length 1, {axes} or {axes + 2}, but is {value}")
    numbers *= axes // len(numbers)
    return [1, 1, *numbers] if channels_first(data_format) else [1, *numbers, 1]


def window_attrs(axes: int, padding: Any, data_format: str | None, **lists: Any) -> dict[str, Any]:
    """The attrs of an op that slides a window. With one spatial axis, they suit an image of one row: see `as_row`."""
    attrs: dict[str, Any] = {name: per_axis(value, axes, data_format, name) for name, value in lists.items()}
    if isinstance(padding, list | tuple):
        if len(padding) != axes + 2 or any(not isinstance(pair, list | tuple) or len(pair) != 2 for pair in padding):
            raise ValueError(f"padding must be 'SAME', 'VALID' or a list of {axes + 2} pairs, but is {padding}")
        attrs["explicit_paddings"] = [0, 0] * (axes == 1) + [size for pair in padding for size in pair]
        padding = "EXPLICIT"
    if axes == 1:
        if data_format not in (None, "NWC", "NCW", "NHWC", "NCHW"):
            raise ValueError(f"data_format must be 'NWC' or 'NCW', but is {data_format!r}")
        data_format = "NCHW" if channels_first(data_format) else "NHWC"
        # The numbers for the batch and the channels are 1, like that for the row, so it may as well go first.
        attrs |= {name: [1, *attrs[name]] for name in lists}
    return attrs | {"padding": padding, "data_format": data_format}


def row_axis(data_format: str | None) -> int:
    return 2 if channels_first(data_format) else 1


def as_row(sequence: TensorLike, data_format: str | None, apply: Callable[[Tensor], Tensor]) -> Tensor:
    """Applies a function of images to a batch of sequences."""
    axis = row_axis(data_format)
    return op("Squeeze", apply(op("ExpandDims", sequence, axis)), squeeze_dims=[axis])


def without_halves(x: Tensor) -> Tensor:
    """In float32, if it has fewer digits than that."""
    return op("Cast", x, DstT=_dtypes.float32) if x.dtype in (_dtypes.float16, _dtypes.bfloat16) else x
