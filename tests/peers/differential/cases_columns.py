"""Whole graphs that TensorFlow's Python writes for feature columns and ragged tensors, fed with drawn Examples."""

import numpy as np

from tests.peers.differential import array, draws


def examples(d):
    def one():
        record = d.tf.train.Example()
        feature, count = record.features.feature, d.int(0, 4)
        feature["age"].float_list.value.append(d.float(0, 40))
        feature["word"].bytes_list.value.extend(d.tensor("string", [count]))
        feature["weight"].float_list.value.extend(d.tensor("float32", [count], 0.1, 2))
        feature["id"].int64_list.value.extend(d.ints(d.int(0, 3), 0, 7))
        return record.SerializeToString()

    return array([one() for _ in range(d.int(2, 5))], "string")


def feature_columns(d, tf, records):
    def with_drawn_values(getter, *args, **options):
        def initializer(shape, **_):
            return d.random.standard_normal(shape).astype(np.float32)

        return getter(*args, **options | {"initializer": initializer})

    fc, combiner = tf.feature_column, d.pick(["sum", "mean", "sqrtn"])
    age = fc.numeric_column("age")
    buckets = fc.bucketized_column(age, [5, 25])
    words = fc.categorical_column_with_vocabulary_list("word", ["a", "b"], num_oov_buckets=2)
    weighted = fc.weighted_categorical_column(words, "weight")
    ids = fc.categorical_column_with_identity("id", 5, default_value=0)
    crossed = fc.crossed_column([buckets, "word", ids], 50)
    wide = [age, buckets, weighted, ids, crossed]
    deep = [age, fc.indicator_column(weighted), *(fc.embedding_column(x, 2, combiner) for x in [weighted, crossed])]
    features = tf.parse_example(records, fc.make_parse_example_spec(wide))
    with tf.variable_scope("model", custom_getter=with_drawn_values):
        return fc.linear_model(features, wide, 2, combiner), fc.input_layer(features, deep)


def ragged_arithmetic(_d, tf, records):
    x = tf.parse_example(records, {"weight": tf.io.RaggedFeature(tf.float32)})["weight"]
    results = [
        x[:, 1:3],
        tf.concat([x, x], 1),
        tf.gather(x, [1, 0]),
        tf.ragged.boolean_mask(x, x > 1),
        x - tf.reduce_sum(x, 1, keepdims=True),
    ]
    return [result.to_tensor() for result in results], tf.reduce_max(x, 0)


@draws("ParseExampleV2")
def whole_graph(d):
    write = d.pick([feature_columns, ragged_arithmetic])
    return d.program(lambda tf, records: write(d, tf, records), examples(d))
