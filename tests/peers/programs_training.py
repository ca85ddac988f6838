"""Whole models, trained for 20 steps from the same weights, and each part of tf.train that training uses."""

import numpy as np

STEPS = 20


def _losses(tf, loss, optimizer, batch):
    """`batch` takes a NumPy generator, and gives feeds."""
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = optimizer.minimize(loss, tf.train.get_or_create_global_step())
    random, session = np.random.default_rng(0), tf.Session()
    session.run(tf.global_variables_initializer())
    for variable in tf.trainable_variables():
        shape = variable.shape.as_list()
        if len(shape) > 1:  # the others start as zeros or ones
            variable.load(random.normal(0, np.prod(shape[:-1]) ** -0.5, shape), session)
    batches = [batch(random) for _ in range(4)]
    losses = [session.run([loss, step], batches[i % 4])[0] for i in range(STEPS)]
    assert losses[-4] < losses[0]
    # As a list, so that each loss is held to the tolerance by itself.
    return {"losses": losses, "names": [v.name for v in tf.global_variables()]}, session, batches[0]


def mlp(tf):
    x, labels = tf.placeholder(tf.float32, [None, 20]), tf.placeholder(tf.int64, [None])
    hidden = tf.layers.dense(tf.layers.dense(x, 32, tf.nn.relu), 32, tf.tanh)
    loss = tf.losses.sparse_softmax_cross_entropy(labels, tf.layers.dense(hidden, 5))

    def batch(random):
        inputs = random.normal(size=(16, 20))
        return {x: inputs, labels: inputs[:, :5].argmax(1)}

    return _losses(tf, loss, tf.train.AdamOptimizer(0.01), batch)[0]


def cnn_with_batch_norm(tf):
    images, labels = tf.placeholder(tf.float32, [None, 12, 12, 3]), tf.placeholder(tf.int32, [None])
    training = tf.placeholder_with_default(True, [])
    x = images
    for filters, strides, pool in [(8, 1, tf.layers.max_pooling2d), (12, 2, tf.layers.average_pooling2d)]:
        x = tf.layers.conv2d(x, filters, 3, strides, "same", use_bias=False)
        x = pool(tf.nn.relu(tf.layers.batch_normalization(x, momentum=0.8, training=training)), 2, 2, "same")
    loss = tf.losses.softmax_cross_entropy(tf.one_hot(labels, 4), tf.layers.dense(tf.layers.flatten(x), 4))
    rate = tf.train.exponential_decay(0.05, tf.train.get_or_create_global_step(), 10, 0.5)

    def batch(random):
        return {images: random.normal(size=(8, 12, 12, 3)), labels: random.integers(0, 4, 8)}

    result, session, feeds = _losses(tf, loss, tf.train.MomentumOptimizer(rate, 0.9), batch)
    return result, session.run(loss, feeds | {training: False})


def lstm(tf):
    words, lengths = tf.placeholder(tf.int32, [None, None]), tf.placeholder(tf.int32, [None])
    x = tf.nn.embedding_lookup(tf.get_variable("embedding", [30, 8]), words[:, :-1])
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.LSTMCell(16), tf.nn.rnn_cell.BasicLSTMCell(12)])
    outputs, _ = tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32)
    mask = tf.sequence_mask(lengths, tf.shape(x)[1], tf.float32)
    loss = tf.losses.sparse_softmax_cross_entropy(words[:, 1:], tf.layers.dense(outputs, 30), mask)

    class Clipped(tf.train.RMSPropOptimizer):
        def apply_gradients(self, grads_and_vars, **options):
            grads, variables = zip(*grads_and_vars, strict=True)
            return super().apply_gradients(
                zip(tf.clip_by_global_norm(grads, 0.25)[0], variables, strict=True), **options
            )

    def batch(random):
        length = random.integers(5, 9)
        return {words: random.integers(0, 10, (6, length + 1)), lengths: random.integers(1, length + 1, 6)}

    return _losses(tf, loss, Clipped(0.2, momentum=0.5), batch)[0]


def _norm(tf, x, name):
    mean, variance = tf.nn.moments(x, [-1], keep_dims=True)
    gain = tf.get_variable(name, x.shape[-1:], initializer=tf.ones_initializer())
    return (x - mean) * tf.rsqrt(variance + 1e-5) * gain


