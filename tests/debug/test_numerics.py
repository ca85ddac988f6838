"""The first NaN."""

import threading

import numpy as np
import pytest

import headrace as tf
from tests.distributed.clusters import on, servers

pytestmark = pytest.mark.usefixtures("graph")


def checked(fetches, feeds=None, **options):
    with tf.Session(**options) as session:
        session.run(tf.global_variables_initializer())
        with tf.debug.check_numerics():
            return session.run(fetches, feeds)


def failure(*arguments, **options):
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        checked(*arguments, **options)
    return caught.value.message


@pytest.mark.parametrize("gpus", ["0", "1"])
def test_it_names_the_first_node_its_line_and_its_ranges(gpus, monkeypatch):
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", gpus)
    x = tf.placeholder(tf.float32, [2, 2], "x")
    y = tf.sqrt(x - 1, name="root")
    lines = failure(tf.nn.relu(tf.log(y)) * 0, {x: [[5, 1], [0, -2]]}).splitlines()
    assert lines[:2] == [
        "Sqrt 'root': it made NaN of finite inputs: in 2 of the 4 numbers of its float32[2, 2], first at [1, 0]",
        "  input 'sub:0' is float32[2, 2], from -3 to 4, with 1 zero",
    ]
    assert lines[2].endswith(': y = tf.sqrt(x - 1, name="root")')
    assert len(lines) == 3


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float64, tf.complex64])
def test_each_float_type(dtype):
    x = tf.cast(tf.placeholder_with_default([1.0, 0.0], [2]), dtype)
    assert failure(tf.truediv(tf.ones_like(x), x, name="ratio")).startswith("RealDiv 'ratio': it made ")


def test_what_comes_in_is_taken_as_it_is():
    scores, missing = tf.placeholder(tf.float32, [2]), tf.placeholder(tf.float32, [2])
    best = tf.Variable(np.inf)
    masked = tf.nn.softmax(scores + tf.constant([0, -np.inf]))
    filled = tf.where(tf.is_nan(missing * 2), tf.zeros(2), missing)
    listed = tf.TensorArray(tf.float32, 1).write(0, -np.inf).read(0)
    results = checked([masked, filled, best.assign_sub(1.0), listed], {scores: [1, 2], missing: [np.nan, 3]})
    np.testing.assert_equal(results, [[1, 0], [0, 3], np.inf, -np.inf])
    assert "Softmax': it made NaN of infinite inputs" in failure(masked, {scores: [-np.inf, 0]})


def test_a_constant_that_would_be_folded():
    assert failure(tf.log(0.0)).startswith(
        "Log 'Log': it made inf of finite inputs\n  input 'Log/x:0' is float32[], which is 0"
    )


def test_in_a_gradient_inside_a_loop_and_no_variable_is_harmed():
    v = tf.Variable(3.0)
    total = tf.while_loop(lambda i, _: i < 4, lambda i, s: (i + 1, s + tf.sqrt(v - i)), [0.0, 0.0])[1]
    step = tf.train.GradientDescentOptimizer(0.1).minimize(total)
    with tf.Session() as session:
        session.run(v.initializer)
        with (
            tf.debug.check_numerics(),
            pytest.raises(tf.OpError, match=r"(?s)gradient of the node .*sqrt.*iteration 0"),
        ):
            session.run(step)
        assert session.run(v) == 3
        session.run(step)
        assert np.isinf(session.run(v))


@pytest.mark.parametrize("resource", [False, True])
def test_an_update_that_overflows(resource):
    v = tf.Variable([3e38, 1], use_resource=resource, name="v")
    message = failure(v.assign_add([3e38, 1], name="grow"))
    assert "'grow': it made inf" in message
    assert "input 'v:0' is float32[2], from 1 to 3e+38" in message


def test_a_healthy_run_gives_what_the_plain_path_gives(monkeypatch):
    tf.set_random_seed(0)
    x = tf.layers.batch_normalization(tf.layers.conv2d(tf.random_normal([2, 6, 6, 1]), 2, 3), training=True)
    outputs, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(3), tf.reshape(x, [2, 4, 8]), dtype=tf.float32)
    with tf.control_dependencies([tf.train.AdamOptimizer().minimize(tf.reduce_sum(outputs))]):
        weights = [tf.identity(v) for v in tf.trainable_variables()]
    monkeypatch.setenv("HEADRACE_OPTIMIZE", "0")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        np.testing.assert_equal(checked(weights), session.run(weights))


def test_it_holds_for_callables_and_only_in_its_block_and_thread():
    x = tf.placeholder(tf.float32, [])
    with tf.Session() as session:
        log, elsewhere = session.make_callable(tf.log(x), [x]), []
        with tf.debug.check_numerics():
            with tf.debug.check_numerics():
                assert log(1) == 0
            with pytest.raises(tf.OpError, match="made NaN"):
                log(-1)
            thread = threading.Thread(target=lambda: elsewhere.append(log(-1)))
            thread.start()
            thread.join()
        assert np.isnan([log(-1), *elsewhere]).tolist() == [True, True]


def test_a_loaded_model(tmp_path):
    x = tf.placeholder(tf.float32, [])
    with tf.Session() as session:
        tf.saved_model.simple_save(session, tmp_path / "model", {"x": x}, {"y": tf.log(x)})
    model = tf.load(tmp_path / "model")
    with tf.debug.check_numerics(), pytest.raises(tf.OpError, match="Log 'Log': it made NaN"):
        model(x=-1)


def test_on_another_task():
    x = tf.placeholder(tf.float32, [])
    with on("worker", 1):
        y = tf.log(x * 2)
    with servers(worker=2) as target:
        assert checked(y + 1, {x: 0.5}, target=target) == 1
        assert failure(y + 1, {x: -1}, target=target).startswith("/job:worker/task:1: Log 'Log': it made NaN")
