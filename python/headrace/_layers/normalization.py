"""Batch normalization."""

import functools
import math
from typing import Any

from headrace._arrays.sizes import sizes_of
from headrace._build import constant, convert_to_tensor, op
from headrace._layers import by_name
from headrace._layers.base import Layer
from headrace._layers.common import choose, static_truth
from headrace._layers.core import ZEROS
from headrace._layers.input_spec import InputSpec, known_size
from headrace._math.casts import cast
from headrace._nn import normalization as nn
from headrace._scopes import control_dependencies, graph_of, name_scope, on_task_of
from headrace._shapes import ShapeLike, TensorShape
from headrace._tensor import Tensor, TensorLike
from headrace._variables.initializers import Ones
from headrace._variables.updates import assign, assign_sub
from headrace._variables.variable import Variable

_ONES = Ones()
_Results = tuple[Tensor, Tensor, Tensor]  # the outputs, and the mean and the variance that the averages move towards


class BatchNormalization(Layer):
    """Normalizes over all axes but `axis`: by the batch's statistics in training, and otherwise by their averages.

    The averages move only when the operations in UPDATE_OPS run. As in TensorFlow, the fused form (the default for
    images and volumes whose channels are first or last) averages the unbiased variance, and the other the biased one.
    """

    def __init__(
        self, axis: Any = -1, momentum: TensorLike = 0.99, epsilon: float = 1e-3, center: bool = True,
        scale: bool = True, beta_initializer: Any = ZEROS, gamma_initializer: Any = _ONES,
        moving_mean_initializer: Any = ZEROS, moving_variance_initializer: Any = _ONES, beta_regularizer: Any = None,
        gamma_regularizer: Any = None, beta_constraint: Any = None, gamma_constraint: Any = None, renorm: bool = False,
        renorm_clipping: Any = None, renorm_momentum: float = 0.99, fused: bool | None = None, trainable: bool = True,
        virtual_batch_size: int | None = None, adjustment: Any = None, name: str | None = None, **kwargs: Any,
    ) -> None:  # fmt: skip
        if virtual_batch_size is not None or adjustment is not None:
            raise NotImplementedError("Headrace's batch normalization has no virtual_batch_size or adjustment")
        if not set(renorm_clipping or ()) <= {"rmin", "rmax", "dmax"}:
            raise ValueError(f"renorm_clipping may hold 'rmin', 'rmax' and 'dmax', but is {renorm_clipping}")
        super().__init__(trainable, name, **kwargs)
        self.axis, self.momentum, self.epsilon, self.center, self.scale = axis, momentum, epsilon, center, scale
        self.renorm, self.renorm_clipping, self.renorm_momentum = renorm, renorm_clipping or {}, renorm_momentum
        self.fused = (fused is None or fused) and not renorm

        def stddev_initializer(shape: Any, dtype: Any) -> Tensor:
            return op("Sqrt", by_name.initializer(moving_variance_initializer)(shape, dtype))

        self._options = {
            "gamma": {
                "initializer": gamma_initializer,
                "regularizer": gamma_regularizer,
                "constraint": gamma_constraint,
            },
            "beta": {"initializer": beta_initializer, "regularizer": beta_regularizer, "constraint": beta_constraint},
            "moving_mean": {"initializer": moving_mean_initializer, "trainable": False},
            "moving_variance": {"initializer": moving_variance_initializer, "trainable": False},
            "stddev": {"initializer": stddev_initializer, "trainable": False},
        }

    def build(self, input_shape: ShapeLike) -> None:
        shape = TensorShape(input_shape)
        if (rank := shape.rank) is None:
            raise ValueError(f"The layer {self.name} needs to know the rank of its input")
        given = list(self.axis) if isinstance(self.axis, list | tuple) else [self.axis]
        self.axis = [axis + rank if axis < 0 else axis for axis in given]
        if len(set(self.axis)) != len(given) or not all(0 <= axis < rank for axis in self.axis):
            raise ValueError(f"axis must name different axes of the input, of shape {shape}, but is {given}")
        sizes = {axis: known_size(shape, axis, self.name) for axis in self.axis}
        self.input_spec = InputSpec(ndim=rank, axes=sizes)
        self._broadcast_shape = [sizes.get(axis, 1) for axis in range(rank)]
        self.fused = self.fused and rank in (4, 5) and self.axis in ([1], [rank - 1]) and self.dtype != "float64"

        def add(name: str, like: str | None = None) -> Any:
            dtype = "float32" if self.dtype in ("float16", "bfloat16") else self.dtype
            shape = list(sizes.values()) if len(sizes) == 1 else self._broadcast_shape
            return self.add_weight(name, shape, dtype, **self._options[like or name])

        self.gamma = add("gamma") if self.scale else None
        self.beta = add("beta") if self.center else None
        # The statistics are assigned to, so they stay whole.
        scope = self._fix_scope(None)
        partitioner, scope.partitioner = scope.partitioner, None
        self.moving_mean, self.moving_variance = add("moving_mean"), add("moving_variance")
        if self.renorm:
            self.moving_stddev = add("moving_stddev", "stddev")
            self.renorm_mean, self.renorm_stddev = add("renorm_mean", "moving_mean"), add("renorm_stddev", "stddev")
        scope.partitioner = partitioner
        self.built = True

    def call(self, inputs: Any, training: TensorLike = False) -> Any:
        normalize = functools.partial(self._fused if self.fused else self._plain, convert_to_tensor(inputs))
        outputs, mean, variance = choose(training, lambda: normalize(True), lambda: normalize(False))
        if static_truth(training) is not False:
            # Outside training the statistics are the averages themselves, which therefore stay.
            self.add_update(_move(self.moving_mean, mean, self.momentum))
            if self.renorm:
                self.add_update(choose(training, lambda: self._renorm_update(mean, variance), lambda: variance))
            else:
                self.add_update(_move(self.moving_variance, variance, self.momentum))
        return outputs

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        return TensorShape(input_shape)

    def _fused(self, inputs: Tensor, training: bool) -> _Results:
        like = self.moving_mean
        gamma = constant(1, like.dtype, like.shape) if self.gamma is None else self.gamma
        beta = constant(0, like.dtype, like.shape) if self.beta is None else self.beta
        mean, variance = (None, None) if training else (self.moving_mean.value(), self.moving_variance.value())
        first, images = self.axis == [1], inputs
        if inputs.shape.rank == 5:  # volumes are normalized as tall images
            batch, *rest = sizes_of(inputs)
            images = op(
                "Reshape",
                inputs,
                [batch, rest[0], rest[1] * rest[2], rest[3]] if first else [batch, rest[0] * rest[1], *rest[2:]],
            )
        data_format = "NCHW" if first else "NHWC"
        outputs, *statistics = nn.fused_batch_norm(
            images, gamma, beta, mean, variance, self.epsilon, data_format, training
        )
        if images is not inputs:
            outputs = op("Reshape", outputs, [batch, *rest])
        return outputs, statistics[0] if mean is None else mean, statistics[1] if variance is None else variance

    def _plain(self, inputs: Tensor, training: bool) -> _Results:
        wide, rank = cast(inputs, self.moving_mean.dtype), len(inputs.shape)
        if training:
            others = [axis for axis in range(rank) if axis not in self.axis]
            mean, variance = nn.moments(wide, others, keep_dims=len(self.axis) > 1)
        else:
            mean, variance = self.moving_mean.value(), self.moving_variance.value()
        shift_and_scale = self._renorm_terms(mean, variance) if training and self.renorm else (self.beta, self.gamma)
        parts: list[Any] = [mean, variance, *shift_and_scale]
        if len(self.axis) == 1 and self.axis != [rank - 1]:
            parts = [None if part is None else op("Reshape", part, self._broadcast_shape) for part in parts]
        outputs = nn.batch_normalization(wide, parts[0], parts[1], parts[2], parts[3], self.epsilon)
        return cast(outputs, inputs.dtype), mean, variance

    def _renorm_terms(self, mean: Tensor, variance: Tensor) -> tuple[Any, Any]:
        """Beta and gamma, corrected for how far the batch is from the averages (Ioffe, 2017)."""
        limits, usual = self.renorm_clipping, op("Maximum", self.renorm_stddev, self.epsilon**0.5)
        r, d = op("Sqrt", variance + self.epsilon) / usual, (mean - self.renorm_mean) / usual
        r = op("Minimum", op("Maximum", r, limits.get("rmin", 0)), limits.get("rmax", math.inf))
        d = op("Minimum", op("Maximum", d, -limits.get("dmax", math.inf)), limits.get("dmax", math.inf))
        gamma, beta = 1 if self.gamma is None else self.gamma, 0 if self.beta is None else self.beta
        return op("StopGradient", d) * gamma + beta, op("StopGradient", r) * gamma

    def _renorm_update(self, mean: Tensor, variance: Tensor) -> Tensor:
        stddev = op("Sqrt", variance + self.epsilon)
        pairs = [(self.renorm_mean, mean), (self.renorm_stddev, stddev)]
        with control_dependencies([_move(average, value, self.renorm_momentum) for average, value in pairs]):
            moved = _move(self.moving_stddev, stddev, self.momentum)
        return assign(self.moving_variance, op("Relu", moved * moved - self.epsilon))


