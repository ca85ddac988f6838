"""Running a cell in a loop, whose length only a run need know."""

from collections.abc import Callable
from typing import Any

from headrace import _nest
from headrace._build import constant, convert_to_tensor, node, op, static_shape
from headrace._control_flow import while_loop
from headrace._rnn import stepping
from headrace._rnn.base import batch_shape, check_cell, zeros_for
from headrace._scopes import control_dependencies
from headrace._shapes import TensorShape
from headrace._tensor import Tensor, TensorLike
from headrace._tensor_array import TensorArray
from headrace._variables.scope import variable_scope


def _swap_time_and_batch(x: Tensor) -> Tensor:
    rank = x.shape.with_rank_at_least(2).rank
    if rank is None:
        raise ValueError(f"The rank of '{x.name}' must be known, as must its sizes but for the batch and the time")
    return op("Transpose", x, [1, 0, *range(2, rank)], name="transpose")


def _shaped_like(old: Any, new: Any) -> Any:
    """A cell need not work out all that is known of its state's shape, but a loop wants it kept."""
    _nest.assert_same_structure(old, new, check_types=False)
    for before, after in zip(_nest.leaves_of(old), _nest.leaves_of(new), strict=True):
        if isinstance(before, Tensor) and isinstance(after, Tensor):
            after.set_shape(before.shape)
    return new


def dynamic_rnn(
    cell: Any,
    inputs: Any,
    sequence_length: TensorLike = None,
    initial_state: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,  # noqa: ARG001 - iterations run in turn
    swap_memory: bool = False,  # noqa: ARG001
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    """The outputs and the last state. Inputs and outputs are [batch, time, ...], or with `time_major` the reverse.

    Past its length, an example's outputs are zero and its state stays. The loop ends with the longest example.
    """
    check_cell("cell", cell)
    with variable_scope(scope or "rnn", values=_nest.leaves_of(inputs)):
        sequences = [convert_to_tensor(x) for x in _nest.leaves_of(inputs)]
        if not time_major:
            sequences = list(map(_swap_time_and_batch, sequences))
        duration, batch_size = stepping.common_size(sequences, 0), stepping.common_size(sequences, 1)
        state = stepping.first_state(cell, initial_state, batch_size, dtype)
        dtype = stepping.output_dtype(dtype, state)
        end = duration
        if sequence_length is not None:
            lengths = _one_for_each(stepping.checked_lengths(sequence_length), batch_size)
            end = op("Minimum", duration, op("Max", lengths, 0))
            zeros = zeros_for(cell.output_size, batch_size, dtype)
        shapes = [batch_shape(batch_size, size) for size in _nest.leaves_of(cell.output_size)]
        sources = [TensorArray(x.dtype, duration).unstack(x) for x in sequences]
        sinks = [TensorArray(dtype, duration, element_shape=static_shape(shape)) for shape in shapes]

        def step(time: Tensor, sinks: list[TensorArray], state: Any) -> tuple[Any, ...]:
            output, new_state = cell(_nest.pack_sequence_as(inputs, [source.read(time) for source in sources]), state)
            _nest.assert_same_structure(cell.output_size, output, check_types=False)
            if sequence_length is not None:
                output, new_state = stepping.unless_finished(time >= lengths, (zeros, state), (output, new_state))
            sinks = [sink.write(time, x) for sink, x in zip(sinks, _nest.leaves_of(output), strict=True)]
            return time + 1, sinks, _shaped_like(state, new_state)

        _, sinks, state = while_loop(lambda time, *_: time < end, step, (constant(0, name="time"), sinks, state))
        outputs = [_stacked(sink, shape, duration) for sink, shape in zip(sinks, shapes, strict=True)]
        for output in outputs:
            output.set_shape(sequences[0].shape[:1].concatenate(output.shape[1:]))
        return _nest.pack_sequence_as(
            cell.output_size, outputs if time_major else map(_swap_time_and_batch, outputs)
        ), state


def _one_for_each(lengths: Tensor, batch_size: TensorLike) -> Tensor:
    if isinstance(batch_size, int):
        return op("EnsureShape", lengths, shape=[batch_size], name="CheckSeqLen")
    count = op("Size", lengths)
    message = ["sequence_length must have one length for each of", batch_size, "examples, but has", count]
    with control_dependencies([node("Assert", op("Equal", count, batch_size), message)]):
        return op("EnsureShape", lengths, shape=[None], name="CheckSeqLen")


def _stacked(items: TensorArray, shape: Tensor, count: TensorLike) -> Tensor:
    """The whole shape of an item is given, since the steps that never ran must come out as zeros even if none ran."""
    stacked = op("TensorListStack", items.flow, shape, element_dtype=items.dtype, name="TensorArrayStack")
    stacked.set_shape(TensorShape([count if isinstance(count, int) else None]).concatenate(items.element_shape))
    return stacked


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    sequence_length: TensorLike = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,  # noqa: ARG001
    swap_memory: bool = False,  # noqa: ARG001
    time_major: bool = False,
    scope: Any = None,
) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """The outputs of both directions, in the order of the inputs, and the last states of both."""

    def reverse(sequences: Any) -> Any:
        return _nest.map_structure(
            lambda x: stepping.reversed_in_time(x, sequence_length, int(not time_major)), sequences
        )

    def run(cell: Any, sequences: Any, state: Any, scope: Any) -> tuple[Any, Any]:
        return dynamic_rnn(cell, sequences, sequence_length, state, dtype, time_major=time_major, scope=scope)

    with variable_scope(scope or "bidirectional_rnn", values=_nest.leaves_of(inputs)):
        with variable_scope("fw") as own:
            forward, state_fw = run(cell_fw, inputs, initial_state_fw, own)
        with variable_scope("bw") as own:
            backward, state_bw = run(cell_bw, reverse(inputs), initial_state_bw, own)
    return (forward, reverse(backward)), (state_fw, state_bw)


