"""Seeded random graphs with broadcasting, aliasing, variables and control flow. However one is run, it gives the same.

Their values are small whole numbers, so no rewrite may change a bit.
"""

import numpy as np
import pytest
from google.protobuf import text_format

import headrace as tf

SHAPES = [(), (4,), (1, 4), (4, 1), (4, 4), (2, 4, 4), (2, 1, 4)]


class RandomGraph:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.feeds, known = {}, []
        for shape in SHAPES:
            declared = self.pick([shape, [None] * len(shape)])
            known.append(tf.placeholder(tf.float32, declared))
            self.feeds[known[-1].name] = self.numbers(shape)
        known += [tf.constant(self.numbers(self.pick(SHAPES))) for _ in range(2)]
        self.variables = [tf.Variable(self.numbers((4, 4)), use_resource=bool(i % 2)) for i in range(3)]
        # The reads and writes of variables form one chain, so that each has one right value whatever is fetched.
        self.last = []
        for _ in range(40):
            known.append(self.state(known) if self.random.random() < 0.2 else self.formula(known, depth=2))
        self.fetches = [tensor.name for tensor in known]
        self.initializer = tf.global_variables_initializer().name

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def numbers(self, shape):
        return self.random.integers(-3, 4, shape).astype(np.float32)

    def state(self, known):
        variable, value = self.pick(self.variables), square(self.pick(known))
        with tf.control_dependencies(self.last):
            kind = self.random.integers(4)
            if kind == 0:
                result = variable.read_value() + 0
            elif kind == 1:
                result = tf.scatter_add(variable, [2, 0, 2], value[:3]) + 0
            else:
                result = (variable.assign if kind == 2 else variable.assign_add)(value) + 0
        self.last = [result]
        return result

    def formula(self, known, depth):
        x, y = self.pick(known[-8:]), self.pick(known)
        kind = self.random.integers(12 if depth else 10)
        if kind == 10:
            sides = [lambda: square(self.formula(known, depth - 1)), lambda: square(y)]
            return tf.cond(tf.reduce_sum(x) > 0, *(sides if self.random.random() < 0.5 else sides[::-1]))
        if kind == 11:
            count = self.random.integers(4)

            def body(i, u, v):
                return i + 1, v, square(self.formula([*known, u, v], depth - 1))

            return self.pick(tf.while_loop(lambda i, *_: i < count, body, [0, square(x), square(y)])[1:])
        return [
            lambda: small(x + y),
            lambda: small(x * y - x),
            lambda: tf.maximum(x, y),
            lambda: tf.where_v2(x > y, -x, tf.nn.relu(y)),
            lambda: tf.identity(x),
            lambda: tf.reshape(tf.reshape(x, [-1]), tf.shape(x)),
            lambda: square(x)[self.random.integers(4)],
            lambda: tf.concat([square(x)[2:], tf.transpose(square(y))[:2]], 0),
            lambda: small(tf.reduce_sum(square(x), self.random.integers(2), keepdims=True)),
            lambda: small(tf.nn.relu(square(x) @ square(y) + x)),
        ][kind]()


def small(x):
    return tf.clip_by_value(x, -9, 9)


def square(x):
    """Of shape [4, 4], and often a view."""
    return tf.reshape(tf.broadcast_to(x, [2, 4, 4])[1] if x.shape.rank != 2 else tf.broadcast_to(x, [4, 4]), [4, 4])


def results(made, fetches, runs=1):
    """The last of so many runs from the initial state. Spoiling the earlier ones shows memory that they share."""
    feeds = {name: value.copy() for name, value in made.feeds.items()}
    with tf.Session() as session:
        for _ in range(runs):
            session.run(made.initializer)
            values = session.run(fetches, feeds)
            kept = [np.array(value) for value in values]
            for name, value in zip(fetches, values, strict=True):
                if isinstance(value, np.ndarray) and name not in feeds:
                    value.fill(np.nan)
    np.testing.assert_equal(feeds, made.feeds)
    return dict(zip(fetches, kept, strict=True))


@pytest.mark.parametrize("seed", range(30))
def test_every_way_of_running_gives_the_same(seed, monkeypatch, tmp_path):
    with tf.Graph().as_default() as graph:
        made = RandomGraph(seed)
        with monkeypatch.context() as patched:
            patched.setenv("HEADRACE_OPTIMIZE", "0")
            plain = results(made, made.fetches)
        np.testing.assert_equal(results(made, made.fetches, runs=3), plain)
        for size in (1, 2, 6):
            some = list(made.random.choice(made.fetches[9:], size, replace=False).tolist())
            np.testing.assert_equal(results(made, some, runs=2), {name: plain[name] for name in some})
        path = tf.train.write_graph(graph, tmp_path, "graph", as_text=bool(seed % 2))
    with tf.Graph().as_default():
        tf.import_graph_def(read(path, as_text=bool(seed % 2)), name="")
        np.testing.assert_equal(results(made, made.fetches), plain)


def read(path, as_text):
    with open(path, "rb") as file:
        return text_format.Parse(file.read(), tf.GraphDef()) if as_text else tf.GraphDef.FromString(file.read())
