"""Dense, Dropout and Flatten."""

from typing import Any

from headrace._build import op
from headrace._layers import by_name
from headrace._layers.base import Layer, function_form
from headrace._layers.common import checked_data_format, choose
from headrace._layers.input_spec import InputSpec, known_size
from headrace._math.products import tensordot
from headrace._nn.dropout import dropout as nn_dropout
from headrace._shapes import ShapeLike, TensorShape
from headrace._tensor import Tensor, TensorLike
from headrace._variables.initializers import Zeros
from headrace._variables.variable import Variable

ZEROS = Zeros()


class Affine(Layer):
    """A linear map, and then a bias and an activation.

    The options of a weight named `w` are the attributes `w_initializer`, `w_regularizer` and `w_constraint`.
    """

    def __init__(
        self, activation: Any, use_bias: bool, options: dict[str, tuple[Any, Any, Any]], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.activation, self.use_bias = by_name.activation(activation), use_bias
        self.bias: Variable | None = None
        for weight, (initializer, regularizer, constraint) in options.items():
            setattr(self, f"{weight}_initializer", by_name.initializer(initializer))
            setattr(self, f"{weight}_regularizer", by_name.regularizer(regularizer))
            setattr(self, f"{weight}_constraint", constraint)

    def _add(self, name: str, shape: ShapeLike) -> Any:
        weight = name.partition("_")[0]
        options = {key: getattr(self, f"{weight}_{key}") for key in ("initializer", "regularizer", "constraint")}
        return self.add_weight(name, shape, **options)

    def _add_bias(self, size: int) -> None:
        self.bias = self._add("bias", [size]) if self.use_bias else None
        self.built = True

    def _finish(self, outputs: Tensor, channels_first: bool = False) -> Any:
        if self.bias is not None:
            outputs = op("BiasAdd", outputs, self.bias, data_format="NCHW" if channels_first else "NHWC")
        return outputs if self.activation is None else self.activation(outputs)


class Dense(Affine):
    """`activation(inputs @ kernel + bias)`, over the last axis."""

    def __init__(
        self,
        units: int,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        options = {
            "kernel": (kernel_initializer, kernel_regularizer, kernel_constraint),
            "bias": (bias_initializer, bias_regularizer, bias_constraint),
        }
        kwargs |= {"activity_regularizer": activity_regularizer, "trainable": trainable, "name": name}
        super().__init__(activation, use_bias, options, **kwargs)
        self.units = int(units)
        self.input_spec = InputSpec(min_ndim=2)

    def build(self, input_shape: ShapeLike) -> None:
        depth = known_size(input_shape, -1, self.name)
        self.input_spec = InputSpec(min_ndim=2, axes={-1: depth})
        self.kernel = self._add("kernel", [depth, self.units])
        self._add_bias(self.units)

    def call(self, inputs: Any) -> Any:
        is_matrix = inputs.shape.rank == 2
        return self._finish(op("MatMul", inputs, self.kernel) if is_matrix else tensordot(inputs, self.kernel, 1))

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        return TensorShape(input_shape).with_rank_at_least(2)[:-1].concatenate(self.units)


class Dropout(Layer):
    """While training, zeroes each element with probability `rate` and scales up the rest."""

    def __init__(
        self,
        rate: TensorLike = 0.5,
        noise_shape: Any = None,
        seed: int | None = None,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.rate, self.noise_shape, self.seed = rate, noise_shape, seed

    def call(self, inputs: Any, training: TensorLike = False) -> Any:
        def dropped() -> Tensor:
            shape = self.noise_shape
            if isinstance(shape, list | tuple):
                shape = [op("Shape", inputs)[axis] if size is None else size for axis, size in enumerate(shape)]
            return nn_dropout(inputs, rate=self.rate, noise_shape=shape, seed=self.seed)

        return choose(training, dropped, lambda: op("Identity", inputs))

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        return TensorShape(input_shape)


class Flatten(Layer):
    """Joins all axes but the first. Channels are moved to the end beforehand, so both formats give one order."""

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = checked_data_format(data_format)

    def call(self, inputs: Any) -> Any:
        rank = inputs.shape.rank
        if self.data_format == "channels_first" and (rank is None or rank > 2):
            inputs = op("Transpose", inputs, [0, *range(2, len(inputs.shape)), 1])
        if rank == 1:
            return op("ExpandDims", inputs, -1)
        size = inputs.shape[1:].num_elements()
        return op("Reshape", inputs, [-1, size] if size else [op("Shape", inputs)[0], -1 if size is None else 0])

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        shape = TensorShape(input_shape)
        return TensorShape([shape[0], shape[1:].num_elements()])


dense = function_form(Dense, "dense")


def dropout(
    inputs: TensorLike,
    rate: TensorLike = 0.5,
    noise_shape: Any = None,
    seed: int | None = None,
    training: TensorLike = False,
    name: str | None = None,
) -> Tensor:
    output: Tensor = Dropout(rate, noise_shape, seed, name)(inputs, training=training)
    return output


def flatten(inputs: TensorLike, name: str | None = None, data_format: str = "channels_last") -> Tensor:
    output: Tensor = Flatten(data_format, name=name)(inputs)
    return output