def raw_rnn(
    cell: Any,
    loop_fn: Callable[..., Any],
    parallel_iterations: int | None = None,  # noqa: ARG001
    swap_memory: bool = False,  # noqa: ARG001
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    """Runs a cell until all examples are finished. Gives what was emitted as TensorArrays, and the last two states.

    `loop_fn(time, cell_output, cell_state, loop_state)` returns `(finished, next_input, next_cell_state, emit_output,
    next_loop_state)`. It is first called with Nones, and its `emit_output` then describes one example, or is None for
    the cell's output.
    """
    check_cell("cell", cell)
    with variable_scope(scope or "rnn"):
        time = constant(0)
        finished, inputs, state, example, first_loop_state = loop_fn(time, None, None, None)
        inputs, state = stepping.as_tensors((inputs, state))
        batch_size = stepping.common_size(_nest.leaves_of(inputs), 0)
        if example is None:
            zeros = zeros_for(cell.output_size, batch_size, _nest.leaves_of(state)[0].dtype)
        else:
            zeros = _nest.map_structure(lambda x: zeros_for(op("Shape", x), batch_size, x.dtype), example)
        sinks = _nest.map_structure(lambda x: TensorArray(x.dtype, 0, True, element_shape=x.shape), zeros)

        def step(time: Tensor, finished: Tensor, inputs: Any, sinks: Any, state: Any, loop_state: Any) -> Any:
            done, next_inputs, next_state, emitted, next_loop_state = loop_fn(
                time + 1, *cell(inputs, state), loop_state
            )
            emitted, next_state = stepping.unless_finished(finished, (zeros, state), (emitted, next_state))
            sinks = _nest.map_structure(lambda sink, x: sink.write(time, x), sinks, emitted, check_types=False)
            following = (finished | done, next_inputs, sinks, next_state)
            kept = loop_state if next_loop_state is None else next_loop_state
            return time + 1, *_shaped_like((finished, inputs, sinks, state), following), kept

        def going(_: Tensor, finished: Tensor, *__: Any) -> Tensor:
            return ~op("All", op("Reshape", finished, [-1]), 0)

        loop_state = constant(0) if first_loop_state is None else first_loop_state
        *_, sinks, state, loop_state = while_loop(going, step, (time, finished, inputs, sinks, state, loop_state))
        return sinks, state, None if first_loop_state is None else loop_state
