"""Learns the equation of a damped pendulum from short stretches of its motion.

A network gives the derivative of the state. A while_loop integrates it for as many steps as it is fed, and the
gradients flow back through that loop.
"""

import argparse
from collections.abc import Callable

import numpy as np

import headrace as tf

TIME_STEP = 0.1


def integrate(derivative: Callable[[tf.Tensor], tf.Tensor], start: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
    """The states after each step of the classic Runge-Kutta method: [steps, batch, 2]."""

    def advance(i: tf.Tensor, state: tf.Tensor, path: tf.TensorArray) -> tuple[tf.Tensor, tf.Tensor, tf.TensorArray]:
        k1 = derivative(state)
        k2 = derivative(state + TIME_STEP / 2 * k1)
        k3 = derivative(state + TIME_STEP / 2 * k2)
        k4 = derivative(state + TIME_STEP * k3)
        state += TIME_STEP / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return i + 1, state, path.write(i, state)

    path: tf.TensorArray
    _, _, path = tf.while_loop(lambda i, *_: i < steps, advance, [0, start, tf.TensorArray(tf.float32, steps)])
    return path.stack()


def pendulum(state: tf.Tensor) -> tf.Tensor:
    angle, speed = tf.unstack(state, axis=1)
    return tf.stack([speed, -tf.sin(angle) - 0.2 * speed], axis=1)


def network(state: tf.Tensor) -> tf.Tensor:
    with tf.variable_scope("network", reuse=tf.AUTO_REUSE):
        return tf.layers.dense(tf.layers.dense(state, 32, tf.tanh, name="hidden"), 2, name="output")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1000, help="steps of training")
    steps = parser.parse_args().steps

    tf.set_random_seed(0)
    start, length = tf.placeholder(tf.float32, [None, 2]), tf.placeholder(tf.int32, [])
    error = tf.reduce_mean(tf.abs(integrate(network, start, length) - integrate(pendulum, start, length)))
    counter = tf.train.get_or_create_global_step()
    train = tf.train.AdamOptimizer(tf.train.cosine_decay(0.03, counter, steps)).minimize(error, counter)

    random = np.random.default_rng(0)
    release = {start: [[1.5, 0]], length: 100}  # ten times as long as any stretch in training
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        print(f"error of a long swing before training: {session.run(error, release):.4f}")
        for _ in range(steps):
            session.run(train, {start: random.uniform(-2, 2, (32, 2)), length: random.integers(2, 11)})
        print(f"error of a long swing after training: {session.run(error, release):.4f}")


if __name__ == "__main__":
    main()
