import numpy as np
import pytest

import headrace as tf


def test_seeds_stops_and_unconnected_tensors(session):
    a, other = tf.constant([1.0, 2.0]), tf.constant(1.0)
    b = 2 * a
    y = a + b
    assert np.array(session.run(tf.gradients(y, [a, b], grad_ys=[[1.0, 10.0]]))).tolist() == [[3, 30], [1, 10]]
    assert np.array(session.run(tf.gradients(y, [a, b], stop_gradients=[b]))).tolist() == [[1, 1], [1, 1]]
    assert tf.gradients([y, tf.stop_gradient(other)], other) == tf.gradients(tf.cast(a, tf.int32), a) == [None]
    assert session.run(tf.gradients(y, other, unconnected_gradients="zero")) == [0]


@pytest.mark.usefixtures("session")
def test_an_op_without_a_gradient_is_named():
    x = tf.constant(1.0)
    with pytest.raises(LookupError, match="PreventGradient 'guard': it is disabled: not this way"):
        tf.gradients(tf.raw_ops.PreventGradient(input=x, message="not this way", name="guard"), x)


@pytest.mark.parametrize(
    ("function", "fault"),
    [(lambda x: tf.concat([x, x], 2**30), "out of range"), (lambda x: tf.svd(x)[0], "must have rank 2 or more")],
)
def test_a_rank_that_is_given_late_is_checked_before_the_gradient(function, fault):
    x = tf.placeholder(tf.float32)
    y = function(x)
    x.set_shape([2])
    with pytest.raises(ValueError, match=f"The gradient of .*{fault}"):
        tf.gradients(y, x)


def test_hessians(session):
    x = tf.constant([[1.0], [2.0]])
    (hessian,) = session.run(tf.hessians(x[0] * x[1] ** 3, x))
    assert hessian.shape == (2, 1, 2, 1)
    assert hessian.ravel().tolist() == [0, 12, 12, 12]


def test_custom_gradient_in_a_loop_and_with_variables(session):
    w = tf.Variable(3.0)

    @tf.custom_gradient
    def scaled(x):
        y = x * w
        return y, lambda dy, variables: (dy * y, [dy * 100 for _ in variables])

    x = tf.constant(1.0)
    y = tf.while_loop(lambda y: y < 5, scaled, [x])
    session.run(w.initializer)
    assert session.run([y, *tf.gradients(y, [x, w])]) == [9, 27, 1000]


def test_registered_gradients_and_overrides(session):
    @tf.RegisterGradient("TestOnlyPositive")
    def only_positive(op, dy):
        return dy * tf.cast(op.inputs[0] > 0, tf.float32)

    x = tf.constant([-1.4, 2.6])
    with session.graph.gradient_override_map({"Round": "Identity", "PyFunc": "TestOnlyPositive", "Exp": "Missing"}):
        rounded, called, broken = tf.round(x), tf.py_func(np.negative, [x], tf.float32), tf.exp(x)
    assert [session.run(tf.gradients(y, x)[0]).tolist() for y in [rounded, called]] == [[1, 1], [0, 1]]
    with pytest.raises(LookupError, match="'Missing'"):
        tf.gradients(broken, x)


@pytest.mark.usefixtures("session")
def test_a_wrong_custom_gradient_is_named():
    x = tf.constant([1.0, 2.0])
    with pytest.raises(ValueError, match=r"is float32\[2\], but its gradient is float32\[3\]"):
        tf.gradients(tf.custom_gradient(lambda x: (x, lambda _: tf.zeros([3])))(x), x)


@pytest.mark.parametrize("shape", [(1, 1, 3, 2), (1, 2), (2,), (3, 1), (1, 3, 1)])
@pytest.mark.parametrize("rows", [3, None])
def test_a_seed_is_fitted_to_its_tensor(session, shape, rows):
    x, seed = tf.placeholder(tf.float32, [rows, 2]), np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    (gradient,) = tf.gradients(x * 2, x, seed)
    np.testing.assert_array_equal(session.run(gradient, {x: np.ones([3, 2])}), (seed * np.full([3, 2], 2)).squeeze())


@pytest.mark.parametrize("shape", [(2, 3, 2), (3,), (2, 3)])
@pytest.mark.usefixtures("session")
def test_a_seed_that_cannot_fit_is_refused(shape):
    x = tf.ones([3, 2])
    with pytest.raises(ValueError, match="but its gradient is"):
        tf.gradients(x * 2, x, tf.ones(shape))


@pytest.mark.usefixtures("session")
def test_a_custom_gradient_cannot_overlook_a_resource_variable():
    w = tf.Variable(3.0, name="w", use_resource=True)
    with pytest.raises(TypeError, match=r"must take variables=.*w:0"):
        tf.custom_gradient(lambda x: (x * w, lambda dy: dy))(1.0)
