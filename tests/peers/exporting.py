"""TensorFlow's side of test_export.py.

exporting.py write FOLDER     saves each model as FOLDER/NAME, and its answer as FOLDER/NAME.npy
exporting.py read FOLDER      runs each export in FOLDER/out with each loader, and pickles the answers beside them
"""

import functools
import importlib
import pickle
import sys
import traceback
from pathlib import Path

import numpy as np

NUMBERS = np.linspace(-1, 1, 24, dtype=np.float32).reshape(2, 3, 4)
WORDS = np.array([b"green", b"blue"], object)
# Each model's input, and whether it can be frozen.
MODELS = {
    "keras_lstm": (NUMBERS, True),
    "looping_module": (NUMBERS, True),
    "large_constants": (NUMBERS, True),
    "old_loop": (NUMBERS, True),
    "constant_table": (WORDS, True),
    "asset_table": (WORDS, False),
    "saved_table": (WORDS, False),
}


def save_module(tf, path, compute, **state):
    module = tf.Module()
    for name, value in state.items():
        setattr(module, name, value)
    x = MODELS[path.name][0]
    call = tf.function(lambda x: {"y": compute(x)}, input_signature=[tf.TensorSpec([None, *x.shape[1:]], x.dtype)])
    tf.saved_model.save(module, str(path), call)


def keras_lstm(tf, path):
    keras = tf.keras
    x = keras.Input((3, 4), name="x")
    hidden = keras.layers.LSTM(5)(keras.layers.BatchNormalization()(x))
    keras.Model(x, {"y": keras.layers.Dense(2)(hidden)}).export(str(path), verbose=False)


def looping_module(tf, path):
    table, scale = tf.Variable(NUMBERS[0]), tf.Variable(0.5)

    def compute(x):
        for i in tf.range(3):
            x = x * scale + tf.gather(table, i) if i > 0 else -x
        return x

    save_module(tf, path, compute, table=table, scale=scale, unused=tf.Variable(1.0))


def large_constants(tf, path):
    rows = np.random.default_rng(0).normal(size=(20_000, 4)).astype("f")
    inner, in_branch = (tf.function(lambda x, i=i: x + tf.constant(rows * i)[-1]) for i in (1, 2))

    def compute(x):
        x = inner(inner(x) * tf.constant(rows)[7])
        return tf.cond(tf.size(x) > 0, lambda: in_branch(x), lambda: x)

    unused = tf.function(lambda: tf.constant(rows), input_signature=[])
    save_module(tf, path, compute, unused=unused)


def old_loop(tf, path):
    v1 = tf.compat.v1
    v1.disable_control_flow_v2()
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3, 4])
        parts = v1.get_variable("w", [4, 4], partitioner=v1.fixed_size_partitioner(2), use_resource=False)
        weights, bias = tf.convert_to_tensor(parts), v1.get_variable("b", [4], use_resource=True)
        _, y = v1.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.tanh(y @ weights + bias)), (0, x))
        v1.train.AdamOptimizer().minimize(tf.reduce_sum(y))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(path), {"x": x}, {"y": y})
    v1.enable_control_flow_v2()


def constant_table(tf, path):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["red", "green"], [4, 5]), -1)
    save_module(tf, path, table.lookup, table=table)


def asset_table(tf, path):
    (words := path.with_suffix(".txt")).write_text("red\ngreen\n")
    table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1), -1)
    rows = tf.Variable(NUMBERS[0])
    save_module(tf, path, lambda x: tf.gather(rows, table.lookup(x) + 1), table=table, rows=rows)


def saved_table(tf, path):
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, -1.0)
    table.insert(["red", "green"], [4.0, 5.0])
    scale = tf.Variable(2.0)
    save_module(tf, path, lambda x: table.lookup(x) * scale, table=table, scale=scale)


def load_object(tf, path, x):
    model = tf.saved_model.load(str(path))
    return model.signatures["serving_default"](x=tf.constant(x))["y"].numpy()


def load_session(tf, path, x):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(path)).signature_def["serving_default"]
        return session.run(signature.outputs["y"].name, {signature.inputs["x"].name: x})


def load_frozen(tf, path, x):
    graph_def = tf.compat.v1.GraphDef.FromString(path.with_suffix(".pb").read_bytes())
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        session.run([node.name for node in graph_def.node if node.name == "init_all_tables"])
        return session.run("y:0", {"x:0": x})


LOADERS = {"object": load_object, "session": load_session, "frozen": load_frozen}


def attempt(action):
    try:
        return action()
    except Exception:
        return traceback.format_exc()


def main(verb, folder):
    tf = importlib.import_module("tensorflow")
    if verb == "write":
        for name, (x, _) in MODELS.items():
            globals()[name](tf, folder / name)
            np.save(folder / f"{name}.npy", load_object(tf, folder / name, x))
        return
    answers = {
        (name, loader): attempt(functools.partial(load, tf, folder / "out" / name, x))
        for name, (x, _) in MODELS.items()
        for loader, load in LOADERS.items()
    }
    (folder / "answers").write_bytes(pickle.dumps(answers))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
