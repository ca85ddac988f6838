import math

import numpy as np
import pytest

import headrace as tf

COUNT = 100_000


def assert_moments(samples, mean, variance):
    """Within five standard errors."""
    samples = np.asarray(samples, np.float64).ravel()
    squares = (samples - mean) ** 2
    assert abs(samples.mean() - mean) < 5 * math.sqrt(variance / samples.size)
    assert abs(squares.mean() - variance) < 5 * squares.std() / math.sqrt(samples.size)


def assert_frequencies(samples, probabilities):
    p = np.asarray(probabilities)
    found = np.bincount(samples.ravel(), minlength=len(p)) / samples.size
    assert np.all(np.abs(found - p) <= 5 * np.sqrt(p * (1 - p) / samples.size))


@pytest.fixture
def seeded(session):
    tf.set_random_seed(1)
    return session


def test_the_generator_is_philox(session):
    """Block 0 under the key 1, worked out here from the published rounds."""
    words, key, low = [0, 0, 2, 0], [1, 0], 2**32 - 1
    for _ in range(10):
        a, b = 0xD2511F53 * words[0], 0xCD9E8D57 * words[2]
        words = [b >> 32 ^ words[1] ^ key[0], b & low, a >> 32 ^ words[3] ^ key[1], a & low]
        key = [key[0] + 0x9E3779B9 & low, key[1] + 0xBB67AE85 & low]
    tf.set_random_seed(1)
    assert session.run(tf.random_uniform([4], seed=2)).tolist() == [word % 2**23 / 2**23 for word in words]


@pytest.mark.parametrize(("dtype", "bits"), [(tf.float32, 23), (tf.float64, 52), (tf.float16, 10), (tf.bfloat16, 7)])
def test_floats(seeded, dtype, bits):
    makers = [tf.random_uniform, tf.random_normal, tf.truncated_normal]
    uniform, normal, truncated = (x.astype(np.float64) for x in seeded.run([f([COUNT], dtype=dtype) for f in makers]))
    assert 0 <= uniform.min() <= uniform.max() < 1
    assert np.all(uniform * 2**bits % 1 == 0)  # so that floor(keep + uniform) is never 2
    assert_moments(uniform, 0.5 - 2.0 ** -(bits + 1), 1 / 12)
    assert_moments(normal, 0, 1)
    assert_moments(truncated, 0, 0.7737413)
    assert np.abs(truncated).max() <= 2 < 3.5 < np.abs(normal).max()
    assert abs(np.corrcoef(normal[1:], normal[:-1])[0, 1]) < 5 / math.sqrt(COUNT)


def test_parameters(seeded):
    assert_moments(seeded.run(tf.random_normal([COUNT], 3, 2)), 3, 4)
    assert_moments(seeded.run(tf.random_uniform([COUNT], -2, 4)), 1, 3)
    assert seeded.run(tf.random_normal([0, 3])).shape == (0, 3)
    assert seeded.run(tf.truncated_normal([])).shape == ()


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64])
def test_integers(seeded, dtype):
    assert_frequencies(seeded.run(tf.random_uniform([COUNT], -2, 3, dtype)) + 2, [0.2] * 5)
    assert_frequencies(seeded.run(tf.random_uniform([COUNT], dtype.min, dtype.max, dtype)) > 0, [0.5, 0.5])
    with pytest.raises(tf.errors.InvalidArgumentError, match="less than 'maxval'"):
        seeded.run(tf.random_uniform([1], 2, 2, dtype))


def test_gamma_and_poisson(seeded):
    parameters = [0.3, 4.0, 50.0]
    gamma, poisson = seeded.run([tf.random_gamma([20_000], parameters, 2), tf.random_poisson(parameters, [20_000])])
    for i, parameter in enumerate(parameters):
        assert_moments(gamma[:, i], parameter / 2, parameter / 4)
        assert_moments(poisson[:, i], parameter, parameter)
    odd = seeded.run(tf.random_poisson([0, -1, np.nan, np.inf, 1e30], []))
    np.testing.assert_allclose(odd, [0, np.nan, np.nan, np.inf, 1e30], rtol=1e-6)


def test_multinomial(seeded):
    logits = [[1000 + math.log(3), -np.inf, 1000], [0, 0, np.nan]]
    drawn = seeded.run(tf.random.categorical(logits, COUNT + 1, tf.int32))
    assert_frequencies(drawn[0], [0.75, 0, 0.25])
    assert_frequencies(drawn[1], [0.5, 0.5, 0])


def test_shuffle_gives_every_order_alike(seeded):
    shuffled = tf.random_shuffle([[b"a", b"a"], [b"b", b"b"], [b"c", b"c"]])
    orders, numbers = np.unique([b"".join(seeded.run(shuffled).flat) for _ in range(3000)], return_inverse=True)
    assert all(sorted(order) == list(b"aabbcc") and order[::2] == order[1::2] for order in orders)
    assert_frequencies(numbers, [1 / 6] * 6)


