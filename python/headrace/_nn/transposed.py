"""The gradients of convolutions as functions. That of the input is the transposed convolution."""

from typing import Any

from headrace._arrays.arguments import either
from headrace._build import convert_to_tensor, op
from headrace._nn.arguments import as_row, row_axis, window_attrs
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


def conv2d_backprop_input(
    input_sizes: TensorLike,
    filter: TensorLike = None,
    out_backprop: TensorLike = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
    filters: TensorLike = None,
) -> Tensor:
    attrs = window_attrs(2, padding, data_format, strides=strides, dilations=dilations)
    inputs = input_sizes, either(filters=filters, filter=filter), out_backprop
    return op("Conv2DBackpropInput", *inputs, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **attrs)


def conv2d_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Any,
    padding: Any,
    use_cudnn_on_gpu: bool = True,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    attrs = window_attrs(2, padding, data_format, strides=strides, dilations=dilations)
    inputs = input, filter_sizes, out_backprop
    return op("Conv2DBackpropFilter", *inputs, use_cudnn_on_gpu=use_cudnn_on_gpu, name=name, **attrs)


def conv3d_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = "NDHWC",
    dilations: Any = (1, 1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    attrs = window_attrs(3, padding, data_format, strides=strides, dilations=dilations)
    return op("Conv3DBackpropFilterV2", input, filter_sizes, out_backprop, name=name, **attrs)


def depthwise_conv2d_backprop_input(
    input_sizes: TensorLike,
    filter: TensorLike,
    out_backprop: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    attrs = window_attrs(2, padding, data_format, strides=strides, dilations=dilations)
    return op("DepthwiseConv2dNativeBackpropInput", input_sizes, filter, out_backprop, name=name, **attrs)


def depthwise_conv2d_backprop_filter(
    input: TensorLike,
    filter_sizes: TensorLike,
    out_backprop: TensorLike,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    attrs = window_attrs(2, padding, data_format, strides=strides, dilations=dilations)
    return op("DepthwiseConv2dNativeBackpropFilter", input, filter_sizes, out_backprop, name=name, **attrs)


def conv1d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    attrs = window_attrs(1, padding, data_format, strides=strides, dilations=dilations)
    with name_scope(name, "conv1d_transpose", [input, filters, output_shape]) as scope:
        sizes = [output_shape[axis] for axis in range(3)]
        sizes.insert(row_axis(data_format), 1)

        def spread(row: Tensor) -> Tensor:
            kernel = op("ExpandDims", convert_to_tensor(filters, dtype_hint=row.dtype), 0)
            return op("Conv2DBackpropInput", sizes, kernel, row, name=scope, **attrs)

        return as_row(input, data_format, spread)


def conv2d_transpose(
    value: TensorLike = None,
    filter: TensorLike = None,
    output_shape: TensorLike = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str | None = "NHWC",
    name: str | None = None,
    input: TensorLike = None,
    filters: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    """The filter is [height, width, output channels, input channels]."""
    value, name = either(input=input, value=value), name or "conv2d_transpose"
    return conv2d_backprop_input(
        output_shape, filter, value, strides, padding, True, data_format, dilations, name, filters
    )


def conv3d_transpose(
    value: TensorLike = None,
    filter: TensorLike = None,
    output_shape: TensorLike = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str | None = "NDHWC",
    name: str | None = None,
    input: TensorLike = None,
    filters: TensorLike = None,
    dilations: Any = None,
) -> Tensor:
    attrs = window_attrs(3, padding, data_format, strides=strides, dilations=dilations)
    inputs = output_shape, either(filters=filters, filter=filter), either(input=input, value=value)
    return op("Conv3DBackpropInputV2", *inputs, name=name or "conv3d_transpose", **attrs)


def conv_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: TensorLike,
    strides: Any,
    padding: Any = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Over 1, 2 or 3 axes, as the length of `output_shape` says."""
    with name_scope(name, "conv_transpose", [input, filters, output_shape]) as scope:
        sizes = convert_to_tensor(output_shape, name="output_shape")
        rank = sizes.shape.num_elements()
        if rank not in (3, 4, 5):
            raise ValueError(f"output_shape must hold 3, 4 or 5 sizes, but has shape {sizes.shape}")
        spread = conv1d_transpose if rank == 3 else conv2d_transpose if rank == 4 else conv3d_transpose
        return spread(input, filters, sizes, strides, padding, data_format, dilations=dilations, name=scope)


def atrous_conv2d_transpose(
    value: TensorLike, filters: TensorLike, output_shape: TensorLike, rate: int, padding: Any, name: str | None = None
) -> Tensor:
    name = name or "atrous_conv2d_transpose"
    return conv2d_transpose(value, filters, output_shape, 1, padding, name=name, dilations=rate)
