"""Graphs for the tests of `headrace view` and `headrace inspect`."""

import json
import re

import numpy as np

import headrace as tf
from tests.graph.functions import F, call, define
from tests.graphs import Builder


def described(page):
    """The nodes that a page holds, by name."""
    text = re.search(r'type="application/json">(.*?)</script>', page.read_text(), re.DOTALL)[1]
    return {node["name"]: node for node in json.loads(text)["nodes"]}


def two_heads():
    """The scope `body` is shared by `left` and `right`, of which only the second needs `shift`."""
    b = Builder()
    x = b.placeholder("x", shape=[None, 4])
    hidden = b.op("MatMul", x, b.constant(np.ones((4, 8), np.float32), "body/w"), name="body/product", device="/gpu:0")
    hidden = b.op("Relu", hidden, name="body/relu", device="/gpu:0")
    b.op("MatMul", hidden, b.constant(np.ones((8, 2), np.float32), "left/w"), name="left", device="/cpu:0")
    b.op("Add", hidden, b.placeholder("shift", shape=[]), name="right")
    return b


def with_calls():
    """A function with two results, an effect, and a read that it only waits for."""
    b = Builder()
    handle = {"dtype": tf.float32, "shape": tf.TensorShape([]), "shared_name": "v"}
    nodes = [("v", "VarHandleOp", [], handle), ("sin", "Sin", ["x"], {}), ("cos", "Cos", ["x"], {})]
    nodes += [("read", "ReadVariableOp", ["v:resource:0"], {"dtype": tf.float32})]
    nodes += [("write", "AssignVariableOp", ["v:resource:0", "x", "^read"], {"dtype": tf.float32})]
    define(b, "f", {"x": F}, nodes, [("sin:y:0", F), ("cos:y:0", F)], ["read", "write"])
    call(b, "f", b.placeholder("x", shape=[]), Tout=[F, F])
    b.op("Neg", "call:1", name="second")
    call(b, "f", "call:0", name="again", Tout=[F, F])
    b.op("Neg", "again:0", name="first")
    b.op("NoOp", "^again", name="done")
    return b


def with_control_flow():
    """Nested loops and branches with effects, their gradients, and recomputation."""
    with tf.Graph().as_default() as graph:
        x, unused = tf.placeholder(tf.float32, [4, 4], "x"), tf.placeholder(tf.float32, [], "unused")
        w, count = tf.Variable(tf.ones([4, 4]), name="w"), tf.Variable(0, name="count", use_resource=True)

        def body(i, h, other, same):
            with tf.control_dependencies([count.assign_add(1)]):
                return i + 1, tf.cond(i > 1, lambda: tf.tanh(h @ w), lambda: h * 2), other + unused, same

        loop = tf.while_loop(lambda i, *_: i < 3, body, [0, x, 0.0, tf.constant(1.0)])
        sides = tf.cond(unused > 0, lambda: (x + 1, unused * 2), lambda: (x - 1, unused * 3))
        tf.group(loop[0].op, sides[0].op, name="wait")
        tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(loop[1]))
        deep = x
        for _ in range(9):
            deep = tf.tanh(deep @ w)
        tf.gradients(tf.reduce_sum(deep), [w], recompute=True)
    return graph


def flat(kind, count=10_000):
    """A graph without scopes."""
    b, random = Builder(), np.random.default_rng(0)
    values = [b.placeholder("n0", shape=[2])]
    for i in range(1, count):
        if kind == "chain":
            inputs = [values[-1], values[0]]
        elif kind == "fan":
            inputs = [values[0], values[0]] if i < count - 1 else values
        else:
            inputs = [values[-1], values[random.integers(i)]]
        values.append(b.op("AddN", *inputs, name=f"n{i}"))
    return b
