"""The math functions, and their gradients where finite differences cannot judge: at ties, zeros and kinks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import headrace as tf

NAN, INF = float("nan"), float("inf")
LOG2 = np.log(2)


def rand(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape)


AWKWARD_POINTS = [
    (tf.abs, [[-2, 0, 2]], [[-1, 0, 1]]),
    (tf.sign, [[-2, 0]], [[0, 0]]),
    (tf.pow, [[0, 0, 0, -2, 2], [0, 1, 2, 3, 0]], [[0, 1, 0, 12, 0], [0, 0, 0, 0, LOG2]]),
    (tf.maximum, [[1, 2, 3], 2], [[0, 1, 1], 1]),
    (tf.minimum, [[1, 2, 3], 2], [[1, 1, 0], 1]),
    (tf.div_no_nan, [[3, 3], [0, 2]], [[0, 0.5], [0, -0.75]]),
    (tf.math.multiply_no_nan, [[3, 3], [0, 2]], [[0, 2], [3, 3]]),
    (tf.math.xlogy, [[0, 0, 0, 3], [0, -1, 2, 2]], [[0, 0, LOG2, LOG2], [0, 0, 0, 1.5]]),
    (tf.math.xlog1py, [[0, 0], [-1, 1]], [[0, LOG2], [0, 0]]),
    (tf.math.xdivy, [[0, 0, 3], [0, 2, 2]], [[0, 0.5, 0.5], [0, 0, -0.75]]),
    (tf.floormod, [[7, -7], [2, 2]], [[1, 1], [-3, 4]]),
    (tf.truncatemod, [[7, -7], [2, 2]], [[1, 1], [-3, 3]]),
    (tf.atan2, [[0, 2], [2, 0]], [[0.5, 0], [0, -0.5]]),
    (tf.raw_ops.ClipByValue, [[-1, 0, 1, 2, 3], 0, 1], [[0, 1, 1, 0, 0], 1, 2]),
    (tf.clip_by_value, [[-1, 0, 1, 2, 3], 0, 1], [[0, 1, 1, 0, 0], 1, 2]),
    (lambda x: tf.clip_by_norm(x, 1), [[0, 0]], [[1, 1]]),
    (lambda x: tf.abs(tf.complex(x, x)), [[0]], [[0]]),
    (lambda x: tf.reduce_max(x, -1), [[[3, 1, 3], [0, 2, 1]]], [[[0.5, 0, 0.5], [0, 1, 0]]]),
    (tf.reduce_min, [[1, 1, 1, 1, 2]], [[0.25, 0.25, 0.25, 0.25, 0]]),
    (lambda x: tf.reduce_prod(x, -1), [[[2, 0, 3], [0, 0, 3]]], [[[0, 6, 0], [0, 0, 0]]]),
    (lambda x: tf.reduce_mean(x, [0, -2]), [[[1, 2], [3, 4]]], [[[0.5, 0.5], [0.5, 0.5]]]),
    (tf.reduce_logsumexp, [[1000, 1000, -INF]], [[0.5, 0.5, 0]]),
    (tf.cumprod, [[0]], [[1]]),
    (tf.cumprod, [[2, 0, 3, 0, 0, 0, 5]], [[1, 8, 0, 0, 0, 0, 0]]),
    (lambda x: tf.math.top_k(x, 1).values, [[1, 2, 2]], [[0, 1, 0]]),
    (lambda x: tf.segment_max(x, [0, 0, 1]), [[2, 2, 1]], [[0.5, 0.5, 1]]),
    (lambda x: tf.unsorted_segment_min(x, [0, -1, 0], 2), [[2, 0, 2]], [[0.5, 0, 0.5]]),
    (lambda x: tf.unique(x).y, [[2, 1, 2]], [[0.5, 1, 0.5]]),
    (lambda x: tf.self_adjoint_eig(x)[0], [np.eye(2)], [np.eye(2)]),
    (lambda x: tf.svd(x)[0], [np.eye(2)], [np.eye(2)]),
]


@pytest.mark.parametrize(("function", "at", "expected"), AWKWARD_POINTS)
@pytest.mark.parametrize("ranked", [True, False])
def test_gradient_at_an_awkward_point(session, function, at, expected, ranked):
    xs = [tf.placeholder(tf.float64, np.shape(value) if ranked else None) for value in at]
    grads = session.run(tf.gradients(function(*xs), xs), dict(zip(xs, at, strict=True)))
    for grad, right in zip(grads, expected, strict=True):
        assert_allclose(grad, right, atol=1e-15)


@pytest.mark.parametrize(("function", "order"), [(tf.cumprod, 3), (tf.reduce_prod, 4)])
def test_a_product_of_zeros_has_a_mixed_derivative(session, function, order):
    x = tf.constant([0.0] * order)
    y = function(x)
    for place in reversed(range(order)):
        y = tf.gradients(y, x)[0][place]
    assert session.run(y) == 1


@pytest.mark.usefixtures("session")
def test_a_product_is_differentiated_without_transposing_anything():
    a, b = tf.placeholder(tf.float32, [None, 3, 4]), tf.placeholder(tf.float32, [4, 5])
    _, shared = tf.gradients(tf.matmul(a, b), [a, b])
    tf.gradients(tf.matmul(b, b, transpose_a=True), b)
    assert shared.op.type == "MatMul"
    assert "Transpose" not in {op.type for op in tf.get_default_graph().get_operations()}


def test_the_mean_of_many_halves_has_a_gradient(session):
    x = tf.placeholder(tf.float16, [None])
    grad = tf.gradients(tf.reduce_mean(x), x, np.float16(1024))[0]
    assert_array_equal(session.run(grad, {x: np.zeros(2**17)}), 2**-7)


def test_a_cast_keeps_a_gradient_sparse(session):
    table = tf.constant(rand(5, 2))
    (grad,) = tf.gradients(tf.gather(tf.to_float(table), [3]), table)
    assert isinstance(grad, tf.IndexedSlices)
    assert_array_equal(session.run(grad.values), [[1, 1]])


def test_division(session):
    x = tf.constant([-7, 7])
    assert_array_equal(
        session.run([tf.div(x, 2), tf.truncatediv(x, 2), tf.divide(x, 2)]), [[-4, 3], [-3, 3], [-3.5, 3.5]]
    )
    assert (tf.truediv(x, 2).dtype, tf.truediv(np.int8(1), 2).dtype) == (tf.float64, tf.float32)


@pytest.mark.parametrize(("source", "target", "expected"), [
    (np.float32([-1e20, 2.9, 1e20]), tf.uint8, [0, 2, 255]),
    (np.float32([-1e20, 1e20]), tf.int32, [-(2**31), 2**31 - 128]),
    (np.float64([1e30]), tf.int64, [2**63 - 1024]),
    (np.int32([-70000, 70000]), tf.float16, [-65504, 65504]),
    (np.uint64([2**64 - 1]), tf.int64, [2**63 - 1]),
])  # fmt: skip
def test_saturate_cast(session, source, target, expected):
    assert session.run(tf.saturate_cast(source, target)).tolist() == expected


def test_reductions_take_their_old_keywords(session):
    x = rand(2, 3)
    assert_allclose(session.run(tf.reduce_sum(x, reduction_indices=[1], keep_dims=True)), x.sum(1, keepdims=True))
    assert_allclose(session.run(tf.math.reduce_std(x, 0)), x.std(0))
    assert_array_equal(session.run(tf.argmax(x, dimension=1)), x.argmax(1))
    assert tf.reduce_mean(tf.placeholder(tf.float32)).shape == []
    with pytest.raises(ValueError, match="both 'keepdims' and 'keep_dims'"):
        tf.reduce_sum(x, keepdims=True, keep_dims=True)


def test_clip_by_global_norm(session):
    sparse = tf.IndexedSlices(tf.constant([[4.0]]), tf.constant([7]), tf.constant([9, 1]))
    (dense, nothing, rows), norm = tf.clip_by_global_norm([[3.0], None, sparse], 1)
    assert (nothing, rows.indices) == (None, sparse.indices)
    assert_allclose(session.run([dense[0], rows.values[0, 0], norm]), [0.6, 0.8, 5], rtol=1e-6)
    assert_array_equal(session.run(tf.clip_by_global_norm([[0.0, 0.0]], 1.0)[0]), [[0, 0]])
    assert_array_equal(session.run(tf.clip_by_global_norm([[INF, 1.0]], 1.0)[0]), [[NAN, NAN]])


@pytest.mark.parametrize("axes", [0, 1, ([0, -1], [2, 0]), (1, 1)])
@pytest.mark.parametrize("shape", [[None, 3, 4], None])
def test_tensordot(session, axes, shape):
    a, b, fed = rand(2, 3, 4), rand(4, 3, 2), tf.placeholder(tf.float64, shape)
    assert_allclose(session.run(tf.tensordot(fed, b, axes), {fed: a}), np.tensordot(a, b, axes))


def test_einsum_of_many_operands_makes_no_outer_product(session):
    operands = [rand(2, 3), rand(4, 5), rand(3, 4), rand(7, 5, 2)]
    assert_allclose(session.run(tf.einsum("ab,cd,bc,...de", *operands)), np.einsum("ab,cd,bc,...de", *operands))
    assert max(op.outputs[0].shape.rank for op in session.graph.get_operations()) == 3


@pytest.mark.parametrize(
    ("order", "axis"), [(1, 0), (2, -1), (3, 1), (INF, 1), (1, (0, 2)), (2, (2, 0)), (INF, (1, 2)), ("fro", (0, 1))]
)
def test_norm(session, order, axis):
    x = rand(2, 3, 4)
    assert_allclose(session.run(tf.norm(x, order, axis)), np.linalg.norm(x, order, axis))


@pytest.mark.parametrize("shape", [(2, 5, 3), (3, 5), (40, 40)])
@pytest.mark.parametrize("full", [False, True])
def test_factors_multiply_back(session, shape, full):
    a, least = rand(*shape), min(shape[-2:])
    (s, u, v), (q, r) = session.run([tf.svd(a, full), tf.qr(a, full)])
    assert_allclose(u[..., :least] * s[..., None, :] @ v[..., :least].mT, a, atol=1e-12)
    assert_allclose(q @ r, a, atol=1e-12)
    e, vectors = session.run(tf.self_adjoint_eig(a @ a.mT))
    assert_allclose(vectors * e[..., None, :] @ vectors.mT, a @ a.mT, atol=1e-12)
    for basis in [u, v, q, vectors]:
        assert np.abs(basis.mT @ basis - np.eye(basis.shape[-1])).max() < 1e-12


def test_an_undefined_gradient_is_refused():
    with tf.Graph().as_default(), pytest.raises(ValueError, match="full_matrices"):
        tf.gradients(tf.svd(a := tf.constant(rand(5, 2)), full_matrices=True)[1], a)


@pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
def test_least_squares(session, shape):
    a, b, fed = rand(*shape), rand(shape[0], 2), tf.placeholder(tf.float64, [None, None])
    solutions = [
        tf.matrix_solve_ls(a, b),
        tf.matrix_solve_ls(fed, b),
        tf.matrix_solve_ls(a, b, fast=False),
        tf.linalg.pinv(a) @ b,
    ]
    for solution in session.run(solutions, {fed: a}):
        assert_allclose(solution, np.linalg.lstsq(a, b)[0])


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("values", [rand(3, 4), np.uint8([[0, 255, 0]]), np.int32([[5], [-(2**31)], [5]])])
def test_sort(session, values, axis):
    fed = tf.placeholder(values.dtype)
    results = session.run([tf.sort(fed, axis), tf.sort(fed, axis, "DESCENDING"), tf.argsort(fed, axis)], {fed: values})
    assert_array_equal(
        results, [np.sort(values, axis), np.flip(np.sort(values, axis), axis), np.argsort(values, axis, stable=True)]
    )


def test_counting(session):
    assert session.run(tf.confusion_matrix([1, 1, 0], [0, 0, 2])).tolist() == [[0, 0, 1], [2, 0, 0], [0, 0, 0]]
    assert session.run(tf.bincount([1, 1, 3], minlength=5)).tolist() == [0, 2, 0, 1, 0]
    assert session.run(tf.bincount(np.int32([]))).tolist() == []
    assert session.run(tf.unsorted_segment_mean([[1.0], [3.0]], [1, 1], 2)).tolist() == [[0], [2]]
    assert session.run(tf.searchsorted([1, 3, 3], [3, 0], "right")).tolist() == [3, 0]
    with pytest.raises(tf.errors.InvalidArgumentError, match="less than"):
        session.run(tf.confusion_matrix([0], [2], num_classes=2))


def test_a_confusion_matrix_drops_a_spare_axis_that_only_the_run_shows(session):
    labels = tf.placeholder(tf.int32)
    matrix = tf.confusion_matrix(labels, [0, 0, 1])
    for fed in ([1, 1, 0], [[1], [1], [0]]):
        assert session.run(matrix, {labels: fed}).tolist() == [[0, 1], [2, 0]]
