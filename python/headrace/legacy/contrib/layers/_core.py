"""Fully connected layers, the layers that only reshape or mask, and stacks of layers."""

# ruff: noqa: ARG001 - `layer` reads the arguments from locals()

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import headrace as tf
from headrace.legacy.contrib.framework import add_arg_scope, model_variable
from headrace.legacy.contrib.layers._parts import XAVIER, ZEROS, layer
from headrace.legacy.contrib.layers.utils import collect_named_outputs

__all__ = [
    "bias_add", "dropout", "embed_sequence", "flatten", "fully_connected", "linear", "maxout", "one_hot_encoding",
    "relu", "relu6", "repeat", "softmax", "stack", "unit_norm",
]  # fmt: skip


@add_arg_scope
def fully_connected(
    inputs: Any, num_outputs: int, activation_fn: Any = tf.nn.relu, normalizer_fn: Any = None,
    normalizer_params: Any = None, weights_initializer: Any = XAVIER, weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS, biases_regularizer: Any = None, reuse: Any = None,
    variables_collections: Any = None, outputs_collections: Any = None, trainable: bool = True, scope: Any = None,
) -> Any:  # fmt: skip
    """Over the last axis. Note that the default activation is ReLU."""
    with layer("fully_connected", locals()) as parts:
        weights = parts.weights([parts.size(-1), operator.index(num_outputs)])
        product = tf.matmul(parts.inputs, weights) if parts.rank == 2 else tf.tensordot(parts.inputs, weights, 1)
        return parts.biased(product, num_outputs)


relu = functools.partial(fully_connected, activation_fn=tf.nn.relu)
relu6 = functools.partial(fully_connected, activation_fn=tf.nn.relu6)
linear = functools.partial(fully_connected, activation_fn=None)


@add_arg_scope
def bias_add(
    inputs: Any, activation_fn: Any = None, initializer: Any = ZEROS, regularizer: Any = None, reuse: Any = None,
    variables_collections: Any = None, outputs_collections: Any = None, trainable: bool = True,
    data_format: str = "NHWC", scope: Any = None,
) -> Any:  # fmt: skip
    with layer("BiasAdd", locals()) as parts:
        biases = parts.variable("biases", [parts.size(parts.channel_axis)], initializer, regularizer)
        return parts.activated(tf.nn.bias_add(parts.inputs, biases, data_format))


@add_arg_scope
def dropout(
    inputs: Any, keep_prob: Any = 0.5, noise_shape: Any = None, is_training: Any = True,
    outputs_collections: Any = None, scope: Any = None, seed: int | None = None,
) -> Any:  # fmt: skip
    with layer("Dropout", locals()) as parts:
        return parts.activated(tf.layers.dropout(parts.inputs, 1 - keep_prob, noise_shape, seed, is_training))


@add_arg_scope
def flatten(inputs: Any, outputs_collections: Any = None, scope: str | None = None) -> Any:
    with tf.name_scope(scope, "Flatten", [inputs]) as name:
        return collect_named_outputs(outputs_collections, name, tf.layers.flatten(tf.convert_to_tensor(inputs)))


@add_arg_scope
def one_hot_encoding(
    labels: Any, num_classes: Any, on_value: Any = 1.0, off_value: Any = 0.0, outputs_collections: Any = None,
    scope: str | None = None,
) -> Any:  # fmt: skip
    with tf.name_scope(scope, "OneHotEncoding", [labels, num_classes]) as name:
        return collect_named_outputs(outputs_collections, name, tf.one_hot(labels, num_classes, on_value, off_value))


@add_arg_scope
def softmax(logits: Any, scope: Any = None) -> tf.Tensor:
    """The result is named `Reshape_1`, by which programs fetch the predictions of slim's models."""
    with tf.variable_scope(scope, "softmax", [logits]):
        logits = tf.convert_to_tensor(logits)
        rows = tf.reshape(logits, [-1, logits.shape[-1].value or tf.shape(logits)[-1]])
        predictions = tf.reshape(tf.nn.softmax(rows), tf.shape(logits))
    predictions.set_shape(logits.shape)
    return predictions


@add_arg_scope
def unit_norm(inputs: Any, dim: int, epsilon: float = 1e-7, scope: Any = None) -> tf.Tensor:
    with tf.variable_scope(scope, "UnitNorm", [inputs]):
        return tf.divide(inputs, tf.sqrt(epsilon + tf.reduce_sum(tf.square(inputs), dim, keepdims=True)))


@add_arg_scope
def maxout(inputs: Any, num_units: int, axis: int = -1, scope: Any = None) -> tf.Tensor:
    """Cuts the axis into so many groups of neighbours, and keeps the greatest of each."""
    with layer("MaxOut", locals()) as parts:
        axis, size = axis % parts.rank, parts.size(axis)
        if size % num_units:
            raise ValueError(f"The number of features ({size}) is not a multiple of num_units ({num_units})")
        sizes = tf.shape(parts.inputs)
        grouped = tf.concat([sizes[:axis], [num_units, size // num_units], sizes[axis + 1 :]], 0)
        return tf.reduce_max(tf.reshape(parts.inputs, grouped), axis + 1)


def embed_sequence(
    ids: Any, vocab_size: int | None = None, embed_dim: int | None = None, unique: bool = False,
    initializer: Any = None, regularizer: Any = None, trainable: bool = True, scope: Any = None, reuse: Any = None,
) -> tf.Tensor:  # fmt: skip
    """Looks ids up in the variable `embeddings`, whose sizes may be left out when it is reused."""
    with tf.variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        table = model_variable("embeddings", [vocab_size, embed_dim], tf.float32, initializer, regularizer, trainable)
        return tf.nn.embedding_lookup(table, ids)


def _chain(default_name: str, inputs: Any, function: Any, calls: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    scope = kwargs.pop("scope", None)
    stem = scope or getattr(getattr(function, "func", function), "__name__", default_name.lower())
    with tf.variable_scope(scope, default_name, [inputs]):
        for number, args in enumerate(calls, 1):
            inputs = function(inputs, *args, **kwargs, scope=f"{stem}_{number}")
    return inputs


def repeat(inputs: Any, repetitions: int, layer: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Applies a layer so many times, in the scopes `scope/scope_1`, `scope/scope_2` and so on."""
    return _chain("Repeat", inputs, layer, [args] * repetitions, kwargs)


def stack(inputs: Any, layer: Callable[..., Any], stack_args: Sequence[Any], **kwargs: Any) -> Any:
    """As `repeat`, with an item of `stack_args` as the positional arguments of each layer."""
    if not isinstance(stack_args, list | tuple):
        raise ValueError(f"stack_args must be a list or a tuple, not {stack_args!r}")
    calls = [args if isinstance(args, list | tuple) else [args] for args in stack_args]
    return _chain("Stack", inputs, layer, calls, kwargs)
