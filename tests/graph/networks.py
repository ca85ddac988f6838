"""Networks to differentiate with and without recomputation. Each builder gives a loss and its feeds."""

import itertools

import numpy as np

import headrace as tf
from bench import recompute as bench
from tests.graph.functions import F, call, define
from tests.graphs import Builder


def data(*shape, declared=None):
    """A placeholder, whose batch size is open unless `declared` says otherwise, and its feed."""
    x = tf.placeholder(tf.float32, [None, *shape[1:]] if declared is None else declared)
    return x, {x: np.random.default_rng(0).standard_normal(shape, "f")}


def stack(layer, *shape, layers=12, declared=None):
    x, feeds = data(*shape, declared=declared)
    return bench.deep_loss(tf, lambda _, h: layer(h), x, layers), feeds


def dense(x):
    return tf.tanh(bench.linear(tf, x, int(x.shape[-1])))


def of_bench(name, *shape):
    return lambda **options: stack(lambda x: bench.NETWORKS[name].layer(tf, x), *shape, **options)


def u_net(layers=16):
    x, feeds = data(8, 16, 16, 4)
    skips = []
    for _ in range(2):
        for _ in range(layers // 4):
            x = bench.convolution(tf, x)
        skips.append(x)
        x = tf.layers.max_pooling2d(x, 2, 2)
    for skip in reversed(skips):
        x = tf.layers.conv2d(tf.concat([tf.layers.conv2d_transpose(x, 4, 2, 2), skip], 3), 4, 1)
        for _ in range(layers // 4):
            x = bench.convolution(tf, x)
    return tf.reduce_mean(tf.square(x - 1)), feeds


def switched(layers=12):
    """Batch norm and dropout are branches, and the loss waits for the updates of the moving averages."""
    training = tf.placeholder(tf.bool, [])

    def layer(x):
        x = tf.layers.batch_normalization(tf.layers.conv2d(x, 4, 3, padding="same"), training=training)
        return tf.layers.dropout(tf.nn.relu(x), 0.2, training=training)

    loss, feeds = stack(layer, 8, 16, 16, 4, layers=layers)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        return tf.identity(loss), feeds | {training: True}


def unrolled(layers=12):
    """Every step has the same weights, which are resources, and gathers from one embedding."""
    with tf.variable_scope("cell", use_resource=True):
        table, weights = tf.get_variable("table", [9, 8]), tf.get_variable("weights", [16, 8])
    tokens = tf.placeholder(tf.int32, [layers, None])
    state = tf.zeros([tf.shape(tokens)[1], 8])
    for step in range(layers):
        state = tf.tanh(tf.matmul(tf.concat([state, tf.gather(table, tokens[step])], 1), weights))
    return tf.reduce_sum(state) + tf.nn.l2_loss(weights), {tokens: np.arange(layers * 512).reshape(layers, -1) % 7}


def looped(layers=9):
    kinds = itertools.cycle([dense, dense, None])

    def layer(x):
        if kind := next(kinds):
            return kind(x)
        weights = tf.get_variable(x.op.name + "/loop", [8, 8])
        return tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, tf.tanh(h @ weights) + x), (0, x))[1]

    return stack(layer, 64, 8, layers=layers)


def customised(layers=12):
    @tf.custom_gradient
    def softplus(x):
        power = tf.exp(x)
        return tf.log1p(power), lambda dy: dy * power / (1 + power)

    return stack(lambda x: softplus(bench.linear(tf, x, 8)), 512, 8, layers=layers)


def called(layers=12):
    """As TensorFlow 2 saves a model: each layer is a call of a function, which takes its variable's handle."""
    b = Builder()
    nodes = [
        ("read", "ReadVariableOp", ["w"], {"dtype": F}),
        ("product", "MatMul", ["x", "read:value:0"], {"T": F}),
        ("y", "Tanh", ["product:product:0"], {"T": F}),
    ]
    define(b, "layer", {"x": F, "w": tf.resource}, nodes, [("y:y:0", F)])
    call(b, "layer", b.placeholder("x"), b.placeholder("w", tf.resource), Tin=(F, tf.resource))

    def layer(x):
        weights = tf.Variable(tf.random_normal([8, 8], stddev=0.4), use_resource=True)
        return tf.import_graph_def(b.graph_def, {"x": x, "w": weights.handle}, ["call:0"])[0]

    return stack(layer, 512, 8, layers=layers)


NETWORKS = {
    "dense": of_bench("dense", 512, 8),
    "dropout": of_bench("dropout", 512, 8),
    "residual": of_bench("residual", 512, 8),
    "convolution": of_bench("convolution", 4, 16, 16, 4),
    "transformer": of_bench("transformer", 16, 16, 8),
    "u_net": u_net,
    "switched": switched,
    "unrolled": unrolled,
    "looped": looped,
    "customised": customised,
    "called": called,
}


def tangle(seed):
    """Layers of many kinds, each of which reads the last tensor and perhaps any earlier one."""
    random = np.random.default_rng(seed)
    x, feeds = data(6, 8, declared=[[6, 8], [None, 8], [None, None]][seed % 3])
    flag = tf.placeholder_with_default(True, [])
    feeds |= {flag: False} if seed % 2 else {}
    weights = [tf.Variable(tf.random_normal([8, 8], stddev=0.4), use_resource=i % 2 == 0) for i in range(6)]

    def pick(items):
        return items[random.integers(len(items))]

    kinds = [
        lambda a, _: tf.tanh(a @ pick(weights)),
        lambda a, _: tf.nn.elu(a @ tf.transpose(pick(weights))),
        lambda a, b: tf.sin(a + b),
        lambda a, b: a * tf.sigmoid(b),
        lambda a, b: tf.where(a > b, a, 0.1 * b),
        lambda a, b: tf.nn.softmax(a - tf.stop_gradient(b)),
        lambda a, _: tf.nn.dropout(a, rate=0.3),
        lambda a, _: a * tf.cast(tf.random_uniform(tf.shape(a)) > 0.2, tf.float32),
        lambda a, _: a + tf.random_normal(tf.shape(a)),
        lambda a, _: a * tf.random.stateless_uniform(tf.shape(a), [seed, 1]),
        lambda a, _: a - tf.reduce_mean(a, 1, keepdims=True),
        lambda a, b: tf.concat([tf.split(a, 2, 1)[1], b[:, :4]], 1),
        lambda a, _: tf.nn.top_k(a, 8).values,
        lambda a, b: a + tf.gather(pick(weights), tf.argmax(b, 1)),
        lambda a, b: tf.cond(flag, lambda: tf.nn.dropout(a @ pick(weights), rate=0.3), lambda: a * tf.cos(b)),
        lambda a, b: tf.while_loop(lambda *_: True, lambda h: tf.sin(h) * b, [a], maximum_iterations=2),
    ]
    values = [tf.tanh(x @ weights[0])]
    for _ in range(40):
        values.append(pick(kinds)(values[-1], pick(values[-4:] if random.random() < 0.8 else values)))
    return tf.reduce_sum(tf.sin(values[-1])) + tf.reduce_mean(pick(values)), feeds
