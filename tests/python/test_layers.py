"""tf.layers and the recurrent networks."""

import copy
import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import headrace as tf

cells = tf.nn.rnn_cell
ONES = tf.ones_initializer()


@pytest.fixture(autouse=True)
def seeded(session):
    session.graph.seed = 0


def run(fetches, feeds=None):
    tf.global_variables_initializer().run()
    return tf.get_default_session().run(fetches, feeds)


def names():
    return [variable.op.name for variable in tf.global_variables()]


def data(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def test_dense_numbers_and_shares_its_variables():
    x = tf.placeholder(tf.float32, [None, None, 2])
    first = tf.layers.dense(x, 3, tf.nn.relu, kernel_initializer=ONES, bias_initializer=ONES)
    tf.layers.dense(first, 1, use_bias=False)
    again = tf.layers.dense(x, 3, reuse=True)
    assert names() == ["dense/kernel", "dense/bias", "dense_1/kernel"]
    assert (first.name, first.shape.as_list()) == ("dense/Relu:0", [None, None, 3])
    assert_array_equal(run([first, again], {x: [[[-3, 1]]]}), [[[[0] * 3]], [[[-1] * 3]]])
    assert list(inspect.signature(tf.layers.dense).parameters)[-3:] == ["trainable", "name", "reuse"]


def test_a_layer_checks_its_input():
    layer = tf.layers.Dense(2, name="fc")
    layer(data(1, 3))
    with pytest.raises(ValueError, match=r"layer fc: it has shape \(1, 4\), but axis -1 must have size 3"):
        layer(data(1, 4))
    with pytest.raises(ValueError, match="size of axis -1"):
        tf.layers.dense(tf.placeholder(tf.float32, [2, None]), 2)
    with pytest.raises(ValueError, match="kernel_size must be"):
        tf.layers.Conv2D(1, [3, 3, 3])


def test_a_shared_weight_is_regularized_once():
    for _ in range(2):
        tf.layers.dense(data(1, 2), 3, None, False, ONES, kernel_regularizer=tf.reduce_sum, reuse=tf.AUTO_REUSE)
    assert run(tf.losses.get_regularization_losses()) == [6]


def test_causal_convolution():
    x = np.arange(1, 6, dtype=np.float32).reshape(1, 5, 1)
    y = tf.layers.conv1d(x, 1, 2, padding="causal", dilation_rate=2, kernel_initializer=ONES)
    assert_array_equal(run(y).ravel(), [1, 2, 4, 6, 8])


@pytest.mark.parametrize("padding", ["valid", "same"])
@pytest.mark.parametrize(
    ("kind", "rank", "args"),
    [
        ("Conv1D", 1, (2, 3, 2)), ("Conv2D", 2, (2, 3, 2)), ("Conv3D", 3, (2, 3, 2)), ("Conv2DTranspose", 2, (2, 3, 2)),
        ("Conv3DTranspose", 3, (2, 3, 2)), ("SeparableConv1D", 1, (2, 3, 2)), ("SeparableConv2D", 2, (2, 3, 2)),
        ("MaxPooling1D", 1, (3, 2)), ("AveragePooling2D", 2, (3, 2)), ("MaxPooling3D", 3, (3, 2)),
    ],
)  # fmt: skip
def test_channels_first_gives_the_same(kind, rank, args, padding):
    x, outputs = data(2, *[6, 5, 4][:rank], 3), []
    with tf.variable_scope("", reuse=tf.AUTO_REUSE, initializer=tf.random_normal_initializer()):
        for inputs, data_format in [(x, "channels_last"), (np.moveaxis(x, -1, 1), "channels_first")]:
            layer = getattr(tf.layers, kind)(*args, padding, data_format, _scope="shared", **biased(kind))
            outputs.append(layer(inputs))
            assert layer.compute_output_shape(inputs.shape) == outputs[-1].shape
    last, first = run(outputs)
    assert_allclose(np.moveaxis(first, 1, -1), last, atol=1e-5)


def biased(kind):
    return {} if "Pooling" in kind else {"bias_initializer": None}


@pytest.mark.parametrize(("fused", "variance"), [(True, 20 / 3), (False, 5)])
def test_batch_normalization_moves_its_averages_only_in_training(session, fused, variance):
    x, training = np.float32([0, 2, 4, 6]).reshape(2, 2, 1, 1), tf.placeholder_with_default(False, [])
    layer = tf.layers.BatchNormalization(momentum=0.5, fused=fused)
    y, updates = layer(x, training=training), tf.get_collection(tf.GraphKeys.UPDATE_OPS)
    assert_allclose(run([y, updates], {training: True})[0], (x - 3) / np.sqrt(5.001), rtol=1e-5)
    assert_allclose(session.run([y, updates])[0], (x - 1.5) / np.sqrt((1 + variance) / 2 + 0.001), rtol=1e-5)
    assert_allclose(session.run(layer.non_trainable_variables), [[1.5], [(1 + variance) / 2]], rtol=1e-6)


def test_dropout_acts_only_in_training():
    training = tf.placeholder(tf.bool)
    y = tf.layers.dropout(tf.ones([2000, 3]), 0.75, [None, 1], training=training)
    assert (y.eval({training: False}) == 1).all()
    dropped = y.eval({training: True})
    assert {tuple(row) for row in dropped} == {(0, 0, 0), (4, 4, 4)}
    assert dropped.mean() == pytest.approx(1, abs=0.15)


def test_an_lstm_step():
    x, (c, h) = data(2, 3), data(2, 2, 4)
    cell = cells.BasicLSTMCell(4)
    (output, state), (kernel, bias) = run([cell(x, (c, h)), cell.variables])
    i, j, f, o = np.split(np.hstack([x, h]) @ kernel + bias, 4, 1)
    c = c / (1 + np.exp(-f - 1)) + np.tanh(j) / (1 + np.exp(-i))
    assert_allclose([state.c, state.h, output], [c, *[np.tanh(c) / (1 + np.exp(-o))] * 2], atol=1e-6)


def test_a_deep_copy_of_a_cell_shares_only_the_variables_that_exist():
    cell = cells.DropoutWrapper(cells.BasicRNNCell(2), output_keep_prob=tf.placeholder(tf.float32, []))
    early = copy.deepcopy(cell)
    cell(data(1, 3), data(1, 2))
    for other in (early, copy.deepcopy(cell)):
        other(data(1, 3), data(1, 2))
    assert names()[::2] == ["basic_rnn_cell/kernel", "basic_rnn_cell_1/kernel"]


class Sum(cells.RNNCell):
    state_size = output_size = 1

    def call(self, inputs, state):
        return (state + inputs,) * 2


def test_sequences_end_at_their_lengths():
    x, lengths = tf.placeholder(tf.float32, [None, None, 1]), tf.placeholder(tf.int32, [None])
    outputs, states = tf.nn.bidirectional_dynamic_rnn(Sum(), Sum(), x, lengths, dtype=tf.float32)
    feeds = {x: np.arange(1, 9).reshape(2, 4, 1), lengths: [3, 1]}
    assert_array_equal(np.squeeze(run(outputs, feeds)), [[[1, 3, 6, 0], [5, 0, 0, 0]], [[6, 5, 3, 0], [5, 0, 0, 0]]])
    assert_array_equal(np.squeeze(run(states, feeds)), [[6, 5], [6, 5]])
    assert_array_equal(run(outputs, feeds | {lengths: [0, 0]}), np.zeros([2, 2, 4, 1]))
    assert run(outputs[0], {x: np.zeros([2, 0, 1]), lengths: [0, 0]}).shape == (2, 0, 1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="one length for each"):
        run(outputs[0], feeds | {lengths: [1]})


def test_the_loop_ends_with_the_longest_sequence():
    steps = tf.Variable(0)

    class Counting(Sum):
        def call(self, inputs, state):
            with tf.control_dependencies([steps.assign_add(1)]):
                return super().call(inputs, state)

    run(tf.nn.dynamic_rnn(Counting(), data(2, 9, 1), [2, 3], dtype=tf.float32))
    assert steps.eval() == 3


@pytest.mark.usefixtures("both_paths")
def test_static_and_dynamic_agree_to_the_second_order():
    x, lengths = tf.constant(data(3, 4, 2)), [4, 1, 3]
    cell = cells.MultiRNNCell([cells.LSTMCell(3, True, num_proj=2), cells.ResidualWrapper(cells.GRUCell(2))])
    looped = tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)
    steps, state = tf.nn.static_rnn(cell, tf.unstack(x, axis=1), dtype=tf.float32, sequence_length=lengths)
    assert names()[0] == "rnn/multi_rnn_cell/cell_0/lstm_cell/kernel"
    assert names()[-1] == "rnn/multi_rnn_cell/cell_1/gru_cell/candidate/bias"
    results = [tf.nest.flatten(result) for result in (looped, (tf.stack(steps, 1), state))]
    results = [result + tf.gradients(result, [x, *cell.trainable_variables]) for result in results]
    penalties = [tf.reduce_sum(tf.gradients(result[0], x)[0] ** 2) for result in results]
    results = [result + tf.gradients(y, cell.trainable_variables) for result, y in zip(results, penalties, strict=True)]
    for first, second in zip(*run(results), strict=True):
        assert_allclose(first, second, atol=1e-5)


