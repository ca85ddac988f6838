"""Run by TensorFlow: builds everyday programs with state in the old control flow, and pickles a few steps of each."""

import os
import pickle
import sys

import numpy as np

os.environ["TF_USE_LEGACY_KERAS"] = "1"
import tensorflow.compat.v1 as tf


def fixed(shape, **_):
    return np.sin(np.arange(np.prod(shape), dtype=np.float32) * 1.7).reshape(shape) / 2


def trained(loss, optimizer=None):
    """The loss before each step."""
    with tf.control_dependencies([loss, *tf.get_collection(tf.GraphKeys.UPDATE_OPS)]):
        step = (optimizer or tf.train.AdamOptimizer(0.05)).minimize(loss)
    return loss, step


def batch_norm_with_a_phase(x, flag):
    for fused in [True, False]:
        hidden = tf.layers.conv2d(x[..., None], 1, 2, padding="same", use_bias=False)
        x = tf.tanh(tf.layers.batch_normalization(hidden, training=flag, momentum=0.5, fused=fused))[..., 0]
    return trained(tf.reduce_mean(tf.square(x - 0.3)), tf.train.MomentumOptimizer(0.1, 0.9))


def moving_averages_in_a_branch(x, flag):
    mean = tf.reduce_mean(x * tf.get_variable("scale", [3]), [0, 1])
    averages = tf.train.ExponentialMovingAverage(0.5)

    def fresh():
        with tf.control_dependencies([averages.apply([mean])]):
            return tf.identity(mean)

    return tf.cond(flag, fresh, lambda: averages.average(mean) + 0), tf.no_op()


def bidirectional_rnn_with_lengths(x, _):
    cells = tf.nn.rnn_cell.LSTMCell(4), tf.nn.rnn_cell.GRUCell(2)
    outputs, _ = tf.nn.bidirectional_dynamic_rnn(*cells, x, sequence_length=[4, 2], dtype=tf.float32)
    return trained(tf.reduce_sum(tf.square(tf.concat(outputs, 2))))


def decoder_with_embeddings(x, _):
    table, cell = tf.get_variable("table", [5, 3]), tf.nn.rnn_cell.BasicRNNCell(5)

    def step(time, output, state, _):
        ids = tf.zeros([2], tf.int64) if output is None else tf.argmax(output, 1)
        state = cell.zero_state(2, tf.float32) if output is None else state
        return time >= [2, 3], tf.nn.embedding_lookup(table, ids) + x[:, 0], state, output, None

    # Under a control dependency on the loss, TensorFlow's gradient of the table would be dead, and its update skipped.
    loss = tf.reduce_sum(tf.sin(tf.nn.raw_rnn(cell, step)[0].stack()))
    return loss, tf.train.AdagradOptimizer(0.1).minimize(loss)


def loop_that_writes_a_variable(x, flag):
    total = tf.get_variable("total", [3], trainable=False)

    def step(i):
        added = tf.cond(tf.logical_xor(flag, i > 1), lambda: tf.assign_add(total, x[0, i]), lambda: total * 1)
        with tf.control_dependencies([added]):
            return i + 1

    with tf.control_dependencies([tf.while_loop(lambda i: i < 4, step, [0], parallel_iterations=1)]):
        return total.read_value() * 1, tf.no_op()


def schedules_and_checks(x, flag):
    count = tf.train.get_or_create_global_step()
    rate = tf.train.piecewise_constant(count, [0, 1], [0.1, 0.2, 0.3])
    scale = tf.case([(flag, lambda: rate), (count > 5, lambda: -rate)], lambda: 2 * rate, exclusive=True)
    with tf.control_dependencies([tf.assert_less(x, 2.0)]):
        loss = tf.losses.mean_squared_error(x, x * tf.get_variable("w", []), weights=scale)
    with tf.control_dependencies([loss]):
        return loss, tf.train.GradientDescentOptimizer(rate).minimize(loss, count)


def variables_made_from_others(x, _):
    first = tf.get_variable("first", [3])
    second = tf.Variable(tf.cond(tf.is_variable_initialized(first), first.read_value, lambda: first.initial_value) * 2)
    return trained(tf.reduce_sum(tf.foldr(lambda a, row: tf.tanh(a * first + row * second), x[0])))


PROGRAMS = [
    batch_norm_with_a_phase,
    moving_averages_in_a_branch,
    bidirectional_rnn_with_lengths,
    decoder_with_embeddings,
    loop_that_writes_a_variable,
    schedules_and_checks,
    variables_made_from_others,
]


def make(program, use_resource):
    with tf.Graph().as_default() as graph, tf.variable_scope("", initializer=fixed, use_resource=use_resource):
        result, step = program(tf.placeholder(tf.float32, [None, 4, 3], "x"), tf.placeholder(tf.bool, [], "flag"))
        init = tf.global_variables_initializer()
        config = tf.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.Session(config=config) as session:
            session.run(init)
            feeds = [{"x:0": fixed([2, 4, 3]) + i / 4, "flag:0": i != 1} for i in range(4)]
            runs = [(feed, session.run([result, step], feed)[0]) for feed in feeds]
    return graph.as_graph_def().SerializeToString(), init.name, [result.name, step.name], runs


if __name__ == "__main__":
    tf.disable_v2_behavior()
    with open(sys.argv[1], "wb") as out:
        pickle.dump({(each.__name__, kind): make(each, kind) for each in PROGRAMS for kind in [False, True]}, out)
