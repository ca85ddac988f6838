"""Files of records and of lines."""

import gzip
import zlib

import numpy as np
import pytest

import headrace as tf
from tests.data.reading import read

pytestmark = pytest.mark.usefixtures("graph")

RECORDS = [b"first", b"", np.random.default_rng(0).bytes(200_000), b"last"]
PACKERS = {"": (bytes, bytes), "GZIP": (gzip.compress, gzip.decompress), "ZLIB": (zlib.compress, zlib.decompress)}


def written(path, records=RECORDS, options=None):
    with tf.io.TFRecordWriter(path, options) as writer:
        for record in records:
            writer.write(record)
    return path


@pytest.mark.parametrize("kind", PACKERS)
def test_compression(tmp_path, kind):
    plain, (pack, unpack) = written(tmp_path / "plain").read_bytes(), PACKERS[kind]
    options = tf.python_io.TFRecordOptions(getattr(tf.python_io.TFRecordCompressionType, kind or "NONE"))
    path = written(written(tmp_path / "file", [b"replaced"]), RECORDS, options)
    assert unpack(path.read_bytes()) == plain
    path.write_bytes(pack(plain[:100]) + pack(plain[100:]))
    assert list(tf.io.tf_record_iterator(path, options)) == read(tf.data.TFRecordDataset(path, kind)) == RECORDS


def test_a_writer_is_flushed_closed_and_dropped(tmp_path):
    writer = tf.io.TFRecordWriter(tmp_path / "file", "GZIP")
    writer.write(b"one")
    writer.flush()
    assert next(tf.io.tf_record_iterator(tmp_path / "file", "GZIP")) == b"one"
    del writer
    assert list(tf.io.tf_record_iterator(tmp_path / "file", "GZIP")) == [b"one"]
    with tf.io.TFRecordWriter(tmp_path / "file") as closed, pytest.raises(TypeError, match="SerializeToString"):
        closed.write(tf.train.Example())
    with pytest.raises(tf.errors.FailedPreconditionError, match="closed"):
        closed.write(b"")


@pytest.mark.parametrize("kind", ["", "GZIP"])
@pytest.mark.parametrize(
    ("spoil", "how"),
    [
        (lambda data: data[:22] + b"!" + data[23:], "damaged: its length"),
        (lambda data: data[:34] + b"!" + data[35:], "damaged: its bytes"),
        (lambda data: data[:25], "cut short"),
        (lambda data: data[:35], "cut short"),
    ],
)
def test_damage_gives_file_and_offset(tmp_path, kind, spoil, how):
    good, bad = written(tmp_path / "good", [b"next"], kind), written(tmp_path / "bad", [b"first", b"second", b"third"])
    bad.write_bytes(PACKERS[kind][0](spoil(bad.read_bytes())))
    message = f"The record at offset 21 of '{bad}' is {how}"
    with pytest.raises(tf.errors.DataLossError, match=message):
        list(tf.io.tf_record_iterator(bad, kind))
    first, error, following = read(tf.data.TFRecordDataset([bad, good], kind))
    assert (first, type(error), following) == (b"first", tf.errors.DataLossError, b"next")
    assert message in error.message


def test_damaged_compression(tmp_path):
    path = written(tmp_path / "file", RECORDS, "GZIP")
    assert "needs the compression type GZIP" in read(tf.data.TFRecordDataset(path))[0].message
    assert "cannot be decompressed" in read(tf.data.TFRecordDataset(path, "ZLIB"))[0].message
    path.write_bytes(path.read_bytes()[:100_000])
    *whole, error = read(tf.data.TFRecordDataset(path, "GZIP"))
    assert whole == RECORDS[:2]
    assert f"offset 37 of '{path}' is damaged: its compressed data is cut short" in error.message


def test_a_missing_file_is_one_error(tmp_path):
    error, record = read(tf.data.TFRecordDataset([tmp_path / "absent", written(tmp_path / "file", [b"x"])]))
    assert (type(error), "absent" in error.message, record) == (tf.errors.NotFoundError, True, b"x")


def test_lines_and_fixed_lengths(tmp_path):
    (path := tmp_path / "file").write_bytes(b"a\r\n\n" + b"b" * 150_000 + b"\nend")
    assert read(tf.data.TextLineDataset(path)) == [b"a", b"", b"b" * 150_000, b"end"]
    path.write_bytes(b"HaabbFF")
    assert read(tf.data.FixedLengthRecordDataset(path, 2, 1, 2)) == [b"aa", b"bb"]
    *whole, error = read(tf.data.FixedLengthRecordDataset(path, 3))
    assert (whole, "ends at offset 7" in error.message) == ([b"Haa", b"bbF"], True)


def test_listing(tmp_path):
    for name in ("b.txt", "a.txt", ".c.txt", "d.csv"):
        (tmp_path / name).touch()
    names = [bytes(tmp_path / name) for name in (".c.txt", "a.txt", "b.txt", "d.csv")]
    assert read(tf.data.Dataset.list_files(tmp_path / "*", shuffle=False)) == names
    assert sorted(read(tf.data.Dataset.list_files([tmp_path / "?.txt", tmp_path / "*.csv"]))) == names[1:]
