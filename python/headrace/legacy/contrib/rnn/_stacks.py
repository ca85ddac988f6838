"""Stacks of bidirectional layers, in which each reads both directions of the one below."""

from collections.abc import Callable, Sequence
from typing import Any

import headrace as tf

__all__ = ["stack_bidirectional_dynamic_rnn", "stack_bidirectional_rnn"]

_States = Sequence[Any] | None
_Stacked = tuple[Any, tuple[Any, ...], tuple[Any, ...]]


def _stack(run: Callable[..., Any], inputs: Any, scope: Any, *by_layer: _States) -> _Stacked:
    """`by_layer` has the cells of each direction, and then their first states."""
    depth = len(by_layer[0] or ())
    columns = [list(column or [None] * depth) for column in by_layer]
    if not depth or not by_layer[1] or any(len(column) != depth for column in columns):
        raise ValueError("Both directions need the same number of cells, and of initial states if they have any")
    forward, backward = [], []
    with tf.variable_scope(scope or "stack_bidirectional_rnn"):
        for place, row in enumerate(zip(*columns, strict=True)):
            with tf.variable_scope(f"cell_{place}"):
                inputs, state_fw, state_bw = run(inputs, *row)
            forward.append(state_fw)
            backward.append(state_bw)
    return inputs, tuple(forward), tuple(backward)


def stack_bidirectional_rnn(
    cells_fw: Sequence[Any], cells_bw: Sequence[Any], inputs: Sequence[Any], initial_states_fw: _States = None,
    initial_states_bw: _States = None, dtype: Any = None, sequence_length: Any = None, scope: Any = None,
) -> _Stacked:  # fmt: skip
    """The top layer's outputs, and the last states of each direction."""

    def run(steps: Any, cell_fw: Any, cell_bw: Any, state_fw: Any, state_bw: Any) -> Any:
        here = tf.get_variable_scope()  # unlike the dynamic form, it opens no scope of its own
        return tf.nn.static_bidirectional_rnn(cell_fw, cell_bw, steps, state_fw, state_bw, dtype, sequence_length, here)

    return _stack(run, inputs, scope, cells_fw, cells_bw, initial_states_fw, initial_states_bw)


def stack_bidirectional_dynamic_rnn(
    cells_fw: Sequence[Any], cells_bw: Sequence[Any], inputs: Any, initial_states_fw: _States = None,
    initial_states_bw: _States = None, dtype: Any = None, sequence_length: Any = None,
    parallel_iterations: int | None = None, time_major: bool = False, scope: Any = None, swap_memory: bool = False,
) -> _Stacked:  # fmt: skip
    """The top layer's outputs, and the last states of each direction."""

    def run(x: Any, cell_fw: Any, cell_bw: Any, state_fw: Any, state_bw: Any) -> Any:
        outputs, states = tf.nn.bidirectional_dynamic_rnn(
            cell_fw,
            cell_bw,
            x,
            sequence_length,
            state_fw,
            state_bw,
            dtype,
            parallel_iterations,
            swap_memory,
            time_major,
        )
        return tf.concat(outputs, 2), *states

    return _stack(run, inputs, scope, cells_fw, cells_bw, initial_states_fw, initial_states_bw)
