"""Convolutions: plain, transposed and separable."""

from collections.abc import Callable
from typing import Any

import headrace as tf
from headrace.legacy.contrib.framework import add_arg_scope
from headrace.legacy.contrib.layers._parts import XAVIER, ZEROS, Parts, layer
from headrace.legacy.contrib.layers.utils import n_positive_integers

__all__ = [
    "conv1d", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose", "convolution", "convolution1d",
    "convolution2d", "convolution2d_transpose", "convolution3d", "convolution3d_transpose", "separable_conv2d",
    "separable_convolution2d",
]  # fmt: skip


def _named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """`repeat` and `stack` name their scopes after a function."""
    function.__name__ = function.__qualname__ = name
    return add_arg_scope(function)


def _spatial_rank(parts: Parts, wanted: int | None) -> int:
    if parts.rank - 2 not in ((1, 2, 3) if wanted is None else (wanted,)):
        needed = "3, 4 or 5" if wanted is None else wanted + 2
        raise ValueError(f"The layer {parts.scope.name} needs an input of rank {needed}, not {parts.inputs!r}")
    return parts.rank - 2


def _arranged(parts: Parts, batch: Any, spatial: Any, channels: Any) -> list[Any]:
    return [batch, channels, *spatial] if parts.channel_axis == 1 else [batch, *spatial, channels]


def _format(parts: Parts) -> str:
    return "".join(_arranged(parts, "N", "DHW"[2 - parts.rank :], "C"))


def _convolution(name: str, dimensions: int | None) -> Callable[..., Any]:
    def convolve(
        inputs: Any, num_outputs: int, kernel_size: Any, stride: Any = 1, padding: str = "SAME",
        data_format: str | None = None, rate: Any = 1, activation_fn: Any = tf.nn.relu, normalizer_fn: Any = None,
        normalizer_params: Any = None, weights_initializer: Any = XAVIER, weights_regularizer: Any = None,
        biases_initializer: Any = ZEROS, biases_regularizer: Any = None, reuse: Any = None,
        variables_collections: Any = None, outputs_collections: Any = None, trainable: bool = True, scope: Any = None,
    ) -> Any:  # fmt: skip
        """Note that the default activation is ReLU."""
        with layer("Conv", locals()) as parts:
            rank = _spatial_rank(parts, dimensions)
            window, strides, rates = (n_positive_integers(rank, each) for each in (kernel_size, stride, rate))
            weights = parts.weights([*window, parts.size(parts.channel_axis), int(num_outputs)])
            outputs = tf.nn.convolution(
                parts.inputs, weights, padding.upper(), strides, rates, f"Conv{rank}D", _format(parts)
            )
            return parts.biased(outputs, int(num_outputs))

    return _named(name, convolve)


def _transposed(rank: int) -> Callable[..., Any]:
    def convolve(
        inputs: Any, num_outputs: int, kernel_size: Any, stride: Any = 1, padding: str = "SAME",
        data_format: str | None = None, activation_fn: Any = tf.nn.relu, normalizer_fn: Any = None,
        normalizer_params: Any = None, weights_initializer: Any = XAVIER, weights_regularizer: Any = None,
        biases_initializer: Any = ZEROS, biases_regularizer: Any = None, reuse: Any = None,
        variables_collections: Any = None, outputs_collections: Any = None, trainable: bool = True, scope: Any = None,
    ) -> Any:  # fmt: skip
        """Note that the default activation is ReLU."""
        with layer(f"Conv{rank}d_transpose", locals()) as parts:
            _spatial_rank(parts, rank)
            window, strides = n_positive_integers(rank, kernel_size), n_positive_integers(rank, stride)
            weights = parts.weights([*window, int(num_outputs), parts.size(parts.channel_axis)])
            batch, *sizes = (
                tf.shape(parts.inputs)[axis] if size is None else size
                for axis, size in enumerate(parts.inputs.shape.as_list())
                if axis != parts.channel_axis
            )
            spatial = [
                size * step + (max(span - step, 0) if padding.upper() == "VALID" else 0)
                for size, span, step in zip(sizes, window, strides, strict=True)
            ]
            shape = _arranged(parts, batch, spatial, int(num_outputs))
            outputs = tf.nn.conv_transpose(
                parts.inputs, weights, shape, strides, padding.upper(), _format(parts), name=f"conv{rank}d_transpose"
            )
            outputs.set_shape([size if isinstance(size, int) else None for size in shape])
            return parts.biased(outputs, int(num_outputs))

    return _named(f"convolution{rank}d_transpose", convolve)


@add_arg_scope
def separable_convolution2d(
    inputs: Any, num_outputs: int | None, kernel_size: Any, depth_multiplier: int = 1, stride: Any = 1,
    padding: str = "SAME", data_format: str = "NHWC", rate: Any = 1, activation_fn: Any = tf.nn.relu,
    normalizer_fn: Any = None, normalizer_params: Any = None, weights_initializer: Any = XAVIER,
    pointwise_initializer: Any = None, weights_regularizer: Any = None, biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None, reuse: Any = None, variables_collections: Any = None,
    outputs_collections: Any = None, trainable: bool = True, scope: Any = None,
) -> Any:  # fmt: skip
    """With None for `num_outputs`, it is the depthwise convolution alone."""
    with layer("SeparableConv2d", locals()) as parts:
        _spatial_rank(parts, 2)
        window, strides, rates = (n_positive_integers(2, each) for each in (kernel_size, stride, rate))
        channels, multiplier = parts.size(parts.channel_axis), int(depth_multiplier)
        depthwise = parts.weights([*window, channels, multiplier], "depthwise_weights")
        sliding = (_arranged(parts, 1, strides, 1), padding.upper(), rates)
        if num_outputs is None:
            outputs = tf.nn.depthwise_conv2d(parts.inputs, depthwise, *sliding, data_format=data_format)
            return parts.biased(outputs, channels * multiplier)
        shape = [1, 1, channels * multiplier, int(num_outputs)]
        pointwise = parts.weights(shape, "pointwise_weights", pointwise_initializer)
        outputs = tf.nn.separable_conv2d(parts.inputs, depthwise, pointwise, *sliding, data_format=data_format)
        return parts.biased(outputs, int(num_outputs))


convolution = _convolution("convolution", None)
convolution1d = conv1d = _convolution("convolution1d", 1)
# Programs from before there was a conv1d call this on inputs of any rank.
convolution2d = conv2d = _convolution("convolution2d", None)
convolution3d = conv3d = _convolution("convolution3d", 3)
convolution2d_transpose = conv2d_transpose = _transposed(2)
convolution3d_transpose = conv3d_transpose = _transposed(3)
separable_conv2d = separable_convolution2d
