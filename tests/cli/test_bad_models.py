"""Damaged models, and what is no model at all."""

import io
import re
import zipfile

import pytest

import headrace as tf
from tests.cli.models import checkpointed_line, saved_line, saved_vocabulary

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12345\n"
SHARD = "variables/variables.data-00000-of-00001"
V1_CHECKPOINT = bytes(40) + bytes.fromhex("57fb808b247547db")


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("m.keras", zipped("metadata.json", '{"keras_version": "3.0"}'), ["a Keras model", "model.export("]),
        ("m.h5", b"\x89HDF\r\n\x1a\n" + bytes(20), ["HDF5", "model.export("]),
        ("m.tflite", b"\x1c\0\0\0TFL3" + bytes(20), ["TensorFlow Lite", "converted from"]),
        ("m.onnx", b"\x08\x08\x12\x07pytorch\x1a\x032.0", ["ONNX", "ONNX Runtime"]),
        ("m.ckpt", V1_CHECKPOINT, ["V1 format", "save it again"]),
        ("m.pb", POINTER, ["Git LFS", "git lfs pull"]),
        ("saved_model.pb", POINTER, ["Git LFS", "git lfs pull"]),
        ("m.pb", b"\n\n<!DOCTYPE html>", ["HTML", "raw file"]),
        ("m.pb", zipped("saved_model.pb", ""), ["zip", "Unpack"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_format_is_told_by_its_content(headrace, tmp_path, name, content, words):
    (tmp_path / "folder").mkdir()
    for path in ("unnamed", f"folder/{name}"):
        (tmp_path / path).write_bytes(content)
    for path in ("unnamed", f"folder/{name}", "folder"):
        [line] = headrace(path, code=1).splitlines()
        assert all(word in line for word in words)


@pytest.mark.parametrize("name", [SHARD, "variables/variables.index"])
def test_a_pointer_in_place_of_the_variables(headrace, tmp_path, name):
    (saved_line(tmp_path / "m") / name).write_bytes(POINTER)
    assert f"{name}' is a Git LFS pointer" in headrace("m", "--feed", "x=[3]", code=1)


@pytest.mark.parametrize(
    ("name", "message"), [(SHARD, "a shard is missing"), ("variables/variables.index", "There is no checkpoint")]
)
def test_a_missing_file(headrace, tmp_path, name, message):
    (saved_line(tmp_path / "m") / name).unlink()
    error = headrace("m", "--feed", "x=[3]", code=1)
    assert message in error
    assert name in error


def test_damage_is_found_in_variables_that_the_run_does_not_use_too(headrace, tmp_path):
    shard = saved_line(tmp_path / "m") / SHARD
    whole = shard.read_bytes()
    assert len(whole) == 4 * len(tf.train.list_variables(tmp_path / "m/variables/variables")) > 8
    for place in range(0, len(whole), 4):
        shard.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        assert "the checksum does not match" in headrace("m", "--feed", "x=[3]", code=1)
    shard.write_bytes(whole[:-1])
    assert "is cut short" in headrace("m", "--feed", "x=[3]", code=1)


def test_an_asset_that_is_missing_or_was_never_fetched(headrace, tmp_path):
    asset = saved_vocabulary(tmp_path / "m") / "assets/words.txt"
    asset.write_bytes(POINTER)
    assert "words.txt' is a Git LFS pointer" in headrace("m", code=1)
    asset.unlink()
    assert "m/assets/words.txt' is missing" in headrace("m", code=1)


@pytest.mark.parametrize("name", ["m", "m-00000-of-00002"])
def test_a_meta_graph_with_a_v1_checkpoint(headrace, tmp_path, name):
    checkpointed_line(tmp_path / "m")
    (tmp_path / "m.index").unlink()
    (tmp_path / name).write_bytes(V1_CHECKPOINT)
    for path in ("m.meta", "m", "."):
        assert "in the V1 format" in headrace(path, "--feed", "x_in=[3]", code=1)


def test_a_checkpoint_without_its_graph_or_without_any_files(headrace, tmp_path):
    checkpointed_line(tmp_path / "m")
    (tmp_path / "m.meta").unlink()
    assert "holds only weights" in headrace(".", code=1)
    (tmp_path / "m.index").unlink()
    assert "whose files are missing" in headrace(".", code=1)


def test_a_saved_model_that_is_cut_anywhere_is_an_error(headrace, tmp_path):
    file = saved_line(tmp_path / "m") / "saved_model.pb"
    whole = file.read_bytes()
    for size in (0, 1, 2, 3, 40, len(whole) // 2, len(whole) - 1):
        file.write_bytes(whole[:size])
        assert headrace("m", code=1).startswith("headrace: m/saved_model.pb: ")


@pytest.mark.parametrize(
    "text",
    [
        b'node { name: "caf\xe9" op: "NoOp" }',
        b'node { name: "a" op: "NoOp" attr { key: "caf\\351" value { func { name: "f" } } } }',
        b'node { name: "a" op: "NoOp" } library { function { ret { key: "y" value: "caf\xe9" } } }',
    ],
)
def test_a_text_whose_names_are_not_utf8(headrace, tmp_path, text):
    (tmp_path / "m.pbtxt").write_bytes(text)
    assert re.search(r"'caf\\xe9' of a \w+ is not UTF-8", headrace("m.pbtxt", code=1))
