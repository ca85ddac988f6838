"""Files that one engine writes and the other reads. Each case is a function that writes and one that reads.

    exchange.py IN OUT     in TensorFlow: reads what is in IN, writes into OUT, and leaves both's answers in OUT/answers

Both functions of a case return the same values, if the files say to one engine what they said to the other.
"""

import contextlib
import pickle
import sys
import traceback
from pathlib import Path

import ml_dtypes
import numpy as np

NUMBERS = [
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "bool",
]
VALUES = {name: np.arange(-3, 3).reshape(2, 3).astype(name) for name in NUMBERS} | {
    "bfloat16": np.array([1.5, -2], ml_dtypes.bfloat16),
    "words": np.array([[b"", b"a\0b"], [b"\xff" * 300, "é".encode()]], object),
    "word": np.array(b"alone", object),
    "empty": np.zeros((2, 0), np.float32),
}
X = np.linspace(-1, 1, 24, dtype=np.float32).reshape(2, 3, 4)


def write_types(tf, session, folder):
    for name, value in VALUES.items():
        tf.Variable(value, name=name)
    session.run(tf.global_variables_initializer())
    tf.train.Saver().save(session, f"{folder}/m", 3)
    return VALUES


def read_types(tf, session, folder):
    variables = {name: tf.Variable(value, name=name) for name, value in VALUES.items()}
    tf.train.Saver().restore(session, tf.train.latest_checkpoint(folder))
    return session.run(variables)


def write_slices(tf, session, folder):
    """The cuts need keys of one, two and three bytes, and the many names need an index of several blocks."""
    whole = np.arange(20_000, dtype=np.int32).reshape(10_000, 2)
    cuts = [(0, 63), (63, 64), (64, 8191), (8191, 8192), (8192, 10_000)]
    items = [("w", f"10000 2 {begin},{end - begin}:-", whole[begin:end]) for begin, end in cuts]
    items += [(f"{number}" + "x" * 3000, "", number) for number in range(200)]
    names, specs, tensors = map(list, zip(*items, strict=True))
    session.run(tf.raw_ops.SaveV2(prefix=f"{folder}/m", tensor_names=names, shape_and_slices=specs, tensors=tensors))
    return {"w": whole, "small": np.arange(200, dtype=np.int32)}


def read_slices(tf, _session, folder):
    reader = tf.train.load_checkpoint(f"{folder}/m")
    return {"w": reader.get_tensor("w"), "small": [reader.get_tensor(f"{n}" + "x" * 3000) for n in range(200)]}


def build_training(tf):
    with tf.variable_scope("net"):
        hidden = tf.layers.dense(tf.placeholder(tf.float32, [None, 3, 4], "x"), 5, tf.tanh)
        scale = tf.get_variable("scale", [5], use_resource=True)
    loss = tf.reduce_mean(tf.square(hidden * scale - 1), name="loss")
    tf.train.AdamOptimizer(0.05).minimize(loss, tf.train.get_or_create_global_step(), name="train")


def train(tf, session, x="net/x:0"):
    for _ in range(3):
        session.run("train", {x: X})
    return session.run({variable.name: variable for variable in tf.global_variables()})


def write_training(tf, session, folder):
    build_training(tf)
    session.run(tf.global_variables_initializer())
    train(tf, session)
    tf.train.Saver(sharded=True).save(session, f"{folder}/m")
    return train(tf, session)


def read_training(tf, session, folder):
    build_training(tf)
    tf.train.Saver().restore(session, f"{folder}/m")
    return train(tf, session)


write_meta_graph = write_training


def read_meta_graph(tf, session, folder):
    """Also saves with the other engine's nodes, and goes on from what they wrote."""
    saver = tf.train.import_meta_graph(f"{folder}/m.meta")
    saver.restore(session, f"{folder}/m")
    for _ in range(2):
        again = saver.save(session, f"{folder}/again", write_meta_graph=False)
    train(tf, session)
    saver.restore(session, again)
    assert not Path(again + "_temp").exists()
    return train(tf, session)


def build_loops(tf, resource):
    x = tf.placeholder(tf.float32, [None, None, 4], "x")
    with tf.variable_scope("net", use_resource=resource):
        outputs, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(3), x, dtype=tf.float32)
        table = tf.get_variable("table", [4, 3])
    rows = tf.shape(x)[0]

    def scaled():
        # TensorFlow freezes a gather from a resource in a branch into a graph that is not valid.
        return outputs * (tf.gather(table, rows) if tf.__name__ == "headrace" else table[rows])

    return x, tf.identity(tf.cond(rows > 1, scaled, lambda: outputs - 1), "y")


def predict(session, x="x:0", y="y:0"):
    return {"two": session.run(y, {x: X}), "one": session.run(y, {x: X[:1, :2]})}


def write_saved_model(tf, session, folder, resource=False):
    x, y = build_loops(tf, resource)
    tf.train.GradientDescentOptimizer(0.1).minimize(y)  # people leave it in
    session.run(tf.global_variables_initializer())
    tf.saved_model.simple_save(session, folder, {"in": x}, {"out": y})
    return predict(session)


def read_saved_model(tf, session, folder):
    signature = tf.saved_model.load(session, ["serve"], folder).signature_def["serving_default"]
    return predict(session, signature.inputs["in"].name, signature.outputs["out"].name)


def write_resource_model(tf, session, folder):
    return write_saved_model(tf, session, folder, resource=True)


read_resource_model = read_saved_model


