"""From floats to integer codes and back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from headrace import _dtypes
from headrace._build import convert_to_tensor, node, op
from headrace._tensor import Tensor, TensorLike


class Quantized(NamedTuple):
    """Codes, and the range of floats that the codes of their type span."""

    output: Tensor
    output_min: Tensor
    output_max: Tensor


def axis_attr(x: TensorLike, axis: int | None) -> int | None:
    """In the ops, -1 means one range for the whole tensor, so the last axis must be counted from the front."""
    if axis is None or axis >= 0:
        return axis
    rank = convert_to_tensor(x).shape.rank
    if rank is None or axis < -rank:
        raise ValueError(f"A negative axis needs an input of known rank, {-axis} or more")
    return axis + rank


def quantize(
    input: TensorLike,
    min_range: TensorLike,
    max_range: TensorLike,
    T: Any,
    mode: str = "MIN_COMBINED",
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    name: str | None = None,
    narrow_range: bool = False,
    axis: int | None = None,
    ensure_minimum_range: float = 0.01,
) -> Quantized:
    """The range that comes back is the one that was used, which holds zero. Pass that one to `dequantize`."""
    operation = node(
        "QuantizeV2", input, min_range, max_range, T=T, mode=mode, round_mode=round_mode, narrow_range=narrow_range,
        axis=axis_attr(input, axis), ensure_minimum_range=ensure_minimum_range, name=name,
    )  # fmt: skip
    return Quantized(*operation.outputs)


def quantize_v2(
    input: TensorLike,
    min_range: TensorLike,
    max_range: TensorLike,
    T: Any,
    mode: str = "MIN_COMBINED",
    name: str | None = None,
    round_mode: str = "HALF_AWAY_FROM_ZERO",
    *args: Any,
    **kwargs: Any,
) -> Quantized:
    """`quantize`, with the name before the rounding."""
    return quantize(input, min_range, max_range, T, mode, round_mode, name, *args, **kwargs)


def dequantize(
    input: TensorLike,
    min_range: TensorLike,
    max_range: TensorLike,
    mode: str = "MIN_COMBINED",
    name: str | None = None,
    axis: int | None = None,
    narrow_range: bool = False,
    dtype: Any = _dtypes.float32,
) -> Tensor:
    attrs = {"mode": mode, "axis": axis_attr(input, axis), "narrow_range": narrow_range, "dtype": dtype}
    return op("Dequantize", input, min_range, max_range, name=name, **attrs)


def quantized_concat(
    concat_dim: TensorLike,
    values: Sequence[TensorLike],
    input_mins: Sequence[TensorLike],
    input_maxes: Sequence[TensorLike],
    name: str | None = None,
) -> Quantized:
    return Quantized(*node("QuantizedConcat", concat_dim, values, input_mins, input_maxes, name=name).outputs)
