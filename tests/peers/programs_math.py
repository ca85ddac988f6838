"""The math functions: values, types, static shapes and the names of results."""

import numpy as np

UNARY = """abs acos asin asinh atan atanh ceil conj cos cosh digamma erf erfc exp expm1 floor imag is_finite
is_inf is_nan lgamma log log1p log_sigmoid negative real reciprocal rint round rsqrt sigmoid sign sin sinh sqrt square
tan tanh angle to_double to_float to_int32 to_int64 to_complex64 is_non_decreasing is_strictly_increasing lbeta"""
BINARY = """add atan2 div div_no_nan divide equal floor_div floordiv floormod greater greater_equal less less_equal
maximum minimum mod multiply not_equal pow realdiv squared_difference subtract truediv truncatemod complex"""
REDUCTIONS = "reduce_sum reduce_mean reduce_prod reduce_max reduce_min reduce_logsumexp count_nonzero"


def _rand(*shape):
    return np.random.default_rng(sum(shape)).uniform(0.1, 0.9, shape).astype(np.float32)


def _described(tf, tensors, feeds=None, names=False):
    values = tf.Session().run(tensors, feeds)
    shapes = [str(t.shape.as_list() if t.shape.rank is not None else None) for t in tensors]
    return [values, shapes, [t.name for t in tensors] if names else []]


def _with_gradients(tf, ys, xs, feeds=None):
    totals = [tf.reduce_sum(tf.sin(y)) for y in ys]
    grads = [tf.convert_to_tensor(g) for total in totals for g in tf.gradients(total, xs) if g is not None]
    return [_described(tf, ys, feeds), tf.Session().run(grads, feeds)]


def pointwise(tf):
    x, y = tf.constant(_rand(2, 3)), tf.constant(_rand(3))
    ys = [getattr(tf, name)(x) for name in UNARY.split() if name not in ("imag", "angle", "log_sigmoid")]
    ys += [getattr(tf, name)(x, y) for name in BINARY.split()]
    ys += [tf.log_sigmoid(x), tf.math.softplus(x), tf.math.softsign(x), tf.scalar_mul(2, x), tf.polygamma(2.0, x)]
    unnamed = [
        tf.imag(x),
        tf.angle(x - 0.5),
        tf.math.reciprocal_no_nan([0.0, 2.0]),
        tf.math.polyval([2.0, 1.0, 3.0], x),
    ]
    unnamed += [getattr(tf.math, name)(x, y) for name in ["xlogy", "xdivy", "xlog1py", "multiply_no_nan"]]
    return _described(tf, [y for y in ys if "lbeta" not in y.name and "is_" not in y.name], names=True), _described(
        tf, ys + unnamed
    )


