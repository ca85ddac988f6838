"""The CPU's kernels, at the sizes where their blocks, passes and vectors end."""

import itertools
import operator

import numpy as np
import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("each_simd_target", "session")


def given_as(kind, value, feeds):
    if kind == "constant":
        return tf.constant(value)
    if kind == "variable":
        return tf.Variable(value)
    feeds[x := tf.placeholder(value.dtype, value.shape)] = value
    return x


def run_often(fetch, feeds, threads):
    """A variable's packed copy is kept from the third run on."""
    with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads)) as session:
        session.run(tf.global_variables_initializer())
        return [session.run(fetch, feeds) for _ in range(4)]


@pytest.mark.parametrize("seed", range(60))
def test_products_of_small_integers_are_exact(seed):
    random = np.random.default_rng(seed)
    m, k, n = (random.choice([*range(1, 18), 31, 33, 64, 130, 385, 800]) for _ in range(3))
    dtype = [np.float32, np.float32, np.float64, np.int32][seed % 4]
    batches = [([], []), ([], []), ([3], []), ([2, 1], [3])][random.integers(4)]
    a, b = (random.integers(-4, 5, shape).astype(dtype) for shape in [(*batches[0], m, k), (*batches[1], k, n)])
    expected = np.maximum(a.astype(float) @ b + b.ravel()[:n], 0)
    feeds, products = {}, []
    for flip_a, flip_b in itertools.product([False, True], repeat=2):
        left = given_as("fed", a.mT.copy() if flip_a else a, feeds)
        right = given_as(random.choice(["fed", "constant", "variable"]), b.mT.copy() if flip_b else b, feeds)
        products.append(tf.nn.relu(tf.matmul(left, right, flip_a, flip_b) + b.ravel()[:n]))
    for results in run_often(products, feeds, threads=1 + seed % 3):
        np.testing.assert_array_equal(results, [expected] * 4)


def convolve(x, w, padding):
    return tf.nn.conv2d(x, w, [1, 1, 1, 1], padding)


WINOGRAD_CASES = [  # the image, the filters and the padding
    ((1, 28, 28, 32), 32, "SAME"),
    ((3, 14, 15, 17), 43, "SAME"),
    ((2, 21, 18, 40), 16, "VALID"),
    ((1, 14, 14, 200), 136, "SAME"),
    ((2, 17, 20, 24), 24, [[0, 0], [3, 0], [1, 5], [0, 0]]),
    ((12, 8, 7, 64), 72, "SAME"),
]


@pytest.mark.parametrize(("shape", "filters", "padding"), WINOGRAD_CASES)
@pytest.mark.parametrize("kind", ["fed", "constant", "variable"])
def test_winograd_is_nearly_as_exact_as_the_direct_sum(shape, filters, padding, kind, monkeypatch):
    random, feeds = np.random.default_rng(0), {}
    x = given_as("fed", random.standard_normal(shape, np.float32), feeds)
    w = given_as(kind, random.standard_normal((3, 3, shape[-1], filters), np.float32), feeds)
    bias = random.standard_normal(filters, np.float32)

    def layer(x, w):
        y = convolve(x, w, padding)
        dy = np.random.default_rng(1).standard_normal(y.shape.as_list(), np.float32)
        return [tf.nn.leaky_relu(y + bias), *tf.gradients(y, [x, w], tf.cast(dy, y.dtype))]

    fetches = layer(x, w)
    exact = run_often(layer(tf.cast(x, tf.float64), tf.cast(w, tf.float64)), feeds, threads=2)[0]
    first, *others = run_often(fetches, feeds, threads=1) + run_often(fetches, feeds, threads=3)
    monkeypatch.setenv("HEADRACE_DISABLE", "winograd")
    direct = run_often(fetches, feeds, threads=1)[0]
    assert not np.array_equal(first[0], direct[0])
    for i, wanted in enumerate(exact):
        np.testing.assert_allclose(first[i], wanted, rtol=0, atol=5e-6 * np.abs(wanted).max())
        np.testing.assert_array_equal([other[i] for other in others], [first[i]] * len(others))


@pytest.mark.parametrize("bad", [np.nan, np.inf, 3e38])
def test_winograd_spreads_no_nan_and_makes_none(session, bad, monkeypatch):
    random = np.random.default_rng(0)
    image = random.standard_normal((2, 16, 16, 32), np.float32)
    image[1, 6, 6, 3] = bad
    x = tf.placeholder(tf.float32, image.shape)
    w = tf.constant(random.uniform(0.01, 0.1, (3, 3, 32, 32)).astype(np.float32))
    y = convolve(x, w, "SAME")
    fetches = [y, *tf.gradients(y, x, x)]
    results = session.run(fetches, {x: image})
    assert np.count_nonzero(~np.isfinite(results[0])) == (0 if np.isfinite(bad) else 9 * 32)
    monkeypatch.setenv("HEADRACE_OPTIMIZE", "0")
    np.testing.assert_array_equal(results, tf.Session().run(fetches, {x: image}))


