"""Holds `tf.contrib` to what TensorFlow 1.15.5 gave: see contrib_programs.py."""

import json

import numpy as np
import pytest

import headrace as tf
from tests.legacy import contrib_programs
from tests.peers.run_programs import programs_in, run

PROGRAMS = programs_in(contrib_programs.__file__)


def compare(ours, theirs, where):
    if isinstance(theirs, dict):
        assert sorted(ours) == sorted(theirs), where
        for key in theirs:
            compare(ours[key], theirs[key], f"{where}[{key!r}]")
    elif isinstance(theirs, list) and not all(isinstance(item, str) for item in theirs):
        assert len(ours) == len(theirs), where
        for place, item in enumerate(theirs):
            compare(ours[place], item, f"{where}[{place}]")
    else:
        assert ours == (pytest.approx(theirs, rel=1e-4, abs=1e-5) if isinstance(theirs, float) else theirs), where


@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name):
    compare(run(PROGRAMS[name], tf), json.loads(contrib_programs.ANSWERS.read_text())[name], name)


def test_arg_scope_refuses_what_it_cannot_reach():
    slim = tf.contrib.slim
    with (
        pytest.raises(ValueError, match="is not decorated with @add_arg_scope"),
        slim.arg_scope([tf.nn.relu], name="x"),
    ):
        pass
    with pytest.raises(KeyError), slim.arg_scope([slim.conv2d], stride=2):
        raise KeyError
    assert slim.current_arg_scope() == {}


@pytest.mark.usefixtures("session")
def test_a_layer_says_which_size_it_needs():
    with pytest.raises(ValueError, match=r"layer top needs to know axis 3 of 'x:0', which has shape \(1, 2, 2, \?\)"):
        tf.contrib.layers.conv2d(tf.placeholder(tf.float32, [1, 2, 2, None], "x"), 1, 1, scope="top")


def test_channels_first_on_the_cpu(session):
    slim, x = tf.contrib.slim, tf.constant(np.random.default_rng(0).random((2, 5, 6, 3), np.float32))

    def network(x, layout):
        spatial = [slim.conv2d, slim.conv2d_transpose, slim.separable_conv2d, slim.max_pool2d, slim.batch_norm]
        with tf.variable_scope("net", reuse=tf.AUTO_REUSE), slim.arg_scope(spatial, data_format=layout):
            x = slim.conv2d_transpose(slim.conv2d(x, 4, 3, normalizer_fn=slim.batch_norm), 2, [3, 2], 2)
            return slim.max_pool2d(slim.separable_conv2d(x, 3, 3), [2, 3])

    last, first = network(x, "NHWC"), network(tf.transpose(x, [0, 3, 1, 2]), "NCHW")
    session.run(tf.global_variables_initializer())
    np.testing.assert_allclose(first.eval().transpose(0, 2, 3, 1), last.eval(), atol=1e-5)


def test_lbfgs_moves_resource_variables_and_reports_each_step(session):
    x, steps = tf.Variable([3.0, 1.0], use_resource=True), []
    optimizer = tf.contrib.opt.ScipyOptimizerInterface(tf.reduce_sum(tf.square(x - [1, 2]) * [1, 10]))
    session.run(x.initializer)
    optimizer.minimize(step_callback=lambda point: steps.append(point.copy()))
    np.testing.assert_allclose([x.eval(), steps[-1]], [[1, 2], [1, 2]], atol=1e-4)


def test_slims_loop_stops_at_the_step_or_the_end_of_the_input(tmp_path):
    for steps, expected in [(3, 3), (100, 3 + 5)]:
        with tf.Graph().as_default():
            batches = tf.data.Dataset.range(11).apply(tf.contrib.data.batch_and_drop_remainder(2))
            w = tf.Variable(0.0, name="w")
            loss = w * tf.to_float(tf.count_nonzero(batches.make_one_shot_iterator().get_next() + 1))
            step = tf.contrib.slim.learning.create_train_op(loss, tf.train.GradientDescentOptimizer(0.5))
            tf.contrib.slim.learning.train(step, str(tmp_path), number_of_steps=steps)
        assert tf.train.latest_checkpoint(tmp_path).endswith(f"-{expected}")
        assert tf.train.load_variable(str(tmp_path), "w") == -expected
