"""tf.quantization, the stateless random functions and CTC: values, gradients, static shapes and names."""

import numpy as np

X = np.linspace(-3, 3, 24, dtype=np.float32).reshape(2, 3, 4)
LOWS, HIGHS = np.float32([-1, -2, -0.5, 0]), np.float32([1, 0.5, 2, 2.5])


def _observe(tf, ys, feeds=None):
    with tf.Session() as session:
        return [f"{y.name} {y.dtype.name} {y.shape.as_list()}" for y in ys], session.run(ys, feeds)


def types(tf):
    kinds = [tf.qint8, tf.quint8, tf.qint16, tf.quint16, tf.qint32]
    facts = [f"{t.name} {t.is_quantized} {t.is_integer} {t.size} {t.as_numpy_dtype}" for t in kinds]
    fed = tf.placeholder(tf.quint8, [2])
    ys = [
        tf.constant(np.int8([1, -2]), tf.qint8),
        tf.reshape(fed, [2, 1]),
        tf.cast(fed, tf.int32),
        tf.bitcast(fed, tf.qint16),
    ]
    return facts, _observe(tf, ys, {fed: [3, 250]})


def codes(tf):
    whole = tf.quantize(X, -2.0, 2.5, tf.quint8, "MIN_FIRST")
    each = tf.quantization.quantize(X, LOWS, HIGHS, tf.qint8, "SCALED", "HALF_TO_EVEN", narrow_range=True, axis=2)
    other = tf.quantize_v2(X, 0.0, 4.0, tf.quint8, "MIN_COMBINED", "named")
    back = [tf.dequantize(*whole, "MIN_FIRST"), tf.dequantize(*each, "SCALED", axis=2, narrow_range=True)]
    return _observe(tf, [*whole, *each, *other, *back, *tf.quantized_concat(1, *map(list, zip(whole, other)))])  # noqa: B905


def simulation(tf):
    x, low, high, lows, highs = map(tf.constant, [X, -1.0, 2.0, LOWS, HIGHS])
    ys = [
        tf.fake_quant_with_min_max_args(x, -1, 2, 4),
        tf.fake_quant_with_min_max_vars(x, low, high, narrow_range=True),
        tf.fake_quant_with_min_max_vars_per_channel(x, lows, highs, 3),
        tf.quantization.quantize_and_dequantize(x, low, high, range_given=True),
        tf.quantization.quantize_and_dequantize_v2(x, lows, highs, num_bits=4, axis=-1),
    ]
    grads = [grad for y in ys for grad in tf.gradients(y, [x, low, high, lows, highs], x) if grad is not None]
    grads += [
        tf.fake_quant_with_min_max_args_gradient(x, x, -1, 2),
        *tf.fake_quant_with_min_max_vars_gradient(x, x, -1, 2),
    ]
    return _observe(tf, ys), _observe(tf, grads)[1]


def stateless(tf):
    seed, wide = [7, -3], tf.constant([2**40, 5], tf.int64)
    ys = [
        tf.random.stateless_uniform([2, 3], seed),
        tf.random.stateless_uniform([5], wide, -2, 3, tf.float64, alg="philox"),
        tf.random.stateless_uniform([5], seed, 3, 9, tf.int32),
        tf.random.stateless_uniform([5], seed, None, None, tf.uint64),
        tf.random.stateless_normal([7], seed, 1.0, 2.0),
        tf.random.stateless_truncated_normal([7], wide, stddev=0.5),
        tf.random.stateless_categorical(X[0], 5, seed, tf.int32),
        tf.random.stateless_multinomial(X[0], 5, seed),
        tf.random.split(seed, 3),
        tf.random.fold_in(seed, 4),
    ]
    return _observe(tf, ys)


def ctc(tf):
    logits, lengths = tf.constant(np.random.default_rng(0).standard_normal([6, 3, 4]), tf.float32), [6, 4, 5]
    labels = tf.SparseTensor([[0, 0], [0, 1], [1, 0], [2, 0], [2, 1]], [2, 2, 1, 1, 2], [3, 2])
    losses = [
        tf.nn.ctc_loss(labels, logits, lengths),
        tf.nn.ctc_loss(labels, tf.transpose(logits, [1, 0, 2]), lengths, ctc_merge_repeated=False, time_major=False),
        tf.nn.ctc_loss_v2(labels, logits, None, lengths, blank_index=0),
        tf.nn.ctc_loss_v2([[3, 3, 1], [2, 0, 0], [0, 0, 0]], logits, [3, 1, 0], lengths),
        tf.nn.ctc_loss_v2([[0, 3], [1, 0], [3, 1]], logits, [2, 1, 2], lengths, blank_index=-2),
    ]
    grads = [tf.convert_to_tensor(tf.gradients(loss * [1, 2, 3], logits)[0]) for loss in losses]
    decoded = [
        tf.nn.ctc_greedy_decoder(logits, lengths),
        tf.nn.ctc_beam_search_decoder(logits, lengths, 5, 2),
        tf.nn.ctc_beam_search_decoder_v2(logits, lengths),
    ]
    parts = [part for paths, _ in decoded for path in paths for part in (path.indices, path.values, path.dense_shape)]
    return _observe(tf, losses + grads)[1], _observe(tf, parts + [scores for _, scores in decoded])