@pytest.mark.parametrize(
    ("op", "exact", "units"),
    [(tf.exp, np.exp, 1.5), (tf.tanh, np.tanh, 3), (tf.sigmoid, lambda x: np.exp(-np.logaddexp(0, -x)), 3)],
    ids=["exp", "tanh", "sigmoid"],
)
def test_functions_are_right_to_a_few_units_in_the_last_place(session, op, exact, units):
    sizes = np.concatenate([np.linspace(0, 87, 400_001), np.geomspace(1e-30, 10, 200_000)]).astype(np.float32)
    x = np.concatenate([sizes, -sizes])
    wanted = exact(x.astype(float))
    assert np.max(np.abs(session.run(op(x)) - wanted) / np.spacing(np.abs(wanted).astype(np.float32))) < units
    ends = np.array([np.nan, np.inf, -np.inf, 3e38, -3e38, 88.7, 88.8, 120, -120, 0, -0.0], np.float32)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(session.run(op(ends)), exact(ends.astype(float)).astype(np.float32), rtol=2e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_comparisons_and_selections_take_scalars_and_nan(session, dtype):
    a, b = np.random.default_rng(0).choice([0, 1, -1, np.nan, np.inf], (2, 75)).astype(dtype)
    ops = [(tf.equal, np.equal), (tf.not_equal, np.not_equal), (tf.less, np.less), (tf.less_equal, np.less_equal)]
    for (op, exact), x, y, u, v in itertools.product(ops, *[[a, a[3]], [b, b[3]]] * 2):
        result = session.run(tf.where_v2(op(x, y), u, v))
        np.testing.assert_array_equal(result, np.where(exact(x, y), u, v), strict=True)


@pytest.mark.parametrize("length", [16, 17, 31, 100, 3000])
def test_softmax_takes_infinities_and_nan_as_its_formula_does(session, length):
    x = np.random.default_rng(0).standard_normal((11, length)).astype(np.float32) * 5
    x[1, -1], x[2, 3], x[3, 1:], x[4] = np.nan, np.inf, -np.inf, -np.inf
    with np.errstate(all="ignore"):
        shifted = x.astype(float) - x.max(1, keepdims=True)
        logarithm = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    np.testing.assert_allclose(session.run(tf.nn.softmax(x)), np.exp(logarithm), rtol=4e-6)
    np.testing.assert_allclose(session.run(tf.nn.log_softmax(x)), logarithm, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("m", "k", "n"), [(1, 512, 1), (7, 1024, 40), (130, 4096, 17), (33, 1002, 256)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_sums_of_a_transposed_product_are_exact(m, k, n, dtype):
    random, feeds = np.random.default_rng(0), {}
    a, b, c = (random.integers(-4, 5, shape).astype(dtype) for shape in [(k, m), (k, n), (m, n)])
    y = tf.matmul(given_as("fed", a, feeds), given_as("variable", b, feeds), transpose_a=True) * 2 + c
    np.testing.assert_array_equal(run_often(y, feeds, threads=3), [a.T @ b * 2 + c] * 4)


@pytest.mark.parametrize("seed", range(40))
def test_depthwise_convolutions_of_small_integers_are_exact(session, seed):
    random = np.random.default_rng(seed)
    rows, columns, stride = random.choice([1, 3, 5]), random.choice([2, 3, 3, 5, 7]), 1 + seed % 2
    x = random.integers(-4, 5, (2, 6, random.integers(7, 50), random.choice([3, 8, 16, 21, 40]))).astype(np.float32)
    w = random.integers(-4, 5, (rows, columns, x.shape[-1], 1)).astype(np.float32)
    padding = [[0, 0], *random.integers(0, [[rows], [columns]], (2, 2)).tolist(), [0, 0]]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, padding), (rows, columns), (1, 2))
    expected = np.einsum("nyxcij,ijc->nyxc", windows[:, ::stride, ::stride], w[..., 0])
    y = tf.raw_ops.DepthwiseConv2dNative(
        input=given_as("fed", x, feeds := {}),
        filter=w,
        strides=[1, stride, stride, 1],
        padding="EXPLICIT",
        explicit_paddings=np.ravel(padding).tolist(),
    )
    result = session.run(tf.abs(tf.nn.relu6(y + w[0, 0, :, 0]) - 3), feeds)
    np.testing.assert_array_equal(result, np.abs(np.clip(expected + w[0, 0, :, 0], 0, 6) - 3))


@pytest.mark.parametrize("shape", [(3, 255), (3, 256), (5, 1025), (2, 3, 2500)])
def test_pairs_of_instructions_round_twice(session, shape):
    """Operands are scalars, wholes, rows and columns, which may be shorter or longer than a tile."""
    random, feeds = np.random.default_rng(0), {}
    kinds = [random.standard_normal(s, np.float32) for s in [(), shape, shape[-1:], (*shape[:-1], 1), (shape[-2], 1)]]
    fed = [given_as("fed", kind, feeds) for kind in kinds]
    ops, results, expected = [operator.add, operator.sub, operator.mul, lambda x, y: y - x], [], []
    for first, second, x, y, z in itertools.product(ops, ops, [0, 1], range(5), range(5)):
        if random.random() < 0.3:
            results.append(second(first(fed[x], fed[y]), fed[z]))
            expected.append(second(first(kinds[x], kinds[y]), kinds[z]))
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(session.run(result, feeds), wanted, strict=True)


@pytest.mark.usefixtures("both_paths")
def test_scalar_logits_are_broadcast_to_the_labels(b):
    b.op("SoftmaxCrossEntropyWithLogits", np.float32(3), np.float32([[0.25, 0.75]]), name="y")
    loss, backprop = b.session().run(["y:0", "y:1"])
    np.testing.assert_allclose([*loss, *backprop[0]], [np.log(2), 0.25, -0.25], rtol=2e-6)


def test_indices_deeper_than_the_highest_rank_are_refused(b):
    v = b.op("VariableV2", dtype=tf.float32, shape=tf.TensorShape([1] * 254))
    b.op("ScatterNdAdd", v, np.zeros((1, 300), np.int32), [1.0], name="add")
    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot be updated"):
        b.session().run("add")


def test_a_band_of_empty_diagonals_takes_no_time(b):
    count = 2**31 - 1
    y = b.op("MatrixDiagV3", np.zeros((count, 0), np.float32), [1, count], -1, -1, 7.0)
    assert b.session().run(y).tolist() == [[7]]
