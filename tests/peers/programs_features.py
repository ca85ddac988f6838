"""Sparse tensors and parsing: static shapes, and values."""

import numpy as np

DENSE = np.float32([[0, 1, 2, 0], [0, 0, 0, 0], [-3, 0, 4, 0]])


def _sparse(tf, dense):
    dense = np.asarray(dense)
    return tf.SparseTensor(np.argwhere(dense), dense[dense != 0], dense.shape)


def _plain(value):
    """Without the classes of either engine."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def _run(tf, results, feeds=None):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return _plain(session.run(results, feeds))


def _shapes(tensors):
    return [str(x.shape.as_list() if x.shape.rank is not None else None) for x in tensors]


def arranging(tf):
    x, s = _sparse(tf, DENSE), tf.sparse
    ids = _sparse(tf, np.int64([[0, 5, 2, 0], [0, 0, 0, 0], [1, 0, 3, 0]]))
    shaped = [
        s.from_dense(DENSE),
        s.to_dense(x, 7),
        s.reshape(x, [2, -1, 2]),
        s.transpose(x),
        s.reorder(x),
        s.concat(-1, [x, x]),
        s.retain(x, [True, False, False, True]),
        s.reset_shape(x, [5, 5]),
        s.eye(2, 3),
    ]
    others = [
        s.to_dense(s.from_dense([b"", b"a"])),
        s.expand_dims(x),
        s.expand_dims(x, 0),
        s.concat(0, [x, s.transpose(x)], expand_nonconcat_dim=True),
        s.split(sp_input=x, num_split=3, axis=1),
        s.slice(x, [0, 1], [9, 2]),
        s.reset_shape(x),
        s.fill_empty_rows(x, 9),
        s.merge(ids, x, 6),
        tf.sparse_to_indicator(ids, 6),
    ]
    return _shapes(shaped), _run(tf, shaped + others)


def arithmetic(tf):
    x, y, s = _sparse(tf, DENSE), _sparse(tf, -DENSE[::-1]), tf.sparse
    results = [s.add(x, y), s.add(x, y, 2.5), s.add(DENSE, x), s.maximum(x, y), s.minimum(x, y), s.softmax(x)]
    results += [x * [1.0, 2, 3, 4], x / 2.0, _sparse(tf, np.int32([1, 0, 3])) / 2]
    results += [s.reduce_sum(x), s.reduce_sum(x, 1, keepdims=True), s.reduce_max(x, [0]), s.reduce_sum_sparse(x, -1)]
    results += [s.matmul(x, DENSE, adjoint_b=True), s.sparse_dense_matmul(DENSE, x, adjoint_a=True)]
    results += [s.segment_sum(DENSE, [2, 0], [1, 1]), s.segment_sqrt_n(DENSE, [2, 0], [0, 0], num_segments=2)]
    words, numbers = s.from_dense([[b"a", b"b"], [b"", b"c"]]), tf.constant([[1], [2]])
    results += [s.cross([numbers, words], separator="-"), s.cross_hashed([words, numbers], 1000)]
    a, b = _sparse(tf, np.int32([[1, 2], [0, 3]])), tf.constant([[2], [4]])
    results += [tf.sets.union(a, b), tf.sets.difference(a, a), tf.sets.intersection(b, a), tf.sets.size(a)]
    return _run(tf, results)


def gradients_through_fed_entries(tf):
    fed, weights = tf.sparse_placeholder(tf.float32), tf.constant(DENSE.T + 1)
    kept = tf.sparse_retain(fed, [True, False, True, True]) * [2.0, 1.0, 3.0, 1.0]
    grads = tf.gradients(tf.reduce_sum(tf.square(tf.sparse_tensor_dense_matmul(kept, weights))), [fed.values, weights])
    triple = np.argwhere(DENSE), DENSE[DENSE != 0], DENSE.shape
    return _run(tf, [kept, [tf.convert_to_tensor(grad) for grad in grads]], {fed: triple})


def embeddings(tf):
    table = np.random.RandomState(0).randn(7, 3).astype(np.float32)
    shards = [tf.Variable(table[:4]), tf.Variable(table[4:])]
    ids, weights = tf.sparse_placeholder(tf.int64, [None, None]), tf.sparse_placeholder(tf.float32)
    indices, results = [[0, 0], [0, 1], [2, 0], [2, 1]], []
    for combiner in ["sum", "mean", "sqrtn"]:
        for given in [None, weights]:
            results.append(tf.nn.embedding_lookup_sparse(shards, ids, given, combiner=combiner, max_norm=1.5))
            dropped = tf.SparseTensor(ids.indices, ids.values - 2, ids.dense_shape)
            for default in [None, 3]:
                results.append(tf.nn.safe_embedding_lookup_sparse(shards, dropped, given, combiner, default))
    loss = tf.add_n([tf.reduce_sum(result**2) for result in results])
    grads = [tf.convert_to_tensor(grad) for grad in tf.gradients(loss, [*shards, weights.values])]
    feeds = {ids: (indices, [6, 1, 4, 4], [4, 2]), weights: (indices, [0.5, 2, -1, 3], [4, 2])}
    return _run(tf, results + grads, feeds)


def _feature(tf, values):
    if isinstance(values[0], bytes):
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))
    if isinstance(values[0], float):
        return tf.train.Feature(float_list=tf.train.FloatList(value=values))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def _features(tf, **values):
    return tf.train.Features(feature={key: _feature(tf, items) for key, items in values.items()})


def examples(tf):
    first = _features(tf, x=[1.0, 2.0], words=[b"a", b"b"], steps=[1, 2, 3], at=[5, 2], by=[0.5, 1.5])
    records = [tf.train.Example(features=x).SerializeToString() for x in [first, _features(tf, steps=[4])]]
    wanted = {
        "x": tf.FixedLenFeature([2, 1], tf.float32, [8, 9]),
        "words": tf.VarLenFeature(tf.string),
        "steps": tf.FixedLenSequenceFeature([], tf.int64, allow_missing=True, default_value=-1),
        "scattered": tf.io.SparseFeature("at", "by", tf.float32, 10),
    }
    batch, single = tf.parse_example(records, wanted), tf.io.parse_single_example(records[0], wanted)
    return sorted(batch), _shapes([batch["x"], batch["steps"], single["x"]]), _run(tf, [batch, single])


def sequence_examples(tf):
    steps = tf.train.FeatureList(feature=[_feature(tf, [1, 2]), _feature(tf, [3, 4])])
    lists = tf.train.FeatureLists(feature_list={"pairs": steps, "any": steps})
    record = tf.train.SequenceExample(context=_features(tf, id=[7]), feature_lists=lists).SerializeToString()
    context = {"id": tf.FixedLenFeature([], tf.int64, 0), "tags": tf.VarLenFeature(tf.string)}
    wanted = {"pairs": tf.FixedLenSequenceFeature([2], tf.int64, allow_missing=True), "any": tf.VarLenFeature(tf.int64)}
    single = tf.parse_single_sequence_example(record, context, wanted)
    return _run(tf, [single, tf.io.parse_sequence_example([b"", record], context, wanted)])


def records(tf):
    columns = tf.decode_csv(['1,"a,b",', "2,,0.5"], [tf.constant([], tf.int64), [""], [1.0]])
    serialized = tf.io.serialize_tensor(DENSE)
    return _run(tf, [columns, [serialized], tf.parse_tensor(serialized, tf.float32)])
