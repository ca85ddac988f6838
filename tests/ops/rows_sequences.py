"""Fused recurrent cells, and connectionist temporal classification, against their definitions."""

import collections
import itertools

import numpy as np

from tests.ops.table import HALF, Error, Row, rand, wide

# test_recurrent.py compares their gradients with those of unrolled cells.
ELSEWHERE = {"BlockLSTM", "BlockLSTMV2", "BlockLSTMGrad", "BlockLSTMGradV2"}
UNROLLED = "only cs and h have gradients, which test_recurrent.py checks"


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(inputs, forget_bias=1.0, cell_clip=3.0, use_peephole=False, order=(0, 1, 2, 3)):
    x, cs_prev, h_prev, w, wci, wcf, wco, b = map(wide, inputs)
    i, ci, f, o = np.array(np.split(np.hstack([x, h_prev]) @ w + b, 4, 1))[list(order)]
    i, f = sigmoid(i + use_peephole * wci * cs_prev), sigmoid(f + forget_bias + use_peephole * wcf * cs_prev)
    cs = np.tanh(ci) * i + f * cs_prev
    cs = np.clip(cs, -cell_clip, cell_clip) if cell_clip > 0 else cs
    o = sigmoid(o + use_peephole * wco * cs)
    return i, cs, f, o, np.tanh(ci), np.tanh(cs), o * np.tanh(cs)


def lstm_inputs(*steps, dtype=np.float32, batch=2, inputs=3, cells=5):
    shapes = [[*steps, batch, inputs], [batch, cells], [batch, cells], [inputs + cells, 4 * cells], *[[cells]] * 3]
    return [rand(*shape, dtype=dtype) for shape in [*shapes, [4 * cells]]]


def unrolled(inputs, **attrs):
    (xs, cs, h), steps = inputs[:3], []
    for x in xs:
        steps.append(lstm([x, cs, h, *inputs[3:]], **attrs))
        cs, h = steps[-1][1], steps[-1][6]
    return tuple(np.stack(steps, 1))


def lstm_cell_gradient(inputs, peephole):
    _, cs_prev, _, _, wci, wcf, wco, _, i, cs, f, o, ci, co, cs_grad, h_grad = map(wide, inputs)
    do = o * (1 - o) * h_grad * co
    dcs = (1 - co**2) * h_grad * o + cs_grad + peephole * do * wco
    di, df = i * (1 - i) * dcs * ci, f * (1 - f) * dcs * cs_prev
    sums = [peephole * product.sum(0) for product in (di * cs_prev, df * cs_prev, do * cs)]
    return dcs * f + peephole * (di * wci + df * wcf), np.hstack([di, (1 - ci**2) * dcs * i, df, do]), *sums


def cells():
    for attrs in [{}, {"use_peephole": True, "forget_bias": 0.5, "cell_clip": 0.75}]:
        inputs, peephole = lstm_inputs(), bool(attrs)
        yield Row("LSTMBlockCell", inputs, lstm(inputs, **attrs), sums=True, **attrs)
        inputs = inputs + [rand(2, 5) for _ in range(8)]
        yield Row("LSTMBlockCellGrad", inputs, lstm_cell_gradient(inputs, peephole), sums=True, use_peephole=peephole)
        inputs = lstm_inputs(4, batch=7, cells=19)
        yield Row(
            "BlockLSTM",
            [np.int64(4), *inputs],
            unrolled(inputs, **attrs),
            sums=True,
            no_gradient_check=UNROLLED,
            **attrs,
        )
    for dtype in [np.float32, HALF]:
        inputs = lstm_inputs(3, dtype=dtype)
        expected = unrolled(inputs, forget_bias=0, cell_clip=0, order=(0, 2, 1, 3))
        yield Row("BlockLSTMV2", [np.int64(3), *inputs], expected, sums=True, no_gradient_check=UNROLLED)
    yield Row("BlockLSTM", [np.int64(4), *lstm_inputs(3)], Error("but 'x' has 3 steps"))
    yield Row("LSTMBlockCell", [rand(2, 4), *lstm_inputs()[1:]], Error("'w' must have shape"))

    inputs = [rand(*shape) for shape in [[2, 3], [2, 4], [7, 8], [7, 4], [8], [4]]]
    x, h, w_ru, w_c, b_ru, b_c = map(wide, inputs)
    r, u = np.split(sigmoid(np.hstack([x, h]) @ w_ru + b_ru), 2, 1)
    c, dh = np.tanh(np.hstack([x, h * r]) @ w_c + b_c), rand(2, 4)
    yield Row("GRUBlockCell", inputs, (r, u, c, u * h + (1 - u) * c), sums=True)
    dc = dh * (1 - u) * (1 - c**2)
    by_c = dc @ w_c.T
    gates = np.hstack([by_c[:, 3:] * h * r * (1 - r), dh * (h - c) * u * (1 - u)])
    by_gates = gates @ w_ru.T
    grads = (by_gates + by_c)[:, :3], by_gates[:, 3:] + by_c[:, 3:] * r + dh * u, dc, gates
    yield Row("GRUBlockCellGrad", [*inputs, *np.float32([r, u, c]), dh], grads, sums=True)


