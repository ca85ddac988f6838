"""Benchmark models, written once against the tf.compat.v1 names.

Each builder takes the API module (`tensorflow.compat.v1` or `headrace`), adds a
model to the default graph the way TensorFlow 1 programs spell it (layer norm,
GELU and attention as many small ops), and says what to feed and fetch.
Weights and inputs are seeded, so every engine computes the same numbers.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Tensor = Any
Feed = dict[str, np.ndarray]


@dataclass
class Workload:
    feeds: list[Feed]  # one entry per call, cycled
    output: Tensor
    train_op: Any = None
    optimizer: Any = None


def training(feeds: list[Feed], loss: Tensor, optimizer: Any) -> Workload:
    return Workload(feeds, loss, optimizer.minimize(loss), optimizer)


Builder = Callable[..., Workload]


class Net:
    """Makes seeded weights: constants for inference, variables for training."""

    def __init__(self, tf: Any, trainable: bool = False) -> None:
        self.tf, self.trainable, self.rng = tf, trainable, np.random.default_rng(0)

    def normal(self, *shape: int) -> np.ndarray:
        return self.rng.standard_normal(shape).astype(np.float32)

    def weight(self, *shape: int, scale: float | None = None, mean: float = 0.0) -> Tensor:
        scale = float(np.prod(shape[:-1])) ** -0.5 if scale is None else scale
        value = self.normal(*shape) * np.float32(scale) + np.float32(mean)
        return self.tf.Variable(value) if self.trainable else self.tf.constant(value)

    def dense(self, x: Tensor, units: int) -> Tensor:
        product = self.tf.matmul(x, self.weight(int(x.shape[-1]), units))
        return self.tf.nn.bias_add(product, self.weight(units, scale=0.1))

    def conv(self, x: Tensor, filters: int, size: int, stride: int = 1) -> Tensor:
        kernel = self.weight(size, size, int(x.shape[-1]), filters)
        return self.tf.nn.conv2d(x, kernel, [1, stride, stride, 1], "SAME")

    def batch_norm(self, x: Tensor) -> Tensor:
        scale, offset, mean, variance = (self.weight(int(x.shape[-1]), scale=0.05, mean=m) for m in (1, 0, 0, 1))
        return self.tf.nn.fused_batch_norm(x, scale, offset, mean, variance, is_training=False)[0]

    def layer_norm(self, x: Tensor) -> Tensor:
        tf, width = self.tf, int(x.shape[-1])
        mean = tf.reduce_mean(x, axis=-1, keepdims=True)
        variance = tf.reduce_mean(tf.square(x - mean), axis=-1, keepdims=True)
        normal = (x - mean) * tf.rsqrt(variance + 1e-5)
        return normal * self.weight(width, scale=0.05, mean=1) + self.weight(width, scale=0.05)

    def gelu(self, x: Tensor) -> Tensor:
        return 0.5 * x * (1 + self.tf.tanh(0.7978845608 * (x + 0.044715 * self.tf.pow(x, 3.0))))

    def block(self, x: Tensor, batch: int, heads: int, mask: Tensor = None) -> Tensor:
        """One transformer layer over [batch * length, width]."""
        tf, width = self.tf, int(x.shape[-1])
        h = self.layer_norm(x)
        q, k, v = (
            tf.transpose(tf.reshape(self.dense(h, width), [batch, -1, heads, width // heads]), [0, 2, 1, 3])
            for _ in range(3)
        )
        scores = tf.matmul(q, k, transpose_b=True) * (width // heads) ** -0.5
        mixed = tf.matmul(tf.nn.softmax(scores if mask is None else scores + mask), v)
        x = x + self.dense(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, width]), width)
        return x + self.dense(self.gelu(self.dense(self.layer_norm(x), 4 * width)), width)

    def classification_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = self.tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
        return self.tf.reduce_mean(losses)


def one_op(tf: Any, size: int = 4) -> Workload:
    """The cost of a call."""
    x = tf.placeholder(tf.float32, [size], "x")
    return Workload([{"x:0": Net(tf).normal(size)}], x + 1.0)


def small_ops(tf: Any, depth: int = 250, width: int = 8) -> Workload:
    """The cost of a node: many ops on tiny tensors, too mixed to fuse into one."""
    net, x = Net(tf), tf.placeholder(tf.float32, [1, width], "x")
    for _ in range(depth):
        x = x * 0.9 + tf.tanh(tf.matmul(x, net.weight(width, width, scale=0.03)))
    return Workload([{"x:0": net.normal(1, width) * 1e3}], x * 1e6)


def mlp(tf: Any, batch: int = 1, width: int = 512) -> Workload:
    net, x = Net(tf), tf.placeholder(tf.float32, [batch, 784], "x")
    hidden = tf.nn.relu(net.dense(tf.nn.relu(net.dense(x, width)), width))
    return Workload([{"x:0": net.normal(batch, 784)}], tf.nn.softmax(net.dense(hidden, 10)))


def ranker(tf: Any, batch: int = 64, tables: int = 26, dim: int = 16) -> Workload:
    """A click model: embedding look-ups feeding a small network."""
    net, ids = Net(tf), tf.placeholder(tf.int32, [batch, tables], "ids")
    looked_up = [tf.gather(net.weight(10_000, dim, scale=1), ids[:, i]) for i in range(tables)]
    hidden = tf.nn.relu(net.dense(tf.nn.relu(net.dense(tf.concat(looked_up, 1), 256)), 128))
    feed = {"ids:0": net.rng.integers(0, 10_000, (batch, tables), dtype=np.int32)}
    return Workload([feed], tf.sigmoid(net.dense(hidden, 1)))


def pointwise(tf: Any, rows: int = 1024, width: int = 1024) -> Workload:
    """Memory-bound work that only fusion makes fast."""
    net, x = Net(tf), tf.placeholder(tf.float32, [rows, width], "x")
    y = net.layer_norm(net.gelu(x + net.weight(width, scale=1)) * tf.sigmoid(x) + x)
    return Workload([{"x:0": net.normal(rows, width)}], tf.reduce_max(y, axis=1))


def lstm_loop(tf: Any, steps: int = 100, units: int = 128) -> Workload:
    """A while loop whose trip count comes from the input."""
    net, xs = Net(tf), tf.placeholder(tf.float32, [None, 1, units], "xs")
    kernel, bias = net.weight(2 * units, 4 * units), net.weight(4 * units, scale=0.1)

    def step(t: Tensor, c: Tensor, h: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        gates = tf.matmul(tf.concat([tf.gather(xs, t), h], 1), kernel) + bias
        i, j, f, o = tf.split(gates, 4, axis=1)
        c = c * tf.sigmoid(f + 1.0) + tf.sigmoid(i) * tf.tanh(j)
        return t + 1, c, tf.tanh(c) * tf.sigmoid(o)

    zeros, length = tf.zeros([1, units]), tf.shape(xs)[0]
    _, _, h = tf.while_loop(lambda t, *_: t < length, step, [0, zeros, zeros])
    return Workload([{"xs:0": net.normal(steps, 1, units)}], h)


def mobilenet_v2(tf: Any, batch: int = 1, size: int = 224) -> Workload:
    net, image = Net(tf), tf.placeholder(tf.float32, [batch, size, size, 3], "image")
    x = tf.nn.relu6(net.batch_norm(net.conv(image, 32, 3, 2)))
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expansion, filters, repeats, first_stride in stages:
        for i in range(repeats):
            stride, wide = first_stride if i == 0 else 1, int(x.shape[-1]) * expansion
            h = x if expansion == 1 else tf.nn.relu6(net.batch_norm(net.conv(x, wide, 1)))
            h = tf.nn.depthwise_conv2d(h, net.weight(3, 3, wide, 1, scale=0.45), [1, stride, stride, 1], "SAME")
            h = net.batch_norm(net.conv(tf.nn.relu6(net.batch_norm(h)), filters, 1))
            x = h if i == 0 else x + h
    pooled = tf.reduce_mean(tf.nn.relu6(net.batch_norm(net.conv(x, 1280, 1))), axis=[1, 2])
    return Workload([{"image:0": net.normal(batch, size, size, 3)}], net.dense(pooled, 1000))


def resnet50(tf: Any, batch: int = 1, size: int = 224) -> Workload:
    net, image = Net(tf), tf.placeholder(tf.float32, [batch, size, size, 3], "image")
    x = tf.nn.relu(net.batch_norm(net.conv(image, 64, 7, 2)))
    x = tf.nn.max_pool(x, [1, 3, 3, 1], [1, 2, 2, 1], "SAME")
    for filters, repeats, first_stride in [(64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)]:
        for i in range(repeats):
            stride = first_stride if i == 0 else 1
            shortcut = net.batch_norm(net.conv(x, 4 * filters, 1, stride)) if i == 0 else x
            h = tf.nn.relu(net.batch_norm(net.conv(x, filters, 1)))
            h = tf.nn.relu(net.batch_norm(net.conv(h, filters, 3, stride)))
            x = tf.nn.relu(net.batch_norm(net.conv(h, 4 * filters, 1)) + shortcut)
    logits = net.dense(tf.reduce_mean(x, axis=[1, 2]), 1000)
    return Workload([{"image:0": net.normal(batch, size, size, 3)}], logits)


def encoder(tf: Any, lengths: tuple[int, ...] = (128,), width: int = 384, layers: int = 6) -> Workload:
    """A MiniLM-sized text encoder; the sentence length is not known to the graph."""
    net, ids = Net(tf), tf.placeholder(tf.int32, [None], "ids")
    x = tf.gather(net.weight(8000, width, scale=1), ids)
    for _ in range(layers):
        x = net.block(x, batch=1, heads=width // 32)
    feeds = [{"ids:0": net.rng.integers(0, 8000, n, dtype=np.int32)} for n in lengths]
    return Workload(feeds, tf.reduce_mean(net.layer_norm(x), axis=0))


def encoder_ragged(tf: Any, width: int = 384, longest: int = 48) -> Workload:
    """The same encoder, with another length on every call."""
    lengths = np.random.default_rng(1).permutation(np.arange(4, longest + 1))
    return encoder(tf, tuple(int(n) for n in lengths), width)


def train_mlp(tf: Any, batch: int = 128, width: int = 512) -> Workload:
    net = Net(tf, trainable=True)
    x, y = tf.placeholder(tf.float32, [batch, 784], "x"), tf.placeholder(tf.int32, [batch], "y")
    hidden = tf.nn.relu(net.dense(tf.nn.relu(net.dense(x, width)), width))
    loss = net.classification_loss(net.dense(hidden, 10), y)
    feeds = [{"x:0": net.normal(batch, 784), "y:0": net.rng.integers(0, 10, batch, dtype=np.int32)} for _ in range(8)]
    return training(feeds, loss, tf.train.AdamOptimizer(1e-5))


def train_cnn(tf: Any, batch: int = 64, filters: int = 32) -> Workload:
    net = Net(tf, trainable=True)
    x, y = tf.placeholder(tf.float32, [batch, 28, 28, 1], "x"), tf.placeholder(tf.int32, [batch], "y")
    for channels in (filters, 2 * filters):
        x = tf.nn.relu(net.conv(x, channels, 3) + net.weight(channels, scale=0.1))
        x = tf.nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
    hidden = tf.nn.relu(net.dense(tf.reshape(x, [batch, 7 * 7 * 2 * filters]), 128))
    loss = net.classification_loss(net.dense(hidden, 10), y)
    feeds = [
        {"x:0": net.normal(batch, 28, 28, 1), "y:0": net.rng.integers(0, 10, batch, dtype=np.int32)} for _ in range(8)
    ]
    return training(feeds, loss, tf.train.MomentumOptimizer(1e-4, 0.9))


def train_gpt(tf: Any, batch: int = 16, length: int = 64, width: int = 128, layers: int = 4) -> Workload:
    net, ids = Net(tf, trainable=True), tf.placeholder(tf.int32, [batch, length + 1], "ids")
    x = tf.gather(net.weight(256, width, scale=1), tf.reshape(ids[:, :-1], [-1]))
    causal = tf.constant(np.triu(np.full((length, length), -1e9, np.float32), 1))
    for _ in range(layers):
        x = net.block(x, batch, heads=width // 32, mask=causal)
    loss = net.classification_loss(net.dense(net.layer_norm(x), 256), tf.reshape(ids[:, 1:], [-1]))
    feeds = [{"ids:0": net.rng.integers(0, 256, (batch, length + 1), dtype=np.int32)} for _ in range(8)]
    return training(feeds, loss, tf.train.AdamOptimizer(1e-5))


BUILDERS: dict[str, Builder] = {
    each.__name__: each
    for each in (
        one_op, small_ops, mlp, ranker, pointwise, lstm_loop, mobilenet_v2, resnet50,
        encoder, encoder_ragged, train_mlp, train_cnn, train_gpt,
    )
}  # fmt: skip


def builder(spec: str) -> Builder:
    """`spec` is a builder's name, optionally with sizes: `mlp:batch=8,width=300`."""
    name, _, listed = spec.partition(":")
    if name not in BUILDERS:
        raise ValueError(f"there is no workload {name!r}; there are {', '.join(BUILDERS)}")
    known = [key for key, each in inspect.signature(BUILDERS[name]).parameters.items() if isinstance(each.default, int)]
    sizes = {}
    for size in filter(None, listed.split(",")):
        key, _, value = size.partition("=")
        if key not in known or not value.isdecimal() or int(value) == 0:
            raise ValueError(f"{name} takes {', '.join(f'{key}=N' for key in known)}, and not {size!r}")
        sizes[key] = int(value)
    return functools.partial(BUILDERS[name], **sizes)


def trains(spec: str) -> bool:
    return spec.startswith("train_")
