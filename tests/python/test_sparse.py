import contextlib

import numpy as np
import pytest
from google.protobuf.message import DecodeError

import headrace as tf

VALUE = tf.SparseTensorValue([[0, 1], [0, 2], [2, 0]], [1.0, 2.0, 3.0], [3, 4])


def listed(value):
    return [part.tolist() for part in value]


def test_sparse_tensors_are_fed_and_fetched_whole():
    x = tf.sparse_placeholder(tf.float32, [None, 4], name="x")
    assert (x.shape.as_list(), x.indices.name, x.dtype) == ([None, 4], "x/indices:0", tf.float32)
    with tf.Session() as session:
        _, doubled, same, count = session.run(
            [tf.no_op(), x.with_values(x.values * 2), x, tf.size(x.values)], {x: VALUE}
        )
        assert isinstance(doubled, tf.SparseTensorValue)
        assert (listed(doubled), listed(same), count) == ([VALUE[0], [2, 4, 6], [3, 4]], list(VALUE), 3)
        assert listed(session.make_callable(x, [x])(tuple(VALUE))) == list(VALUE)
        with pytest.raises(TypeError, match="it takes \\(indices, values, dense_shape\\)"):
            x.eval({x: np.eye(3)})


def test_the_parts_of_a_sparse_tensor_must_agree():
    assert tf.SparseTensor.from_value(VALUE).shape == [3, 4]
    with pytest.raises(ValueError, match="compatible"):
        tf.SparseTensor([[0, 1]], [1, 2], [3, 4])
    with pytest.raises(ValueError, match="compatible"):
        tf.SparseTensor([[0, 1]], [1], [3])


def test_a_sparse_tensor_keeps_what_is_known_of_its_shape():
    x = tf.sparse.transpose(tf.sparse.reshape(VALUE, [2, -1]))
    assert x.shape == tf.sparse.to_dense(x).shape == [6, 2]
    assert tf.Session().run(tf.sparse.to_dense(x)).T.tolist() == [[0, 1, 2, 0, 0, 0], [0, 0, 3, 0, 0, 0]]
    with pytest.raises(ValueError, match="Cannot reshape"):
        tf.sparse.reshape(VALUE, [5, -1])
    with pytest.raises(TypeError, match="must be a SparseTensor"):
        tf.sparse.reorder(tf.eye(2))


def example(**ids):
    features = {key: tf.train.Feature(int64_list=tf.train.Int64List(value=items)) for key, items in ids.items()}
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


def test_a_step_on_parsed_ids_moves_only_their_embeddings():
    records, table = tf.placeholder(tf.string, [None]), tf.Variable(np.float32([[1], [2], [4], [8]]))
    parsed = tf.parse_example(records, {"ids": tf.VarLenFeature(tf.int64), "y": tf.FixedLenFeature([], tf.int64, 5)})
    means = tf.nn.safe_embedding_lookup_sparse(table, parsed["ids"])
    step = tf.train.GradientDescentOptimizer(1).minimize(tf.reduce_sum(means))
    with tf.Session() as session:
        session.run(table.initializer)
        feeds = {records: [example(ids=[1, 3, -1], y=[0]), example()]}
        assert listed(session.run([means, parsed["y"], step], feeds)[:2]) == [[[5], [0]], [0, 5]]
        assert session.run(table).tolist() == [[1], [1.5], [4], [7.5]]
        with pytest.raises(tf.errors.InvalidArgumentError, match="example 1, feature 'y': it has 2 values"):
            session.run(means, {records: [example(), example(y=[1, 2])]})


def test_a_large_batch_is_parsed_in_parallel_and_blames_its_first_bad_example():
    records, batch = tf.placeholder(tf.string), [example(a=[i], b=[i] * (i % 3)) for i in range(3000)]
    parsed = tf.parse_example(records, {"a": tf.FixedLenFeature([], tf.int64), "b": tf.VarLenFeature(tf.int64)})
    with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=3)) as session:
        result = session.run(parsed, {records: batch})
        assert result["a"].tolist() == list(range(3000))
        assert result["b"].indices.tolist() == [[i, j] for i in range(3000) for j in range(i % 3)]
        batch[1500] = batch[2999] = b"\xff"
        with pytest.raises(tf.errors.InvalidArgumentError, match="example 1500 is not a serialized Example"):
            session.run(parsed, {records: batch})


def test_a_damaged_example_is_read_as_protobuf_reads_it_or_is_refused():
    record, good = tf.placeholder(tf.string), example(ids=[1, 300, -1])
    ids = tf.parse_single_example(record, {"ids": tf.VarLenFeature(tf.int64)})["ids"].values
    damaged = [good[:at] for at in range(len(good))]
    damaged += [
        good[:at] + bytes([good[at] ^ 1 << bit]) + good[at + 1 :] for at in range(len(good)) for bit in range(8)
    ]
    compared = 0
    with tf.Session() as session:
        for data in damaged:
            with contextlib.suppress(tf.errors.InvalidArgumentError, DecodeError):
                ours = session.run(ids, {record: data}).tolist()
                assert ours == tf.train.Example.FromString(data).features.feature["ids"].int64_list.value, data
                compared += 1
    assert len(damaged) // 2 < compared < len(damaged)


def test_features_are_checked_when_the_graph_is_built():
    with pytest.raises(ValueError, match="needs allow_missing=True"):
        tf.parse_example([b""], {"x": tf.FixedLenSequenceFeature([], tf.int64)})
    with pytest.raises(ValueError, match="needs a known shape"):
        tf.parse_example([b""], {"x": tf.FixedLenFeature([None], tf.int64)})


def test_cast_and_shape_take_sparse_tensors():
    x = tf.cast(tf.SparseTensor.from_value(VALUE), tf.int32)
    assert (x.dtype, tf.Session().run(tf.shape(x)).tolist()) == (tf.int32, [3, 4])