def write_loop_training(tf, session, folder):
    """TensorFlow's gradients of branches and of TensorArrays need ops that Headrace lacks, so its loop is plainer."""
    if tf.__name__ == "headrace":
        _, y = build_loops(tf, resource=True)
    else:
        x, w = tf.placeholder(tf.float32, [2, 3, 4], "x"), tf.get_variable("w", [4], use_resource=True)
        _, y = tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, tf.tanh(h * w + x)), [0, x])
    tf.train.MomentumOptimizer(0.05, 0.9).minimize(tf.reduce_sum(y * y), name="train")
    session.run(tf.global_variables_initializer())
    tf.train.Saver().save(session, f"{folder}/m")
    return train(tf, session, "x:0")


def read_loop_training(tf, session, folder):
    tf.train.import_meta_graph(f"{folder}/m.meta").restore(session, f"{folder}/m")
    return train(tf, session, "x:0")


def write_assets(tf, session, folder):
    source = Path(folder + ".txt")
    source.write_text("words")
    asset, where = tf.constant(str(source)), tf.Variable("", name="where", collections=[])
    builder = tf.saved_model.Builder(folder)
    builder.add_meta_graph_and_variables(session, ["a", "b"], assets_collection=[asset], main_op=where.assign(asset).op)
    builder.save(as_text=True)
    return {"path": np.array(bytes(Path(folder, "assets", source.name)), object)}


def read_assets(tf, session, folder):
    tf.saved_model.load(session, ["b", "a"], folder)
    return {"path": np.array(session.run("where:0"), object)}


def write_frozen(tf, session, folder, resource=False):
    build_loops(tf, resource)
    session.run(tf.global_variables_initializer())
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    tf.train.write_graph(frozen, folder, "frozen.pb", as_text=False)
    return predict(session)


def read_frozen(tf, session, folder):
    tf.import_graph_def(tf.GraphDef.FromString(Path(folder, "frozen.pb").read_bytes()), name="")
    return predict(session)


def write_frozen_resources(tf, session, folder):
    return write_frozen(tf, session, folder, resource=True)


read_frozen_resources = read_frozen


def write_interrupted(tf, session, folder):
    """Headrace is stopped between its two swaps of the index, by a folder in the place of its data file."""
    w = tf.Variable(1, name="w")
    saver = tf.train.Saver()
    session.run(w.initializer)
    saver.save(session, f"{folder}/m")
    if tf.__name__ == "headrace":
        data = Path(folder, "m.data-00000-of-00001")
        data.unlink()
        data.mkdir()
        session.run(w.assign(2))
        with contextlib.suppress(tf.errors.FailedPreconditionError):
            saver.save(session, f"{folder}/m")
        assert Path(folder, "m.data-00000-of-00002").exists()
    return {"w": session.run(w)}


def read_interrupted(tf, session, folder):
    w = tf.Variable(0, name="w")
    tf.train.Saver().restore(session, tf.train.latest_checkpoint(folder))
    return {"w": session.run(w)}


def write_partitioned(tf, session, folder):
    """TensorFlow gives each device a shard, and Headrace each task that is named."""
    with tf.device("/job:localhost/cpu:0"):
        tf.Variable(1, name="other")
    w = tf.get_variable("w", [7, 2], partitioner=tf.fixed_size_partitioner(3))
    session.run(tf.global_variables_initializer())
    tf.train.Saver(sharded=True).save(session, f"{folder}/m")
    return {"w": session.run(tf.convert_to_tensor(w))}


def read_partitioned(tf, session, folder):
    tf.train.import_meta_graph(f"{folder}/m.meta").restore(session, f"{folder}/m")
    return {"w": tf.train.load_variable(tf.train.Saver().save(session, f"{folder}/again"), "w")}


def replicate(session):
    """One replica computes both gradients of a step, and then applies them as the chief."""
    for name in ["init", "chief", "tokens", "train", "train", "sync"]:
        session.run(name)
    return session.run({name: f"{name}:0" for name in ["table", "scale", "global_step"]})


def write_replicas(tf, session, folder):
    loss = tf.reduce_sum(tf.square(tf.gather(tf.Variable(X[0], name="table"), [0, 2]) * tf.Variable(2.0, name="scale")))
    optimizer = tf.train.SyncReplicasOptimizer(tf.train.AdamOptimizer(0.05), 2, total_num_replicas=1)
    tf.group(optimizer.minimize(loss, tf.train.create_global_step()), name="train")
    tf.group(tf.global_variables_initializer(), name="init")
    tf.group(optimizer.chief_init_op, name="chief")
    tf.group(optimizer.get_init_tokens_op(), name="tokens")
    tf.group(optimizer.get_chief_queue_runner().enqueue_ops, name="sync")
    tf.train.export_meta_graph(f"{folder}/m.meta")
    return replicate(session)


def read_replicas(tf, session, folder):
    tf.train.import_meta_graph(f"{folder}/m.meta")
    return replicate(session)


CASES = [name.removeprefix("write_") for name in list(globals()) if name.startswith("write_")]


def perform(tf, verb, case, root):
    """Returns the answer, or the traceback."""
    Path(root, case).mkdir(exist_ok=True)
    try:
        with tf.Graph().as_default(), tf.Session() as session:
            return globals()[f"{verb}_{case}"](tf, session, f"{root}/{case}")
    except Exception:
        return traceback.format_exc()


def main(source, target):
    import tensorflow.compat.v1 as tf  # noqa: PLC0415 - the tests import this file where there is none

    tf.disable_v2_behavior()
    tf.enable_control_flow_v2()
    answers = {case: (perform(tf, "read", case, source), perform(tf, "write", case, target)) for case in CASES}
    Path(target, "answers").write_bytes(pickle.dumps(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])