def which_gradients_are_none(tf):
    x = tf.constant(_rand(3))
    ys = [tf.sign(x), tf.floor(x), tf.round(x), x // 2, x % 2, tf.to_float(tf.to_int32(x)), tf.to_double(x)]
    return [tf.gradients(y, x)[0] is None for y in ys]


def integers_and_bools(tf):
    i, p, q = tf.constant([-7, 7, 100]), tf.constant([True, False]), tf.constant([[True], [False]])
    ys = [f(i, 2) for f in [tf.div, tf.divide, tf.truediv, tf.floordiv, tf.mod, tf.truncatediv, tf.truncatemod]]
    ys += [tf.truediv(tf.cast(i, tf.int8), 2), tf.round(i), tf.abs(i), tf.reduce_mean(i), tf.add(tf.to_int64(i), 1)]
    ys += [
        getattr(tf.bitwise, name)(i, 3)
        for name in ["bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"]
    ]
    ys += [tf.bitwise.invert(i), tf.logical_and(p, q), tf.logical_or(p, q), tf.logical_xor(p, q), tf.logical_not(p)]
    ys += [tf.reduce_all(q), tf.reduce_any(q, 1), tf.count_nonzero(q), tf.count_nonzero(["", "a"], dtype=tf.int32)]
    ys += [tf.saturate_cast([-1e10, 300.5, 7.9], t) for t in [tf.uint8, tf.int16, tf.int64, tf.float16]]
    ys += [tf.saturate_cast(i * 3, t) for t in [tf.uint8, tf.int8, tf.uint32]]
    ys += [
        tf.as_string(i, width=4, fill="0"),
        tf.string_join(["n=", tf.as_string(i)]),
        tf.strings.join(["a", "b"], "-"),
    ]
    return _described(tf, ys)


def complex_numbers(tf):
    a, b = tf.constant(_rand(2, 2)), tf.constant(_rand(2, 1))
    z = tf.complex(a, b)
    products = [tf.matmul(z, z, adjoint_a=True), tf.matmul(z[None], z, transpose_b=True), tf.linalg.adjoint(z)]
    ys = [tf.abs(z), tf.angle(z), tf.imag(tf.conj(z) / tf.exp(z)), tf.real(tf.norm(z)), *map(tf.imag, products)]
    return _with_gradients(tf, ys, [a, b])


def reductions(tf):
    x = tf.placeholder(tf.float32, [None, 3, 4])
    unknown = tf.placeholder(tf.float32)
    ys = []
    for name in REDUCTIONS.split():
        f = getattr(tf, name)
        ys += [f(x), f(x, 1), f(x, [0, -1], True), f(x, reduction_indices=[2], keep_dims=True), f(unknown)]
    ys += [f(x, 1) for f in [tf.math.reduce_std, tf.math.reduce_variance, tf.math.reduce_euclidean_norm]]
    ys += [tf.cumsum(x), tf.cumprod(x, 2, exclusive=True, reverse=True), tf.add_n([x, x, x]), tf.accumulate_n([x, x])]
    ys += [tf.argmax(x), tf.argmin(x, dimension=2), tf.arg_max(x, 1), tf.argmax(x, -1, output_type=tf.int32)]
    ys += [tf.reduce_logsumexp([[-np.inf, -np.inf], [1000.0, 1000.0]], 1)]
    named = [tf.reduce_sum(x, name="total"), tf.reduce_mean(x, 1), tf.argmax(x), tf.matmul(x[0], x[0], False, True)]
    feeds = {x: _rand(2, 3, 4), unknown: _rand(2, 2)}
    return _described(tf, ys, feeds), _described(tf, named[:1] + named[2:], feeds, names=True)


def ties(tf):
    x = tf.constant([[1.0, 3.0, 3.0], [0.0, 0.0, 2.0]])
    ys = [
        tf.reduce_max(x, -1),
        tf.reduce_min(x),
        tf.maximum(x, 3.0),
        tf.minimum(0.0, x),
        tf.abs(x),
        tf.reduce_prod(x, 0),
    ]
    ys += [tf.clip_by_value(x, 0, 2), tf.math.top_k(x, 1).values, tf.unsorted_segment_max(x[0], [0, 0, 0], 1), x**2]
    return _with_gradients(tf, ys, [x])


def clipping(tf):
    x, y = tf.constant(_rand(4, 3)), tf.constant(_rand(5))
    sparse = tf.IndexedSlices(x, tf.constant([0, 2, 2, 1]), tf.constant([6, 3]))
    (a, nothing, b), norm = tf.clip_by_global_norm([y, None, sparse], 0.5)
    kept = [b, tf.clip_by_norm(sparse, 1.0), tf.clip_by_value(sparse, 0.3, 0.6), tf.scalar_mul(2.0, sparse)]
    ys = [a, norm, *[item.values for item in kept], tf.add_n([sparse, sparse]), tf.global_norm([x, y])]
    ys += [tf.clip_by_norm(x, 0.9, axes=[1]), tf.clip_by_norm(x * 0, 1.0), tf.clip_by_average_norm(x, 0.01)]
    ys += [tf.clip_by_global_norm([x], 100.0)[0][0], tf.clip_by_global_norm([x], 1.0, use_norm=norm)[0][0]]
    infinite = tf.clip_by_global_norm([tf.constant([np.inf, 1.0])], 1.0)[0]
    named = [norm, a, tf.clip_by_value(x, 0, 1), tf.clip_by_norm(x, 1)]
    return _with_gradients(tf, ys, [x, y]), nothing is None, tf.Session().run(infinite), [t.name for t in named]


def products(tf):
    a, b, w = tf.placeholder(tf.float32, [None, 3, 4]), tf.constant(_rand(2, 4, 3)), tf.constant(_rand(4, 4))
    ys = [tf.matmul(a, b), tf.matmul(a, w, transpose_b=True), tf.linalg.matvec(a, w[0]), tf.trace(tf.matmul(a, b))]
    ys += [
        tf.tensordot(a, w, 1),
        tf.tensordot(a, b, [[1, -1], [2, 1]]),
        tf.tensordot(w, w, 0),
        tf.tensordot(w, a, [0, 2]),
    ]
    ys += [tf.tensordot(w, w, 2), tf.cross(b, b[::-1]), tf.einsum("bij,bjk", a, b), tf.einsum("...i,ij", a, w)]
    ys += [
        tf.einsum("bij, jk, ckl, kk -> bl", a, w, b, w),
        tf.einsum("ii", w),
        tf.einsum("...ij,jk,...ki->...", a, w, b),
    ]
    return _with_gradients(tf, ys, [a, b, w], {a: _rand(2, 3, 4)})


def tensordot_with_unknowns(tf):
    a, axes = tf.placeholder(tf.float32), tf.placeholder(tf.int32, [2, 1])
    ys = [tf.tensordot(a, _rand(4, 2), 1), tf.tensordot(a, _rand(2, 3), axes)]
    return tf.Session().run(ys, {a: _rand(2, 3, 4), axes: [[1], [1]]})


def norms(tf):
    x = tf.constant(_rand(2, 3, 4) - 0.5)
    ys = [tf.norm(x, order, axis) for order in ["euclidean", 1, 2, np.inf] for axis in [None, -1, (0, 2), [2, 1]]]
    ys += [tf.norm(x, 3, 1, keep_dims=True), tf.norm(x, "fro", [-2, -1], True), *tf.linalg.normalize(x, axis=1)]
    ys += [tf.math.l2_normalize(x), tf.linalg.l2_normalize(x, dim=1)]
    (values, _, _), grads = _with_gradients(tf, ys, [x])  # TensorFlow loses the static shape of a spectral norm
    return values, grads


def linear_algebra(tf):
    a, rhs = tf.constant(np.float64(_rand(2, 3, 3))), tf.constant(np.float64(_rand(2, 3, 2)))
    positive = tf.matmul(a, a, adjoint_b=True) + np.eye(3)
    factor = tf.cholesky(positive)
    e, v = tf.self_adjoint_eig(positive)
    s, left, right = tf.svd(rhs)
    ys = [factor, tf.matrix_inverse(a), tf.linalg.det(a), tf.linalg.slogdet(a)[1], tf.linalg.logdet(positive), e, v, s]
    ys += [left, right, *tf.qr(rhs), tf.matrix_solve(a, rhs, adjoint=True), tf.cholesky_solve(factor, rhs)]
    ys += [tf.matrix_triangular_solve(a, rhs, lower=False), tf.self_adjoint_eigvals(a), tf.svd(a, compute_uv=False)]
    ys += [tf.linalg.pinv(rhs), tf.matrix_solve_ls(rhs, a, 0.1), tf.linalg.lstsq(tf.linalg.adjoint(rhs), a[:, :2])]
    others = [tf.linalg.matrix_rank(tf.matmul(rhs, rhs, adjoint_b=True)), tf.matrix_solve_ls(rhs, a, fast=False)]
    return _with_gradients(tf, ys, [a, rhs]), _described(tf, others)


def segments(tf):
    x = tf.constant(_rand(5, 2))
    ys = [getattr(tf, f"segment_{name}")(x, [0, 0, 2, 2, 2]) for name in ["sum", "mean", "max", "min"]]
    for name in ["sum", "mean", "max", "min", "prod", "sqrt_n"]:
        ys.append(getattr(tf, f"unsorted_segment_{name}")(x, [1, -1, 0, 1, 1], 2))
    labels, guesses = [1, 2, 2, 0], [1, 0, 0, 3]
    counts = [tf.bincount(labels), tf.bincount(labels, x[:4, 0], minlength=5), tf.bincount(labels, maxlength=2)]
    counts += [
        tf.confusion_matrix(labels, guesses),
        tf.confusion_matrix(labels, guesses, 5, tf.float32, weights=x[:4, 0]),
    ]
    return _with_gradients(tf, ys, [x]), tf.Session().run(counts)


def ordering(tf):
    x, i = tf.constant(_rand(2, 3, 4)), tf.constant([3, -(2**31), 3, 7, 2**31 - 1, 0])
    ys = [tf.sort(x), tf.sort(x, 0, "DESCENDING"), tf.argsort(x, -2), tf.sort(i), tf.argsort(i, stable=True)]
    ys += [tf.sort(np.uint8([3, 0, 255])), *tf.math.top_k(x, 2), tf.math.in_top_k(x[0], [0, 1, 2], 2)]
    ys += [*tf.unique(i), *tf.unique_with_counts(i, tf.int64), *tf.setdiff1d(i, [3])]
    places = [tf.searchsorted(tf.sort(x), x, side) for side in ["left", "right"]]
    return _described(tf, ys), tf.Session().run(places), tf.Session().run(tf.math.top_k(i, 2)).indices


def mistakes(tf):
    x, i = tf.constant(_rand(2, 3)), tf.constant([1])
    errors = []
    for mistake in [
        lambda: tf.add(x, i),
        lambda: tf.matmul(x, x),
        lambda: tf.matmul(x, x[0]),
        lambda: tf.reduce_sum(x, 2),
        lambda: tf.reduce_sum(x, 0, reduction_indices=0),
        lambda: tf.sqrt(i),
        lambda: tf.add_n([]),
        lambda: tf.add_n([x, x[0]]),
        lambda: tf.einsum("ij,jk->ik", x, x),
        lambda: tf.einsum("ij,jk->ik", x),
        lambda: tf.norm(x, "fro"),
        lambda: tf.sort(x, direction="up"),
        lambda: tf.cholesky(x),
        lambda: tf.clip_by_global_norm(x, 1.0),
        lambda: tf.scalar_mul(x, x),
        lambda: tf.tensordot(x, x, 3),
    ]:
        try:
            errors.append(str(mistake()))
        except (TypeError, ValueError) as error:
            errors.append(type(error).__name__)
    return errors
