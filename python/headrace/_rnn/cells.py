"""The standard cells."""

import collections
import functools
from typing import Any

from headrace._build import node, op
from headrace._dtypes import DType, as_dtype
from headrace._layers import by_name
from headrace._layers.input_spec import InputSpec, known_size
from headrace._rnn.base import LayerRNNCell
from headrace._shapes import ShapeLike
from headrace._tensor import Tensor, TensorLike
from headrace._variables.initializers import Constant, Zeros
from headrace._variables.partitioners import fixed_size_partitioner
from headrace._variables.variable import Variable

_sigmoid = functools.partial(op, "Sigmoid")


class LSTMStateTuple(collections.namedtuple("LSTMStateTuple", ["c", "h"])):
    """An LSTM's memory `c` and its output `h`."""

    __slots__ = ()

    @property
    def dtype(self) -> DType:
        if self.c.dtype != self.h.dtype:
            raise TypeError(f"The parts of the state differ in type: {self.c.dtype.name} and {self.h.dtype.name}")
        return as_dtype(self.c.dtype)


def _affine(inputs: TensorLike, state: TensorLike, kernel: Variable, bias: Variable) -> Tensor:
    return op("BiasAdd", op("MatMul", op("ConcatV2", [inputs, state], 1, name="concat"), kernel), bias)


def _split(value: Tensor, parts: int) -> list[Tensor]:
    return node("Split", 1, value, num_split=parts, name="split").outputs


def _clipped(value: Tensor, limit: TensorLike) -> Tensor:
    return value if limit is None else op("Maximum", op("Minimum", value, limit), -limit, name="clip_by_value")


class _UnitCell(LayerRNNCell):
    def __init__(
        self, num_units: int, activation: Any, reuse: Any, name: str | None, dtype: Any, **kwargs: Any
    ) -> None:
        super().__init__(name=name, dtype=dtype, **({"_reuse": reuse} | kwargs))
        self.input_spec = InputSpec(ndim=2)
        self._num_units = num_units
        self._activation = by_name.activation(activation or "tanh")

    @property
    def state_size(self) -> Any:
        return self._num_units

    @property
    def output_size(self) -> Any:
        return self._num_units

    def _add_affine(
        self,
        input_shape: ShapeLike,
        gates: int,
        prefix: str = "",
        kernel: Any = None,
        bias: Any = Zeros,
        partitioner: Any = None,
    ) -> tuple[Variable, Variable]:
        """The kernel and the bias that take the input and the last output to so many gates."""
        if self.dtype is not None and not (as_dtype(self.dtype).is_floating or as_dtype(self.dtype).is_complex):
            raise ValueError(f"An RNN cell needs floating point inputs, not {self.dtype}")
        rows, columns = known_size(input_shape, -1, self.name) + self.output_size, gates * self._num_units
        return (
            self.add_weight(prefix + "kernel", [rows, columns], initializer=kernel, partitioner=partitioner),
            self.add_weight(prefix + "bias", [columns], initializer=bias),
        )


class BasicRNNCell(_UnitCell):
    """The output and the new state are both `activation([inputs, state] @ kernel + bias)`."""

    def __init__(
        self, num_units: int, activation: Any = None, reuse: Any = None, name: str | None = None, dtype: Any = None,
        **kwargs: Any,
    ) -> None:  # fmt: skip
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)

    def build(self, input_shape: ShapeLike) -> None:
        self._kernel, self._bias = self._add_affine(input_shape, 1)
        self.built = True

    def call(self, inputs: Any, state: Any) -> Any:
        output = self._activation(_affine(inputs, state, self._kernel, self._bias))
        return output, output


