"""Convolutions. A filter is [window..., input channels, output channels]."""

from typing import Any

from headrace._arrays.arguments import either
from headrace._arrays.sizes import size_along
from headrace._build import convert_to_tensor, op
from headrace._nn.arguments import as_row, channels_first, per_axis, window_attrs
from headrace._nn.dilation import with_space_to_batch
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


def conv1d(
    value: TensorLike = None,
    filters: TensorLike = None,
    stride: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    value = either(input=input, value=value)
    attrs = window_attrs(1, padding, data_format, strides=stride, dilations=dilations)
    with name_scope(name, "conv1d", [value, filters]) as scope:

        def convolve(row: Tensor) -> Tensor:
            kernel = op("ExpandDims", convert_to_tensor(filters, dtype_hint=row.dtype), 0)
            return op("Conv2D", row, kernel, use_cudnn_on_gpu=use_cudnn_on_gpu, name=scope, **attrs)

        return as_row(value, data_format, convolve)


def conv2d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    attrs = window_attrs(2, padding, data_format, strides=strides, dilations=dilations)
    filter = either(filters=filters, filter=filter)
    return op("Conv2D", input, filter, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **attrs)


def conv3d(
    input: TensorLike,
    filter: TensorLike = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str | None = "NDHWC",
    dilations: Any = (1, 1, 1, 1, 1),
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    attrs = window_attrs(3, padding, data_format, strides=strides, dilations=dilations)
    return op("Conv3D", input, either(filters=filters, filter=filter), name=name, **attrs)


def convolution(
    input: TensorLike,
    filter: TensorLike = None,
    padding: Any = "VALID",
    strides: Any = None,
    dilation_rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    filters: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    """Over 1, 2 or 3 axes, as the rank of the filter says."""
    filter = either(filters=filters, filter=filter)
    dilations = either(dilations=dilations, dilation_rate=dilation_rate)
    with name_scope(name, "convolution", [input, filter]) as scope:
        kernel = convert_to_tensor(filter, name="filters")
        image = convert_to_tensor(input, name="input", dtype_hint=kernel.dtype)
        rank = kernel.shape.rank or image.shape.rank
        if rank not in (3, 4, 5):
            raise ValueError(f"The input and the filter must have rank 3, 4 or 5: {image.shape} and {kernel.shape}")
        convolve = conv1d if rank == 3 else conv2d if rank == 4 else conv3d
        return convolve(image, kernel, strides, padding, data_format=data_format, dilations=dilations, name=scope)


def atrous_conv2d(value: TensorLike, filters: TensorLike, rate: Any, padding: Any, name: str | None = None) -> Tensor:
    return conv2d(value, filters, 1, padding, dilations=rate, name=name or "convolution")


def depthwise_conv2d_native(
    input: TensorLike,
    filter: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    attrs = window_attrs(2, padding, data_format, strides=strides, dilations=dilations)
    return op("DepthwiseConv2dNative", input, filter, name=name, **attrs)


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """Convolves each channel by itself. The filter is [height, width, channels, multiplier]."""
    rates = per_axis(either(dilations=dilations, rate=rate), 2, data_format, "dilations")
    with name_scope(name, "depthwise", [input, filter]) as scope:
        kernel = convert_to_tensor(filter, name="filter_in")

        def convolve(image: Tensor, _: int, margins: Any) -> Tensor:
            return depthwise_conv2d_native(image, kernel, strides, margins, data_format, name=scope)

        # TensorFlow's CPU kernel ignores the op's own dilations, so an exported graph must not rely on them.
        rates = rates[2:] if channels_first(data_format) else rates[1:-1]
        if max(rates) > 1 and max(per_axis(strides, 2, data_format, "strides")) > 1:
            raise ValueError(f"strides of {strides} cannot go with a dilation rate of {rates}")
        window = [size_along(kernel, axis) for axis in range(2)]
        return with_space_to_batch(input, rates, padding, convolve, window, data_format=data_format)


def separable_conv2d(
    input: TensorLike,
    depthwise_filter: TensorLike,
    pointwise_filter: TensorLike,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    with name_scope(name, "separable_conv2d", [input, depthwise_filter, pointwise_filter]) as scope:
        spread = depthwise_conv2d(input, depthwise_filter, strides, padding, rate, None, data_format, dilations)
        mixer = convert_to_tensor(pointwise_filter, name="pointwise_filter", dtype_hint=spread.dtype)
        mixer.shape.assert_is_compatible_with([1, 1, None, None])
        return conv2d(spread, mixer, 1, "VALID", data_format=data_format, name=scope)