def spellings(logits, merges=True):
    """The probability of each sequence of labels, summed over every path."""
    chances, totals = np.exp(wide(logits)), collections.Counter()
    chances /= chances.sum(1, keepdims=True)
    for path in itertools.product(range(logits.shape[1]), repeat=len(logits)):
        kept = [label for label, _ in itertools.groupby(path)] if merges else path
        totals[tuple(label for label in kept if label != logits.shape[1] - 1)] += chances[range(len(path)), path].prod()
    return totals


def sparse(sequences):
    indices = np.int64([[b, i] for b, labels in enumerate(sequences) for i in range(len(labels))]).reshape(-1, 2)
    values = np.int64([label for labels in sequences for label in labels])
    return indices, values, np.int64([len(sequences), max(map(len, sequences))])


def ctc():
    lengths, labels = [5, 3], [(1, 1, 0), (0,)]
    indices, values = sparse(labels)[0], np.int32(sparse(labels)[1])
    for dtype, merges in [(np.float32, True), (np.float64, False)]:
        logits = rand(5, 2, 3, dtype=dtype)
        loss = [-np.log(spellings(logits[:n, b], merges)[labels[b]]) for b, n in enumerate(lengths)]
        unlike = None if merges else "it adds logarithms in float32"
        inputs = [logits, indices, values, lengths]
        yield Row("CTCLoss", inputs, np.array(loss), ctc_merge_repeated=merges, gradient_order=1, unlike_tf=unlike)

    logits = rand(5, 2, 3)
    second = -np.log(spellings(logits[:3, 1])[0,])
    yield Row("CTCLoss", [logits, indices, values, [3, 3]], np.array([np.inf, second]))
    yield Row("CTCLoss", [logits, indices, values, [2, 3]], Error("has 3 labels, but only 2 steps"))
    skipping = {"ignore_longer_outputs_than_inputs": True, "gradient_order": 1}
    yield Row("CTCLoss", [logits, indices, values, [2, 3]], np.array([0, second]), **skipping)
    yield Row("CTCLoss", [logits, indices[::-1], values, lengths], Error("out of order"))
    yield Row("CTCLoss", [logits, indices, [2, 1, 0, 0], lengths], Error("must be below the blank"))

    best = [spellings(logits[:n, b]).most_common(2) for b, n in enumerate(lengths)]
    paths = [sparse([found[path][0] for found in best]) for path in range(2)]
    expected = *itertools.chain(*zip(*paths, strict=True)), np.log([[p for _, p in found] for found in best])
    yield Row("CTCBeamSearchDecoder", [logits, lengths], expected, beam_width=99, top_paths=2, merge_repeated=False)
    yield Row("CTCBeamSearchDecoder", [logits, [0, 0]], Error("has only 1"), beam_width=9, top_paths=2)

    clear, scores = (
        9 * np.eye(3, dtype=np.float32)[np.transpose([[0, 0, 2, 0, 1], [2, 1, 1, 0, 0]])],
        [[-45.0], [-27.0]],
    )
    yield Row("CTCBeamSearchDecoder", [clear, lengths], sparse([[0, 1], [1]]), beam_width=1, top_paths=1)
    yield Row("CTCGreedyDecoder", [clear, lengths], (*sparse([[0, 0, 1], [1]]), scores), merge_repeated=True)
    yield Row("CTCGreedyDecoder", [clear, lengths], (*sparse([[2, 1], [2, 1, 1]]), scores), blank_index=0)
    yield Row("CTCGreedyDecoder", [clear, [6, 1]], Error("but there are 5 steps"))


def rows():
    return [*cells(), *ctc()]
