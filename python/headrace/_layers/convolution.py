"""Convolutions: plain, separable and transposed."""

from typing import Any

from headrace._arrays.sizes import sizes_of
from headrace._build import convert_to_tensor, op
from headrace._layers.base import function_form
from headrace._layers.common import Windowed
from headrace._layers.core import ZEROS, Affine
from headrace._layers.input_spec import InputSpec, known_size
from headrace._nn.convolution import convolution
from headrace._nn.convolution import separable_conv2d as nn_separable_conv2d
from headrace._nn.transposed import conv_transpose
from headrace._shapes import ShapeLike, TensorShape
from headrace._tensor import Tensor


class _Convolving(Windowed, Affine):
    """Subclasses give `_add_kernels` and `_convolve`. `given` holds their constructors' arguments."""

    def __init__(self, weights: list[str], given: dict[str, Any]) -> None:
        kinds = ("initializer", "regularizer", "constraint")
        options: Any = {weight: tuple(given[f"{weight}_{kind}"] for kind in kinds) for weight in [*weights, "bias"]}
        base = {key: given[key] for key in ("activity_regularizer", "trainable", "name")}
        super().__init__(given["activation"], given["use_bias"], options, **base, **given["kwargs"])
        causal = ("causal",) if self.rank == 1 else ()
        self._set_window(given["strides"], given["padding"], given["data_format"], causal)
        self.filters = int(given["filters"])
        self.kernel_size = self._per_axis(given["kernel_size"], "kernel_size")
        self.dilation_rate = self._per_axis(given.get("dilation_rate", 1), "dilation_rate")
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def _add_kernels(self, channels: int) -> None:
        raise NotImplementedError

    def _convolve(self, inputs: Any, padding: str) -> Tensor:
        raise NotImplementedError

    def build(self, input_shape: ShapeLike) -> None:
        channels = known_size(input_shape, self._channel_axis, self.name)
        self.input_spec = InputSpec(ndim=self.rank + 2, axes={self._channel_axis: channels})
        self._add_kernels(channels)
        self._add_bias(self.filters)

    def call(self, inputs: Any) -> Any:
        if self.padding == "causal":
            inputs = op("Pad", inputs, self._arranged([0, 0], [[self._spans()[0] - 1, 0]], [0, 0]))
        outputs = self._convolve(inputs, "SAME" if self.padding == "same" else "VALID")
        return self._finish(outputs, self.data_format == "channels_first")

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        return self._slid(input_shape, self._spans(), self.filters)

    def _spans(self) -> list[int]:
        return [(size - 1) * rate + 1 for size, rate in zip(self.kernel_size, self.dilation_rate, strict=True)]


class _Conv(_Convolving):
    def __init__(
        self, filters: int, kernel_size: Any, strides: Any = 1, padding: str = "valid",
        data_format: str = "channels_last", dilation_rate: Any = 1, activation: Any = None, use_bias: bool = True,
        kernel_initializer: Any = None, bias_initializer: Any = ZEROS, kernel_regularizer: Any = None,
        bias_regularizer: Any = None, activity_regularizer: Any = None, kernel_constraint: Any = None,
        bias_constraint: Any = None, trainable: bool = True, name: str | None = None, **kwargs: Any,
    ) -> None:  # fmt: skip
        super().__init__(["kernel"], locals())

    def _add_kernels(self, channels: int) -> None:
        self.kernel = self._add("kernel", [*self.kernel_size, channels, self.filters])

    def _convolve(self, inputs: Any, padding: str) -> Tensor:
        name = f"Conv{self.rank}D"
        return convolution(inputs, self.kernel, padding, self.strides, self.dilation_rate, name, self._format)


class Conv1D(_Conv):
    """Also takes `padding="causal"`, with which an output depends on no later input."""

    rank = 1


class Conv2D(_Conv):
    rank = 2


class Conv3D(_Conv):
    rank = 3


