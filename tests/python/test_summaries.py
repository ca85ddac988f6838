import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("session")  # for its fresh default graph


def values_of(summary, feeds=None):
    return tf.Summary.FromString(tf.Session().run(summary, feeds)).value


def decode_png(data):
    chunks, at = {}, 8
    while at < len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        chunks[kind] = chunks.get(kind, b"") + data[at + 8 : at + 8 + size]
        at += size + 12
    width, height, _, color = struct.unpack_from(">IIBB", chunks[b"IHDR"])
    rows = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), np.uint8).reshape(height, -1)
    out = np.zeros((height + 1, width + 1, {0: 1, 2: 3, 6: 4}[color]), int)
    for y, x, c in np.ndindex(height, width, out.shape[2]):
        left, up, corner = out[y + 1, x, c], out[y, x + 1, c], out[y, x, c]
        paeth = min([left, up, corner], key=lambda near, guess=left + up - corner: abs(guess - near))
        predicted = [0, left, up, (left + up) // 2, paeth][rows[y, 0]]
        out[y + 1, x + 1, c] = (int(rows[y, 1 + x * out.shape[2] + c]) + predicted) % 256
    return out[1:, 1:]


def test_tags_follow_scopes_and_families():
    assert tf.summary.merge_all() is None
    with tf.name_scope("outer"):
        tf.summary.scalar("the loss", 1.5)
        tf.summary.scalar("the loss", 2)
        tf.summary.histogram("w:0", [1.0], family="weights")
    tf.summary.scalar("apart", 3.0, collections=["rare"])
    merged = tf.summary.merge_all()
    assert merged.name == "Merge/MergeSummary:0"
    assert [v.tag for v in values_of(merged)] == ["outer/the_loss", "outer/the_loss_1", "weights/outer/weights/w_0"]
    assert [(v.tag, v.simple_value) for v in values_of(tf.summary.merge_all("rare"))] == [("apart", 3)]
    assert len(values_of(tf.summary.merge_all(scope="outer/weights"))) == 1


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_images_of_bytes_are_kept(channels):
    images = np.random.default_rng(0).integers(0, 256, (4, 5, 3, channels), np.uint8)
    values = values_of(tf.summary.image("x", images, max_outputs=2))
    assert [value.tag for value in values] == ["x/image/0", "x/image/1"]
    for value, image in zip(values, images, strict=False):
        assert (value.image.height, value.image.width, value.image.colorspace) == (5, 3, channels)
        np.testing.assert_array_equal(decode_png(value.image.encoded_image_string), image)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ([0, 1, 4], [0, 63, 255]),
        ([-2, 0, 1], [1, 128, 191]),
        ([0, 0, 0], [0, 0, 0]),
        ([np.nan, 1, 2], [255, 127, 255]),
    ],
)
def test_images_of_floats_are_scaled(row, expected):
    (value,) = values_of(tf.summary.image("x", np.float32(row).reshape(1, 1, 3, 1), max_outputs=1))
    assert value.tag == "x/image"
    assert decode_png(value.image.encoded_image_string).ravel().tolist() == expected


def test_text():
    (value,) = values_of(tf.summary.text("note", tf.constant(["a", "b"])))
    assert (value.metadata.plugin_data.plugin_name, value.tensor.string_val) == ("text", [b"a", b"b"])
    with pytest.raises(ValueError, match="string"):
        tf.summary.text("note", tf.constant(1))


def events_in(folder):
    return [event for path in sorted(folder.iterdir()) for event in tf.train.summary_iterator(path)]


def test_a_writer_records_all_that_it_is_given(tmp_path, session):
    loss = tf.summary.scalar("loss", 0.5)
    with tf.summary.FileWriter(tmp_path / "a/b", session.graph, filename_suffix=".mine") as writer:
        writer.add_summary(tf.Session().run(loss), np.int64(7))
        writer.add_summary(tf.Summary(value=[tf.Summary.Value(tag="own", simple_value=2)]), 8.0)
        writer.add_session_log(tf.SessionLog(status=tf.SessionLog.START), 9)
        writer.add_run_metadata(tf.ConfigProto(), "run")
        with pytest.raises(ValueError, match="already used"):
            writer.add_run_metadata(tf.ConfigProto(), "run")
        with pytest.raises(TypeError, match="Run it in a session"):
            writer.add_summary(loss)
    with pytest.warns(UserWarning, match="closed"):
        writer.add_event(tf.Event(step=10))
    writer.reopen()
    writer.add_event(tf.Event(step=11))

    assert [path.suffix for path in (tmp_path / "a/b").iterdir()] == [".mine", ".mine"]
    events = events_in(tmp_path / "a/b")
    kinds = ["file_version", "graph_def", "summary", "summary", "session_log", "tagged_run_metadata", "file_version"]
    assert [event.WhichOneof("what") for event in events] == [*kinds, None]
    assert [event.step for event in events] == [0, 0, 7, 8, 9, 0, 0, 11]
    assert tf.GraphDef.FromString(events[1].graph_def).node[-1].op == "ScalarSummary"
    assert events[2].summary.value[0].simple_value == 0.5


def test_the_cache_keeps_one_writer_for_a_folder(tmp_path):
    writer = tf.summary.FileWriterCache.get(tmp_path)
    assert tf.summary.FileWriterCache.get(str(tmp_path)) is writer
    tf.summary.FileWriterCache.clear()
    assert tf.summary.FileWriterCache.get(tmp_path) is not writer
    tf.summary.FileWriterCache.clear()


def test_a_program_that_dies_loses_no_event(tmp_path):
    program = "import os, headrace as tf; w = tf.summary.FileWriter('.'); w.add_event(tf.Event(step=5)); os._exit(0)"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert events_in(tmp_path)[-1].step == 5


def test_a_write_that_fails_leaves_the_file_readable(tmp_path):
    program = """
import resource, headrace as tf
writer = tf.summary.FileWriter(".")
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
try:
    writer.add_event(tf.Event(step=1, graph_def=bytes(1000)))
except tf.errors.OpError:
    writer.add_event(tf.Event(step=2))
"""
    subprocess.run([sys.executable, "-B", "-c", program], cwd=tmp_path, check=True)
    assert [event.step for event in events_in(tmp_path)] == [0, 2]


def test_a_reader_follows_a_growing_file(tmp_path):
    writer = tf.summary.FileWriter(tmp_path)
    events = tf.train.summary_iterator(next(tmp_path.iterdir()))
    assert [event.file_version for event in events] == ["brain.Event:2"]
    writer.add_event(tf.Event(step=3))
    assert [event.step for event in events] == [3]


def test_damage_anywhere_is_found_with_its_offset(tmp_path):
    writer = tf.summary.FileWriter(tmp_path)
    (path,) = tmp_path.iterdir()
    offset = path.stat().st_size
    writer.add_event(tf.Event(step=1))
    good = path.read_bytes()
    assert good[offset:] == bytes.fromhex("0200000000000000 78270b34 1001 766423ad")
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in range(offset, len(good))]
    for bad in flipped + [good[:at] for at in range(offset + 1, len(good))]:
        path.write_bytes(bad)
        with pytest.raises(tf.errors.DataLossError, match=f"offset {offset} of '{path}'"):
            list(tf.train.summary_iterator(path))


def test_paths_that_cannot_be_used_are_named(tmp_path):
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        tf.train.summary_iterator(tmp_path / "absent")
    (tmp_path / "plain").touch()
    with pytest.raises(tf.errors.OpError, match="plain"):
        tf.summary.FileWriter(tmp_path / "plain/logs")
