"""A model that is not trusted writes no file, and reads none outside its folder."""

import os
import shutil

import numpy as np
import pytest
from headrace.proto.meta_graph_pb2 import AssetFileDef

import headrace as tf
from tests.cli.models import checkpointed_line, edited, saved_line, saved_vocabulary

REFUSAL = "the model is not trusted"


def names(*values):
    return np.array(values, object)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model").mkdir()
    return tmp_path / "model"


@pytest.mark.parametrize("op", ["SaveV2", "MergeV2Checkpoints", "PrintV2"])
def test_nothing_is_written_even_in_its_own_folder(b, headrace, folder, op):
    target = bytes(folder / "written")
    checkpointed_line(folder / "part")
    if op == "SaveV2":
        b.op(op, target, names(b"w"), names(b""), np.float32(1), dtypes=[tf.float32], name="write")
    elif op == "MergeV2Checkpoints":
        b.op(op, names(bytes(folder / "part")), target, name="write")
    else:
        b.op(op, b"text", output_stream=f"file://{folder}/written", name="write")
    model, before = b.save(folder / "g.pb"), sorted(os.listdir(folder))
    error = headrace(model, "--fetch", "write", code=1)
    assert REFUSAL in error
    assert "--trust" in error
    assert sorted(os.listdir(folder)) == before
    headrace(model, "--fetch", "write", "--trust")
    assert list(folder.glob("written*"))


def test_printing_appends_to_a_file(b, headrace, folder):
    b.op("PrintV2", b"text", output_stream=f"file://{folder}/log", name="write")
    for _ in range(2):
        headrace(b.save(folder / "g.pb"), "--fetch", "write", "--trust")
    assert (folder / "log").read_text() == "text\ntext\n"


def test_restoring_stays_inside(b, headrace, tmp_path, folder):
    b.op("RestoreV2", b.placeholder("prefix", tf.string, []), names(b"weight"), names(b""), dtypes=[tf.float32])
    model = b.save(folder / "g.pb")
    for prefix in (folder / "own", tmp_path / "other", tmp_path / "model2/other"):
        checkpointed_line(prefix)
    (folder / "link").symlink_to(tmp_path)
    assert headrace(model, "--feed", "prefix=model/own").endswith("  2\n")
    for prefix in ("other", "model/../other", tmp_path / "other", "model/link/other", "model2/other"):
        assert REFUSAL in headrace(model, "--feed", f"prefix={prefix}", code=1)
        assert headrace(model, "--feed", f"prefix={prefix}", "--trust").endswith("  2\n")


@pytest.mark.parametrize(
    "name", ["saved_model.pb", "variables", "variables/variables.index", "variables/variables.data-00000-of-00001"]
)
def test_a_link_may_lead_anywhere_inside_and_nowhere_outside(headrace, tmp_path, name):
    path = saved_line(tmp_path / "m") / name
    path.symlink_to(path.rename(tmp_path / "m/moved"))
    assert headrace("m", "--feed", "x=[3]").endswith("[7]\n")
    path.unlink()
    path.symlink_to((tmp_path / "m/moved").rename(tmp_path / "outside"))
    assert REFUSAL in headrace("m", "--feed", "x=[3]", code=1)
    assert headrace("m", "--feed", "x=[3]", "--trust").endswith("[7]\n")


def test_the_user_may_name_a_link_but_a_version_may_not_be_one(headrace, tmp_path, folder):
    (folder / "1").symlink_to(saved_line(tmp_path / "m"))
    assert headrace(folder / "1", "--feed", "x=[3]").endswith("[7]\n")
    assert REFUSAL in headrace(folder, "--feed", "x=[3]", code=1)


@pytest.mark.parametrize("name", ["../../secret", "ABSOLUTE", "link"])
def test_an_asset_stays_inside(headrace, export, tmp_path, name):
    (tmp_path / "secret").write_text("a\nb\nc\n")
    with edited(saved_vocabulary(tmp_path / "m")) as meta:
        filename = name.replace("ABSOLUTE", str(tmp_path / "secret"))
        meta.asset_file_def.append(AssetFileDef(tensor_info={"name": "path:0"}, filename=filename))
    (tmp_path / "m/assets/link").symlink_to(tmp_path / "secret")
    assert REFUSAL in headrace("m", "--feed", "words=c", code=1)
    assert REFUSAL in export("m", "out", code=1)
    assert headrace("m", "--feed", "words=c", "--trust").endswith("[2]\n")


@pytest.mark.parametrize("stated", ["../elsewhere/m", "ABSOLUTE/m"])
def test_the_state_file_stays_inside(headrace, tmp_path, folder, stated):
    checkpointed_line(tmp_path / "elsewhere/m")
    stated = stated.replace("ABSOLUTE", str(tmp_path / "elsewhere"))
    (folder / "checkpoint").write_text(f'model_checkpoint_path: "{stated}"')
    assert REFUSAL in headrace(folder, "--feed", "x_in=[3]", code=1)
    assert headrace(folder, "--feed", "x_in=[3]", "--trust").endswith("  7\n")
    for file in (tmp_path / "elsewhere").glob("m.*"):
        shutil.copy(file, folder)
    assert headrace(folder, "--feed", "x_in=[3]").endswith("  7\n")


def test_a_pipe_among_its_files_is_not_waited_for(headrace, tmp_path):
    index = saved_line(tmp_path / "m") / "variables/variables.index"
    index.unlink()
    os.mkfifo(index)
    assert "a pipe or a device" in headrace("m", "--feed", "x=[3]", code=1)
