"""Batch, layer, instance and group normalization."""

from collections.abc import Mapping, Sequence
from typing import Any

import headrace as tf
from headrace.legacy.contrib.framework import add_arg_scope, add_model_variable
from headrace.legacy.contrib.layers._parts import ZEROS, Parts, layer
from headrace.legacy.internals import smart_cond

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm"]

_ONES = tf.ones_initializer()
_STARTS = {"beta": ZEROS, "gamma": _ONES, "moving_mean": ZEROS, "moving_variance": _ONES}


def _offset_and_scale(
    parts: Parts, given: Mapping[str, Any], shape: Any, order: Sequence[str] = ("beta", "gamma"), **options: Any
) -> list[Any]:
    """Each is None if the layer does without it."""
    starts, regularizers = _STARTS | (given.get("param_initializers") or {}), given.get("param_regularizers") or {}
    made = {
        name: parts.variable(name, shape, starts[name], regularizers.get(name), **options)
        for name in order
        if given["center" if name == "beta" else "scale"]
    }
    return [made.get("beta"), made.get("gamma")]


def _along(parts: Parts, axis: int, vectors: Sequence[Any]) -> list[Any]:
    """Shaped to broadcast along that axis of the input."""
    shape = [-1] + [1] * (parts.rank - 1 - axis)
    return [each if each is None or len(shape) == 1 else tf.reshape(each, shape) for each in vectors]


@add_arg_scope
def batch_norm(
    inputs: Any, decay: Any = 0.999, center: bool = True, scale: bool = False, epsilon: float = 0.001,
    activation_fn: Any = None, param_initializers: Any = None, param_regularizers: Any = None,
    updates_collections: Any = tf.GraphKeys.UPDATE_OPS, is_training: Any = True, reuse: Any = None,
    variables_collections: Any = None, outputs_collections: Any = None, trainable: bool = True,
    batch_weights: Any = None, fused: bool | None = None, data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False, scope: Any = None, renorm: bool = False, renorm_clipping: Any = None,
    renorm_decay: float = 0.99, adjustment: Any = None,
) -> Any:  # fmt: skip
    """With None for `updates_collections`, the averages move whenever the result is computed in training.

    As in TensorFlow, the fused form (the default for ranks 2 and 4) averages the unbiased variance.
    """
    given = dict(locals())
    with layer("BatchNorm", given) as parts:
        is_usual = updates_collections == tf.GraphKeys.UPDATE_OPS and not zero_debias_moving_mean
        is_usual = is_usual and batch_weights is None
        if renorm or adjustment is not None:
            if not is_usual:
                raise ValueError("renorm needs the default updates_collections, batch_weights and zero_debias")
            return parts.activated(_renormalized(parts, given))
        fused = fused is not False and batch_weights is None and parts.rank in (2, 4)
        # In this case TensorFlow uses tf.layers, which makes gamma first, and moves no averages unless it is trainable.
        is_layer = is_usual and not (fused and parts.rank == 2)
        shape, dtype = [parts.size(parts.channel_axis)], tf.float64 if parts.inputs.dtype == tf.float64 else tf.float32
        affine = _offset_and_scale(
            parts, given, shape, ("gamma", "beta") if is_layer else ("beta", "gamma"), dtype=dtype
        )
        starts = _STARTS | (param_initializers or {})
        parts.scope.set_partitioner(None)
        averages = [
            parts.variable(name, shape, starts[name], dtype=dtype, trainable=False)
            for name in ("moving_mean", "moving_variance")
        ]

        def normalize(training: bool) -> Any:
            if fused and dtype == tf.float32:
                return _fused(parts, affine, [] if training else averages, epsilon)
            return _plain(parts, affine, [] if training else averages, epsilon, batch_weights)

        def move() -> list[tf.Tensor]:
            assign = tf.moving_averages.assign_moving_average
            return [
                assign(averages[0], mean, decay, zero_debias_moving_mean),
                assign(averages[1], variance, decay, False),
            ]

        outputs, mean, variance = smart_cond(is_training, lambda: normalize(True), lambda: normalize(False))
        known = tf.get_static_value(is_training)
        if (tf.is_tensor(is_training) if known is None else known) and (trainable or not is_layer):
            updates = smart_cond(is_training, move, lambda: [mean, variance])
            if updates_collections is None:
                with tf.control_dependencies(updates):
                    outputs = tf.identity(outputs)
            for update in () if updates_collections is None else updates:
                tf.add_to_collections(updates_collections, update)
        outputs.set_shape(parts.inputs.shape)
        return parts.activated(outputs)


def _fused(parts: Parts, affine: list[Any], averages: list[Any], epsilon: float) -> tuple[Any, ...]:
    """The outputs, and the mean and the variance that were used."""
    channels = parts.size(parts.channel_axis)
    beta, gamma = (tf.fill([channels], float(place)) if each is None else each for place, each in enumerate(affine))
    images = parts.inputs if parts.rank == 4 else tf.reshape(parts.inputs, [-1, 1, 1, channels])
    layout = "NCHW" if parts.rank == 4 and parts.channel_axis == 1 else "NHWC"
    mean, variance = averages or (None, None)
    outputs, *statistics = tf.nn.fused_batch_norm(images, gamma, beta, mean, variance, epsilon, layout, not averages)
    return outputs if parts.rank == 4 else tf.reshape(outputs, [-1, channels]), *(averages or statistics)


