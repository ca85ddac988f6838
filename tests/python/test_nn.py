"""tf.nn and tf.losses, against values that are known. tests/peers/programs_nn.py compares them with TensorFlow's."""

import math

import numpy as np
import pytest

import headrace as tf

RANDOM = np.random.default_rng(0)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-6, atol=1e-7)


@pytest.mark.parametrize(
    "entropy",
    [
        lambda x: tf.nn.softmax_cross_entropy_with_logits(labels=[[1.0, 0.0]], logits=x),
        lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[0], logits=x),
    ],
)
def test_the_second_derivative_of_a_cross_entropy(session, entropy):
    x = tf.constant([0.5, 0.5])
    (slope,) = tf.gradients(entropy(x[None]), x)
    close(session.run(slope), [-0.5, 0.5])
    close(session.run([tf.gradients(slope[i], x)[0] for i in range(2)]), [[0.25, -0.25], [-0.25, 0.25]])


def test_only_v2_differentiates_the_labels(session):
    labels, logits = tf.constant([[1.0, 0.0]]), tf.zeros([1, 2])
    assert tf.gradients(tf.nn.softmax_cross_entropy_with_logits(labels=labels, logits=logits), labels) == [None]
    loss = tf.nn.softmax_cross_entropy_with_logits_v2(labels, logits)
    close(session.run(tf.gradients(loss, labels)[0]), [[math.log(2)] * 2])


def test_sigmoid_cross_entropies_are_right_at_zero_and_far_out(session):
    x, ones = tf.constant([0.0, 30.0, -1e4]), tf.ones([3])
    for loss in [
        tf.nn.sigmoid_cross_entropy_with_logits(labels=ones, logits=x),
        tf.nn.weighted_cross_entropy_with_logits(ones, x, 1),
    ]:
        (slope,) = tf.gradients(loss, x)
        np.testing.assert_allclose(session.run(loss), [math.log(2), math.exp(-30), 1e4], rtol=2e-6)
        close(session.run([slope, tf.gradients(slope, x)[0]]), [[-0.5, 0, -1], [0.25, 0, 0]])


def test_cross_entropies_of_unknown_rank(session):
    logits, labels = tf.placeholder(tf.float32), tf.placeholder(tf.int32)
    sparse = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    dense = tf.nn.softmax_cross_entropy_with_logits_v2(tf.nn.softmax(logits, 1), logits, axis=-2)
    feeds = {logits: np.zeros((2, 3, 5)), labels: np.zeros((2, 3))}
    close(session.run(sparse, feeds), np.full((2, 3), math.log(5)))
    close(session.run(dense, feeds), np.full((2, 5), math.log(3)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="labels have shape"):
        session.run(sparse, feeds | {labels: np.zeros((3, 2))})


def test_the_variance_has_its_true_second_derivative(session):
    x = tf.constant([1.0, 5.0])
    mean, variance = tf.nn.moments(x, [0])
    (slope,) = tf.gradients(variance, x)
    assert session.run([mean, variance]) == [3, 4]
    close(session.run(tf.gradients(slope[0], x)[0]), [0.5, -0.5])


def test_dropout_keeps_the_mean_and_passes_the_gradient_where_it_keeps(session):
    x, keep = tf.ones([200, 100]), tf.placeholder(tf.float32)
    for y in [tf.nn.dropout(x, keep, seed=1), tf.nn.dropout(x, rate=0.75, seed=1)]:
        values, slopes = session.run([y, tf.gradients(y, x)[0]], {keep: 0.25})
        assert set(values.flat) == {0, 4}
        assert abs(values.mean() - 1) < 0.05  # four standard deviations
        np.testing.assert_array_equal(slopes, values)


def test_dropout_that_keeps_all_is_exact(session):
    x, keep = tf.constant(RANDOM.standard_normal(100_000, np.float32)), tf.placeholder(tf.float32, [])
    assert tf.nn.dropout(x, 1.0) is x
    np.testing.assert_array_equal(*session.run([tf.nn.dropout(x, keep), x], {keep: 1}))


def test_dropout_shares_its_choices_as_noise_shape_says(session):
    x = tf.placeholder(tf.float32, [None, 7])
    y = tf.nn.dropout(x, 0.5, noise_shape=[None, 1], seed=3)
    assert y.shape.as_list() == [None, 7]
    assert {tuple(row) for row in session.run(y, {x: np.ones((64, 7))})} == {(0,) * 7, (2,) * 7}


@pytest.mark.parametrize(
    ("strategy", "parts"), [("mod", [[0, 3, 6], [1, 4], [2, 5]]), ("div", [[0, 1, 2], [3, 4], [5, 6]])]
)
def test_shards_hold_the_rows_that_the_strategy_gives_them(session, strategy, parts):
    shards, ids = [tf.Variable(np.float32(part)[:, None]) for part in parts], [[6, 0, 3], [4, 2, 5]]
    rows = tf.nn.embedding_lookup(shards, ids, strategy)
    session.run(tf.global_variables_initializer())
    assert rows.shape == [2, 3, 1]
    assert session.run(rows)[..., 0].tolist() == ids
    assert all(isinstance(grad, tf.IndexedSlices) for grad in tf.gradients(rows, shards))
    fed = tf.placeholder(tf.int64)
    for outside in [-1, 7]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="is not in"):
            session.run(tf.nn.embedding_lookup(shards, fed, strategy), {fed: [outside]})


