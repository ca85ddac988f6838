"""Small models on disk."""

import contextlib

import numpy as np
from headrace.proto.saved_model_pb2 import SavedModel

import headrace as tf

signature = tf.saved_model.signature_def_utils.predict_signature_def


@contextlib.contextmanager
def fresh_session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


def save(session, folder, signatures, tags=("serve",), as_text=False, **options):
    builder = tf.saved_model.Builder(folder)
    builder.add_meta_graph_and_variables(session, list(tags), signatures, **options)
    builder.save(as_text)
    return folder


@contextlib.contextmanager
def edited(folder):
    """Gives the first MetaGraph of a SavedModel, and writes it back."""
    model = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    yield model.meta_graphs[0]
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())


def line(session, slope=2.0, resource=False):
    """y = slope * x + 1, with Adam's state beside it."""
    with tf.device("/job:ps/device:GPU:3"):
        x = tf.placeholder(tf.float32, [None], "x_in")
        weight = tf.get_variable("weight", initializer=np.float32(slope), use_resource=resource)
        bias = tf.get_variable("bias", initializer=np.float32(1), use_resource=resource, trainable=False)
        y = tf.add(tf.multiply(x, weight, "scaled"), bias, "y_out")
    step = tf.train.AdamOptimizer().minimize(tf.reduce_sum(y, name="loss"))
    session.run(tf.global_variables_initializer())
    return x, y, step


@contextlib.contextmanager
def line_session(slope=2.0, resource=False):
    with tf.Graph().as_default(), tf.Session(config=tf.ConfigProto(allow_soft_placement=True)) as session:
        yield session, *line(session, slope, resource)


def saved_line(folder, slope=2.0, resource=False, **options):
    with line_session(slope, resource) as (session, x, y, step):
        shift = tf.placeholder(tf.float32, [], "shift_in")
        with tf.control_dependencies([step]):
            trained = tf.identity(y)
        signatures = {
            "serving_default": signature({"x": x}, {"y": y}),
            "shifted": signature({"x": x, "shift": shift}, {"plain": y, "moved": y + shift}),
            "train": signature({"x": x}, {"y": trained}),
        }
        return save(session, folder, signatures, **options)


def checkpointed_line(prefix, slope=2.0, step=None, **options):
    with line_session(slope) as (session, *_):
        return tf.train.Saver(**options).save(session, str(prefix), step)


def saved_vocabulary(folder, **options):
    """Looks words up in an asset, which holds "red" and "green". The author's own copy of it is gone."""
    source = folder.parent / "words.txt"
    source.write_text("red\ngreen\n")
    with fresh_session() as session:
        path = tf.constant(str(source), name="path")
        table = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64, shared_name="words")
        fill = tf.raw_ops.InitializeTableFromTextFileV2(table_handle=table, filename=path, key_index=-2, value_index=-1)
        words = tf.placeholder(tf.string, [None], "words")
        ids = tf.raw_ops.LookupTableFindV2(table_handle=table, keys=words, default_value=np.int64(-1))
        signatures = {"serving_default": signature({"words": words}, {"ids": ids})}
        save(session, folder, signatures, assets_collection=[path], main_op=fill, **options)
    source.unlink()
    return folder
