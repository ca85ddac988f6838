import numpy as np
import pytest

import headrace as tf

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)

# What to build from a placeholder of shape [None, 3, 4] and its batch size, the static shape, and the value for X.
CASES = [
    (lambda _, n: tf.ones([n, 2], tf.int64), [None, 2], np.ones((2, 2), np.int64)),
    (lambda *_: tf.zeros([6 / 2]), [3], np.zeros(3, np.float32)),
    (lambda x, _: tf.zeros_like(x, tf.bool), [None, 3, 4], np.zeros(X.shape, bool)),
    (lambda _, n: tf.range(0, n, 0.5), [None], np.float32([0, 0.5, 1, 1.5])),
    (lambda *_: tf.linspace([0.0, 2.0], 4.0, 3), [3, 2], np.float32([[0, 2], [2, 3], [4, 4]])),
    (lambda _, n: tf.one_hot([1], n, dtype=tf.int32), [1, None], np.int32([[0, 1]])),
    (lambda _, n: tf.sequence_mask([1, n]), [2, None], np.tri(2, dtype=bool)),
    (lambda *_: tf.meshgrid([1, 2, 3], [4, 5])[1], [2, 3], np.int32([[4] * 3, [5] * 3])),
    (lambda _, n: tf.eye(2, 3, [n]), [None, 2, 3], np.float32([np.eye(2, 3)] * 2)),
    (lambda x, n: tf.reshape(x, [n, 6, 2]), [None, 6, 2], X.reshape(2, 6, 2)),
    (lambda x, n: tf.slice(x, [0, 1, 0], [n, 2, -1]), [None, 2, 4], X[:, 1:]),
    (lambda x, n: tf.pad(x, [[0, 0], [1, 0], [0, n]]), [None, 4, None], np.pad(X, [[0, 0], [1, 0], [0, 2]])),
    (lambda x, _: tf.transpose(x), [4, 3, None], X.T),
    (lambda x, _: tf.split(x, [1, -1], -1)[1], [None, 3, 3], X[..., 1:]),
    (lambda x, _: tf.repeat(x, 2, -2), [None, 6, 4], X.repeat(2, 1)),
    (lambda x, n: tf.repeat(x, [n, 0, 1], 1), [None, None, 4], X.repeat([2, 0, 1], 1)),
    (lambda x, _: tf.batch_gather(x, [[2], [0]]), [2, 1, 4], X[[[0], [1]], [[2], [0]]]),
    (lambda x, _: tf.gather_nd(x, [[2, 1], [0, 3]], batch_dims=1), [2], np.float32([9, 15])),
    (lambda x, _: tf.boolean_mask(x, x[0] > 8, axis=1), [None, None], X[:, X[0] > 8]),
]


@pytest.mark.parametrize(("build", "static", "expected"), CASES)
def test_value_and_static_shape(session, build, static, expected):
    x = tf.placeholder(tf.float32, [None, 3, 4])
    y = build(x, tf.shape(x)[0])
    assert y.shape.as_list() == static
    np.testing.assert_array_equal(session.run(y, {x: X}), expected, strict=True)


def test_a_known_shape_needs_no_feed(session):
    x = tf.placeholder(tf.float32, [2])
    results = session.run([tf.shape(x), tf.size(x), tf.rank(x), tf.ones_like(x)])
    assert [result.tolist() for result in results] == [[2], 2, 1, [1, 1]]


def test_large_zeros_do_not_swell_the_graph(session):
    tf.zeros([1000, 1000])
    assert session.graph_def.ByteSize() < 1000


def test_an_embedding_gradient_stays_sparse(session):
    left, right = tf.zeros([5, 1]), tf.zeros([5, 2])
    y = tf.gather(tf.concat([left, right], 1), [[4, 1]]) * [1.0, 2.0, 3.0]
    rows, indices, dense_shape = session.run(tf.gradients(y, right)[0])
    assert (rows.tolist(), indices.tolist(), dense_shape.tolist()) == ([[2, 3], [2, 3]], [4, 1], [5, 2])


def test_an_assertion_fails_when_it_is_run(session):
    x = tf.placeholder(tf.float32, name="x")
    for check, message in [
        (tf.assert_less(x, 2, message="Too big"), r"Too big\. Condition x < y.*\[1, 2\]"),
        (tf.assert_near(x, 1), "did not hold"),
        (tf.assert_negative(x - 2, ["look at", x]), "look at"),
        (tf.assert_rank_in(x, [0, 2]), "must have rank 0 or 2"),
        (tf.verify_tensor_all_finite(1 / (x - 2), "inverse"), "inverse"),
    ]:
        session.run(check, {x: 1})
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            session.run(check, {x: [1, 2]})


@pytest.mark.usefixtures("session")
def test_an_assertion_that_must_fail_raises_at_once():
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"x = \[1 2\] y = 1"):
        tf.assert_equal([1, 2], 1)
    with pytest.raises(ValueError, match="rank at least 2"):
        tf.assert_rank_at_least(tf.placeholder(tf.float32, [None]), 2)
    with pytest.raises(TypeError, match="integer"):
        tf.assert_integer(1.0)
    with pytest.raises(ValueError, match="float32, float64"):
        tf.assert_same_float_dtype([tf.constant(1.0)], tf.float64)


def test_add_check_numerics_ops_names_the_first_culprit(session):
    x = tf.placeholder(tf.float32, [])
    tf.exp(tf.log(x, name="culprit"))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"culprit:0: .*NaN"):
        session.run(tf.add_check_numerics_ops(), {x: -1})


def test_a_list_of_tensors_has_zeros_but_no_ones():
    flow = tf.TensorArray(tf.float32, 2).flow
    assert tf.zeros_like(flow).dtype == tf.variant
    with pytest.raises(TypeError, match="variant"):
        tf.ones_like(flow)
