"""The global step, learning-rate schedules and moving averages."""

import math

import numpy as np
import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("session")  # for its fresh default graph


def test_the_global_step():
    assert tf.train.get_global_step() is None
    with tf.name_scope("somewhere"):
        step = tf.train.get_or_create_global_step()
    assert (step.name, step.dtype, step.trainable) == ("global_step:0", tf.int64, False)
    assert tf.train.get_or_create_global_step() is step
    with pytest.raises(ValueError, match="already exists"):
        tf.train.create_global_step()
    with pytest.raises(TypeError, match="scalar integer"):
        tf.train.assert_global_step(tf.constant(1.0))
    session = tf.Session()
    session.run(step.assign(7))
    assert tf.train.global_step(session, step) == 7


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("exponential_decay", [10, 0.25], {0: 2, 5: 1, 20: 0.125}),
        ("exponential_decay", [10, 0.25, True], {9: 2, 10: 0.5}),
        ("natural_exp_decay", [10, 0.5], {0: 2, 20: 2 / math.e}),
        ("inverse_time_decay", [10, 0.5], {0: 2, 5: 1.6}),
        ("inverse_time_decay", [10, 0.5, True], {9: 2, 29: 1}),
        ("polynomial_decay", [10, 1, 2], {0: 2, 5: 1.25, 10: 1, 99: 1}),
        ("polynomial_decay", [10, 1, 1, True], {0: 2, 10: 1, 15: 1.25}),
        ("cosine_decay", [10, 0.25], {0: 2, 5: 1.25, 10: 0.5, 99: 0.5}),
        ("cosine_decay_restarts", [10, 2, 0.5], {0: 2, 5: 1, 10: 1, 20: 0.5, 50: 0.25}),
        ("cosine_decay_restarts", [10, 1], {5: 1, 10: 2, 25: 1}),
        ("linear_cosine_decay", [10], {0: 2.002, 5: 0.502, 99: 0.002}),
    ],
)
def test_schedules(name, arguments, expected):
    step = tf.placeholder(tf.int64, [])
    rate = getattr(tf.train, name)(2.0, step, *arguments)
    assert (rate.dtype, rate.shape) == (tf.float32, [])
    np.testing.assert_allclose([tf.Session().run(rate, {step: at}) for at in expected], [*expected.values()], 1e-6)
    with pytest.raises(ValueError, match="global_step is required"):
        getattr(tf.train, name)(2.0, None, *arguments)


def test_piecewise_constant():
    step = tf.placeholder(tf.int64, [])
    rate = tf.train.piecewise_constant(step, [10, 20], [1.0, 0.5, 0.25])
    assert [tf.Session().run(rate, {step: at}) for at in [0, 10, 11, 20, 21]] == [1, 1, 0.5, 0.5, 0.25]
    with pytest.raises(ValueError, match="1 less"):
        tf.train.piecewise_constant(step, [10], [1.0])
    with pytest.raises(ValueError, match="same dtype"):
        tf.train.piecewise_constant(step, [0.5], [1.0, 2.0])


@pytest.mark.parametrize(("options", "expected"), [({}, [7, 3]), ({"zero_debias": True}, [7, 12])])
@pytest.mark.parametrize("resource", [False, True])
def test_the_average_of_a_variable_and_of_a_tensor(options, expected, resource):
    w = tf.Variable(8.0, use_resource=resource)
    sources, average = [w, w * 3], tf.train.ExponentialMovingAverage(0.75, **options)
    update = average.apply(sources)
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    session.run(w.assign(4.0))
    session.run(update)
    assert session.run([average.average(source) for source in sources]) == expected
    assert tf.moving_average_variables() == [w]


def test_early_updates_decay_faster():
    x, average = tf.constant(10.0), tf.train.ExponentialMovingAverage(0.99, num_updates=tf.constant(8))
    update = average.apply([x])
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    session.run(update)
    assert session.run(average.average(x)) == 5


def test_an_average_is_updated_only_in_its_branch():
    x, training = tf.placeholder(tf.float32, [1]), tf.placeholder(tf.bool, [])
    average = tf.train.ExponentialMovingAverage(0.5)

    def updated():
        with tf.control_dependencies([average.apply([x])]):
            return tf.identity(x)

    y = tf.cond(training, updated, lambda: average.average(x))
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    assert [session.run(y, {x: [8], training: flag})[0] for flag in [False, True, False, False]] == [0, 8, 4, 4]


def test_variables_to_restore():
    w, step = tf.Variable(1.0, name="w"), tf.train.create_global_step()
    average = tf.train.ExponentialMovingAverage(0.5)
    expected = {"w/ExponentialMovingAverage": w, "global_step": step}
    assert average.variables_to_restore() == expected
    assert average.average(w) is None
    average.apply()
    assert average.variables_to_restore() == expected
    with pytest.raises(TypeError, match="Only floats"):
        average.apply([step])
