import shutil

import numpy as np
import pytest

import headrace as tf

LINE, NUMBER = tf.lookup.TextFileIndex.WHOLE_LINE, tf.lookup.TextFileIndex.LINE_NUMBER


def from_lists(keys, values):
    return tf.lookup.KeyValueTensorInitializer(keys, values, value_dtype=tf.int64)


def vocabulary(path, content, **options):
    path.write_bytes(content)
    return tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(path, tf.string, LINE, tf.int64, NUMBER, **options), -1
    )


def test_a_table_is_initialized_once(session):
    table = tf.lookup.StaticHashTable(from_lists(["a", "b"], [5, 6]), -1)
    found = table[tf.constant([["b", "z"]])]
    with pytest.raises(tf.errors.FailedPreconditionError, match="Table not initialized"):
        session.run(found)
    for _ in range(2):
        session.run(tf.tables_initializer())
    assert session.run(found).tolist() == [[6, -1]]
    assert [part.tolist() for part in session.run(table.export())] == [[b"a", b"b"], [5, 6]]
    with pytest.raises(tf.errors.FailedPreconditionError, match="already initialized with different data"):
        session.run(from_lists(["c"], [1]).initialize(table))
    with pytest.raises(TypeError, match="keys are string, not int32"):
        table.lookup(tf.constant(1))


def test_a_key_with_two_values_leaves_the_table_uninitialized(session):
    table = tf.lookup.StaticHashTable(from_lists(["a", "b", "a"], [1, 2, 3]), -1)
    with pytest.raises(tf.errors.FailedPreconditionError, match="has two values, 1 and 3"):
        session.run(table.initializer)
    assert session.run(table.size()) == 0


def test_other_words_are_hashed_into_buckets(session):
    table = tf.lookup.StaticVocabularyTable(from_lists(["a", "b"], [0, 1]), 3)
    session.run(table.initializer)
    ids = session.run(table.lookup(tf.string_split(["b Hello", "TensorFlow"])))
    assert (ids.values.tolist(), ids.dense_shape.tolist()) == ([1, 2, 4], [2, 2])
    assert session.run(table.size()) == 5


def test_a_file_gives_lines_or_columns(session, tmp_path):
    lines = vocabulary(tmp_path / "lines", b"a b\r\nc\nd\n\n", vocab_size=2, value_index_offset=10)
    (tmp_path / "columns").write_bytes(b"x,7,0.5\ny,8,1.5")
    columns = tf.lookup.TextFileInitializer(tmp_path / "columns", tf.int64, 1, tf.float32, 2, delimiter=",")
    found = [lines.lookup(["a b", "c", "d"]), tf.lookup.StaticHashTable(columns, 0).lookup(np.int64([8, 9]))]
    session.run(tf.tables_initializer())
    assert [values.tolist() for values in session.run(found)] == [[10, 11, -1], [1.5, 0]]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"a\n\nb", {}, "line 2 is empty"),
        (b"a\n", {"vocab_size": 2}, "only 1 lines"),
        (b"a\na\n", {}, "two values"),
        (b"", {}, "no entries"),
    ],
)
def test_a_bad_file_is_named(session, tmp_path, content, options, message):
    with pytest.raises(tf.errors.OpError, match=f"vocabulary file '.*words.txt': .*{message}"):
        session.run(vocabulary(tmp_path / "words.txt", content, **options).initializer)


def test_a_missing_file_is_named(session, tmp_path):
    table = vocabulary(tmp_path / "words.txt", b"a")
    (tmp_path / "words.txt").unlink()
    with pytest.raises(tf.errors.NotFoundError, match=r"needs its vocabulary file.*words\.txt"):
        session.run(table.initializer)


def test_a_saved_model_takes_its_vocabulary_along(session, tmp_path):
    words = tf.placeholder(tf.string, [None], "words")
    ids = vocabulary(tmp_path / "words.txt", b"a\nb\n").lookup(words)
    builder = tf.saved_model.Builder(str(tmp_path / "model"))
    assets = tf.get_collection(tf.GraphKeys.ASSET_FILEPATHS)
    builder.add_meta_graph_and_variables(session, ["serve"], assets_collection=assets, main_op=tf.tables_initializer())
    builder.save()
    (tmp_path / "words.txt").unlink()
    shutil.move(tmp_path / "model", tmp_path / "moved")
    with tf.Session(graph=tf.Graph()) as other:
        tf.saved_model.loader.load(other, ["serve"], str(tmp_path / "moved"))
        assert other.run(ids.name, {words.name: ["b", "c"]}).tolist() == [1, -1]
