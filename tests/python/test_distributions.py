import math

import numpy as np
import pytest

import headrace as tf
from headrace import distributions as d

CONTINUOUS = {
    "Normal": [1.0, 2.0], "Laplace": [1.0, 0.5], "StudentT": [9.0, 1.0, 2.0], "Uniform": [-1.0, 3.0],
    "Gamma": [2.5, 2.0], "Exponential": [1.5], "Beta": [2.0, 3.5],
}  # fmt: skip
VECTORS = {
    "Dirichlet": [[[1.5, 2.0, 4.0], [3.0, 1.0, 1.0]]],
    "Multinomial": [[[3.0], [7.0]], [0.5, -1.0, 1.0]],
    "DirichletMultinomial": [[[3.0], [7.0]], [1.5, 2.0, 4.0]],
}
DRAWS = 40_000


def make(kind, parameters):
    return getattr(d, kind)(*(tf.constant(x, tf.float64) for x in parameters))


def assert_mean(samples, expected):
    """Within five standard errors."""
    assert np.all(np.abs(samples.mean(0) - expected) <= 5 * samples.std(0) / math.sqrt(len(samples)) + 1e-9)


@pytest.mark.parametrize("kind", CONTINUOUS)
def test_samples_density_and_statistics_agree(session, kind):
    p = make(kind, CONTINUOUS[kind])
    x = tf.stop_gradient(p.sample(DRAWS, seed=1))
    cdf = p.cdf(x)
    samples, logs, shares, slopes = session.run([x, p.log_prob(x), cdf, tf.gradients(cdf, x)[0]])
    mean, variance, entropy = session.run([p.mean(), p.variance(), p.entropy()])
    assert_mean(samples, mean)
    assert_mean((samples - mean) ** 2, variance)
    assert_mean(-logs, entropy)
    assert_mean(shares < 0.3, 0.3)
    np.testing.assert_allclose(slopes, np.exp(logs), rtol=1e-6)


@pytest.mark.parametrize("kind", VECTORS)
def test_vectors_have_their_means_and_covariances(session, kind):
    p = make(kind, VECTORS[kind])
    samples, mean, covariance = session.run([p.sample(DRAWS, seed=1), p.mean(), p.covariance()])
    assert samples.shape[1:] == mean.shape
    np.testing.assert_allclose(samples.sum(-1) - mean.sum(-1), 0, atol=1e-12)
    assert_mean(samples, mean)
    assert_mean((samples - mean)[..., None] * (samples - mean)[..., None, :], covariance)


@pytest.mark.parametrize("kind", ["Normal", "Gamma", "Beta", "Dirichlet", "Bernoulli", "Categorical"])
def test_divergence_is_the_mean_log_ratio(session, kind):
    parameters = (CONTINUOUS | VECTORS).get(kind, [[0.5, -1.0, 1.0]])
    p, q = make(kind, parameters), make(kind, [np.multiply(x, 1.5) for x in parameters])
    x = p.sample(DRAWS, seed=1)
    assert_mean(*session.run([p.log_prob(x) - q.log_prob(x), d.kl_divergence(p, q)]))


@pytest.mark.parametrize("function", [tf.igamma, tf.igammac])
def test_the_slope_of_the_incomplete_gamma_function_by_its_shape(session, function):
    a, x, h = tf.constant([0.5, 3.0], tf.float64), np.array([[0.25], [5.0]]), 1e-6
    differences = tf.reduce_sum(function(a=a + h, x=x) - function(a=a - h, x=x), 0) / (2 * h)
    np.testing.assert_allclose(*session.run([tf.gradients(function(a=a, x=x), a)[0], differences]), rtol=1e-7)


def test_a_masked_class_brings_no_nan(session):
    logits = tf.constant([0.0, -math.inf, 0.0])
    p = d.Categorical(logits)
    entropy, divergence = p.entropy(), p.kl_divergence(d.Categorical([0.0, 0.0, 0.0]))
    assert session.run([entropy, divergence]) == pytest.approx([math.log(2), math.log(1.5)])
    np.testing.assert_allclose(session.run(tf.gradients(entropy + divergence, logits)[0]), 0, atol=1e-6)
    assert session.run(d.Bernoulli(probs=[0.0, 1.0]).log_prob([0, 1])).tolist() == [0, 0]


def test_the_far_tail_of_the_normal(session):
    x = tf.constant([-1000.0, 1000.0])
    y = d.Normal(0.0, 1.0).log_cdf(x)
    values, slopes = session.run([y, tf.gradients(y, x)[0]])
    assert values == pytest.approx([-500_007.8267, 0])
    assert slopes == pytest.approx([1000.001, 0])


def test_unknown_ranks(session):
    logits = tf.placeholder(tf.float32)
    p = d.Categorical(logits)
    samples, logs = session.run([p.sample([4, 5]), p.log_prob(1)], {logits: np.zeros([2, 1, 3])})
    assert samples.shape == (4, 5, 2, 1)
    np.testing.assert_allclose(logs, np.full([2, 1], -math.log(3)), rtol=1e-6)


def test_mistakes(session):
    scale = tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="scale must be positive"):
        session.run(d.Normal(0.0, scale, validate_args=True).sample(), {scale: -1})
    with pytest.raises(tf.errors.InvalidArgumentError, match="no mode"):
        session.run(d.Gamma(scale, 1.0, allow_nan_stats=False).mode(), {scale: 0.5})
    assert np.isnan(session.run(d.Gamma(0.5, 1.0).mode()))
    with pytest.raises(ValueError, match="not both"):
        d.Bernoulli(0.0, 0.5)
    with pytest.raises(ValueError, match="broadcast"):
        d.Normal([0.0, 1.0], [1.0, 2.0, 3.0])
    with pytest.raises(TypeError, match="one floating type"):
        d.Normal(scale, tf.constant(1.0, tf.float64))
    with pytest.raises(NotImplementedError, match=r"Normal \|\| Laplace"):
        d.kl_divergence(d.Normal(0.0, 1.0), d.Laplace(0.0, 1.0))


def test_a_distribution_of_ones_own(session):
    class Ramp(d.Distribution):
        def __init__(self):
            super().__init__(tf.float32, d.NOT_REPARAMETERIZED, False, True)

        def _prob(self, x):
            return 2 * x

    class Wide(d.Normal):
        pass

    d.RegisterKL(Ramp, d.Normal)(lambda _, b, **__: b.loc)
    assert session.run(Ramp().log_prob(0.25)) == pytest.approx(math.log(0.5))
    assert session.run(Ramp().kl_divergence(Wide(3.0, 9.0).copy(loc=4.0))) == 4
    with pytest.raises(NotImplementedError, match="mean is not implemented: Ramp"):
        Ramp().mean()
