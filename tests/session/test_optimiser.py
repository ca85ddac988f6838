"""The plain path is the oracle for the optimised one."""

import subprocess
import sys

import numpy as np
import pytest

import headrace as tf
from tests.graphs import Builder


class RandomGraph:
    """Matrices, and ops on them that fuse, fold, merge, alias, overwrite, or have shapes that depend on data."""

    def __init__(self, seed):
        self.random, self.b, self.feeds = np.random.default_rng(seed), Builder(), {}
        self.sizes = self.random.choice([1, 2, 7, 16, 45, 130], 3)
        self.values = [self.source(self.pick(self.sizes), self.pick(self.sizes)) for _ in range(2)]
        for _ in range(40):
            recent = self.values[-1] if self.random.random() < 0.6 else self.pick(self.values)
            self.values.append(self.pick([self.unary, self.binary, self.binary, self.product, self.move])(*recent))

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def source(self, m, n, scale=1.0):
        value = self.random.uniform(-scale, scale, (m, n)).astype(np.float32)
        if self.random.random() < 0.5:
            return self.b.constant(value), m, n
        name = self.b.placeholder(f"in{len(self.feeds)}", shape=self.pick([None, [None, n], [m, n]]))
        self.feeds[name] = value
        return name, m, n

    def unary(self, x, m, n):
        return self.b.op(self.pick(["Relu", "Relu6", "Tanh", "Neg", "Sigmoid", "Identity", "Softmax"]), x), m, n

    def binary(self, x, m, n):
        fitting = [(y, p, q) for y, p, q in self.values if (p == m or 1 in (p, m)) and (q == n or 1 in (q, n))]
        y, p, q = (
            self.pick(fitting) if self.random.random() < 0.5 else self.source(self.pick([1, m]), self.pick([1, n]))
        )
        op = self.pick(["Add", "Sub", "Mul", "Maximum", "Minimum"])
        operands = [x, self.b.op("Sin", y) if op == "Mul" and self.random.random() < 0.5 else y]
        return self.b.op(op, *operands[:: self.pick([1, -1])]), max(m, p), max(n, q)

    def product(self, x, m, n):
        w, _, columns = self.source(n, self.pick(self.sizes), scale=n**-0.5)
        return self.b.op("MatMul", x, w), m, columns

    def move(self, x, m, n):
        b, choice = self.b, self.random.integers(6)
        if choice == 0:
            return b.op("Transpose", x, [1, 0]), n, m
        if choice == 1:
            return b.op("Reshape", x, b.op("ReverseV2", b.op("Shape", x), [0])), n, m
        if choice == 2:
            dims = b.placeholder(f"in{len(self.feeds)}", tf.int32, [2])
            self.feeds[dims] = [n, m]
            return b.op("Reshape", x, dims), n, m
        if choice == 3:
            return b.op("Slice", x, [int(m) - 1, 0], [1, -1]), 1, n
        if choice == 4:
            return b.op("Mean", x, 1, keep_dims=True), m, 1
        return b.op("Split", 0, b.op("ConcatV2", b.op("Neg", x), x, 0), num_split=2)[:-1] + "1", m, n


@pytest.mark.parametrize("seed", range(300))
def test_random_graphs_agree_on_both_paths(seed, monkeypatch):
    graph = RandomGraph(seed)
    fetches = [graph.values[-1][0]] + [graph.pick(graph.values)[0] for _ in range(seed % 4)]
    optimised = graph.b.session(intra_op_parallelism_threads=3)
    one_thread = graph.b.session(intra_op_parallelism_threads=1).run(fetches, graph.feeds)
    monkeypatch.setenv("HEADRACE_OPTIMIZE", "0")
    expected = graph.b.session().run(fetches, graph.feeds)
    for _ in range(2):
        # Neither fusing nor threading changes the order of any arithmetic.
        for results in [optimised.run(fetches, graph.feeds), one_thread]:
            for result, wanted in zip(results, expected, strict=True):
                np.testing.assert_array_equal(result, wanted, strict=True)


def test_a_layer_is_one_step(b, steps_of):
    x, ones = b.placeholder("x", shape=[None, 8, 8, 4]), np.ones(4, np.float32)
    w = b.op("Transpose", b.op("Identity", np.ones((4, 4, 3, 3), np.float32)), [2, 3, 0, 1])
    y = b.op("Conv2D", x, w, strides=[1, 1, 1, 1], padding="SAME")
    y = b.op("Relu6", b.op("FusedBatchNorm", y, ones, ones, ones, ones, is_training=False))
    y = b.op("Reshape", y, b.op("Shape", x))
    y = b.op("Add", b.op("Exp", y), b.op("Exp", y))
    assert steps_of(b.graph_def, [y]) == ["Conv2D+Sub+Mul+BiasAdd+Relu6", "Exp+Add"]


@pytest.mark.parametrize("crops", [[[0, 1], [0, 0]], [[3, 0], [5, 1]]])
@pytest.mark.parametrize(("op", "filters"), [("Conv2D", 5), ("DepthwiseConv2dNative", 1)])
def test_space_to_batch_becomes_a_dilation(b, op, filters, crops, steps_of, monkeypatch):
    random = np.random.default_rng(0)
    x = b.placeholder("x", shape=[None, 9, None, 4])
    y = b.op("SpaceToBatchND", x, [2, 4], [[2, 3], [4, 4]])
    y = b.op(op, y, random.random((3, 3, 4, filters), np.float32), strides=[1, 1, 1, 1], padding="VALID")
    y = b.op("BatchToSpaceND", y, [2, 4], crops)
    assert steps_of(b.graph_def, [y]) == ["_BlockDilatedConv"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not fit blocks of 4"):
        b.session().run(y, {x: random.random((2, 9, 13, 4))})
    feeds = {x: random.random((2, 9, 12, 4))}
    result = b.session().run(y, feeds)
    monkeypatch.setenv("HEADRACE_OPTIMIZE", "0")
    np.testing.assert_array_equal(result, b.session().run(y, feeds))


@pytest.mark.parametrize(("op", "filters"), [("Conv2D", 20), ("DepthwiseConv2dNative", 1)])
def test_a_fused_activation_keeps_nan(b, op, filters):
    x = b.placeholder("x")
    y = b.op(op, x, np.ones((1, 1, 20, filters), np.float32), strides=[1, 1, 1, 1], padding="SAME")
    y = b.op("Sqrt", b.op("Add", b.op("Relu6", y), x))
    image = np.full((1, 3, 7, 20), 3, np.float32)
    image[0, 1] = np.nan
    expected = np.sqrt(image + (6 if op == "Conv2D" else 3))
    np.testing.assert_array_equal(b.session().run(y, {x: image}), expected)


@pytest.mark.usefixtures("both_paths")
def test_a_chain_of_200000_nodes_needs_no_stack(b, tmp_path):
    y, one = b.placeholder("x"), b.constant(1.0)
    for i in range(200_000):
        y = b.op("Add", y, one) if i % 2 else b.op("Identity", y)
    b.graph_def.node.reverse()
    script = f"""if True:
        import threading, headrace as tf
        def main():
            tf.import_graph_def(tf.GraphDef.FromString(open("{b.save(tmp_path / "chain.pb")}", "rb").read()), name="")
            with tf.Session() as session:
                print(session.run("{y}", {{"x:0": 5}}))
        threading.stack_size(256 * 1024)
        threading.Thread(target=main).start()
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b"100005.0\n"