def _move(average: Variable, value: Tensor, momentum: TensorLike) -> Tensor:
    with name_scope("AssignMovingAvg") as scope, on_task_of(average.device):
        decay = cast(convert_to_tensor(1.0 - momentum, name="decay", dtype_hint=value.dtype), value.dtype)
        return assign_sub(average, (average - value) * decay, name=scope)


def batch_normalization(
    inputs: TensorLike, axis: Any = -1, momentum: TensorLike = 0.99, epsilon: float = 1e-3, center: bool = True,
    scale: bool = True, beta_initializer: Any = ZEROS, gamma_initializer: Any = _ONES,
    moving_mean_initializer: Any = ZEROS, moving_variance_initializer: Any = _ONES, beta_regularizer: Any = None,
    gamma_regularizer: Any = None, beta_constraint: Any = None, gamma_constraint: Any = None,
    training: TensorLike = False, trainable: bool = True, name: str | None = None, reuse: Any = None,
    renorm: bool = False, renorm_clipping: Any = None, renorm_momentum: float = 0.99, fused: bool | None = None,
    virtual_batch_size: int | None = None, adjustment: Any = None,
) -> Tensor:  # fmt: skip
    """Makes a BatchNormalization and applies it to `inputs`."""
    with graph_of([inputs]).as_default():
        layer = BatchNormalization(
            axis, momentum, epsilon, center, scale, beta_initializer, gamma_initializer, moving_mean_initializer,
            moving_variance_initializer, beta_regularizer, gamma_regularizer, beta_constraint, gamma_constraint, renorm,
            renorm_clipping, renorm_momentum, fused, trainable, virtual_batch_size, adjustment, name,
            _scope=name, _reuse=reuse,
        )  # fmt: skip
        output: Tensor = layer(inputs, training=training)
    return output
