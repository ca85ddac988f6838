"""Solves the heat equation from its residual: a little Adam, and then L-BFGS."""

import numpy as np
import tensorflow as tf

np.random.seed(0)
tf.set_random_seed(0)


class HeatNet:
    def __init__(self, layers):
        shapes = [(layers[i], layers[i + 1]) for i in range(len(layers) - 1)]
        self.weights = [tf.Variable(tf.truncated_normal(shape, stddev=np.sqrt(2 / sum(shape)))) for shape in shapes]
        self.biases = [tf.Variable(tf.zeros([1, shape[1]], dtype=tf.float32)) for shape in shapes]
        self.x_edge, self.t_edge, self.u_edge, self.x, self.t = (tf.placeholder("float", [None, 1]) for _ in range(5))

        u = self.net(self.x, self.t)
        u_xx = tf.gradients(tf.gradients(u, self.x)[0], self.x)[0]
        residual = tf.gradients(u, self.t)[0] - u_xx / np.pi**2
        misfit = self.net(self.x_edge, self.t_edge) - self.u_edge
        self.loss = tf.reduce_mean(tf.square(misfit)) + tf.reduce_mean(tf.square(residual))

        self.adam = tf.train.AdamOptimizer(0.01).minimize(self.loss)
        options = {"maxiter": 150, "maxcor": 50, "maxls": 50, "ftol": 1.0 * np.finfo(np.float).eps}
        self.lbfgs = tf.contrib.opt.ScipyOptimizerInterface(self.loss, method="L-BFGS-B", options=options)
        self.sess = tf.Session(config=tf.ConfigProto(allow_soft_placement=True))
        self.sess.run(tf.global_variables_initializer())

    def net(self, x, t):
        h = 2.0 * tf.concat([x, t], 1) - 1.0
        for i in range(len(self.weights) - 1):
            h = tf.tanh(tf.add(tf.matmul(h, self.weights[i]), self.biases[i]))
        return tf.matmul(h, self.weights[-1]) + self.biases[-1]


if __name__ == "__main__":
    model = HeatNet([2, 12, 12, 1])
    line = np.linspace(0, 1, 16)[:, None]
    x, t = np.vstack([line, 0 * line, 0 * line + 1]), np.vstack([0 * line, line, line])
    feeds = {model.x_edge: x, model.t_edge: t, model.u_edge: np.sin(np.pi * x) * np.exp(-t)}
    feeds.update({model.x: np.random.rand(128, 1), model.t: np.random.rand(128, 1)})
    for _ in range(10):
        print("loss", model.sess.run([model.loss, model.adam], feeds)[0])
    model.lbfgs.minimize(model.sess, feed_dict=feeds, fetches=[model.loss], loss_callback=lambda v: print("loss", v))
