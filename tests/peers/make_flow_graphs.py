"""Run by TensorFlow: draws programs of nested loops, branches and calls, and pickles their graphs and answers.

Usage: make_flow_graphs.py OUT FIRST_SEED COUNT. Even seeds use the old kind of control flow, and odd ones functions.
"""

import pickle
import random
import sys

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.grappler import tf_optimizer


class Program:
    """Each method maps a matrix with three columns to another of its shape, and may read those of outer scopes."""

    def __init__(self, seed):
        self.rng, self.functional = random.Random(seed), seed % 2 == 1
        self.steps = tf.placeholder(tf.int32, [], "steps")
        self.weights = tf.Variable(np.eye(3) + 0.25, name="weights", use_resource=self.functional or seed % 4 == 0)

    def draw(self, x, outer, depth):
        kinds = [self.arithmetic, self.product, self.rows]
        if depth > 0:
            kinds = [
                self.cond,
                self.cond,
                self.loop,
                self.growing,
                self.map,
                self.scan,
                self.case,
                self.pair,
                self.call,
            ]
        return self.rng.choice(kinds)(x, [*outer, x], depth - 1)

    def arithmetic(self, x, outer, _):
        return tf.sin(x) + 0.5 * tf.reduce_mean(self.rng.choice(outer))

    def product(self, x, *_):
        return tf.tanh(tf.matmul(x, self.weights))

    def rows(self, x, *_):
        return x * tf.gather(self.weights, self.rng.randrange(3))

    def pair(self, x, outer, depth):
        return self.draw(self.draw(x, outer, depth), outer, depth)

    def cond(self, x, outer, depth):
        test = tf.reduce_sum(self.rng.choice(outer)) > self.rng.uniform(-1, 1)
        other = self.rng.choice([lambda: x, lambda: self.draw(x, outer, depth)])
        return tf.cond(test, lambda: self.draw(x, outer, depth), other)

    def case(self, x, outer, depth):
        return tf.switch_case(self.steps - 1, [lambda: self.draw(x, outer, depth), lambda: -x, lambda: tf.cos(x)])

    def loop(self, x, outer, depth):
        def step(i, value):
            return i + 1, tf.ensure_shape(self.draw(value, outer, depth), x.shape)

        return tf.while_loop(lambda i, _: i < self.steps, step, [0, x])[1]

    def growing(self, x, outer, depth):
        def step(i, value, seen):
            return i + 1, tf.ensure_shape(self.draw(value, outer, depth), x.shape), seen.write(i, value)

        seen = tf.TensorArray(x.dtype, 0, dynamic_size=True)
        seen = tf.while_loop(lambda i, *_: i <= self.steps, step, [0, x, seen])[2]
        return tf.reshape(tf.reduce_mean(seen.stack(), 0), tf.shape(x))

    def map(self, x, outer, depth):
        return tf.map_fn(lambda row: self.draw(row[None], outer, depth)[0], x)

    def scan(self, x, outer, depth):
        return tf.scan(lambda total, row: tf.reshape(self.draw((total + row)[None], outer, depth), [3]), x, x[0])

    def call(self, x, outer, depth):
        if not self.functional:
            return self.draw(tf.function(lambda value: tf.tanh(value) * value, autograph=False)(x), outer, depth)
        return tf.function(lambda value: self.draw(value, outer, depth), autograph=False)(x)


def rewritten(graph, names):
    """As tools that freeze graphs leave them: optimised, with functions inlined and lowered to the old ops."""
    meta = tf.train.export_meta_graph(graph=graph)
    meta.collection_def["train_op"].node_list.value.extend(names)
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.remapping = config.graph_options.rewrite_options.OFF
    return tf_optimizer.OptimizeGraph(config, meta).SerializeToString()


def make(seed):
    (tf.enable_control_flow_v2 if seed % 2 else tf.disable_control_flow_v2)()
    with tf.Graph().as_default() as graph:
        x, program = tf.placeholder(tf.float64, [None, 3], "x"), Program(seed)
        y = tf.reduce_sum(tf.sin(program.draw(x, [], 1 + seed % 3)) * program.weights[0], name="y")
        forward = graph.as_graph_def().SerializeToString()
        slopes = tf.gradients(y, [x, program.weights], gate_gradients=seed % 5 < 2)
        slopes = [tf.convert_to_tensor(slope).name for slope in slopes]
        config = tf.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        runs = []
        with tf.Session(config=config) as session:
            session.run(program.weights.initializer)
            for steps, rows in [(0, 1), (1, 3), (2, 2), (3, 2)]:
                feeds = {"x:0": np.random.default_rng([seed, steps]).standard_normal([rows, 3]), "steps:0": steps}
                try:
                    runs.append((feeds, session.run([y, *slopes], feeds)))
                except tf.errors.OpError:  # some gradients fail if a loop has no iteration
                    continue
    return {
        "forward": forward,
        "whole": graph.as_graph_def().SerializeToString(),
        "rewritten": rewritten(graph, ["x", "steps", "weights/Assign", "y", *slopes]),
        "slopes": slopes,
        "runs": runs,
    }


if __name__ == "__main__":
    tf.disable_eager_execution()
    first, count = map(int, sys.argv[2:])
    with open(sys.argv[1], "wb") as out:
        pickle.dump({seed: make(seed) for seed in range(first, first + count)}, out)
