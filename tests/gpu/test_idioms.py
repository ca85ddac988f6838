"""Layer norm and attention, which run whole on a GPU."""

import numpy as np
import pytest

import headrace as tf
from tests.gpu.helpers import session

pytestmark = pytest.mark.usefixtures("two_gpus")

RANDOM = np.random.default_rng(0)
SCALE, OFFSET = RANDOM.standard_normal((2, 12), np.float32)
DEVICE = {"HEADRACE_VIRTUAL_GPUS": "1"}


def check(y, feeds, monkeypatch, tolerance):
    result = session().run(y, feeds)
    monkeypatch.delenv("HEADRACE_VIRTUAL_GPUS")
    np.testing.assert_allclose(result, session().run(y, feeds), atol=tolerance)


def plain_norm(x, scale=SCALE):
    mean = tf.reduce_mean(x, -1, keepdims=True)
    return (x - mean) * tf.rsqrt(tf.reduce_mean(tf.square(x - mean), -1, keepdims=True) + 0.1) * scale + OFFSET


def norm_by_moments(x, axes=(2,)):
    return tf.nn.batch_normalization(x, *tf.nn.moments(x, axes, keep_dims=True), OFFSET, SCALE, 0.1)


@pytest.mark.parametrize(
    ("norm", "whole"),
    [
        (plain_norm, True),
        (norm_by_moments, True),
        (lambda x: norm_by_moments(x, [1]), False),
        (lambda x: plain_norm(x, 2.0), False),
        (lambda x: plain_norm(x) + tf.reduce_mean(x, -1, keepdims=True), False),
        (lambda x: tf.gradients(plain_norm(x) ** 2, x)[0], False),
    ],
)
def test_layer_norm(norm, whole, steps_of, monkeypatch):
    x = tf.placeholder(tf.float32, [None, 5, 12])
    y = norm(x)
    assert ("_LayerNorm" in steps_of(x.graph.as_graph_def(), [y], **DEVICE)) == whole
    assert "_LayerNorm" not in steps_of(x.graph.as_graph_def(), [y], without="idioms", **DEVICE)
    check(y, {x: RANDOM.standard_normal((3, 5, 12)) + 2}, monkeypatch, 1e-5)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("scaled", [lambda x: x, lambda x: 0.5 * x, lambda x: x / 3])
@pytest.mark.parametrize(
    "shapes",
    [
        [(2, 3, 5, 8), (2, 3, 7, 8), (2, 3, 7, 8), None],
        [(2, 3, 5, 8), (2, 1, 7, 8), (3, 7, 8), (2, 1, 1, 7)],
        [(3, 5, 8), (3, 7, 8), (3, 7, 8), (5, 7)],
        [(3, 1, 8), (1, 7, 8), (3, 7, 8), (2, 1, 5, 1)],
        [(3, 5, 8), (3, 0, 8), (3, 0, 8), ()],
    ],
)
def test_attention(shapes, scaled, turned, steps_of, monkeypatch):
    feeds = {tf.placeholder(tf.float32, shape): RANDOM.standard_normal(shape) for shape in shapes if shape is not None}
    q, k, v, *mask = feeds
    scores = scaled(tf.matmul(q, tf.matrix_transpose(k) + 0.5) if turned else tf.matmul(q, k, transpose_b=True))
    y = tf.matmul(tf.nn.softmax(mask[0] + scores if mask else scores), v)
    assert "_Attention" not in steps_of(y.graph.as_graph_def(), [y], **DEVICE)
    assert "_Attention" in steps_of(y.graph.as_graph_def(), [y], HEADRACE_GPU_PRECISION="float16", **DEVICE)
    monkeypatch.setenv("HEADRACE_GPU_PRECISION", "float16")
    check(y, feeds, monkeypatch, 1e-2)  # ten bits of each operand, in scores of up to ten