def test_shuffle_of_no_rows(seeded):
    assert seeded.run(tf.random_shuffle(np.zeros([0, 3]))).shape == (0, 3)


def test_random_crop(seeded):
    x = tf.placeholder(tf.int32, [None])
    crop = tf.random_crop(x, [2])
    assert crop.shape == [2]
    assert {tuple(seeded.run(crop, {x: [1, 2, 3]})) for _ in range(50)} == {(1, 2), (2, 3)}
    with pytest.raises(tf.errors.InvalidArgumentError, match="larger than the tensor"):
        seeded.run(crop, {x: [1]})


@pytest.mark.parametrize(
    ("sampler", "options", "probabilities"),
    [
        (tf.random.uniform_candidate_sampler, {}, [0.25] * 4),
        (tf.random.log_uniform_candidate_sampler, {}, np.diff(np.log([1, 2, 3, 4, 5])) / np.log(5)),
        (
            tf.random.fixed_unigram_candidate_sampler,
            {"unigrams": [1, 9, 16], "distortion": 0.5, "num_reserved_ids": 1},
            np.array([0, 1, 3, 4]) / 8,
        ),
    ],
)
def test_candidate_samplers(seeded, sampler, options, probabilities):
    drawn, of_true, of_drawn = seeded.run(sampler([[1, 3]], 2, COUNT, False, 4, **options))
    assert_frequencies(drawn, probabilities)
    np.testing.assert_allclose(of_true, np.take(probabilities, [[1, 3]]) * COUNT, rtol=1e-6)
    np.testing.assert_allclose(of_drawn, np.take(probabilities, drawn) * COUNT, rtol=1e-6)
    assert len(set(seeded.run(sampler([[1]], 1, 3, True, 4, **options)[0]))) == 3
    with pytest.raises(ValueError, match="5 different candidates"):
        sampler([[1]], 1, 5, True, 4, **options)
    with pytest.raises(tf.errors.InvalidArgumentError, match="true class 4"):
        seeded.run(sampler([[4]], 1, 1, True, 4, **options))


def test_unigrams_from_a_file(seeded, tmp_path):
    (tmp_path / "words").write_text("the,7\na,b,0\nof,2\n")
    options = {"unique": True, "range_max": 3, "vocab_file": str(tmp_path / "words")}
    assert set(seeded.run(tf.random.fixed_unigram_candidate_sampler([[0]], 1, 2, **options)[0])) == {0, 2}
    with pytest.raises(ValueError, match="only 2 classes have any weight"):
        tf.random.fixed_unigram_candidate_sampler([[0]], 1, 3, **options)


def draws(graph_seed, op_seed, threads=1):
    """Two runs of ops that are large enough for several threads."""
    with tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads)) as session:
        tf.set_random_seed(graph_seed)
        ops = [f([50_001], seed=op_seed) for f in [tf.random_uniform] * 2 + [tf.random_normal, tf.truncated_normal]]
        ops += [tf.multinomial(tf.zeros([301, 50]), 3, op_seed), tf.random_gamma([999], 2.0, seed=op_seed)]
        return [x.tobytes() for _ in range(2) for x in session.run(ops)]


@pytest.mark.usefixtures("both_paths")
def test_seeds():
    assert len({*draws(None, None), *draws(None, None), *draws(0, None), *draws(1, None)}) == 48
    for seeds in [(0, None), (None, 5), (0, 0)]:
        assert draws(*seeds) == draws(*seeds, threads=3)
    twins = draws(None, 5)
    assert twins[0] == twins[1]


def test_all_plans_and_iterations_share_a_stream(seeded):
    size = tf.placeholder(tf.int32, [])
    x = tf.random_uniform([size])
    looped = tf.map_fn(lambda _: tf.random_uniform([]), tf.zeros([3]))
    firsts = [seeded.run(x, {size: 1})[0], seeded.run(x, {size: 2})[0], seeded.run([x, size], {size: 1})[0][0]]
    assert len({*firsts, *seeded.run(looped), *seeded.run(looped)}) == 9


def test_gradients_pass_through_the_parameters(seeded):
    scale = tf.constant(2.0)
    x = tf.random_normal([5], stddev=scale)
    values, slope = seeded.run([x, tf.gradients(x, scale)[0]])
    assert slope == pytest.approx(values.sum() / 2, abs=1e-6)


def test_gamma_samples_move_with_alpha_as_their_moments_do(seeded):
    alpha = tf.constant([0.5, 4.0])
    x = tf.random_gamma([200, 100], alpha, 2.0)
    slopes = seeded.run([tf.gradients(tf.reduce_mean(moment, [0, 1]), alpha)[0] for moment in [x, x * x]])
    np.testing.assert_allclose(slopes, [[1 / 2, 1 / 2], [2 / 4, 9 / 4]], rtol=0.08)  # five standard errors
