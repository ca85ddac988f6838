"""`pipelines.py OURS THEIRS` has TensorFlow read the folder that Headrace wrote, and write one of its own.

A folder holds a file of records, and a MetaGraph with pipelines and a checkpoint.
"""

import pickle
import sys
from pathlib import Path


def _datasets(tf, path):
    D, experimental = tf.data.Dataset, tf.data.experimental
    ten = D.range(10)

    def halved(n):
        return tf.cond(n > 4, lambda: tf.while_loop(lambda x: x > 2, lambda x: x // 2, [n]), lambda: -n)

    def copies(n):
        return D.from_tensors(n).repeat(n % 3).map(lambda x: x + n)

    options = tf.data.Options()
    options.experimental_deterministic = True
    return [
        tf.data.TFRecordDataset(path, "GZIP").map(tf.strings.to_number, 2).cache().batch(2).prefetch(1),
        ten.map(halved).filter(lambda n: n < 2).shuffle(4, seed=1).repeat(2).skip(1).take(9).shard(2, 0),
        D.zip((ten.flat_map(copies), ten.interleave(copies, 2), ten.interleave(copies, 3, 2, 2))),
        D.from_tensor_slices([2, 1, 3]).map(tf.range).padded_batch(2, [None]).unbatch().with_options(options),
        ten.apply(experimental.map_and_batch(halved, 4)).concatenate(ten.window(4).flat_map(lambda w: w.batch(4))),
        ten.apply(experimental.parallel_interleave(copies, 2)).apply(experimental.ignore_errors()),
        ten.apply(experimental.shuffle_and_repeat(1, 2)),
        ten.apply(experimental.group_by_window(lambda n: n % 2, lambda _, w: w.batch(9), 3)),
    ]


def write(tf, folder):
    with tf.io.TFRecordWriter(str(folder / "records"), "GZIP") as writer:
        for number in range(5):
            writer.write(b"%d" % number)
    with tf.Graph().as_default():
        iterators = [dataset.make_one_shot_iterator() for dataset in _datasets(tf, str(folder / "records"))]
        scale, count = tf.Variable(3, dtype=tf.int64, use_resource=True), tf.placeholder(tf.int64, [], "fed")
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["1"], [7]), 0)
        dataset = tf.data.Dataset.range(count).map(lambda n: (n * scale, table.lookup(tf.as_string(n))))
        iterators.append(dataset.make_initializable_iterator())
        tf.group(tf.tables_initializer(), iterators[-1].initializer, name="initialize")
        for place, iterator in enumerate(iterators):
            iterator.get_next(f"next_{place}")
        with tf.Session() as session:
            session.run(scale.initializer)
            tf.train.Saver().save(session, str(folder / "model"))
            return _elements(tf, session)


def read(tf, folder):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(str(folder / "model.meta")).restore(session, str(folder / "model"))
        return _elements(tf, session)


def _elements(tf, session):
    session.run("initialize", {"fed:0": 3})
    elements = {op.name: [] for op in session.graph.get_operations() if op.name.startswith("next_")}
    for name, found in elements.items():
        try:
            while True:
                found.append([part.tolist() for part in session.run(session.graph.get_operation_by_name(name).outputs)])
        except tf.errors.OutOfRangeError:
            pass
    return elements


if __name__ == "__main__":
    import tensorflow.compat.v1 as tf

    tf.disable_v2_behavior()
    ours, theirs = map(Path, sys.argv[1:])
    (theirs / "answers").write_bytes(pickle.dumps((read(tf, ours), write(tf, theirs))))
