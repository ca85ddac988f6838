"""Gradients through loops, branches and lists, to the third order, against finite differences."""

import numpy as np
import pytest

import headrace as tf
from tests.graph.flows import (
    X,
    array_ops,
    as_long_as_it_takes,
    branches_in_a_loop,
    growing,
    loop,
    loops_in_branches,
    nested_branches,
    nested_loops,
    no_iterations,
    repeat,
    scan_of_maps,
    sparse_rows,
    variables_that_swap,
)


@pytest.mark.parametrize("rows", [3, None])
@pytest.mark.parametrize(
    "function",
    [
        *[loop, no_iterations, nested_loops, branches_in_a_loop, loops_in_branches, nested_branches],
        *[as_long_as_it_takes, variables_that_swap, growing, scan_of_maps, sparse_rows, array_ops],
    ],
)
def test_against_finite_differences(session, function, rows):
    x, random = tf.placeholder(tf.float64, [rows, 2]), np.random.default_rng(0)
    y = tf.reduce_sum(tf.sin(function(x)))
    for _ in range(3 if rows else 2):
        direction, step = random.standard_normal(X.shape), 1e-6
        slope = tf.reduce_sum(tf.convert_to_tensor(tf.gradients(y, x)[0]) * direction)
        above, below = (session.run(y, {x: X + sign * step * direction}) for sign in [1, -1])
        assert session.run(slope, {x: X}) == pytest.approx((above - below) / (2 * step), rel=1e-6)
        y = slope


def test_embedding_gradients_stay_sparse(session):
    x = tf.constant(X)
    (grad,) = tf.gradients(sparse_rows(x), x)
    assert isinstance(grad, tf.IndexedSlices)
    assert sorted(session.run(grad).indices) == [0, 0, 0, 0, 1, 1, 1, 2, 2, 2]


def test_the_backward_pass_sees_the_forward_pass_and_does_not_repeat_it(session):
    x, draws = tf.constant(1.0), []

    def draw():
        draws.append(len(draws) + 2)
        return np.float32(draws[-1])

    y = repeat(3, lambda _, y: y * tf.reshape(tf.py_func(draw, [], tf.float32), []), x)
    assert session.run([y, tf.gradients(y, x)[0]]) == [24, 24]
    assert draws == [2, 3, 4]


@pytest.mark.parametrize("resource", [False, True])
def test_variables_get_gradients_and_unused_ones_get_none(session, resource):
    w, unused = (tf.Variable(2.0, use_resource=resource) for _ in range(2))
    y, _ = tf.while_loop(lambda y, _: y < 5, lambda y, z: (y * w, z + unused), [1.0, 0.0])
    grads = tf.gradients(y, [w, unused])
    session.run(tf.global_variables_initializer())
    assert (session.run(grads[0]), grads[1]) == (12, None)


def test_a_gradient_inside_a_loop_can_be_differentiated(session):
    rate = tf.constant(0.1)
    y = repeat(2, lambda _, x: x - rate * tf.gradients(x * x, x)[0], 1.0)  # (1 - 2 rate) squared
    assert session.run([y, tf.gradients(y, rate)[0]]) == pytest.approx([0.64, -3.2])


def test_a_loop_can_be_differentiated_after_it_has_run(session):
    x = tf.constant(2.0)
    y = repeat(2, lambda _, y: y * x, x)
    assert [session.run(y), session.run(tf.gradients(y, x)[0]), session.run(y)] == [8, 12, 8]
    assert tf.gradients(tf.while_loop(lambda y: y < 9, lambda y: y * x, [x], back_prop=False), x) == [None]
