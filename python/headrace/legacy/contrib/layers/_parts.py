"""What the layers are made of."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import headrace as tf
from headrace.legacy.contrib.framework import model_variable
from headrace.legacy.contrib.layers import utils
from headrace.legacy.contrib.layers._weights import xavier_initializer

XAVIER, ZEROS = xavier_initializer(), tf.zeros_initializer()


class Parts:
    """Builds one layer. `given` holds the arguments of its function, whose names are the same in all layers."""

    def __init__(self, given: Mapping[str, Any], scope: tf.VariableScope) -> None:
        self._given, self.scope = given, scope
        self.inputs = tf.convert_to_tensor(given["inputs"])

    @property
    def rank(self) -> int:
        if self.inputs.shape.rank is None:
            raise ValueError(f"The layer {self.scope.name} needs to know the rank of '{self.inputs.name}'")
        return self.inputs.shape.rank

    @property
    def channel_axis(self) -> int:
        return 1 if is_channels_first(self._given.get("data_format")) else self.rank - 1

    def size(self, axis: int) -> int:
        if (size := self.inputs.shape[axis].value) is None:
            raise ValueError(
                f"The layer {self.scope.name} needs to know axis {axis} of '{self.inputs.name}', "
                f"which has shape {self.inputs.shape}"
            )
        return size

    def variable(self, name: str, shape: Any, initializer: Any, regularizer: Any = None, **options: Any) -> Any:
        options = {"dtype": self.inputs.dtype, "trainable": self._given["trainable"]} | options
        kind = "weights" if name.endswith("_weights") else name
        collections = utils.get_variable_collections(self._given["variables_collections"], kind)
        return model_variable(
            name, shape, initializer=initializer, regularizer=regularizer, collections=collections, **options
        )

    def weights(self, shape: list[int], name: str = "weights", initializer: Any = None) -> Any:
        initializer = self._given["weights_initializer"] if initializer is None else initializer
        return self.variable(name, shape, initializer, self._given["weights_regularizer"])

    def biased(self, outputs: tf.Tensor, channels: int) -> Any:
        """Finishes a linear map. A normalizer takes the place of the bias."""
        given = self._given
        if given["normalizer_fn"] is not None:
            outputs = given["normalizer_fn"](outputs, **given["normalizer_params"] or {})
        elif given["biases_initializer"]:
            biases = self.variable("biases", [channels], given["biases_initializer"], given["biases_regularizer"])
            outputs = tf.nn.bias_add(outputs, biases, "NCHW" if is_channels_first(given.get("data_format")) else "NHWC")
        return self.activated(outputs)

    def activated(self, outputs: tf.Tensor) -> Any:
        """Finishes any layer."""
        if self._given.get("activation_fn") is not None:
            outputs = self._given["activation_fn"](outputs)
        return utils.collect_named_outputs(self._given["outputs_collections"], self.scope.name, outputs)


@contextlib.contextmanager
def layer(default_name: str, given: Mapping[str, Any]) -> Iterator[Parts]:
    """Opens the layer's variable scope."""
    with tf.variable_scope(given["scope"], default_name, [given["inputs"]], reuse=given.get("reuse")) as scope:
        yield Parts(given, scope)


def is_channels_first(data_format: str | None) -> bool:
    if data_format not in (None, "NWC", "NCW", "NHWC", "NCHW", "NDHWC", "NCDHW"):
        raise ValueError(f"data_format must be one such as 'NHWC' or 'NCHW', not {data_format!r}")
    return data_format is not None and data_format.startswith("NC")
