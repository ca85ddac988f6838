"""Gradients that recompute activations: they are the ordinary ones, bit for bit."""

import numpy as np
import pytest

import headrace as tf
from tests.graph.networks import NETWORKS, data, dense, stack, tangle
from tests.graphs import Builder

pytestmark = pytest.mark.usefixtures("both_paths")


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as made:
        tf.set_random_seed(1)
        yield made


def run(fetches, feeds=None):
    """In a new session, so that variables and random ops start afresh."""
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches, feeds)


def both(loss, xs=None, **options):
    xs = xs or tf.trainable_variables()
    return [tf.gradients(loss, xs, recompute=recompute, **options) for recompute in (False, True)]


def assert_same(kept, recomputed, feeds):
    """Also that they are of one kind: dense, sparse or None."""
    assert list(map(type, kept)) == list(map(type, recomputed))
    expected, got = (tf.nest.flatten(run([g for g in grads if g is not None], feeds)) for grads in (kept, recomputed))
    assert any(part.any() for part in expected)
    for wanted, part in zip(expected, got, strict=True):
        assert np.isfinite(wanted).all()
        np.testing.assert_array_equal(part, wanted, strict=True)


def replicas(graph, *kinds):
    return [op for op in graph.get_operations() if "/recompute/" in op.name and op.type in kinds]


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_have_the_same_gradients(name, graph):
    loss, feeds = NETWORKS[name]()
    assert_same(*both(loss), feeds)
    assert replicas(graph, "MatMul", "Conv2D")
    assert bool(replicas(graph, "If")) == (name == "switched")


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_have_the_same_gradients(seed):
    loss, feeds = tangle(seed)
    assert_same(*both(loss, [*tf.trainable_variables(), next(iter(feeds))]), feeds)


def test_each_run_replays_its_own_dropout(session):
    loss, feeds = NETWORKS["dropout"]()
    fetches = [grads[0] for grads in both(loss)]
    session.run(tf.global_variables_initializer())
    first, second = (session.run(fetches, feeds) for _ in range(2))
    assert np.array_equal(*first)
    assert np.array_equal(*second)
    assert not np.array_equal(first[0], second[0])


@pytest.mark.parametrize("name", ["GradientDescent", "Momentum", "Adagrad", "Adadelta", "RMSProp", "Adam", "Ftrl"])
@pytest.mark.parametrize("network", ["switched", "unrolled"])
def test_training_takes_the_same_steps(name, network):
    def trained(recompute):
        with tf.Graph().as_default() as graph, tf.Session() as session:
            tf.set_random_seed(1)
            loss, feeds = NETWORKS[network](layers=6)
            optimizer = getattr(tf.train, name + "Optimizer")(*[0.01, 0.9][: 1 + (name == "Momentum")])
            step = optimizer.minimize(loss, recompute=recompute)
            assert bool(replicas(graph, "MatMul", "Conv2D")) == recompute
            session.run(tf.global_variables_initializer())
            return [session.run([loss, step], feeds)[0] for _ in range(3)] + session.run(tf.global_variables())

    for got, wanted in zip(trained(True), trained(False), strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_a_subclass_need_not_know_the_argument():
    class Old(tf.train.GradientDescentOptimizer):
        def compute_gradients(self, loss, **options):
            assert "recompute" not in options
            return super().compute_gradients(loss, **options)

    w = tf.Variable(3.0)
    assert run([Old(1).minimize(w * w), w])[1] == -3


def test_effects_happen_once():
    calls, count = [], tf.Variable(0)

    def layer(x):
        noted = tf.py_func(lambda h: calls.append(h) or h, [tf.stop_gradient(x)], tf.float32, stateful=False)
        with tf.control_dependencies([tf.assign_add(count, 1)]):
            x = x * tf.reshape(noted, tf.shape(x)) + 1
        return dense(x)

    loss, feeds = stack(layer, 4, 8)
    kept, recomputed = both(loss, tf.trainable_variables()[1:])
    assert run([recomputed, count], feeds)[1] == len(calls) == 12
    assert_same(kept, recomputed, feeds)


@pytest.mark.parametrize("use_resource", [False, True])
def test_variables_are_read_as_the_forward_pass_read_them(use_resource):
    """One variable serves all layers, and is changed after each."""
    start = np.random.default_rng(0).normal(0, 0.4, (8, 8)).astype("f")
    x, feeds = data(4, 8)
    w, changing, fixed = tf.Variable(start, use_resource=use_resource), x, x
    for i in range(12):
        with tf.control_dependencies([changing]):
            changing = tf.tanh(changing @ w)
        fixed = tf.tanh(fixed @ (start * (-1) ** i))
        with tf.control_dependencies([changing]), tf.control_dependencies([w.assign(start * -((-1) ** i))]):
            changing = tf.identity(changing)
    got, wanted = run(tf.gradients(changing, x, recompute=True) + tf.gradients(fixed, x), feeds)
    np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-7)


