"""What each pass does to a plan, and that none changes an answer."""

import re

import numpy as np
import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("session")

PASSES = ["simplify", "fold", "merge", "fuse", "repeat", "schedule", "plan", "tile", "winograd"]


def layer_norm(x):
    centred = x - tf.reduce_mean(x, -1, keepdims=True)
    return centred * tf.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + 1e-5)


def layer_norm_from_moments(x):
    mean, variance = tf.nn.moments(x, [x.shape.rank - 1], keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, None, None, 1e-5)


def spelled_softmax(x):
    powers = tf.exp(x - tf.reduce_max(x, -1, keepdims=True))
    return powers / tf.expand_dims(tf.reduce_sum(powers, -1), -1)


def gelu(x):
    return 0.5 * x * (1 + tf.tanh(0.8 * (x + 0.04 * x * x * x)))


def attention(q, k, v, mask=0.0):
    return tf.matmul(tf.nn.softmax(tf.matmul(q, k, transpose_b=True) * 0.2 + mask), v)


class LargeGraph:
    """Ops on tensors that are large enough to be tiled, along whose leading axes some ops can be cut and some not."""

    def __init__(self, seed):
        self.random, self.feeds = np.random.default_rng(seed), {}
        shape = self.pick([(301, 70), (3, 97, 80), (1, 5, 61, 72), (7, 3, 33, 33), (2, 1, 150, 75), (20000,)])
        self.values = [self.source(shape, constant=False)]
        for _ in range(14):
            x = self.values[-1] if self.random.random() < 0.7 else self.pick(self.values)
            make = self.pick([self.rows, self.binary, self.binary, self.reduce, self.move, self.product])
            self.values.append(make(x, x.shape.as_list()))

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def source(self, shape, constant=None):
        value = self.random.uniform(-1, 1, shape).astype(np.float32)
        if self.random.random() < 0.3 if constant is None else constant:
            return tf.constant(value)
        x = tf.placeholder(tf.float32, shape)
        self.feeds[x] = value
        return x

    def rows(self, x, _):
        return self.pick([layer_norm, layer_norm_from_moments, spelled_softmax, gelu, tf.nn.log_softmax, tf.nn.relu])(x)

    def binary(self, x, shape):
        part = [self.pick([1, size, size]) for size in shape[self.random.integers(len(shape)) :]]
        y = self.pick([self.source(part), *[y for y in self.values if y.shape == x.shape]])
        return self.pick([tf.add, tf.multiply, tf.maximum, lambda x, y: tf.where_v2(x > y, y, -x)])(x, y)

    def reduce(self, x, shape):
        axis = self.random.integers(len(shape))
        y = self.pick([tf.reduce_mean, tf.reduce_min])(x, axis, keepdims=True)
        return x - self.pick([y, tf.broadcast_to(y, shape), tf.reshape(tf.squeeze(y, [axis]), y.shape)])

    def move(self, x, shape):
        axis = self.random.integers(len(shape))
        order = [*range(axis), *axis + self.random.permutation(len(shape) - axis)]
        joined = tf.concat([x, -x], axis)
        merged = tf.reshape(tf.tanh(tf.reshape(x, [*shape[:axis], -1])), shape)
        return self.pick([tf.transpose(x, order), tf.split(joined, 2, axis)[1], merged, tf.reverse(x, [axis])])

    def product(self, x, shape):
        if len(shape) < 3:
            return tf.sin(x)
        if shape[-2] > 200:
            return tf.matmul(x, self.source([*shape[:-2], shape[-1], shape[-1]])) * 0.1 + x
        batch = [self.pick([1, size, size]) for size in shape[:-2]]
        k, v = (self.pick([x, self.source([*batch, *shape[-2:]])]) for _ in range(2))
        return attention(x, k, v, self.source([shape[-2]] * 2)) + self.pick([0.0, x, v])


