"""Ways in which published programs combine optimizers, averages, gradients and checkpoints."""

import tempfile

import numpy as np


def _started(tf):
    session, random = tf.Session(), np.random.default_rng(0)
    session.run(tf.global_variables_initializer())
    for variable in tf.trainable_variables():
        if len(variable.shape) > 1:
            variable.load(random.normal(0, 0.3, variable.shape.as_list()), session)
    return session, random


def gan_with_gradient_penalty(tf):
    noise, real = tf.placeholder(tf.float32, [4, 5]), tf.placeholder(tf.float32, [4, 8, 8, 1])
    with tf.variable_scope("generator"):
        x = tf.layers.batch_normalization(tf.reshape(tf.layers.dense(noise, 32), [-1, 4, 4, 2]), training=True)
        fake = tf.tanh(tf.layers.conv2d_transpose(tf.nn.relu(x), 1, 3, 2, "same"))

    def critic(images):
        with tf.variable_scope("critic", reuse=tf.AUTO_REUSE):
            x = tf.layers.max_pooling2d(tf.layers.conv2d(images, 4, 3, 2, "same", activation=tf.nn.leaky_relu), 2, 2)
            return tf.layers.dense(tf.layers.flatten(x), 1)

    between = 0.3 * real + 0.7 * fake
    slopes = tf.sqrt(tf.reduce_sum(tf.square(tf.gradients(critic(between), between)[0]), reduction_indices=[1, 2, 3]))
    score = tf.reduce_mean(critic(fake))
    loss = score - tf.reduce_mean(critic(real)) + 10 * tf.reduce_mean((slopes - 1) ** 2)
    generate = tf.train.MomentumOptimizer(0.01, 0.5).minimize(-score, var_list=tf.trainable_variables("generator"))
    weights = tf.trainable_variables("critic")
    with tf.control_dependencies([tf.train.RMSPropOptimizer(0.01).minimize(loss, var_list=weights)]):
        criticise = [w.assign(tf.clip_by_value(w, -0.5, 0.5)) for w in weights]
    session, random = _started(tf)
    feeds = {noise: random.normal(size=(4, 5)), real: random.normal(size=(4, 8, 8, 1))}
    # No gradient needs the critic's last product, so within one run TensorFlow may compute that after the update.
    losses = []
    for measure, step in [(loss, criticise), (score, generate)] * 6:
        losses.append(session.run(measure, feeds))
        session.run(step, feeds)
    return np.array(losses)


def a_differential_equation_as_the_loss(tf):
    x, rate = tf.placeholder(tf.float32, [None, 1]), tf.Variable(0.0, trainable=False)
    u = tf.layers.dense(tf.layers.dense(x, 8, tf.tanh), 1)
    slope = tf.gradients(u, x)[0]
    loss = tf.reduce_mean(tf.square(tf.gradients(slope, x)[0] + u * slope - tf.sin(x)))
    step = tf.train.AdamOptimizer(rate).minimize(loss)
    session, random = _started(tf)
    session.run(tf.assign(rate, 0.01))
    return [session.run([loss, step], {x: random.normal(size=(9, 1))})[0] for _ in range(5)]


def batch_norm_with_averages_in_a_branch(tf):
    x, training, scale = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.bool), tf.Variable(tf.ones([3]))
    moments, average = tf.nn.moments(x * scale, [0]), tf.train.ExponentialMovingAverage(0.5)

    def updated():
        with tf.control_dependencies([average.apply(moments)]):
            return [tf.identity(moment) for moment in moments]

    mean, variance = tf.cond(training, updated, lambda: [average.average(moment) for moment in moments])
    loss = tf.reduce_sum(tf.sin(tf.nn.batch_normalization(x * scale, mean, variance, 0.0, scale, 1e-3)))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    session, random = _started(tf)
    losses = [session.run([loss, step], {x: random.normal(size=(5, 3)), training: i % 3 < 2})[0] for i in range(6)]
    return losses, [v.name for v in tf.global_variables()]


def restoring_the_averages_in_place_of_the_weights(tf):
    w, counter = tf.Variable([1.0, 2.0]), tf.Variable(0, trainable=False)
    average = tf.train.ExponentialMovingAverage(0.9, counter)
    with tf.control_dependencies([tf.train.AdamOptimizer(0.1).minimize(tf.nn.l2_loss(w), counter)]):
        step = average.apply([w])
    session, _ = _started(tf)
    counts = [session.run([step, counter])[1] for _ in range(3)]
    with tempfile.TemporaryDirectory() as folder:
        tf.train.Saver(average.variables_to_restore()).restore(session, tf.train.Saver().save(session, folder + "/m"))
    return counts, session.run(w)


def gradients_that_are_accumulated_fed_or_clipped(tf):
    variables, optimizer = [tf.get_variable("table", [6, 2]), tf.get_variable("w", [2, 2])], tf.train.AdamOptimizer(0.1)
    pairs = optimizer.compute_gradients(tf.reduce_sum(tf.tanh(tf.gather(variables[0], [1, 1, 4]) @ variables[1])))
    sums = [tf.Variable(tf.zeros_like(v.initialized_value()), trainable=False) for v in variables]
    accumulate = [total.assign_add(grad) for total, (grad, _) in zip(sums, pairs, strict=True)]
    fed = [tf.placeholder(tf.float32) for _ in variables]
    clipped = [[tf.clip_by_norm(g, 0.1) for g, _ in pairs], [tf.clip_by_value(g, -0.1, 0.1) for g, _ in pairs]]
    steps = [optimizer.apply_gradients(zip(grads, variables, strict=True)) for grads in [sums, fed, *clipped]]
    session, _ = _started(tf)
    for step in [accumulate, accumulate, *steps]:
        session.run(step, {fed[0]: np.ones((6, 2)), fed[1]: np.ones((2, 2))})
    return session.run(variables)


def a_second_optimizer_for_an_imported_graph(tf):
    feeds = {"x:0": [[1, 2, 3]]}
    with tempfile.TemporaryDirectory() as folder:
        with tf.Graph().as_default():
            loss = tf.nn.l2_loss(tf.layers.dense(tf.placeholder(tf.float32, [None, 3], "x"), 2), "loss")
            step = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_or_create_global_step())
            session, _ = _started(tf)
            session.run(step, feeds)
            path = tf.train.Saver().save(session, folder + "/model")
        saver = tf.train.import_meta_graph(path + ".meta")
        loss = tf.get_default_graph().get_tensor_by_name("loss:0")
        tf.train.AdamOptimizer(0.1, name="Second").minimize(loss, tf.train.get_global_step())
        session, _ = _started(tf)
        saver.restore(session, path)
    losses = [session.run([loss, step], feeds)[0] for step in tf.get_collection(tf.GraphKeys.TRAIN_OP) * 2]
    return losses, session.run(tf.train.get_global_step()), [v.name for v in tf.global_variables()]
