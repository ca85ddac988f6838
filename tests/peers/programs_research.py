"""What research programs ask of gradients, and the optimizer that sparse linear models use."""

import numpy as np


def _values(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape) / 2


def _network(tf, x, weights):
    return tf.matmul(tf.tanh(tf.matmul(x, weights[0])), weights[1])


def _train(tf, loss, feeds, optimizer=None):
    step = (optimizer or tf.train.GradientDescentOptimizer(0.01)).minimize(loss)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(3):
            session.run(step, feeds)
        return session.run([loss, {v.name: v for v in tf.global_variables()}], feeds)


def a_residual_with_a_fourth_derivative(tf):
    x = tf.placeholder(tf.float64, [None, 1])
    u = [_network(tf, x, [tf.Variable(_values(1, 4)), tf.Variable(_values(4, 1))])]
    for _ in range(4):
        u += tf.gradients(u[-1], x)
    return _train(tf, tf.reduce_mean(tf.square(u[0] * u[1] + u[2] + u[4] - 1)), {x: _values(5, 1)})


def forward_derivatives_by_differentiating_the_seed(tf):
    x = tf.placeholder(tf.float64, [None, 1])
    y = _network(tf, x, [tf.Variable(_values(1, 4)), tf.Variable(_values(4, 3))])
    for _ in range(2):
        seed = tf.ones_like(y)
        (y,) = tf.gradients(tf.gradients(y, x, seed), seed)
    return _train(tf, tf.reduce_sum(tf.square(y - [1, 2, 3])), {x: _values(5, 1)})


def learning_through_a_step_for_each_task(tf):
    weights, tasks = [tf.Variable(_values(2, 4)), tf.Variable(_values(4, 2))], tf.placeholder(tf.float64)

    def loss_after_a_step(x):
        grads = tf.gradients(tf.nn.l2_loss(_network(tf, x, weights) - x), weights)
        return tf.nn.l2_loss(_network(tf, x, [w - 0.1 * g for w, g in zip(weights, grads, strict=True)]) - x)

    return _train(tf, tf.reduce_sum(tf.map_fn(loss_after_a_step, tasks)), {tasks: _values(3, 5, 2)})


def a_product_with_the_fisher_matrix(tf):
    weights = [tf.constant(_values(2, 4)), tf.constant(_values(4, 3))]
    logits = _network(tf, tf.constant(_values(5, 2)), weights)
    old, new = tf.distributions.Categorical(tf.stop_gradient(logits)), tf.distributions.Categorical(logits)
    flat = tf.concat([tf.reshape(g, [-1]) for g in tf.gradients(old.kl_divergence(new), weights)], 0)
    return tf.Session().run(tf.gradients(tf.reduce_sum(flat * _values(20)), weights))


def ftrl(tf):
    settings = {"l1_regularization_strength": 0.5, "l2_regularization_strength": 0.25, "learning_rate_power": -0.75}
    results = []
    for resource, more in [(False, {}), (True, settings | {"l2_shrinkage_regularization_strength": 0.125})]:
        with tf.Graph().as_default():
            table, bias = (tf.Variable(_values(*shape), use_resource=resource) for shape in [(4, 2), (2,)])
            loss = tf.reduce_sum(tf.square(tf.gather(table, [2, 0, 2]) + bias - 1))
            results.append(_train(tf, loss, {}, tf.train.FtrlOptimizer(0.25, **more)))
    return results
