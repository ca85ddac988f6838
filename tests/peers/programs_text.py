"""Strings and lookup tables."""

import tempfile
from pathlib import Path

import numpy as np


def _described(tf, tensors, named=True):
    session = tf.Session()
    session.run(tf.tables_initializer())
    return [(x.name * named, x.dtype.name, x.shape.as_list(), session.run(x)) for x in tensors]


def strings(tf):
    s, x = tf.strings, tf.constant([[" Ab,c ", "Été"], ["12", "z"]])
    return _described(tf, [
        s.length(x), s.length(x, unit="UTF8_CHAR"), s.lower(x), s.upper(x, "utf-8"), s.strip(x), tf.substr(x, 1, 2),
        s.reduce_join(x), s.reduce_join(x, 0, separator="-", keepdims=True), tf.reduce_join(x, reduction_indices=[1]),
        s.regex_full_match(x, r"\d+"), s.regex_full_match(x, tf.constant("z")), tf.regex_replace(x, "[a-z]", "_"),
        s.regex_replace(x, ".", tf.constant("_"), False), s.unsorted_segment_join(x, [1, 1], 2, "+"),
        s.to_number("1.5"), tf.string_to_number(input=["7"], out_type=tf.int64), tf.string_to_hash_bucket(x, 99),
        s.to_hash_bucket_fast(x, 99), s.to_hash_bucket_strong(x, 99, [1, 2]), tf.fingerprint(x),
        s.format("{} and {}", [tf.range(9), 1.5]), s.format("%s", tf.eye(2), "%s"),
        s.unicode_transcode(x, "UTF-8", "UTF-8"), tf.io.decode_base64(tf.io.encode_base64(x, pad=True)),
        tf.decode_raw(bytes=["ab", "cd"], out_type=tf.int16), tf.io.decode_compressed(x),
    ])  # fmt: skip


def encoding(tf):
    return _described(tf, [tf.strings.unicode_encode(x, "UTF-8") for x in [[72, 233], [[72], [-1]]]], named=False)


def splitting(tf):
    x = ["a b,c", "", " ,d"]
    results = [tf.string_split(x), tf.string_split(x, delimiter=", ", skip_empty=False), tf.string_split(x, "")]
    results += [tf.strings.split(x), tf.strings.split(x, ",", 1), tf.strings.split(source="a b")]
    return _described(tf, [part for result in results for part in (result.indices, result.values, result.dense_shape)])


def tables(tf):
    lookup, words = tf.lookup, tf.constant([["b", "x"], ["y", "a"]])
    pairs = lookup.KeyValueTensorInitializer(["a", "b"], [3, 4], value_dtype=tf.int64)
    numbers = lookup.KeyValueTensorInitializer(np.int64([10, 20]), np.int64([0, 1]))
    made = [lookup.StaticHashTable(pairs, -1, "named"), *(lookup.StaticVocabularyTable(x, 5) for x in [pairs, None])]
    results = [table.lookup(words) for table in made] + [table.size() for table in made]
    results += [lookup.StaticVocabularyTable(numbers, 7, tf.int32)[tf.constant([20, -3, 4])]]
    results += [made[0].lookup(tf.string_split(["a z b"])).values]
    return _described(tf, results, named=False), [table.name for table in made], made[0].initializer.name


def vocabulary_file(tf):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "words")
        path.write_text("a\tA\nb\tB\nc\tC\n")
        ids = tf.lookup.TextFileInitializer(str(path), tf.string, 1, tf.int64, -1, value_index_offset=2)
        lines = tf.lookup.TextFileInitializer(str(path), tf.int64, -1, tf.string, -2, vocab_size=2)
        found = [tf.lookup.StaticHashTable(ids, 0).lookup(tf.constant(["C", "c"]))]
        found += [tf.lookup.StaticHashTable(lines, "?").lookup(tf.range(3, dtype=tf.int64))]
        return _described(tf, found), len(tf.get_collection(tf.GraphKeys.ASSET_FILEPATHS))