class _SeparableConv(_Convolving):
    """Convolves each channel by itself, and then mixes the channels."""

    def __init__(
        self, filters: int, kernel_size: Any, strides: Any = 1, padding: str = "valid",
        data_format: str = "channels_last", dilation_rate: Any = 1, depth_multiplier: int = 1, activation: Any = None,
        use_bias: bool = True, depthwise_initializer: Any = None, pointwise_initializer: Any = None,
        bias_initializer: Any = ZEROS, depthwise_regularizer: Any = None, pointwise_regularizer: Any = None,
        bias_regularizer: Any = None, activity_regularizer: Any = None, depthwise_constraint: Any = None,
        pointwise_constraint: Any = None, bias_constraint: Any = None, trainable: bool = True, name: str | None = None,
        **kwargs: Any,
    ) -> None:  # fmt: skip
        super().__init__(["depthwise", "pointwise"], locals())
        self.depth_multiplier = depth_multiplier

    def _add_kernels(self, channels: int) -> None:
        self.depthwise_kernel = self._add("depthwise_kernel", [*self.kernel_size, channels, self.depth_multiplier])
        self.pointwise_kernel = self._add(
            "pointwise_kernel", [*[1] * self.rank, channels * self.depth_multiplier, self.filters]
        )

    def _convolve(self, inputs: Any, padding: str) -> Tensor:
        kernels: list[Any] = [self.depthwise_kernel, self.pointwise_kernel]
        row_axis, data_format = (2, "NCHW") if self.data_format == "channels_first" else (1, "NHWC")
        strides, rates = self.strides, self.dilation_rate
        if self.rank == 1:  # as an image of one row
            inputs, kernels = op("ExpandDims", inputs, row_axis), [op("ExpandDims", kernel, 0) for kernel in kernels]
            strides, rates = strides * 2, (1, *rates)
        outputs = nn_separable_conv2d(
            inputs, kernels[0], kernels[1], self._arranged(1, strides, 1), padding, rates, data_format=data_format
        )
        return op("Squeeze", outputs, squeeze_dims=[row_axis]) if self.rank == 1 else outputs


class SeparableConv1D(_SeparableConv):
    rank = 1


class SeparableConv2D(_SeparableConv):
    rank = 2


class _ConvTranspose(_Convolving):
    """The gradient of a convolution with respect to its input. The kernel's last axes are filters, then channels."""

    def __init__(
        self, filters: int, kernel_size: Any, strides: Any = 1, padding: str = "valid",
        data_format: str = "channels_last", activation: Any = None, use_bias: bool = True,
        kernel_initializer: Any = None, bias_initializer: Any = ZEROS, kernel_regularizer: Any = None,
        bias_regularizer: Any = None, activity_regularizer: Any = None, kernel_constraint: Any = None,
        bias_constraint: Any = None, trainable: bool = True, name: str | None = None, **kwargs: Any,
    ) -> None:  # fmt: skip
        super().__init__(["kernel"], locals())

    def _add_kernels(self, channels: int) -> None:
        self.kernel = self._add("kernel", [*self.kernel_size, self.filters, channels])

    def _convolve(self, inputs: Any, padding: str) -> Tensor:
        sizes, name = self._output_sizes(sizes_of(convert_to_tensor(inputs))), f"conv{self.rank}d_transpose"
        outputs = conv_transpose(inputs, self.kernel, sizes, self.strides, padding, self._format, name=name)
        outputs.set_shape(self.compute_output_shape(inputs.shape))
        return outputs

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        return TensorShape(self._output_sizes(list(TensorShape(input_shape).with_rank(self.rank + 2))))

    def _output_sizes(self, sizes: list[Any]) -> list[Any]:
        spatial = [
            size * stride + (max(window - stride, 0) if self.padding == "valid" else 0)
            for size, window, stride in zip(self._spatial(sizes), self.kernel_size, self.strides, strict=True)
        ]
        return self._arranged(sizes[0], spatial, self.filters)


class Conv2DTranspose(_ConvTranspose):
    rank = 2


class Conv3DTranspose(_ConvTranspose):
    rank = 3


conv1d = function_form(Conv1D, "conv1d")
conv2d = function_form(Conv2D, "conv2d")
conv3d = function_form(Conv3D, "conv3d")
separable_conv1d = function_form(SeparableConv1D, "separable_conv1d")
separable_conv2d = function_form(SeparableConv2D, "separable_conv2d")
conv2d_transpose = function_form(Conv2DTranspose, "conv2d_transpose")
conv3d_transpose = function_form(Conv3DTranspose, "conv3d_transpose")
