"""Checks examples/block_sparse.cc against NumPy and finite differences."""

import numpy as np
import pytest

import headrace as tf

GRID, BLOCK = (3, 4), (2, 5)
PLACES = np.int32([[0, 1], [2, 3], [1, 1], [2, 0], [0, 1]])  # one is there twice, and a column has none


def dense(x, blocks):
    whole = np.zeros((GRID[0], BLOCK[0], GRID[1], BLOCK[1]))
    for (row, column), block in zip(PLACES, blocks, strict=True):
        whole[row, :, column] += block
    return x @ whole.reshape(x.shape[1], -1)


def differences(function, at):
    steps = np.eye(at.size).reshape(-1, *at.shape) * 1e-5
    return np.reshape([(function(at + step) - function(at - step)) / 2e-5 for step in steps], at.shape)


def main(path):
    multiply = tf.load_op_library(path).block_sparse_mat_mul
    random, session = np.random.default_rng(0), tf.Session()
    x0, w0 = random.normal(size=(7, 6)), random.normal(size=(len(PLACES), *BLOCK))
    for x_shape, w_shape in [(x0.shape, w0.shape), (None, None)]:
        x, w = tf.placeholder(tf.float32, x_shape), tf.placeholder(tf.float32, w_shape)
        y = multiply(x, w, PLACES, grid=GRID)
        assert y.shape.as_list() == ([7, 20] if x_shape else [None, None])
        value, (dx, dw) = session.run([y, tf.gradients(tf.sin(y), [x, w])], {x: x0, w: w0})
        np.testing.assert_allclose(value, dense(x0, w0), atol=1e-5)
        np.testing.assert_allclose(dx, differences(lambda v: np.sin(dense(v, w0)).sum(), x0), atol=1e-4)
        np.testing.assert_allclose(dw, differences(lambda v: np.sin(dense(x0, v)).sum(), w0), atol=1e-4)

    for rows in (random.normal(size=(5000, 6)), np.zeros((0, 6))):  # on many threads, and on none
        np.testing.assert_allclose(session.run(y, {x: rows, w: w0}), dense(rows, w0), atol=1e-5)
    for places, feeds, message in [
        (PLACES + 1, {x: x0, w: w0}, "3 is off the grid"),
        (-PLACES, {x: x0, w: w0}, "-1 is off the grid"),
        (PLACES[1:], {x: x0, w: w0}, "do not fit"),
        (PLACES, {x: x0[:, 1:], w: w0}, "do not fit"),
        (PLACES, {x: x0, w: w0[0]}, "no matrix is a"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            session.run(multiply(x, w, places, grid=GRID), feeds)