def test_max_norm_shortens_only_long_rows(session):
    table = tf.constant([[3.0, 4.0], [0.3, 0.4], [0.0, 0.0]])
    rows = tf.nn.embedding_lookup(table, [0, 1, 2], max_norm=1)
    close(session.run(rows), [[0.6, 0.8], [0.3, 0.4], [0, 0]])
    close(session.run(tf.convert_to_tensor(tf.gradients(rows, table)[0]))[1:], np.ones((2, 2)))


@pytest.mark.parametrize("sampled_loss", [tf.nn.nce_loss, tf.nn.sampled_softmax_loss])
def test_a_sampled_loss_learns_the_classes(session, sampled_loss):
    tf.set_random_seed(1)
    weights, biases, labels = (
        tf.Variable(tf.zeros([20, 4])),
        tf.Variable(tf.zeros([20])),
        np.int32([[3], [17], [0], [9]]),
    )
    step = tf.train.GradientDescentOptimizer(0.2).minimize(sampled_loss(weights, biases, labels, tf.eye(4), 5, 20))
    session.run(tf.global_variables_initializer())
    for _ in range(200):
        session.run(step)
    assert session.run(tf.argmax(weights + biases[:, None], 0)).tolist() == labels[:, 0].tolist()


def network_gradients(x, activation):
    filters = [tf.constant(np.random.default_rng(0).standard_normal((3, 3, n, 16), np.float32)) for n in (3, 16)]
    hidden = x
    for kernel in filters:
        hidden = tf.nn.max_pool(activation(tf.nn.conv2d(hidden, kernel, 1, "SAME") - 4), 3, 2, "SAME")
    return tf.gradients(tf.sin(hidden), [x, *filters])


def test_gradients_have_the_same_bits_however_they_are_run(session, monkeypatch):
    x = tf.placeholder(tf.float32, [None, 40, 40, 3])
    feeds = {x: RANDOM.standard_normal((5, 40, 40, 3))}
    grads = network_gradients(x, tf.nn.relu)
    results = [tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=n)).run(grads, feeds) for n in (1, 7)]
    monkeypatch.setenv("HEADRACE_DISABLE", "winograd")
    direct = tf.Session().run(grads, feeds)
    monkeypatch.setenv("HEADRACE_OPTIMIZE", "0")
    for actual, wanted in zip(direct, tf.Session().run(grads, feeds), strict=True):
        np.testing.assert_array_equal(actual, wanted)
    # This form of the activation shares no gradient op with the other.
    expected = session.run(network_gradients(x, lambda h: tf.where(h > 0, h, tf.zeros_like(h))), feeds)
    for result in results:
        for actual, wanted in zip(result, expected, strict=True):
            np.testing.assert_array_equal(actual, wanted)


def test_channels_first_is_channels_last_transposed(session):
    x, w = tf.constant(RANDOM.standard_normal((2, 9, 4))), tf.constant(RANDOM.standard_normal((3, 4, 4)))

    def network(h, form):
        h = tf.nn.bias_add(tf.nn.conv1d(h, w, 2, "SAME", data_format=form), w[0, 0], form)
        h = tf.nn.avg_pool1d(tf.nn.max_pool1d(h, 2, 1, [[0, 0], [0, 0], [0, 0]], form), 2, 1, "SAME", form)
        return tf.nn.conv1d_transpose(h, w, [2, 8, 4] if form == "NWC" else [2, 4, 8], 2, data_format=form)

    last, first = network(x, "NWC"), tf.transpose(network(tf.transpose(x, [0, 2, 1]), "NCW"), [0, 2, 1])
    ours, theirs = session.run([[y, *tf.gradients(tf.sin(y), [x, w])] for y in (first, last)])
    for actual, expected in zip(ours, theirs, strict=True):
        close(actual, expected)


def test_a_tied_maximum_gives_its_gradient_to_the_first(session):
    x = tf.ones([1, 2, 2, 1])
    assert session.run(tf.gradients(tf.nn.max_pool(x, 2, 2, "VALID"), x)[0]).ravel().tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("reduction", "expected"),
    [
        ("NONE", [[2, 8], [0, 0], [4, 4]]),
        ("SUM", 18),
        ("MEAN", 1.5),
        ("SUM_OVER_BATCH_SIZE", 3),
        ("SUM_BY_NONZERO_WEIGHTS", 4.5),
    ],
)
def test_reductions(session, reduction, expected):
    errors, weights = [[1, 2], [9, 9], [1, -1]], [[2], [0], [4]]
    loss = tf.losses.mean_squared_error(
        np.zeros((3, 2)), errors, weights, reduction=getattr(tf.losses.Reduction, reduction)
    )
    close(session.run(loss), expected)


def test_weights_are_checked_when_their_shape_is_known(session):
    with pytest.raises(ValueError, match="can not be broadcast"):
        tf.losses.compute_weighted_loss(tf.ones([2, 2]), [1, 2])
    weights = tf.placeholder(tf.float32)
    loss = tf.losses.compute_weighted_loss(tf.ones([2, 2]), weights)
    assert [session.run(loss, {weights: value}) for value in (0, 3, [[1, 2]])] == [0, 3, 1.5]
    with pytest.raises(tf.errors.InvalidArgumentError, match="can not be broadcast"):
        session.run(loss, {weights: [1, 2]})


def test_the_total_loss_adds_up_the_collections(session):
    tf.losses.absolute_difference([1.0], [3.0])
    tf.losses.huber_loss([0.0], [3.0], scope="robust")
    tf.losses.hinge_loss([1.0], [-9.0], loss_collection=None)
    tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, tf.nn.l2_loss([2.0, 4.0]))
    totals = [tf.losses.get_total_loss(), tf.losses.get_total_loss(False), tf.losses.get_total_loss(scope="robust")]
    assert session.run(totals) == [14.5, 4.5, 2.5]
