"""tf.distributions."""

import numpy as np

OF_VALUES = ["log_prob", "prob", "cdf", "log_cdf", "survival_function", "log_survival_function"]
STATISTICS = ["entropy", "mean", "mode", "variance", "stddev", "covariance"]
A, B = np.array([[1.5], [0.7]]), np.array([2.5, 1.2, 3.0])
VECTORS = np.array([[1.5, 2.0, 4.0], [3.0, 1.25, 2.0]])


def _describe(tf, kind, value, dtype=np.float64, **parameters):
    """All that can be asked of it, with the slopes of the log-probability and of the entropy."""
    tensors = {key: tf.constant(x, dtype) for key, x in parameters.items()}
    make = getattr(tf.distributions, kind)
    d, other = make(**tensors), make(**{key: x * x / 2 for key, x in tensors.items()})
    questions = {name: [value] for name in OF_VALUES} | {name: [] for name in STATISTICS}
    questions |= {"kl_divergence": [other], "cross_entropy": [other], "quantile": [[0.01, 0.5, 0.9]]}
    questions |= {name: [] for name in ["batch_shape_tensor", "event_shape_tensor", "is_scalar_batch"]}
    answers = {}
    for name, arguments in questions.items():
        try:
            answers[name] = getattr(d, name)(*arguments)
        except NotImplementedError:
            continue
    shapes = {name: answer.shape.as_list() for name, answer in answers.items()}
    for name in {"log_prob", "entropy"} & set(answers):
        answers[f"{name} slopes"] = tf.gradients(answers[name], list(tensors.values()), unconnected_gradients="zero")
    samples = [(x.shape.as_list(), x.dtype.name) for x in [d.sample(), d.sample(4), d.sample([4, 1])]]
    reparameterized = d.reparameterization_type == tf.distributions.FULLY_REPARAMETERIZED
    with tf.Session() as session:
        return session.run(answers), shapes, samples, d.name, reparameterized


def located(tf):
    x = np.array([[[-1.0]], [[1.75]]])
    results = [_describe(tf, kind, x, loc=A, scale=B) for kind in ["Normal", "Laplace"]]
    return results, _describe(tf, "Uniform", x + 2, low=A - 1, high=B + 1)


def student(tf):
    """TensorFlow has its variance only in float32."""
    return _describe(tf, "StudentT", [0.5, -3, 4], np.float32, df=[[0.7, 1.5, 4]] * 2, loc=A + 0 * B, scale=B)


def gammas(tf):
    return [
        _describe(tf, "Gamma", B / 2, concentration=A, rate=B),
        _describe(tf, "Exponential", A, rate=B),
        _describe(tf, "Beta", VECTORS / 5, concentration1=A + 0 * B, concentration0=B + 0 * A),
        _describe(tf, "Dirichlet", [0.2, 0.3, 0.5], concentration=[1.5, 2, 4]),
    ]


def classes(tf):
    shares = VECTORS / VECTORS.sum(1, keepdims=True)
    return [
        _describe(tf, "Bernoulli", [1, 0, 1], logits=VECTORS - 2.5),
        _describe(tf, "Bernoulli", [1, 0, 1], probs=shares),
        _describe(tf, "Categorical", [2, 1], logits=VECTORS),
        _describe(tf, "Categorical", [2, 1], probs=shares),
        _describe(tf, "Multinomial", [1.0, 0, 3], total_count=4, logits=VECTORS),
        _describe(tf, "DirichletMultinomial", [1.0, 0, 3], total_count=4, concentration=VECTORS),
    ]


def normal_tails(tf):
    x = tf.constant([-80.0, -25, -11, -9, -1, 0, 3, 6])
    y = tf.distributions.Normal(0.0, 1.0).log_cdf(x)
    return list(np.transpose(tf.Session().run([y, tf.gradients(y, x)[0]])))


def seeded_samples(tf):
    d = tf.distributions
    made = [d.Normal([1.0, 2], 3.0), d.Uniform(-1.0, [1.0, 2]), d.Laplace(1.0, 2.0), d.Exponential([1.0, 2])]
    return tf.Session().run([x.sample(5, seed=3) for x in [*made, d.Bernoulli(probs=[0.3, 0.6])]])


def a_policy_of_open_batch_size(tf):
    states = tf.placeholder(tf.float32, [None, 3])
    policy = tf.distributions.Normal(loc=states[:, :2], scale=tf.nn.softplus(states[:, 1:]))
    choice = tf.distributions.Categorical(logits=states)
    tensors = [policy.sample(1), policy.entropy(), policy.prob(states[:, 1:]), choice.sample(), choice.log_prob([0, 2])]
    values = tf.Session().run(tensors, {states: VECTORS})
    return [str(x.shape.as_list()) for x in tensors], [x.shape for x in values], values[1:3], values[4]
