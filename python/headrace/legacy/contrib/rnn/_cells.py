"""The cells and wrappers that only contrib has."""

import math
from typing import Any

import headrace as tf
from headrace.legacy.contrib.layers import layer_norm
from headrace.legacy.internals import _linear, assert_like_rnncell
from headrace.nn.rnn_cell import LSTMCell, LSTMStateTuple, RNNCell

__all__ = [
    "EmbeddingWrapper", "InputProjectionWrapper", "LSTMBlockCell", "LayerNormBasicLSTMCell", "NASCell",
    "OutputProjectionWrapper",
]  # fmt: skip


class LSTMBlockCell(LSTMCell):
    """An LSTMCell: all cells are fused here. A negative `cell_clip` means none."""

    def __init__(
        self, num_units: int, forget_bias: float = 1.0, cell_clip: float | None = None, use_peephole: bool = False,
        dtype: Any = None, reuse: Any = None, name: str = "lstm_cell",
    ) -> None:  # fmt: skip
        clip = None if cell_clip is None or cell_clip < 0 else cell_clip
        super().__init__(num_units, use_peephole, clip, forget_bias=forget_bias, reuse=reuse, name=name, dtype=dtype)


class _WithMemory(RNNCell):
    def __init__(self, num_units: int, num_outputs: int, reuse: Any, **kwargs: Any) -> None:
        super().__init__(_reuse=reuse, **kwargs)
        self._num_units, self._num_outputs = num_units, num_outputs

    @property
    def state_size(self) -> LSTMStateTuple:
        return LSTMStateTuple(self._num_units, self._num_outputs)

    @property
    def output_size(self) -> int:
        return self._num_outputs


class LayerNormBasicLSTMCell(_WithMemory):
    """An LSTM that normalizes each gate and its memory, and drops out only what it adds to the memory."""

    def __init__(
        self, num_units: int, forget_bias: float = 1.0, input_size: None = None, activation: Any = tf.tanh,  # noqa: ARG002
        layer_norm: bool = True, norm_gain: float = 1.0, norm_shift: float = 0.0, dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: int | None = None, reuse: Any = None,
    ) -> None:  # fmt: skip
        super().__init__(num_units, num_units, reuse)
        self._forget_bias, self._activation, self._layer_norm = forget_bias, activation, layer_norm
        self._starts = {"gamma": norm_gain, "beta": norm_shift}
        self._keep_prob, self._seed = dropout_keep_prob, dropout_prob_seed

    def _norm(self, x: tf.Tensor, scope: str) -> Any:
        if not self._layer_norm:
            return x
        for name, start in self._starts.items():
            tf.get_variable(f"{scope}/{name}", [self._num_units], x.dtype, tf.constant_initializer(start))
        return layer_norm(x, reuse=True, scope=scope)

    def call(self, inputs: Any, state: Any) -> Any:
        c, h = state
        joined = tf.concat([inputs, h], 1)
        gates = tf.matmul(joined, tf.get_variable("kernel", [joined.shape[1], 4 * self._num_units], joined.dtype))
        if not self._layer_norm:
            gates = tf.nn.bias_add(gates, tf.get_variable("bias", [4 * self._num_units], joined.dtype))
        admit, new, keep, emit = map(self._norm, tf.split(gates, 4, 1), ["input", "transform", "forget", "output"])
        new = self._activation(new)
        if tf.is_tensor(self._keep_prob) or self._keep_prob < 1:
            new = tf.nn.dropout(new, self._keep_prob, seed=self._seed)
        c = self._norm(c * tf.sigmoid(keep + self._forget_bias) + tf.sigmoid(admit) * new, "state")
        h = self._activation(c) * tf.sigmoid(emit)
        return h, LSTMStateTuple(c, h)


class NASCell(_WithMemory):
    """The cell of "Neural Architecture Search with Reinforcement Learning", by Zoph and Le."""

    def __init__(
        self, num_units: int, num_proj: int | None = None, use_bias: bool = False, reuse: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(num_units, num_proj or num_units, reuse, **kwargs)
        self._num_proj, self._use_bias = num_proj, use_bias

    def call(self, inputs: Any, state: Any) -> Any:
        (c, h), width, dtype = state, 8 * self._num_units, inputs.dtype
        recurrent = tf.matmul(h, tf.get_variable("recurrent_kernel", [self._num_outputs, width], dtype))
        direct = tf.matmul(inputs, tf.get_variable("kernel", [inputs.shape[1], width], dtype))
        if self._use_bias:
            recurrent = tf.nn.bias_add(recurrent, tf.get_variable("bias", [width], dtype, tf.zeros_initializer()))
        sigmoid, relu, tanh = tf.sigmoid, tf.nn.relu, tf.tanh
        activations = [sigmoid, relu, sigmoid, relu, tanh, sigmoid, tanh, sigmoid]
        pairs = zip(activations, tf.split(direct, 8, 1), tf.split(recurrent, 8, 1), strict=True)
        leaf = [activate(a * b if place == 3 else a + b) for place, (activate, a, b) in enumerate(pairs)]
        c = tanh(tanh(leaf[0] * leaf[1]) + c) * tanh(leaf[2] + leaf[3])
        h = tanh(c * tanh(tanh(leaf[4] * leaf[5]) + sigmoid(leaf[6] + leaf[7])))
        if self._num_proj:
            h = tf.matmul(h, tf.get_variable("projection_weights", [self._num_units, self._num_proj], dtype))
        return h, LSTMStateTuple(c, h)


class _Around(RNNCell):
    """Unlike the wrappers of `tf.nn.rnn_cell`, it has a variable scope, which holds that of its cell."""

    def __init__(self, cell: Any, reuse: Any, activation: Any = None) -> None:
        super().__init__(_reuse=reuse)
        assert_like_rnncell("cell", cell)
        self._cell, self._activation = cell, activation or (lambda x: x)

    @property
    def state_size(self) -> Any:
        return self._cell.state_size

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        return self._cell.zero_state(batch_size, dtype)


class OutputProjectionWrapper(_Around):
    def __init__(self, cell: Any, output_size: int, activation: Any = None, reuse: Any = None) -> None:
        super().__init__(cell, reuse, activation)
        self._output_size = output_size

    @property
    def output_size(self) -> int:
        return self._output_size

    def call(self, inputs: Any, state: Any) -> Any:
        output, state = self._cell(inputs, state)
        return self._activation(_linear(output, self._output_size, True)), state


class InputProjectionWrapper(_Around):
    def __init__(
        self, cell: Any, num_proj: int, activation: Any = None, input_size: None = None, reuse: Any = None  # noqa: ARG002
    ) -> None:  # fmt: skip
        super().__init__(cell, reuse, activation)
        self._num_proj = num_proj

    def call(self, inputs: Any, state: Any) -> Any:
        return self._cell(self._activation(_linear(inputs, self._num_proj, True)), state)


class EmbeddingWrapper(_Around):
    """Takes ids. By default their embeddings start with a variance of 1."""

    def __init__(
        self, cell: Any, embedding_classes: int, embedding_size: int, initializer: Any = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, reuse)
        self._shape, self._initializer = [embedding_classes, embedding_size], initializer

    def call(self, inputs: Any, state: Any) -> Any:
        unit = tf.random_uniform_initializer(-math.sqrt(3), math.sqrt(3))
        initializer = self._initializer or tf.get_variable_scope().initializer or unit
        table = tf.get_variable("embedding", self._shape, tf.nest.flatten(state)[0].dtype, initializer)
        return self._cell(tf.nn.embedding_lookup(table, tf.reshape(inputs, [-1])), state)