def transformer(tf):
    width, heads, words = 16, 4, tf.placeholder(tf.int32, [None, None])
    count, length = tf.shape(words)[0], tf.shape(words)[1] - 1
    table = tf.get_variable("words", [30, width])
    x = tf.gather(table, words[:, :-1]) + tf.get_variable("places", [10, width])[:length]
    future = 1 - tf.matrix_band_part(tf.ones([length, length]), -1, 0)
    for layer in range(2):
        with tf.variable_scope(f"layer{layer}"):
            parts = tf.split(tf.layers.dense(_norm(tf, x, "before"), 3 * width, use_bias=False), 3, axis=-1)
            q, k, v = (tf.transpose(tf.reshape(p, [count, length, heads, width // heads]), [0, 2, 1, 3]) for p in parts)
            weights = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / 2 - 1e9 * future)
            x += tf.layers.dense(tf.reshape(tf.einsum("bhqk,bhkd->bqhd", weights, v), [count, length, width]), width)
            hidden = tf.layers.dense(_norm(tf, x, "between"), 4 * width)
            x += tf.layers.dense(0.5 * hidden * (1 + tf.erf(hidden / 2**0.5)), width)
    logits = tf.tensordot(_norm(tf, x, "after"), table, [[2], [1]])
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=words[:, 1:], logits=logits))
    return _losses(
        tf, loss, tf.train.AdamOptimizer(0.005), lambda r: {words: r.integers(0, 30, (4, r.integers(6, 11)))}
    )[0]


# Rounding differences grow from step to step.
mlp.tolerance = cnn_with_batch_norm.tolerance = lstm.tolerance = transformer.tolerance = 1e-4


def _optimizers(tf):
    return [
        tf.train.GradientDescentOptimizer(0.05),
        tf.train.MomentumOptimizer(0.05, 0.9),
        tf.train.MomentumOptimizer(0.05, 0.9, use_nesterov=True),
        tf.train.AdagradOptimizer(0.1),
        tf.train.AdadeltaOptimizer(1.0, epsilon=1e-3),
        tf.train.RMSPropOptimizer(0.05),
        tf.train.RMSPropOptimizer(0.05, momentum=0.5, centered=True),
        tf.train.AdamOptimizer(0.05),
    ]


def every_optimizer_dense_and_sparse(tf):
    random, rows, steps = np.random.default_rng(0), tf.placeholder(tf.int32, [None]), []
    for resource, dtype in [(False, np.float32), (True, np.float32), (False, np.float64)]:
        for optimizer in _optimizers(tf):
            table, dense = (tf.Variable(random.normal(size=(5, 3)).astype(dtype), use_resource=resource) for _ in "ab")
            loss = tf.reduce_sum(tf.sin(tf.matmul(tf.gather(table, rows), dense, transpose_b=True)))
            steps.append(optimizer.minimize(loss / 4, var_list=[table, dense]))
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    for picked in [[0, 3, 0], [1], [3, 3, 3, 2], [0, 1]]:
        session.run(steps, {rows: picked})
    variables = tf.global_variables()
    return [step.name for step in steps], [v.name for v in variables], session.run(variables)


def names_of_slots(tf):
    with tf.variable_scope("model"):
        w = tf.get_variable("w", [2])
        with tf.name_scope("tower"):
            b = tf.Variable([0.0, 1.0], name="b")
    loss, found = tf.reduce_sum(w * b), []
    for scope in [tf.variable_scope("model"), tf.name_scope("named"), tf.variable_scope("scoped"), tf.device("")]:
        with scope:
            for optimizer in [*_optimizers(tf), tf.train.AdamOptimizer(name="Other")]:
                step = optimizer.minimize(loss, tf.train.get_or_create_global_step())
                found.append(
                    [step.name, step.type, optimizer.get_slot_names(), [v.name for v in optimizer.variables()]]
                )
    return found, [v.name for v in tf.global_variables()]


def schedules(tf):
    step, train = tf.placeholder(tf.int64, []), tf.train
    # TensorFlow divides by a constant through its reciprocal, which only a power of two leaves exact.
    rates = [
        train.exponential_decay(0.1, step, 8, 0.9),
        train.exponential_decay(tf.constant(0.1, tf.float64), step, 8, 0.9, staircase=True, name="rate"),
        train.natural_exp_decay(0.1, step, 8, 0.3),
        train.natural_exp_decay(0.1, step, 8, 0.3, staircase=True),
        train.inverse_time_decay(0.1, step, 8, 0.3, staircase=True),
        train.polynomial_decay(0.1, step, 30, power=0.5),
        train.polynomial_decay(0.1, step, 8, 0.01, cycle=True),
        train.cosine_decay(0.1, step, 30, alpha=0.1),
        train.cosine_decay_restarts(0.1, step, 4, m_mul=0.9),
        train.cosine_decay_restarts(0.1, step, 8, t_mul=1.0, alpha=0.2),
        train.linear_cosine_decay(0.1, step, 30, num_periods=2, alpha=0.1),
    ]
    session, pieces = tf.Session(), train.piecewise_constant(step, [3, 20], [1.0, 0.5, 0.1])
    values = [session.run([*rates, pieces], {step: at}) for at in range(50)]
    return [rate.name for rate in rates], [np.array(column) for column in zip(*values, strict=True)]


def moving_averages(tf):
    with tf.variable_scope("model"):
        w, x = tf.get_variable("w", initializer=[1.0, 2.0]), tf.placeholder(tf.float32, [2], "x")
        inner = tf.train.ExponentialMovingAverage(0.9, zero_debias=True)
        updates = [inner.apply([w, x])]
    outer = tf.train.ExponentialMovingAverage(0.99, tf.train.get_or_create_global_step(), name="Average")
    before = outer.average_name(w)
    updates += [outer.apply([w, tf.square(x, "square")])]
    session, move = tf.Session(), w.assign_add(x)
    session.run(tf.global_variables_initializer())
    for value in [[1, 2], [5, -3], [0, 1]]:
        session.run(move, {x: value})
        session.run(updates, {x: value})
    restored = sorted((name, v.name) for name, v in outer.variables_to_restore().items())
    return before, restored, [v.name for v in tf.global_variables()], session.run(tf.global_variables())


def summaries(tf):
    values = np.random.default_rng(0).normal(size=(2, 4, 4, 3)).astype(np.float32)
    with tf.name_scope("outer"):
        made = [tf.summary.scalar("a loss", 2), tf.summary.scalar("a loss", 0.5, family="fit")]
        made += [tf.summary.histogram("/w:0", values), tf.summary.text("note", tf.constant("hello"))]
    made += [tf.summary.merge(made, name="some"), tf.summary.merge_all()]
    pictures = tf.Summary.FromString(tf.Session().run(tf.summary.image("pictures", values))).value
    sizes = [(value.tag, value.image.height, value.image.width, value.image.colorspace) for value in pictures]
    return [summary.name for summary in made], [summary.hex() for summary in tf.Session().run(made)], sizes
