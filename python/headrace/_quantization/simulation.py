"""Rounding floats as quantising would, to train a model for it. Gradients pass straight through the rounding."""

from collections.abc import Callable
from typing import NamedTuple

from headrace._build import node, op
from headrace._quantization.codes import axis_attr
from headrace._tensor import Tensor, TensorLike


class Backprops(NamedTuple):
    backprops_wrt_input: Tensor
    backprop_wrt_min: Tensor
    backprop_wrt_max: Tensor


def fake_quant_with_min_max_args(
    inputs: TensorLike,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    attrs = {"min": min, "max": max, "num_bits": num_bits, "narrow_range": narrow_range}
    return op("FakeQuantWithMinMaxArgs", inputs, name=name, **attrs)


def fake_quant_with_min_max_args_gradient(
    gradients: TensorLike,
    inputs: TensorLike,
    min: float = -6,
    max: float = 6,
    num_bits: int = 8,
    narrow_range: bool = False,
    name: str | None = None,
) -> Tensor:
    attrs = {"min": min, "max": max, "num_bits": num_bits, "narrow_range": narrow_range}
    return op("FakeQuantWithMinMaxArgsGradient", gradients, inputs, name=name, **attrs)


def _by_variables(op_type: str) -> tuple[Callable[..., Tensor], Callable[..., Backprops]]:
    def forward(
        inputs: TensorLike,
        min: TensorLike,
        max: TensorLike,
        num_bits: int = 8,
        narrow_range: bool = False,
        name: str | None = None,
    ) -> Tensor:
        return op(op_type, inputs, min, max, num_bits=num_bits, narrow_range=narrow_range, name=name)

    def backward(
        gradients: TensorLike,
        inputs: TensorLike,
        min: TensorLike,
        max: TensorLike,
        num_bits: int = 8,
        narrow_range: bool = False,
        name: str | None = None,
    ) -> Backprops:
        attrs = {"num_bits": num_bits, "narrow_range": narrow_range}
        return Backprops(*node(f"{op_type}Gradient", gradients, inputs, min, max, name=name, **attrs).outputs)

    return forward, backward


fake_quant_with_min_max_vars, fake_quant_with_min_max_vars_gradient = _by_variables("FakeQuantWithMinMaxVars")
fake_quant_with_min_max_vars_per_channel, fake_quant_with_min_max_vars_per_channel_gradient = _by_variables(
    "FakeQuantWithMinMaxVarsPerChannel"
)


def _round_trip(op_type: str) -> Callable[..., Tensor]:
    def round_trip(
        input: TensorLike,
        input_min: TensorLike,
        input_max: TensorLike,
        signed_input: bool = True,
        num_bits: int = 8,
        range_given: bool = False,
        round_mode: str = "HALF_TO_EVEN",
        name: str | None = None,
        narrow_range: bool = False,
        axis: int | None = None,
    ) -> Tensor:
        return op(
            op_type, input, input_min, input_max, signed_input=signed_input, num_bits=num_bits, range_given=range_given,
            round_mode=round_mode, narrow_range=narrow_range, axis=axis_attr(input, axis), name=name,
        )  # fmt: skip

    return round_trip


quantize_and_dequantize = _round_trip("QuantizeAndDequantizeV2")
quantize_and_dequantize_v2 = _round_trip("QuantizeAndDequantizeV4")  # no gradient passes outside the range
