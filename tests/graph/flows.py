"""Functions of a matrix like X that are made of loops, branches and lists."""

import numpy as np

import headrace as tf

X = np.array([[0.3, -0.7], [0.9, 0.4], [-0.5, 0.6]])


def repeat(count, step, start):
    return tf.while_loop(lambda i, _: i < count, lambda i, x: (i + 1, step(i, x)), [0, start])[1]


def loop(x):
    return repeat(3, lambda i, y: tf.sin(y * x) + x[i], x)


def no_iterations(x):
    return repeat(0, lambda _, y: y * x, x * x * x)


def nested_loops(x):
    return repeat(3, lambda i, y: tf.tanh(repeat(i, lambda _, z: z * y + x, y)), x)


def branches_in_a_loop(x):
    return repeat(4, lambda i, y: tf.cond(i % 2 > 0, lambda: tf.sin(y) * x, lambda: y * y + 1), x)


def loops_in_branches(x):
    def choice(condition):
        return tf.cond(condition, lambda: repeat(2, lambda _, y: tf.sin(y * x), x), lambda: tf.exp(x[:1]) * 2)

    return choice(x[0, 0] > 0) * choice(x[0, 0] < 0)


def nested_branches(x):
    return tf.cond(x[0, 0] > 0, lambda: tf.cond(x[0, 1] > 0, lambda: x, lambda: tf.sin(x) * x) * x, lambda: -x)


def as_long_as_it_takes(x):
    return tf.while_loop(lambda y: tf.reduce_sum(y * y) < 40, lambda y: y * 1.5 + tf.sin(x), [x])


def variables_that_swap(x):
    zeros = tf.zeros_like(x)
    return tf.while_loop(
        lambda i, *_: i < 4, lambda i, a, b, c: (i + 1, tf.sin(b), c * b + x, a + x), [0, zeros, zeros, zeros]
    )[1]


def growing(x):
    def step(i, y):
        return i + 1, tf.concat([y, tf.sin(y[-1:] * x[i])], 0)

    return tf.while_loop(lambda i, _: i < 3, step, [0, x[:1]], [[], [None, 2]])[1]


def scan_of_maps(x):
    return tf.scan(lambda total, row: tf.sin(total) * tf.map_fn(lambda item: item * item + total[0], row), x)


def sparse_rows(x):
    def step(i, y):
        return tf.sin(y) * tf.cond(i > 0, lambda: tf.gather(x, [i, 0]), lambda: y) + tf.gather(x, [i, i])

    return repeat(3, step, tf.ones([2, 2], tf.float64))


def array_ops(x):
    array = tf.TensorArray(tf.float64, 0, dynamic_size=True).unstack(tf.sin(x)).write(4, x[0] * x[1]).write(1, x[2])
    pieces = tf.TensorArray(tf.float64, 2, infer_shape=False).split(array.gather([4, 1, 4]) * x, [1, 2])
    return tf.sin(pieces.write(0, pieces.read(1)[1:] * x[:1]).concat()) * array.stack()[2:]
