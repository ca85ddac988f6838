"""The gradients of the LSTM over a sequence, against those of its cell, which the op table checks by differences."""

import numpy as np
import pytest

import headrace as tf
from tests.ops.rows_sequences import lstm_inputs
from tests.ops.table import rand

NAMES = ["x", "cs_prev", "h_prev", "w", "wci", "wcf", "wco", "b"]
STEPS = 4


def unrolled(inputs, length, second, peephole):
    x = dict(zip(NAMES, inputs, strict=True))
    for name in ["w", "b"] if second else []:
        i, f, c, o = tf.split(x[name], 4, -1)
        x[name] = tf.concat([i, c, f, o], -1)
    steps, attrs = [], {"use_peephole": peephole, "forget_bias": 0.0 if second else 1.0, "cell_clip": 0.0}
    for t in range(length):
        outputs = tf.raw_ops.LSTMBlockCell(**x | {"x": inputs[0][t]}, **attrs)
        x["cs_prev"], x["h_prev"] = outputs[1], outputs[6]
        steps.append(outputs)
    return [tf.stack([step[i] for step in steps] + [0 * inputs[1]] * (STEPS - length)) for i in (1, 6)]


@pytest.mark.parametrize("length", [STEPS, 2, 0])
@pytest.mark.parametrize("peephole", [False, True])
@pytest.mark.parametrize("op", ["BlockLSTM", "BlockLSTMV2"])
def test_gradients_are_those_of_the_unrolled_cell(session, op, peephole, length):
    values = lstm_inputs(STEPS)
    inputs = [tf.placeholder(tf.float32, [None] * value.ndim) for value in values]
    arguments = dict(zip(NAMES, inputs, strict=True))
    fused = getattr(tf.raw_ops, op)(seq_len_max=length, **arguments, use_peephole=peephole, cell_clip=0.0)
    seeds = [rand(STEPS, 2, 5), rand(STEPS, 2, 5)]
    sides = [[fused[1], fused[6]], unrolled(inputs, length, op.endswith("V2"), peephole)]
    fetches = [ys + tf.gradients(ys, inputs, seeds, unconnected_gradients="zero") for ys in sides]
    for ours, expected in zip(*session.run(fetches, dict(zip(inputs, values, strict=True))), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5, strict=True)


@pytest.mark.usefixtures("session")
def test_what_has_no_gradient_is_refused():
    inputs = dict(zip(NAMES, map(tf.constant, lstm_inputs(STEPS)), strict=True))
    outputs = tf.raw_ops.BlockLSTM(seq_len_max=STEPS, **inputs)
    with pytest.raises(LookupError, match="only its outputs 'cs' and 'h'"):
        tf.gradients(outputs[0], inputs["w"])
    with pytest.raises(LookupError, match="use LSTMBlockCell"):
        tf.gradients(tf.gradients(outputs[6], inputs["w"]), inputs["w"])