class GRUCell(_UnitCell):
    """A gated recurrent unit. By default the gates start with a bias of 1, which keeps the state."""

    def __init__(
        self, num_units: int, activation: Any = None, reuse: Any = None, kernel_initializer: Any = None,
        bias_initializer: Any = None, name: str | None = None, dtype: Any = None, **kwargs: Any,
    ) -> None:  # fmt: skip
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._kernel_initializer, self._bias_initializer = kernel_initializer, bias_initializer

    def build(self, input_shape: ShapeLike) -> None:
        kernel, bias = self._kernel_initializer, self._bias_initializer
        self._gate_kernel, self._gate_bias = self._add_affine(input_shape, 2, "gates/", kernel, bias or Constant(1.0))
        self._candidate_kernel, self._candidate_bias = self._add_affine(
            input_shape, 1, "candidate/", kernel, bias or Zeros
        )
        self.built = True

    def call(self, inputs: Any, state: Any) -> Any:
        reset, keep = _split(_sigmoid(_affine(inputs, state, self._gate_kernel, self._gate_bias)), 2)
        candidate = self._activation(_affine(inputs, reset * state, self._candidate_kernel, self._candidate_bias))
        output = keep * state + (1 - keep) * candidate
        return output, output


class LSTMCell(_UnitCell):
    """Long short-term memory, with optional peepholes, clipping of the memory, and a projection of the output.

    The kernel's columns are the input gate, the new input, the forget gate and the output gate, in that order.
    """

    def __init__(
        self, num_units: int, use_peepholes: bool = False, cell_clip: float | None = None, initializer: Any = None,
        num_proj: int | None = None, proj_clip: float | None = None, num_unit_shards: int | None = None,
        num_proj_shards: int | None = None, forget_bias: float = 1.0, state_is_tuple: bool = True,
        activation: Any = None, reuse: Any = None, name: str | None = None, dtype: Any = None, **kwargs: Any,
    ) -> None:  # fmt: skip
        super().__init__(num_units, activation, reuse, name, dtype, **kwargs)
        self._use_peepholes, self._cell_clip, self._initializer = use_peepholes, cell_clip, initializer
        self._num_proj, self._proj_clip = num_proj, proj_clip
        self._unit_partitioner, self._proj_partitioner = (
            None if count is None else fixed_size_partitioner(count) for count in (num_unit_shards, num_proj_shards)
        )
        self._forget_bias, self._state_is_tuple = forget_bias, state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = LSTMStateTuple(self._num_units, self._num_proj or self._num_units)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        return self._num_proj or self._num_units

    def build(self, input_shape: ShapeLike) -> None:
        add = functools.partial(self.add_weight, initializer=self._initializer)
        self._kernel, self._bias = self._add_affine(
            input_shape, 4, kernel=self._initializer, partitioner=self._unit_partitioner
        )
        if self._use_peepholes:
            self._w_f_diag, self._w_i_diag, self._w_o_diag = (
                add(f"w_{gate}_diag", [self._num_units]) for gate in "fio"
            )
        if self._num_proj:
            self._proj_kernel = add(
                "projection/kernel", [self._num_units, self._num_proj], partitioner=self._proj_partitioner
            )
        self.built = True

    def call(self, inputs: Any, state: Any) -> Any:
        c, h = state if self._state_is_tuple else (state[:, : self._num_units], state[:, self._num_units :])
        admit, new, keep, emit = _split(_affine(inputs, h, self._kernel, self._bias), 4)
        keep += self._forget_bias
        if self._use_peepholes:
            keep, admit = keep + self._w_f_diag * c, admit + self._w_i_diag * c
        c = _clipped(_sigmoid(keep) * c + _sigmoid(admit) * self._activation(new), self._cell_clip)
        h = _sigmoid(emit + self._w_o_diag * c if self._use_peepholes else emit) * self._activation(c)
        if self._num_proj:
            h = _clipped(op("MatMul", h, self._proj_kernel), self._proj_clip)
        return h, LSTMStateTuple(c, h) if self._state_is_tuple else op("ConcatV2", [c, h], 1, name="concat")


class BasicLSTMCell(LSTMCell):
    """An LSTMCell without its options."""

    def __init__(
        self, num_units: int, forget_bias: float = 1.0, state_is_tuple: bool = True, activation: Any = None,
        reuse: Any = None, name: str | None = None, dtype: Any = None, **kwargs: Any,
    ) -> None:  # fmt: skip
        kwargs |= {"activation": activation, "reuse": reuse, "name": name, "dtype": dtype}
        super().__init__(num_units, forget_bias=forget_bias, state_is_tuple=state_is_tuple, **kwargs)
