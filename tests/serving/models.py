"""Models to serve, and configs that name them."""

import numpy as np

import headrace as tf
from tests.cli.models import fresh_session, save, signature

FOREVER = 2**62
TYPES = ["float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint32", "uint64", "bool"]


def with_method(made, method):
    made.method_name = f"tensorflow/serving/{method}"
    return made


def line(folder, slope=2.0, ballast=0, vocabulary=None):
    """y = slope * x + 1. It has `ballast` bytes of weights, which change nothing."""
    with fresh_session() as session:
        x = tf.placeholder(tf.float32, [None])
        y = tf.Variable(np.float32(slope)) * x + 1
        if ballast:
            y += tf.reduce_sum(tf.matmul(x[:, None] * tf.ones([256]), tf.Variable(tf.zeros([256, ballast // 1024]))), 1)
        options = {}
        if vocabulary is not None:
            table = tf.lookup.StaticHashTable(
                tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1), -1
            )
            y += tf.cast(table.lookup(tf.constant("last")), tf.float32)
            assets = tf.get_collection(tf.GraphKeys.ASSET_FILEPATHS)
            options = {"assets_collection": assets, "main_op": tf.tables_initializer()}
        session.run(tf.global_variables_initializer())
        return save(session, folder, {"serving_default": signature({"x": x}, {"y": y})}, **options)


def spin(count):
    """Gives `count`, after as many turns of a loop."""
    return tf.while_loop(lambda i: i < count, lambda i: i + 1, [np.int64(0)])


def slow_to_load(folder):
    with fresh_session() as session:
        x = tf.placeholder(tf.float32, [None])
        turns = tf.Variable(np.int64(0))
        with tf.control_dependencies([tf.print("the load has begun")]):
            main = turns.assign(spin(FOREVER)).op
        session.run(tf.global_variables_initializer())
        return save(session, folder, {"serving_default": signature({"x": x}, {"y": x + 1})}, main_op=main)


def echo(dtype, name="y"):
    x = tf.placeholder(dtype)
    return signature({"x": x}, {name: tf.identity(x)})


def zoo(folder):
    """A signature for each thing that a client may do."""
    with fresh_session() as session:
        x, a, b = (
            tf.placeholder(tf.float32, [1]),
            tf.placeholder(tf.float32, [None, 2]),
            tf.placeholder(tf.int64, [None]),
        )
        count, index = tf.placeholder(tf.int64, []), tf.placeholder(tf.int32, [None])
        records = tf.placeholder(tf.string, [None])
        specs = {"x": tf.FixedLenFeature([1], tf.float32), "n": tf.FixedLenFeature([1], tf.int64, [0])}
        features = tf.parse_example(records, specs | {"word": tf.FixedLenFeature([1], tf.string, ["no"])})
        value = features["x"] * 0.5 + 2 + tf.cast(features["n"], tf.float32)
        labels = tf.concat([features["word"], tf.as_string(features["n"])], 1)
        counter = tf.Variable(np.int64(0))
        signatures = {name: echo(name) for name in [*TYPES, "complex64"]} | {
            "serving_default": signature({"x": x}, {"y": x * tf.Variable(0.5) + 2}),
            "string": echo(tf.string),
            "bytes": echo(tf.string, "y_bytes"),
            "pair": signature({"a": a, "b": b}, {"twice": a * 2, "next": b + 1}),
            "total": signature({"a": a}, {"total": tf.reduce_sum(a)}),
            "spin": signature({"count": count, "x": x}, {"turns": spin(count), "quick": x + 1}),
            "pick": signature({"index": index}, {"picked": tf.gather([10, 11, 12], index)}),
            "count": signature({"count": count}, {"sum": tf.identity(counter.assign_add(count + 1))}),
            "regress": with_method(signature({"inputs": records}, {"outputs": value}), "regress"),
            "classify": with_method(
                signature({"inputs": records}, {"classes": labels, "scores": tf.concat([value, -value], 1)}), "classify"
            ),
            "defaults": signature({"x": x, "count": count}, {"y": x + tf.cast(count, tf.float32)}),
        }
        signatures["defaults"].defaults["count"].CopyFrom(tf.make_tensor_proto(np.int64(7)))
        session.run(tf.global_variables_initializer())
        return save(session, folder, signatures)


def config(path, **models):
    """Each model is its base path, or that and more of its config."""
    entries = []
    for name, model in models.items():
        base, more = model if isinstance(model, tuple) else (model, "")
        entries.append(f"config {{ name: '{name}' base_path: '{base}' model_platform: 'tensorflow' {more} }}\n")
    path.with_suffix(".draft").write_text(f"model_config_list {{\n{''.join(entries)}}}\n")
    path.with_suffix(".draft").replace(path)
    return f"--model_config_file={path}"