def _plain(parts: Parts, affine: list[Any], averages: list[Any], epsilon: float, weights: Any) -> tuple[Any, ...]:
    x = parts.inputs if parts.inputs.dtype == tf.float64 else tf.cast(parts.inputs, tf.float32)
    axes = [axis for axis in range(parts.rank) if axis != parts.channel_axis]
    if averages:
        mean, variance = averages
    elif weights is None:
        mean, variance = tf.nn.moments(x, axes)
    else:
        mean, variance = tf.nn.weighted_moments(x, axes, _along(parts, 0, [weights])[0])
    centre, spread, beta, gamma = _along(parts, parts.channel_axis, [mean, variance, *affine])
    outputs = tf.nn.batch_normalization(x, centre, spread, beta, gamma, epsilon)
    return tf.cast(outputs, parts.inputs.dtype), mean, variance


def _renormalized(parts: Parts, given: Mapping[str, Any]) -> Any:
    options = {key: given[key] for key in ("epsilon", "center", "scale", "renorm_clipping", "trainable", "adjustment")}
    options |= {f"{name}_initializer": each for name, each in (given["param_initializers"] or {}).items()}
    options |= {f"{name}_regularizer": each for name, each in (given["param_regularizers"] or {}).items()}
    norm = tf.layers.BatchNormalization(
        parts.channel_axis, given["decay"], renorm=given["renorm"], renorm_momentum=given["renorm_decay"], **options
    )
    outputs = norm(parts.inputs, training=given["is_training"], scope=parts.scope)
    for variable in norm.variables:
        add_model_variable(variable)
    return outputs


@add_arg_scope
def layer_norm(
    inputs: Any, center: bool = True, scale: bool = True, activation_fn: Any = None, reuse: Any = None,
    variables_collections: Any = None, outputs_collections: Any = None, trainable: bool = True,
    begin_norm_axis: int = 1, begin_params_axis: int = -1, scope: Any = None,
) -> Any:  # fmt: skip
    """Normalizes over all axes from `begin_norm_axis`, which by default is all but the batch."""
    given = dict(locals())
    with layer("LayerNorm", given) as parts:
        axes = range(parts.rank)
        if max(begin_norm_axis, begin_params_axis) >= parts.rank:
            raise ValueError(f"begin_norm_axis and begin_params_axis must be less than the rank of {parts.inputs!r}")
        beta, gamma = _offset_and_scale(parts, given, [parts.size(axis) for axis in axes[begin_params_axis:]])
        mean, variance = tf.nn.moments(parts.inputs, list(axes[begin_norm_axis:]), keep_dims=True)
        epsilon = 1e-3 if parts.inputs.dtype == tf.float16 else 1e-12
        return parts.activated(tf.nn.batch_normalization(parts.inputs, mean, variance, beta, gamma, epsilon))


@add_arg_scope
def instance_norm(
    inputs: Any, center: bool = True, scale: bool = True, epsilon: float = 1e-6, activation_fn: Any = None,
    param_initializers: Any = None, reuse: Any = None, variables_collections: Any = None,
    outputs_collections: Any = None, trainable: bool = True, data_format: str = "NHWC", scope: Any = None,
) -> Any:  # fmt: skip
    """Normalizes each channel of each example by itself."""
    given = dict(locals())
    with layer("InstanceNorm", given) as parts:
        axis = parts.channel_axis
        beta, gamma = _along(parts, axis, _offset_and_scale(parts, given, [parts.size(axis)]))
        mean, variance = tf.nn.moments(parts.inputs, [a for a in range(1, parts.rank) if a != axis], keep_dims=True)
        return parts.activated(tf.nn.batch_normalization(parts.inputs, mean, variance, beta, gamma, epsilon))


@add_arg_scope
def group_norm(
    inputs: Any, groups: int = 32, channels_axis: int = -1, reduction_axes: Sequence[int] = (-3, -2),
    center: bool = True, scale: bool = True, epsilon: float = 1e-6, activation_fn: Any = None,
    param_initializers: Any = None, reuse: Any = None, variables_collections: Any = None,
    outputs_collections: Any = None, trainable: bool = True, scope: Any = None, mean_close_to_zero: bool = False,
) -> Any:  # fmt: skip
    """Normalizes each group of neighbouring channels, over `reduction_axes` too."""
    given = dict(locals())
    with layer("GroupNorm", given) as parts:
        axis, reduced = channels_axis % parts.rank, [each % parts.rank for each in reduction_axes]
        channels, sizes = parts.size(axis), tf.shape(parts.inputs)
        if channels % groups or axis in reduced:
            raise ValueError(f"Axis {axis} of {parts.inputs!r} must divide into {groups} groups, and not be reduced")
        beta, gamma = _along(parts, axis, _offset_and_scale(parts, given, [channels]))
        grouped = tf.reshape(
            parts.inputs, tf.concat([sizes[:axis], [groups, channels // groups], sizes[axis + 1 :]], 0)
        )
        mean, variance = tf.nn.moments(grouped, [axis + 1, *(a + (a > axis) for a in reduced)], keep_dims=True)
        outputs = tf.reshape((grouped - mean) * tf.rsqrt(variance + epsilon), sizes)
        outputs = outputs if gamma is None else outputs * gamma
        return parts.activated(outputs if beta is None else outputs + beta)
