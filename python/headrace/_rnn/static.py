"""Running a cell over a list of inputs, with nodes of its own for each step."""

from collections.abc import Sequence
from typing import Any

from headrace import _nest
from headrace._build import node, op
from headrace._rnn import stepping
from headrace._rnn.base import check_cell, zeros_for
from headrace._tensor import TensorLike
from headrace._variables.scope import variable_scope


def _checked_steps(inputs: Sequence[Any]) -> list[Any]:
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"inputs must be a list with a tensor for each step, not {inputs!r}")
    if not inputs:
        raise ValueError("inputs must not be empty")
    return [stepping.as_tensors(step) for step in inputs]


def static_rnn(
    cell: Any,
    inputs: Sequence[Any],
    initial_state: Any = None,
    dtype: Any = None,
    sequence_length: TensorLike = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """Each step's output, and the last state. Past its length, an example's outputs are zero and its state stays."""
    check_cell("cell", cell)
    with variable_scope(scope or "rnn", values=_nest.leaves_of(inputs)) as own:
        steps = _checked_steps(inputs)
        batch_size = stepping.common_size(_nest.leaves_of(steps), 0)
        state = stepping.first_state(cell, initial_state, batch_size, dtype)
        if sequence_length is not None:
            lengths = stepping.checked_lengths(sequence_length)
            zeros = zeros_for(cell.output_size, batch_size, stepping.output_dtype(dtype, state))
        outputs = []
        for time, step in enumerate(steps):
            result = cell(step, state)
            if sequence_length is not None:
                result = stepping.unless_finished(lengths <= time, (zeros, state), result)
            output, state = result
            outputs.append(output)
            own.reuse_variables()
        return outputs, state


def _reversed_steps(steps: list[Any], lengths: TensorLike) -> list[Any]:
    if lengths is None:
        return steps[::-1]
    sequences = [op("Pack", sequence) for sequence in zip(*map(_nest.leaves_of, steps), strict=True)]
    columns = [node("Unpack", stepping.reversed_in_time(x, lengths, 0), num=len(steps)).outputs for x in sequences]
    return [_nest.pack_sequence_as(steps[0], leaves) for leaves in zip(*columns, strict=True)]


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Sequence[Any],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: TensorLike = None,
    scope: Any = None,
) -> tuple[list[Any], Any, Any]:
    """For each step the outputs of both directions side by side, and then the last state of each direction."""
    with variable_scope(scope or "bidirectional_rnn", values=_nest.leaves_of(inputs)):
        steps = _checked_steps(inputs)
        with variable_scope("fw") as own:
            forward, state_fw = static_rnn(cell_fw, steps, initial_state_fw, dtype, sequence_length, own)
        with variable_scope("bw") as own:
            steps = _reversed_steps(steps, sequence_length)
            backward, state_bw = static_rnn(cell_bw, steps, initial_state_bw, dtype, sequence_length, own)
    backward = _reversed_steps(backward, sequence_length)
    outputs = _nest.map_structure(lambda *both: op("ConcatV2", both, 1, name="concat"), forward, backward)
    return outputs, state_fw, state_bw