def hidden_layers():
    x, feeds = data(4, 8)
    hidden = [x]
    for _ in range(12):
        hidden.append(dense(hidden[-1]))
    return hidden, feeds


def test_any_activation_can_be_fed():
    hidden, feeds = hidden_layers()
    kept, recomputed = both(hidden[-1])
    for i in range(1, 8):
        assert_same(kept[2 * i :], recomputed[2 * i :], {hidden[i]: feeds[hidden[0]]})


def test_behind_an_unknown_op():
    b = Builder()
    b.op("Neg", b.op("NoSuchOp", name="source"), name="x", T=tf.float32)
    source, x = tf.import_graph_def(b.graph_def, return_elements=["source:0", "x:0"])
    x = tf.reshape(x, [-1, 8])
    for _ in range(12):
        x = dense(x)
    assert_same(*both(x), {source: np.ones((4, 8), "f")})


def test_a_gradient_needs_no_more_than_it_did():
    x, feeds = data(4, 8)
    other, unfed = tf.Variable(1.0), tf.placeholder(tf.float32, [])
    for _ in range(12):
        x = dense(x)
    assert_same(*(grads[1:] for grads in both(tf.reduce_sum(x) + other * unfed)), feeds)


def test_seeds_stops_and_activations_as_sources():
    hidden, feeds = hidden_layers()
    xs = [*hidden, *tf.trainable_variables()]
    assert_same(*both([hidden[-1], hidden[7]], xs, grad_ys=[hidden[4], None], stop_gradients=hidden[2]), feeds)


@pytest.mark.parametrize("again", [False, True])
def test_second_derivatives(again):
    hidden, feeds = hidden_layers()
    xs = [*hidden[:-1], *tf.trainable_variables()]
    kept, recomputed = (tf.reduce_sum(tf.square(grads[0])) for grads in both(hidden[-1], [hidden[0]]))
    seconds = run([tf.gradients(kept, xs), tf.gradients(recomputed, xs, recompute=again)], feeds)
    for wanted, got in zip(*seconds, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-6)


def test_inside_a_loop(graph):
    x, feeds = data(4, 8)
    weights = [tf.get_variable(f"w{i}", [8, 8]) for i in range(12)]

    def descend(recompute):
        def step(h):
            y = h
            for w in weights:
                y = tf.tanh(y @ w)
            return h - tf.gradients(y, h, recompute=recompute)[0]

        return [tf.while_loop(lambda _: True, step, [x], maximum_iterations=3)]

    assert_same(descend(False), descend(True), feeds)
    assert replicas(graph, "MatMul")


@pytest.mark.parametrize("on_the_way", [False, True])
def test_old_control_flow(on_the_way, graph):
    b = Builder()
    b.op("Switch", b.placeholder("x"), b.placeholder("flag", tf.bool), name="switch")
    b.op("Merge", b.op("Sin", "switch:0"), b.op("Cos", "switch:1"), name="merge")
    flag = tf.placeholder(tf.bool, [])

    def branched(x):
        (y,) = tf.import_graph_def(b.graph_def, {"x": x, "flag": flag}, ["merge:0"])
        return tf.ensure_shape(y, x.shape)

    loss, feeds = stack(lambda x: dense(branched(x) if on_the_way else x), 4, 8)
    assert_same(*([branched(grad) for grad in grads[2:]] for grads in both(loss)), feeds | {flag: True})
    assert bool(replicas(graph, "MatMul")) != on_the_way


@pytest.mark.parametrize("name", NETWORKS)
def test_an_export_gives_the_same_gradients(name, graph):
    loss, feeds = NETWORKS[name]()
    names = [[tf.convert_to_tensor(grad).name for grad in grads] for grads in both(loss)]
    init = tf.global_variables_initializer()
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph.as_graph_def(), name="")
        session.run(init.name)
        for wanted, got in zip(*session.run(names, {x.name: value for x, value in feeds.items()}), strict=True):
            np.testing.assert_array_equal(got, wanted)
