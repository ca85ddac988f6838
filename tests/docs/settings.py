"""What the pages' fragments take for granted. Each function is named for a page, and gives names to its code."""

import itertools
import json
import os
import shutil
import types
from pathlib import Path

import numpy as np

import headrace as tf
from tests.cli.models import fresh_session, save, signature
from tests.distributed.clusters import addresses

ROOT = Path(__file__).parents[2]


def model(x):
    return tf.reduce_mean(tf.square(tf.layers.dense(x, 1) - 1))


def minimize(loss):
    return tf.train.GradientDescentOptimizer(0.001).minimize(loss, tf.train.get_or_create_global_step())


def initialised():
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session


def regression():
    x = tf.placeholder(tf.float32, [None, 2])
    return {"x": x, "loss": model(x), "feeds": {x: np.ones([4, 2])}}


def checkpoints():
    names = {name: tf.get_variable(name, [4, 2]) for name in ["word_embeddings", "position_embeddings"]}
    session = initialised()
    tf.train.Saver().save(session, "run/model", 1)
    return names | {"session": session, "step": 2}


def clusters():
    os.environ["TF_CONFIG"] = json.dumps({"cluster": addresses(ps=1, worker=1), "task": {"type": "worker", "index": 0}})
    slurm = {"PROCID": "0", "STEP_NUM_TASKS": "8", "STEP_NODELIST": "n[1-2]", "STEP_TASKS_PER_NODE": "4(x2)"}
    os.environ.update({f"SLURM_{name}": value for name, value in slurm.items()})
    return {"model": model, "batch": tf.ones([4, 2])}


def data():
    example = tf.train.Example(features={"feature": {"x": {"float_list": {"value": [1] * 784}}}})
    for name in "ab":
        with tf.io.TFRecordWriter(f"{name}.tfrecord") as writer:
            writer.write(example.SerializeToString())
    return {"session": tf.Session(), "build_model": tf.reduce_sum, "example": example}


def data_parallel():
    tf.train.create_global_step()
    return regression() | {"batches": [np.ones([4, 2])]}


def _steps(count):
    """The pages' loops go on until they are stopped."""
    left = itertools.count(count, -1)
    tf.train.MonitoredSession.should_stop = lambda _: next(left) <= 0


def distributed():
    _steps(3)
    return {"job": "worker", "index": 0, "build_the_model": lambda: minimize(model(tf.ones([4, 2])))}


def sync_replicas():
    _steps(0)  # a step would wait for seven more replicas
    cluster = tf.train.ClusterSpec(addresses(ps=1, worker=1))
    servers = {"ps": tf.train.Server(cluster, "ps", 0), "server": tf.train.Server(cluster, "worker", 0)}
    return servers | {"cluster": cluster, "index": 0, "model": model, "batch": tf.ones([4, 2])}


def features():
    return {"table": tf.ones([8, 2]), "session": tf.Session()}


def gpu():
    return {"ids": [1]}


variables = gpu


def metrics():
    return {"labels": [1, 0], "logits": [[0.0, 1.0]] * 2, "session": tf.Session(), "test_batches": [{}]}


def models():
    with fresh_session() as session:
        line, images = tf.placeholder(tf.string, [None]), tf.placeholder(tf.float32, [None, 224, 224, 3])
        scores = tf.cast(tf.strings.length(line), tf.float32)[:, None] * [1, 2]
        signatures = dict.fromkeys(["serving_default", "embed"], signature({"line": line}, {"scores": scores}))
        save(session, Path("sentiment"), signatures)
        features = tf.layers.dense(tf.reduce_mean(images, [1, 2]), 4)
        session.run(tf.global_variables_initializer())
        save(session, Path("backbone"), {"serving_default": signature({"images": images}, {"features": features})})
    return {"batches": [types.SimpleNamespace(images=np.ones([1, 224, 224, 3]), labels=[2])]}


def monitored():
    _steps(3)
    names = regression()
    return names | {"batches": itertools.repeat(names["feeds"])}


def python():
    shutil.copytree(ROOT / "examples", "examples")


def summaries():
    names = regression()
    return names | {"weights": tf.trainable_variables()[0], "step": minimize(names["loss"]), "session": initialised()}