def test_dropout_spares_the_memory_of_an_lstm():
    cell = cells.DropoutWrapper(cells.LSTMCell(50), state_keep_prob=tf.placeholder_with_default(0.5, []))
    output, state = run(cell(data(4, 3), cell.zero_state(4, tf.float32)))
    assert output.all()
    assert state.c.all()
    assert set((state.h / output).ravel()) == {0, 2}


@pytest.mark.parametrize("variational", [False, True])
def test_variational_dropout_keeps_one_mask(variational):
    cell = cells.DropoutWrapper(cells.GRUCell(40), 1, 0.5, variational_recurrent=variational, dtype=tf.float32, seed=1)
    kept = run(tf.nn.dynamic_rnn(cell, data(2, 5, 3), dtype=tf.float32)[0]) != 0
    assert 0.2 < kept.mean() < 0.8
    assert len(np.unique(kept.reshape(10, 40), axis=0)) == (1 if variational else 10)


def test_weights_are_set_together_or_not_at_all():
    with tf.Graph().as_default(), tf.Session():
        layer = tf.layers.Dense(1)
        output = layer([[1.0, 2.0]])
        layer.set_weights([[[3], [4]], [5]])
        with pytest.raises(ValueError, match="shapes"):
            layer.set_weights([[[0], [0]], [0, 0]])
        assert output.eval() == 16
        assert [weight.tolist() for weight in layer.get_weights()] == [[[3], [4]], [5]]
