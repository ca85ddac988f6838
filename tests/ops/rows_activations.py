"""The gradients of biases and activations, and the losses."""

import numpy as np

from tests.ops.table import HALF, INF, Error, Row, rand, wide

SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
SLOPES = {
    "ReluGrad": lambda x: x > 0,
    "Relu6Grad": lambda x: (x > 0) & (x < 6),
    "LeakyReluGrad": lambda x: np.where(x > 0, 1, np.float32(0.2)),
    "EluGrad": lambda y: np.where(y < 0, y + 1, 1),
    "SeluGrad": lambda y: np.where(y < 0, y + SELU_SCALE * SELU_ALPHA, SELU_SCALE),
    "SoftplusGrad": lambda x: 1 / (1 + np.exp(-x)),
    "SoftsignGrad": lambda x: (1 + np.abs(x)) ** -2,
}


def slope_rows():
    for op, slope in SLOPES.items():
        for dtype in [np.float32, np.float64, HALF]:
            dy, x = rand(3, 7, dtype=dtype), (4 * rand(3, 7)).astype(dtype)
            yield Row(op, [dy, x], wide(dy) * slope(wide(x)), sums=True)
        yield Row(op, [rand(2, 3), rand(3)], Error("must have one shape"))
    yield Row("ReluGrad", [[5, 5, 5], [-1, 0, 1]], [0, 0, 5])
    yield Row("Relu6Grad", [[5, 5, 5, 5], [0, 1, 6, 7]], [0, 5, 0, 0])
    yield Row("LeakyReluGrad", [[2.0, 2.0], [-1.0, 1.0]], [-6.0, 2.0], alpha=-3.0)


def bias_rows():
    for shape in [(70, 3), (2, 3, 4, 5), (0, 3), (1, 1)]:
        dy = rand(*shape)
        yield Row("BiasAddGrad", [dy], wide(dy).sum(tuple(range(dy.ndim - 1))), sums=True)
    dy = rand(2, 3, 4, 5)
    yield Row("BiasAddGrad", [dy], wide(dy).sum((0, 2, 3)), sums=True, data_format="NCHW")
    yield Row("BiasAddGrad", [rand(3)], Error("rank 2 or more"))


def cross_entropy(logits, labels):
    logits, labels = np.broadcast_arrays(wide(logits), wide(labels))
    logarithm = logits - np.logaddexp.reduce(logits, 1, keepdims=True)
    return -(labels * logarithm).sum(1), np.exp(logarithm) - labels


def dense_row(logits, labels):
    """The op's gradient takes the labels to add up to 1, so they must stay as they are."""
    inputs = [logits, labels]
    return Row("SoftmaxCrossEntropyWithLogits", inputs, cross_entropy(logits, labels), sums=True, gradient_at=inputs)


def loss_rows():
    dense, sparse = "SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"
    for dtype, rows, classes in [(np.float32, 5, 3), (np.float64, 2, 37), (HALF, 3, 4), (np.float32, 0, 3)]:
        logits, picks = rand(rows, classes, dtype=dtype), np.arange(rows) * 2 % classes
        # Halves and quarters add up to exactly 1 in any type.
        labels = (np.eye(classes)[picks] * 0.75 + np.eye(classes)[picks - 1] * 0.25).astype(dtype)
        yield dense_row(logits, labels)
        for index in [np.int32, np.int64]:
            yield Row(sparse, [logits, picks.astype(index)], cross_entropy(logits, np.eye(classes)[picks]), sums=True)
    logits, labels = rand(4, 2), np.float32([[0.25, 0.75]])
    yield dense_row(logits, labels)
    yield dense_row(logits[:1, :1], labels)
    huge = np.float32([[1e4, -1e4, 0]])
    yield dense_row(huge, np.float32([[0, 1, 0]]))
    yield Row(sparse, [huge, [1]], ([2e4], [[1.0, -1.0, 0.0]]))
    yield Row(sparse, [[[-INF, 3.0]], [1]], ([0.0], [[0.0, 0.0]]))
    yield Row(dense, [logits, rand(4, 3)], Error("broadcast"))
    yield Row(dense, [rand(2), rand(2)], Error("do not broadcast"))
    for label in [-1, 2]:
        yield Row(sparse, [logits, [0, 1, label, 0]], Error(rf"labels\[2\] is {label}, which is not in \[0, 2\)"))
    yield Row(sparse, [rand(1, 0), [0]], Error("is not in"))
    yield Row(sparse, [logits, [0, 1]], Error("one for each row"))
    for x in [rand(3, 50), rand(dtype=np.float64), rand(0), rand(4, dtype=HALF)]:
        yield Row("L2Loss", [x], np.sum(wide(x) ** 2) / 2)


def rows():
    for family in [slope_rows, bias_rows, loss_rows]:
        yield from family()
