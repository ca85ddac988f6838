"""The ops of tables, over several runs. tests/python/test_lookup.py has static tables and vocabulary files."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("both_paths")
raw = tf.raw_ops
WORDS = {"key_dtype": tf.string, "value_dtype": tf.int64}


def export(table, key_dtype, value_dtype):
    return raw.LookupTableExportV2(table, Tkeys=key_dtype, Tvalues=value_dtype)


def listed(arrays):
    return [array.tolist() for array in arrays]


def test_a_mutable_table_keeps_its_entries_between_runs(session):
    table = raw.MutableHashTableV2(**WORDS)
    found = raw.LookupTableFindV2(table, [["a", "b"], ["c", "d"]], np.int64(-1))
    assert found.shape == [2, 2]
    assert session.run(found).tolist() == [[-1, -1], [-1, -1]]
    session.run(raw.LookupTableInsertV2(table, ["a", "b", "c", "a"], np.int64([1, 2, 3, 4])))
    session.run(raw.LookupTableRemoveV2(table, ["b", "unknown"]))
    assert session.run(found).tolist() == [[4, -1], [3, -1]]
    session.run(raw.LookupTableInsertV2(table, ["d", "e"], np.int64([5, 6])))
    assert listed(session.run(export(table, **WORDS))) == [[b"a", b"d", b"c", b"e"], [4, 5, 3, 6]]
    session.run(raw.LookupTableImportV2(table, ["b"], np.int64([7])))
    assert session.run(found).tolist() == [[-1, 7], [-1, -1]]
    assert session.run(raw.LookupTableSizeV2(table)) == 1
    assert tf.Session().run(raw.LookupTableSizeV2(table)) == 0


def test_values_may_be_vectors_with_a_default_for_each_key(session):
    table = raw.MutableHashTableOfTensorsV2(key_dtype=tf.int64, value_dtype=tf.string, value_shape=[2])
    session.run(raw.LookupTableInsertV2(table, np.int64([7]), [["a", "b"]]))
    found = raw.LookupTableFindV2(table, np.int64([1, 7, 2]), [["p", "q"], ["r", "s"], ["t", "u"]])
    assert found.shape == [3, 2]
    assert session.run(found).tolist() == [[b"p", b"q"], [b"a", b"b"], [b"t", b"u"]]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"default must have shape \[2\] or \[1, 2\]"):
        session.run(raw.LookupTableFindV2(table, np.int64([1]), "p"))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"need values of shape \[1, 2\]"):
        session.run(raw.LookupTableInsertV2(table, np.int64([1]), ["a"]))


def test_tables_are_shared_by_container_and_name(session):
    session.run(raw.LookupTableInsertV2(raw.MutableHashTableV2(shared_name="t", **WORDS), "a", np.int64(1)))
    others = [{"shared_name": "t"}, {"shared_name": "t", "container": "c"}, {"name": "t"}]
    sizes = [raw.LookupTableSizeV2(raw.MutableHashTableV2(**attrs, **WORDS)) for attrs in others]
    assert session.run(sizes) == [1, 0, 0]
    clashing = raw.MutableHashTableV2(shared_name="t", key_dtype=tf.int32, value_dtype=tf.int64)
    with pytest.raises(tf.errors.InvalidArgumentError, match="maps string to int64, not int32 to int64"):
        session.run(raw.LookupTableSizeV2(clashing))


def test_an_anonymous_table_is_new_in_each_run(session):
    table, key = raw.AnonymousMutableHashTable(**WORDS), tf.placeholder(tf.string)
    with tf.control_dependencies([raw.LookupTableInsertV2(table, key, np.int64(1))]):
        size = raw.LookupTableSizeV2(table)
    assert [session.run(size, {key: word}) for word in "ab"] == [1, 1]


def test_the_old_ops_take_a_string_for_a_handle(b):
    table = b.op("HashTable", **WORDS)
    b.op("InitializeTable", table, [b"a", b"b"], np.int64([1, 2]), name="fill")
    found = b.op("LookupTableFind", table, [b"b", b"c"], np.int64(0), "^fill")
    assert b.session().run(found).tolist() == [2, 0]


def test_a_handle_goes_through_loops_and_branches(session):
    table = raw.MutableHashTableV2(key_dtype=tf.int32, value_dtype=tf.int32)

    def body(i, handle):
        with tf.control_dependencies([raw.LookupTableInsertV2(handle, i, raw.LookupTableFindV2(table, i - 1, 0) + i)]):
            return i + 1, tf.identity(handle)

    count, handle = tf.while_loop(lambda i, _: i < 5, body, [0, table])
    assert session.run(tf.cond(count > 0, lambda: raw.LookupTableFindV2(handle, 4, -1), lambda: -2)) == 10


def test_what_is_not_a_table_is_refused(session):
    variable = tf.Variable(1, use_resource=True)
    session.run(variable.initializer)
    with pytest.raises(tf.errors.OpError, match=r"LookupTableSizeV2|VarHandleOp"):
        session.run(raw.LookupTableSizeV2(variable.handle))
    with pytest.raises(tf.errors.UnimplementedError, match="cannot be changed"):
        session.run(raw.LookupTableInsertV2(raw.HashTableV2(**WORDS), "a", np.int64(1)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="only a static table"):
        session.run(raw.InitializeTableV2(raw.MutableHashTableV2(**WORDS), ["a"], np.int64([1])))


def dense_table():
    return raw.MutableDenseHashTableV2(-1, -2, value_dtype=tf.int32, initial_num_buckets=4)


def test_a_dense_table_exports_its_buckets(session):
    table, copy = dense_table(), dense_table()
    buckets = export(table, tf.int32, tf.int32)
    session.run(raw.LookupTableInsertV2(table, [1, 5, 9], [10, 50, 90]))
    session.run(raw.LookupTableRemoveV2(table, [5]))
    assert listed(session.run(buckets)) == [[[9], [1], [-2], [-1]], [[90], [10], [50], [0]]]
    session.run(raw.LookupTableInsertV2(table, [9], [91]))  # it lies beyond a deleted bucket
    session.run(raw.LookupTableImportV2(copy, *buckets))
    assert session.run(raw.LookupTableSizeV2(copy)) == 2
    session.run(raw.LookupTableInsertV2(copy, np.int32(range(10, 100)), np.int32(range(90))))
    assert session.run(raw.LookupTableFindV2(copy, [9, 5, 1, 99], 0)).tolist() == [91, 0, 10, 89]
    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot be used as keys"):
        session.run(raw.LookupTableFindV2(table, [-2], 0))
    with pytest.raises(tf.errors.InvalidArgumentError, match="power of 2"):
        session.run(raw.LookupTableImportV2(table, [[1]] * 3, [[1]] * 3))


def test_a_dense_table_without_an_empty_bucket_still_works(session):
    table = dense_table()
    session.run(raw.LookupTableImportV2(table, [[-2]] * 4, [[0]] * 4))
    assert session.run(raw.LookupTableFindV2(table, 3, 7)) == 7
    session.run(raw.LookupTableInsertV2(table, 3, 8))
    assert session.run(raw.LookupTableFindV2(table, 3, 7)) == 8


def test_threads_share_a_table(session):
    table, keys = raw.MutableHashTableV2(key_dtype=tf.int64, value_dtype=tf.int64), tf.placeholder(tf.int64, [None])
    with tf.control_dependencies([raw.LookupTableInsertV2(table, keys, -keys)]):
        found = raw.LookupTableFindV2(table, keys, np.int64(1))
    batches = np.arange(20_000).reshape(100, -1)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(
            list(pool.map(lambda batch: session.run(found, {keys: batch}), batches)), -batches
        )
    assert session.run(raw.LookupTableSizeV2(table)) == batches.size
