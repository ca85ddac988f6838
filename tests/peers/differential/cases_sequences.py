"""Fused recurrent cells, and connectionist temporal classification."""

from tests.peers.differential import array, close, draws, in_float32, known


def lstm_inputs(d, steps=(), results=0):
    dtype, (batch, inputs, cells) = d.dtype(), d.shape(3, empty=False)
    state = [batch, cells]
    shapes = [[*steps, batch, inputs], state, state, [inputs + cells, 4 * cells], [cells], [cells], [cells]]
    return [d.tensor(dtype, shape, -1, 1) for shape in [*shapes, [4 * cells], *[[*steps, *state]] * results]]


def lstm_attrs(d):
    return {"cell_clip": d.pick([-1.0, 0.0, 0.5, 3.0])} | ({} if "V2" in d.name else {"forget_bias": d.float(0, 2)})


@draws("LSTMBlockCell", compare=close(3))
def lstm_cell(d):
    return d.op(d.name, *lstm_inputs(d), **lstm_attrs(d))


@draws("LSTMBlockCellGrad", compare=close(3))
def lstm_cell_gradient(d):
    return d.op(d.name, *lstm_inputs(d, results=8))


@draws("BlockLSTM BlockLSTMV2", compare=close(3))
def lstm(d):
    steps = d.int(1, 5)
    length = d.pick([steps, d.int(0, steps)])
    node = d.op(d.name, length, *lstm_inputs(d, [steps]), **lstm_attrs(d))
    # TensorFlow leaves the gates of the steps that it skips unset.
    gates = [d.op("StridedSlice", node[i], [0], [node.inputs["seq_len_max"][0].item()], [1]) for i in (0, 2, 3, 4, 5)]
    return [node[1], node[6], *gates]


@draws("BlockLSTMGrad BlockLSTMGradV2", compare=close(3))
def lstm_gradient(d):
    steps = d.int(1, 5)
    return d.op(d.name, d.pick([steps, d.int(0, steps)]), *lstm_inputs(d, [steps], results=9))


@draws("GRUBlockCell GRUBlockCellGrad")
def gru_cell(d):
    batch, inputs, cells = d.shape(3, empty=False)
    shapes = [[batch, inputs], [batch, cells], [inputs + cells, 2 * cells], [inputs + cells, cells], [2 * cells]]
    shapes += [[cells]] + [[batch, cells]] * 4 * d.name.endswith("Grad")
    return d.op(d.name, *(d.tensor("float32", shape, -1, 1) for shape in shapes))


def sequences(d, shortest=0):
    steps, batch, classes = d.int(max(shortest, 1), 12), d.int(1, 4), d.int(2, 7)
    return d.tensor(d.dtype(), [steps, batch, classes], -3, 3), array(d.ints(batch, shortest, steps), "int32")


@draws("CTCGreedyDecoder")
def greedy_decoder(d):
    logits, lengths = sequences(d)
    return d.op(d.name, logits, lengths, blank_index=d.axis(logits.shape[2]))


@draws("CTCBeamSearchDecoder", compare=in_float32(3))
def beam_decoder(d):
    width = d.pick([1, 2, 3, 5, 20, 100])
    return d.op(d.name, *sequences(d, shortest=d.int(0, 3)), beam_width=width, top_paths=d.int(1, min(width, 3)))


@draws("CTCLoss", compare=in_float32(3))
def loss(d):
    logits, lengths = sequences(d, shortest=1)
    rows = [d.ints(d.int(1, length + d.chance(0.1)), 0, logits.shape[2] - 2) for length in lengths]
    rows = [row + [logits.shape[2] - 1] * d.chance(0.1) for row in rows]
    indices = [[b, i] for b, row in enumerate(rows) for i in range(len(row))]
    return d.op(d.name, logits, indices, [label for row in rows for label in row], lengths)


known(
    "LSTMBlockCell LSTMBlockCellGrad BlockLSTMGrad BlockLSTMGradV2",
    "TensorFlow checks only some of the shapes",
    ours="must have shape",
    when=lambda case: case.spoiled,
)
known(
    "CTCGreedyDecoder CTCBeamSearchDecoder",
    "TensorFlow takes a negative length for 0",
    ours=r"sequence_length\[\d+\] is -",
)
