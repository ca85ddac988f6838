import resource

import numpy as np
import pytest

import headrace as tf


def test_text_is_cleaned_and_split(session):
    lines = tf.placeholder(tf.string, [None])
    words = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(lines, "utf-8"), r"\pP", ""))
    result = session.run(words, {lines: ["Été, déjà!", "", " Oui "]})
    assert [word.decode() for word in result.values] == ["été", "déjà", "oui"]
    assert (result.indices.tolist(), result.dense_shape.tolist()) == ([[0, 0], [0, 1], [2, 0]], [3, 2])
    with pytest.raises(NotImplementedError, match="RaggedTensor"):
        tf.strings.split(lines, result_type="RaggedTensor")


def test_a_pattern_may_change_from_run_to_run(session):
    pattern = tf.placeholder(tf.string, [])
    matches = tf.strings.regex_full_match("abc", pattern)
    assert [session.run(matches, {pattern: p}) for p in ["a.*", "b.*", "a.*"]] == [True, False, True]


def test_reduce_join_takes_all_elements_in_order(session):
    grid = [["a", "b"], ["c", "d"]]
    for texts in [grid, tf.placeholder_with_default(grid, None)]:
        assert session.run(tf.reduce_join(texts, separator="-")) == b"a-b-c-d"


def test_unicode_encode_joins_the_last_axis(session):
    assert session.run(tf.strings.unicode_encode([[[72, 0xE9]]], "UTF-8")).tolist() == [["Hé".encode()]]
    assert session.run(tf.strings.unicode_encode(np.zeros((2, 0), np.int32), "UTF-8")).tolist() == [b"", b""]


def test_a_file_is_read_anew_in_each_run(session, tmp_path):
    path, contents = str(tmp_path / "new/folder/file"), tf.placeholder(tf.string, [])
    numbers, write = tf.io.decode_raw(tf.io.read_file(path), tf.uint8), tf.io.write_file(path, contents)
    with pytest.raises(tf.errors.NotFoundError, match=r"Cannot read '.*folder/file'"):
        session.run(numbers)
    for data in [b"\1\0\2", b""]:
        session.run(write, {contents: data})
        assert session.run(numbers).tolist() == list(data)
    with pytest.raises(tf.errors.InvalidArgumentError, match="NUL"):
        session.run(tf.io.read_file(path + "\0other"))


def test_a_file_past_the_size_limit_is_not_taken_for_the_end_of_the_input(session, tmp_path):
    write = tf.io.write_file(str(tmp_path / "file"), bytes(100))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(tf.errors.ResourceExhaustedError, match="File too large"):
            session.run(write)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())