@pytest.mark.parametrize("seed", range(160))
def test_large_random_graphs_have_the_plain_paths_bits(seed, monkeypatch):
    graph = LargeGraph(seed)
    fetches = [graph.values[-1]] + [graph.pick(graph.values) for _ in range(seed % 3)]
    if seed % 2:
        fetches += [grad for grad in tf.gradients(fetches[0], list(graph.feeds)) if grad is not None]
    sessions = [tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads)) for threads in (1, 3)]
    monkeypatch.setenv("HEADRACE_DISABLE", PASSES[seed // 2 % len(PASSES)])
    sessions.append(tf.Session())
    monkeypatch.setenv("HEADRACE_OPTIMIZE", "0")
    expected = tf.Session().run(fetches, graph.feeds)
    for session in sessions + sessions[:1]:
        for result, wanted in zip(session.run(fetches, graph.feeds), expected, strict=True):
            np.testing.assert_array_equal(result, wanted, strict=True)


@pytest.mark.parametrize("normalise", [layer_norm, layer_norm_from_moments, spelled_softmax])
@pytest.mark.parametrize("shape", [[128, 384], [1, 128, 384], [64, 3, 100]])
def test_a_normalisation_is_one_step_however_it_is_spelled(session, steps_of, normalise, shape):
    y = normalise(tf.placeholder(tf.float32, shape))
    assert len(steps_of(session.graph_def, [y])) == 1
    assert len(steps_of(session.graph_def, [y], without="tile")) > 2


def test_attention_is_one_step_although_its_values_are_made_in_between(session, steps_of):
    x, w = tf.placeholder(tf.float32, [1, 4, 256, 32]), np.ones([32, 32], np.float32)
    y = attention(x, x, tf.matmul(x, w))
    assert steps_of(session.graph_def, [y]) == ["_BatchProduct", "_BatchProduct+Mul+AddV2>Softmax>_BatchProduct"]


def test_long_attention_never_holds_its_scores(session, plan_of):
    """They would take 64 MiB."""
    x = tf.placeholder(tf.float32, [1, 1, 4096, 4])
    y = attention(x, x, x)
    assert re.search(r"an arena of [\d.]+ KiB", plan_of(session.graph_def, [y]))


def test_a_cheap_value_is_computed_again_by_each_reader(session, steps_of):
    x = tf.placeholder(tf.float32, [8])
    half = x * 0.5
    ys = [tf.sin(half), tf.cos(half) + x]
    assert steps_of(session.graph_def, ys) == ["Mul+Sin", "Mul+Cos+AddV2"]
    assert steps_of(session.graph_def, ys, without="repeat") == ["Mul", "Sin", "Cos+AddV2"]


def test_a_weights_gradient_is_taken_as_soon_as_it_can_be(session, steps_of):
    x = tf.placeholder(tf.float32, [2048, 32])
    weights = [tf.placeholder(tf.float32, [32, 32]) for _ in range(3)]
    biases = [tf.placeholder(tf.float32, [32]) for _ in range(3)]
    for w, bias in zip(weights, biases, strict=True):
        x = tf.nn.bias_add(tf.matmul(x, w), bias)
    grads = tf.gradients(x, biases, x)
    assert steps_of(session.graph_def, grads)[3:] == ["BiasAddGrad", "MatMul"] * 2 + ["BiasAddGrad"]
    assert steps_of(session.graph_def, grads, without="schedule")[3:] == ["MatMul"] * 2 + ["BiasAddGrad"] * 3


@pytest.mark.parametrize(
    ("without", "expected"),
    [
        ("", ["Exp+Square+AddV2+AddV2"]),
        ("simplify", ["Exp+Pow+AddV2+AddV2"]),
        ("fold", ["Sqrt", "Exp+Square+AddV2+AddV2"]),
        ("merge", ["Exp+Square+Exp+AddV2+AddV2"]),
        ("fuse, simplify", ["Exp", "Pow", "AddV2", "AddV2"]),
    ],
)
def test_a_pass_can_be_switched_off(session, steps_of, without, expected):
    x = tf.placeholder(tf.float32, [2, 40])
    y = tf.exp(x) ** 2 + tf.exp(x) + tf.sqrt(np.ones(40, np.float32))
    assert steps_of(session.graph_def, [y], without) == expected


def test_an_unknown_pass_is_an_error(monkeypatch):
    monkeypatch.setenv("HEADRACE_DISABLE", "fuse,tiles")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"names 'tiles', but the passes are simplify, fold"):
        tf.Session().run(tf.constant(1))
