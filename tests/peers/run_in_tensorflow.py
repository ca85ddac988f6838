"""Runs the jobs that are pickled on stdin in TensorFlow, and pickles each answer to stdout."""

import copy
import pickle
import sys

import tensorflow.compat.v1 as tf


def answer(graph_def, fetches, feeds, initializer=()):
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    try:
        with tf.Graph().as_default(), tf.Session(config=config) as session:
            tf.import_graph_def(tf.GraphDef.FromString(graph_def), name="")
            session.run(initializer)
            return session.run(fetches, copy.deepcopy(feeds))  # rows share arrays, and some ops write to a feed
    except (ValueError, tf.errors.OpError) as error:
        return str(error)


if __name__ == "__main__":
    tf.disable_v2_behavior()
    for job in pickle.load(sys.stdin.buffer):
        pickle.dump(answer(*job), sys.stdout.buffer)
        sys.stdout.buffer.flush()  # the next job may abort the process
