"""Imports the named modules in order, and then uses each: `use_wheel.py FOLDER headrace tensorflow grpc torch`."""

import importlib
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np


def use_headrace(folder):
    import headrace as tf  # noqa: PLC0415

    x = tf.placeholder(tf.float32, [None, 1])
    guess = tf.layers.dense(x, 1)
    step = tf.train.GradientDescentOptimizer(0.2).minimize(tf.losses.mean_squared_error(2 * x + 1, guess))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(200):
            session.run(step, {x: [[-1], [0], [1]]})
        np.testing.assert_allclose(session.run(guess, {x: [[3]]}), [[7]], rtol=1e-5)
        tf.saved_model.simple_save(session, str(folder / "line"), {"x": x}, {"y": guess})
        # These go through RE2, Abseil's and libstdc++'s formatting, and an exception.
        assert session.run(tf.strings.regex_replace(tf.as_string(1.5, precision=2), r"\.", ",")) == b"1,50"
        with np.testing.assert_raises(tf.errors.InvalidArgumentError):
            session.run(guess)

    assert "libgrpc-headrace" not in Path("/proc/self/maps").read_text()
    with tf.Session(tf.train.Server.create_local_server().target) as session:
        assert session.run(x * 2, {x: [[4]]}) == 8
    assert "libgrpc-headrace" in Path("/proc/self/maps").read_text()
    tf.distribute.init()
    assert tf.distribute.size() == 1


def use_tensorflow(folder):
    import tensorflow as tf  # noqa: PLC0415

    assert tf.function(lambda x: tf.strings.as_string(tf.reduce_sum(x * x), precision=1))(tf.ones(2)) == b"2.0"
    with np.testing.assert_raises(tf.errors.InvalidArgumentError):
        tf.matmul([[1.0, 2.0]], [[1.0, 2.0]])
    if (folder / "line").exists():
        answer = tf.saved_model.load(str(folder / "line")).signatures["serving_default"](x=tf.constant([[3.0]]))
        np.testing.assert_allclose(answer["y"], [[7]], rtol=1e-5)


def use_grpc(_):
    import grpc  # noqa: PLC0415

    server = grpc.server(ThreadPoolExecutor(1))
    methods = {"Twice": grpc.unary_unary_rpc_method_handler(lambda request, _: request * 2)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Echo", methods)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        assert channel.unary_unary("/Echo/Twice")(b"ab", timeout=60) == b"abab"
    server.stop(0).wait()


def use_torch(_):
    import torch  # noqa: PLC0415

    x = torch.ones(64, 64, requires_grad=True)
    (x @ x).sum().backward()
    assert x.grad[0, 0] == 128
    with np.testing.assert_raises_regex(RuntimeError, "1.5"):
        torch.empty(1).bernoulli_(1.5)


if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    for name in names:
        importlib.import_module(name)
    for name in names:
        globals()[f"use_{name}"](Path(folder))
    print("used", *names)
