"""Cells that are made of other cells."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

from headrace import _nest
from headrace._arrays.joining import concat
from headrace._arrays.random import random_uniform
from headrace._build import get_static_value, node, op
from headrace._nn.dropout import dropout
from headrace._rnn.base import RNNCell, batch_shape, check_cell
from headrace._rnn.cells import LSTMStateTuple
from headrace._scopes import device, name_scope
from headrace._tensor import Tensor, TensorLike
from headrace._tensor_array import TensorArray
from headrace._variables.scope import variable_scope
from headrace._variables.variable import Variable


class MultiRNNCell(RNNCell):
    """A stack, in which each cell's output is the next one's input."""

    def __init__(self, cells: Sequence[Any], state_is_tuple: bool = True) -> None:
        super().__init__()
        if not _nest.is_nested(cells):
            raise TypeError(f"cells must be a list or a tuple, not {cells!r}")
        if not cells:
            raise ValueError("Must specify at least one cell for MultiRNNCell.")
        if not state_is_tuple and any(_nest.is_nested(cell.state_size) for cell in cells):
            raise ValueError("Some cells have tuples as their states, so state_is_tuple must be true")
        self._cells, self._state_is_tuple = cells, state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = tuple(cell.state_size for cell in self._cells)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        return self._cells[-1].output_size

    def zero_state(self, batch_size: TensorLike, dtype: Any) -> Any:
        if not self._state_is_tuple:
            return super().zero_state(batch_size, dtype)
        with name_scope(type(self).__name__ + "ZeroState", values=[batch_size]):
            return tuple(cell.zero_state(batch_size, dtype) for cell in self._cells)

    def call(self, inputs: Any, state: Any) -> Any:
        if not self._state_is_tuple:
            sizes = [cell.state_size for cell in self._cells]
            state = node("SplitV", state, sizes, 1, num_split=len(sizes), name="split").outputs
        elif not _nest.is_nested(state) or len(state) != len(self._cells):
            raise ValueError(f"Expected state to be a tuple of length {len(self._cells)}, but received: {state}")
        states = []
        for place, cell in enumerate(self._cells):
            with variable_scope(f"cell_{place}"):
                inputs, new_state = cell(inputs, state[place])
            states.append(new_state)
        return inputs, tuple(states) if self._state_is_tuple else concat(states, 1)


class _Wrapper(RNNCell):
    """Opens no variable scope, so wrapping a cell does not rename its variables."""

    def __init__(self, cell: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_cell("cell", cell)
        self._cell = cell

    cell = wrapped_cell = property(lambda self: self._cell)

    @property
    def state_size(self) -> Any:
        return self._cell.state_size

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    def zero_state(self, batch_size: TensorLike, dtype: Any) -> Any:
        with name_scope(type(self).__name__ + "ZeroState", values=[batch_size]):
            return self._cell.zero_state(batch_size, dtype)

    def _step(self, inputs: Any, state: Any, scope: Any) -> Any:
        return self._cell(inputs, state) if scope is None else self._cell(inputs, state, scope=scope)

    def _all_weights(self) -> list[Variable]:
        return getattr(self._cell, "weights", [])


def _spare_memory(state: Any) -> Any:
    return LSTMStateTuple(False, True) if isinstance(state, LSTMStateTuple) else not isinstance(state, TensorArray)


def _chosen(visitor: Callable[[Any], Any], state: Any) -> list[bool]:
    """For each leaf, whether it is reached. The visitor gives a bool for a part, or one for each of its children."""
    verdict = visitor(state)
    if not _nest.is_nested(state):
        return [verdict]
    children = _nest.children(state)
    verdicts = _nest.leaves_of(verdict) if _nest.is_nested(verdict) else [verdict] * len(children)
    pairs = zip(children, verdicts, strict=True)
    return [enter and leaf for child, enter in pairs for leaf in _chosen(visitor, child)]


class DropoutWrapper(_Wrapper):
    """Applies dropout to a cell's input, output and state; by default not to the memory `c` of an LSTM.

    With `variational_recurrent`, one mask serves all steps and examples of a run. That needs `dtype`, and `input_size`
    if the input is to be dropped.
    """

    def __init__(
        self, cell: Any, input_keep_prob: TensorLike = 1.0, output_keep_prob: TensorLike = 1.0,
        state_keep_prob: TensorLike = 1.0, variational_recurrent: bool = False, input_size: Any = None,
        dtype: Any = None, seed: int | None = None, dropout_state_filter_visitor: Callable[[Any], Any] | None = None,
        **kwargs: Any,
    ) -> None:  # fmt: skip
        super().__init__(cell, dtype=dtype, **kwargs)
        self._seed, self._visitor = seed, dropout_state_filter_visitor or _spare_memory
        self._keep: dict[str, TensorLike] = {}  # for the parts that are dropped at all
        for part, keep in [("input", input_keep_prob), ("state", state_keep_prob), ("output", output_keep_prob)]:
            known = get_static_value(keep)
            if known is not None and not 0 <= known <= 1:
                raise ValueError(f"Parameter {part}_keep_prob must be between 0 and 1, but is {known}")
            if known is None or known < 1:
                self._keep[part] = keep if known is None else float(known)
        self._noise: dict[str, list[Tensor]] = {}
        if variational_recurrent and (dtype is None or ("input" in self._keep and input_size is None)):
            raise ValueError("variational_recurrent needs dtype, and also input_size if input_keep_prob may be below 1")
        for part in self._keep if variational_recurrent else ():
            sizes = _nest.leaves_of({"input": input_size, "state": cell.state_size, "output": cell.output_size}[part])
            self._noise[part] = [
                random_uniform(batch_shape(1, size), dtype=dtype, seed=self._seed_for(part, place))
                for place, size in enumerate(sizes)
            ]

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        output, new_state = self._step(self._drop("input", inputs), state, scope)
        return self._drop("output", output), self._drop("state", new_state)

    def _seed_for(self, part: str, place: int) -> int | None:
        return None if self._seed is None else zlib.crc32(f"{self._seed} {part} {place}".encode()) >> 1

    def _drop(self, part: str, values: Any) -> Any:
        if part not in self._keep:
            return values
        keep, leaves = self._keep[part], _nest.leaves_of(values)
        for place, chosen in enumerate(_chosen(self._visitor, values) if part == "state" else [True] * len(leaves)):
            if chosen and part in self._noise:
                leaves[place] = leaves[place] / keep * op("Floor", keep + self._noise[part][place])
            elif chosen:
                leaves[place] = dropout(leaves[place], keep, seed=self._seed_for(part, place))
        return _nest.pack_sequence_as(values, leaves)


def _add_alike(inputs: Any, outputs: Any) -> Any:
    def add(before: Tensor, after: Tensor) -> Tensor:
        after.shape.assert_is_compatible_with(before.shape)
        return after + before

    return _nest.map_structure(add, inputs, outputs)


class ResidualWrapper(_Wrapper):
    """Adds a cell's input to its output, or combines them with `residual_fn(inputs, outputs)`."""

    def __init__(self, cell: Any, residual_fn: Callable[[Any, Any], Any] | None = None, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._residual_fn = residual_fn or _add_alike

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        output, new_state = self._step(inputs, state, scope)
        return self._residual_fn(inputs, output), new_state


class DeviceWrapper(_Wrapper):
    """Asks for a device for a cell's nodes."""

    def __init__(self, cell: Any, device: Any, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._device = device

    def zero_state(self, batch_size: TensorLike, dtype: Any) -> Any:
        with device(self._device):
            return super().zero_state(batch_size, dtype)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Any:  # type: ignore[override]
        with device(self._device):
            return self._step(inputs, state, scope)
