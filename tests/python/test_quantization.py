"""Quantised types, tf.quantization, the stateless random functions and CTC."""

import numpy as np
import pytest

import headrace as tf


def test_codes_are_fed_as_numbers_or_records_and_fetched_as_integers(session):
    x = tf.placeholder(tf.quint8, [2])
    assert tf.as_dtype(tf.quint8.as_numpy_dtype) == tf.quint8
    assert (tf.qint16.size, tf.qint16.is_quantized, tf.qint16.is_integer) == (2, True, False)
    for value in [[3, 250], np.uint8([3, 250]), np.uint8([3, 250]).view(tf.quint8.as_numpy_dtype)]:
        np.testing.assert_array_equal(session.run(x[::-1], {x: value}), np.uint8([250, 3]), strict=True)


@pytest.mark.parametrize("resource", [False, True])
def test_codes_survive_a_checkpoint_and_an_export(session, tmp_path, resource):
    variable = tf.Variable(tf.constant([[-7, 9]], tf.qint8), use_resource=resource, trainable=False, name="codes")
    session.run(variable.initializer)
    path = tf.train.Saver().save(session, str(tmp_path / "model"))
    with tf.Graph().as_default(), tf.Session() as other:
        tf.train.import_meta_graph(f"{path}.meta").restore(other, path)
        (restored,) = tf.global_variables()
        assert (restored.dtype, other.run(restored).tolist()) == (tf.qint8, [[-7, 9]])


def test_a_round_trip_with_a_range_for_each_channel(session):
    x = [[0.9, 10.4], [-1.3, 300.0]]
    codes = tf.quantize(x, [-63.5, 0.0], [63.5, 127.0], tf.qint8, "SCALED", axis=-1)
    floats = tf.dequantize(*codes, "SCALED", axis=-1)
    assert session.run(floats).tolist() == [[1, 10], [-1.5, 127]]


def test_a_gradient_passes_through_the_rounding_or_goes_to_the_range(session):
    x, low, high = map(tf.constant, [[-3.0, 0.4, 2.5, 9.0], -1.0, 2.0])
    weights = [1.0, 2.0, 4.0, 8.0]
    grads = tf.gradients(tf.fake_quant_with_min_max_vars(x, low, high, 2) * weights, [x, low, high])
    assert [grad.tolist() for grad in session.run(grads)] == [[0, 2, 0, 0], 1, 12]
    for function, expected in [("quantize_and_dequantize", weights), ("quantize_and_dequantize_v2", [0, 2, 0, 0])]:
        y = getattr(tf.quantization, function)(x, low, high, range_given=True)
        assert session.run(tf.gradients(y * weights, x)[0]).tolist() == expected


def test_the_other_roundings_pass_their_gradients_on(session):
    x, lows, highs = map(tf.constant, [[[-3.0, 0.4], [0.4, 9.0]], [-1.0, 0.0], [2.0, 3.0]])
    by_channel = tf.gradients(tf.fake_quant_with_min_max_vars_per_channel(x, lows, highs, 2), [x, lows, highs])
    assert [grad.tolist() for grad in session.run(by_channel)] == [[[0, 1], [1, 0]], [1, 0], [0, 1]]
    ys = [
        tf.fake_quant_with_min_max_args(x, -4, 4),
        tf.raw_ops.QuantizeAndDequantize(input=x),
        tf.raw_ops.QuantizeAndDequantizeV3(input=x, input_min=-1.0, input_max=1.0, num_bits=4),
    ]
    assert [session.run(tf.gradients(y, x)[0]).ravel().tolist() for y in ys] == [[1, 1, 1, 0], [1] * 4, [1] * 4]


def test_stateless_numbers_follow_from_the_seed_alone(session):
    seed = tf.placeholder(tf.int32, [2])
    numbers = tf.random.stateless_uniform([200], tf.random.split(seed)[1], 3, 6, tf.int32)
    first, again, other = (session.run(numbers, {seed: [1, last]}).tolist() for last in (2, 2, 3))
    assert first == again != other
    assert set(first) == {3, 4, 5}
    with pytest.raises(ValueError, match="only 'philox'"):
        tf.random.stateless_normal([2], seed, alg="threefry")


def test_ctc_learns_to_spell(session):
    logits, labels, lengths = tf.Variable(tf.zeros([6, 2, 3])), [[1, 1, 0], [0, 0, 0]], [6, 4]
    loss = tf.nn.ctc_loss_v2(labels, logits, [3, 0], lengths, blank_index=-1)
    step = tf.train.GradientDescentOptimizer(2.0).minimize(loss)
    session.run(logits.initializer)
    assert session.run(loss)[1] == pytest.approx(4 * np.log(3))
    for _ in range(50):
        session.run(step)
    for decoder in [tf.nn.ctc_greedy_decoder, tf.nn.ctc_beam_search_decoder_v2]:
        (best,), _ = session.run(decoder(logits, lengths))
        assert (best.indices.tolist(), best.values.tolist()) == ([[0, 0], [0, 1], [0, 2]], [1, 1, 0])
