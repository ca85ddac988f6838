"""Every kind of model, from whichever of its paths."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from headrace.proto.meta_graph_pb2 import AssetFileDef

import headrace as tf
from tests.cli.models import (
    checkpointed_line,
    edited,
    fresh_session,
    line_session,
    save,
    saved_line,
    saved_vocabulary,
    signature,
)

SEVEN = "y  float32  [1]  [7]\n"
IDS = "ids  int64  [2]  [1, -1]\n"
WORDS = 'words=["green","blue"]'


@pytest.mark.parametrize("path", ["m", "m/", "m/saved_model.pb", "m/variables", "m/variables/variables.index", "."])
def test_a_saved_model_from_any_of_its_paths(headrace, tmp_path, path):
    saved_line(tmp_path / "m")
    shutil.copytree(tmp_path / "m", tmp_path / "saved_model")
    assert headrace(path, "--feed", "x=[3]") == SEVEN


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.usefixtures("both_paths")
def test_keys_and_tensor_names_mix(headrace, tmp_path, resource):
    model = saved_line(tmp_path / "m", resource=resource)
    printed = headrace(model, "--signature", "shifted", "--feed", "x_in:0=[3]", "--feed", "shift=10")
    assert printed == "moved  float32  [1]  [17]\nplain  float32  [1]  [7]\n"
    assert headrace(model, "--feed", "scaled=[5]", "--fetch", "y") == "y  float32  [1]  [6]\n"
    assert headrace(model, "--signature", "shifted", "--feed", "x=[3]", "--fetch", "plain").endswith("[7]\n")


def test_the_highest_version_that_is_complete(headrace, tmp_path):
    for version, slope in [("9", 5.0), ("00010", 2.0), ("temp-11", 7.0)]:
        saved_line(tmp_path / "m" / version, slope)
    (tmp_path / "m/12").mkdir()
    assert headrace("m", "--feed", "x=[3]") == SEVEN


def test_tags_choose_a_meta_graph(headrace, tmp_path):
    builder = tf.saved_model.Builder(tmp_path / "m")
    with line_session() as (session, x, y, _):
        builder.add_meta_graph_and_variables(session, ["serve", "gpu"], {"only": signature({"x": x}, {"y": -y})})
        builder.add_meta_graph(["serve"], {"only": signature({"x": x}, {"y": y})})
    builder.save()
    assert headrace("m", "--feed", "x=[3]") == SEVEN
    assert headrace("--tags", "gpu,serve", "m", "--feed", "x=[3]").endswith("[-7]\n")
    error = headrace("m", "--tags", "gpu", code=1)
    assert "no MetaGraph with the tags {gpu}. Those that it has are tagged {gpu, serve}, {serve}" in error


@pytest.mark.parametrize("path", ["run", "run/checkpoint", "run/m-10", "run/m-10.meta", "run/m-10.index", "DATA"])
@pytest.mark.parametrize("sharded", [False, True])
def test_a_checkpoint_from_any_of_its_paths(headrace, tmp_path, path, sharded):
    checkpointed_line(tmp_path / "author/m", 5.0, 9)
    checkpointed_line(tmp_path / "author/m", 2.0, 10, sharded=sharded)
    (tmp_path / "author").rename(tmp_path / "run")
    path = path.replace("DATA", "run/m-10.data-00000-of-00001")
    assert headrace(path, "--feed", "x_in=[3]", "--fetch", "y_out") == "y_out  float32  [1]  [7]\n"


def test_without_a_state_file_the_last_step_is_taken_with_the_only_graph(headrace, tmp_path):
    for step, slope in [(9, 5.0), (10, 2.0)]:
        checkpointed_line(tmp_path / "m", slope, step)
    (tmp_path / "checkpoint").unlink()
    (tmp_path / "m-10.meta").unlink()
    assert headrace(".", "--feed", "x_in=[3]") == "loss:0  float32  []  7\n"
    checkpointed_line(tmp_path / "other")
    (tmp_path / "checkpoint").unlink()
    assert "several models, so name one: m-10, m-9, other" in headrace(".", code=1)


def test_a_state_file_from_windows(headrace, tmp_path):
    checkpointed_line(tmp_path / "m")
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "C:\\\\runs\\\\m"\n', "utf-8-sig", newline="\r\n")
    assert headrace(".", "--feed", "x_in=[3]").endswith("  7\n")


def test_variables_without_a_saver_go_by_their_names(headrace, tmp_path):
    with edited(saved_line(tmp_path / "m")) as meta:
        meta.ClearField("saver_def")
    assert headrace("m", "--feed", "x=[3]") == SEVEN


@pytest.mark.parametrize("init", ["saved_model_main_op", "legacy_init_op", "table_initializer", "signature"])
@pytest.mark.parametrize("listed", ["in a collection", "in the MetaGraph"])
def test_each_way_to_name_the_init_op_and_the_assets(headrace, tmp_path, init, listed):
    with edited(saved_vocabulary(tmp_path / "m")) as meta:
        [name] = meta.collection_def["saved_model_main_op"].node_list.value
        del meta.collection_def["saved_model_main_op"]
        if init == "signature":
            meta.signature_def["__saved_model_init_op"].outputs["__saved_model_init_op"].name = name
        else:
            meta.collection_def[init].node_list.value.append(name)
        if listed == "in the MetaGraph":
            [item] = meta.collection_def["saved_model_assets"].any_list.value
            meta.asset_file_def.append(AssetFileDef.FromString(item.value))
            del meta.collection_def["saved_model_assets"]
    assert headrace("m", "--feed", WORDS) == IDS


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_text_saved_model_that_spells_out_its_assets(headrace, tmp_path, encoding, newline):
    with edited(saved_vocabulary(tmp_path / "m")) as meta:
        del meta.collection_def["saved_model_assets"]
    assets = """collection_def { key: "saved_model_assets" value { any_list { value {
        [type.googleapis.com/tensorflow.AssetFileDef] { tensor_info { name: "path:0" } filename: "words.txt" } } } } }
        collection_def { key: "other" value { any_list { value { [type.googleapis.com/a.B] { c: 1 } } } } }"""
    text = f"# a comment\nsaved_model_schema_version: 1\nmeta_graphs {{ {meta} {assets} }}\n"
    (tmp_path / "m/saved_model.pb").unlink()
    (tmp_path / "m/saved_model.pbtxt").write_text(text, encoding, newline=newline)
    assert headrace("m", "--feed", WORDS) == IDS


def test_sparse_inputs_go_by_their_parts_and_defaults_fill_in(headrace, tmp_path):
    with fresh_session() as session:
        parts = [tf.placeholder(dtype) for dtype in (tf.int64, tf.float32, tf.int64)]
        scale = tf.placeholder(tf.float32, [])
        call = signature({"scale": scale}, {"total": tf.reduce_sum(parts[1]) * scale, "shape": parts[2]})
        sparse = call.inputs["x"].coo_sparse
        sparse.indices_tensor_name, sparse.values_tensor_name, sparse.dense_shape_tensor_name = (p.name for p in parts)
        call.inputs["x"].dtype = tf.float32.as_datatype_enum
        call.defaults["scale"].CopyFrom(tf.make_tensor_proto(np.float32(10)))
        save(session, tmp_path / "m", {"sum": call})
    printed = headrace("m", "--feed", "x_values=[1,2]", "--feed", "x_dense_shape=[4,5]")
    assert printed == "shape  int64  [2]  [4, 5]\ntotal  float32  []  30\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--signature", "serve"], "no signature 'serve'. It has 'serving_default', 'shifted', 'train'"),
        (["--feed", "z=1"], "Signature 'serving_default' has no input 'z'. It has 'x'"),
        (["--fetch", "z"], "Signature 'serving_default' has no output 'z'. It has 'y'"),
        (["--signature", "shifted"], "signature 'shifted' needs 'shift' (float32[]), 'x' (float32[?])"),
        (["--feed", "x=[[1]]"], "takes 'x' (float32[?]), but was given float32[1, 1]"),
    ],
)
def test_a_mistake_is_told_in_the_signatures_words(headrace, tmp_path, arguments, message):
    assert message in headrace(saved_line(tmp_path / "m"), *arguments, code=1)


def test_several_signatures_and_no_default(headrace, tmp_path):
    with edited(saved_line(tmp_path / "m")) as meta:
        del meta.signature_def["serving_default"]
    assert "It has 'shifted', 'train'. Choose one with --signature" in headrace("m", code=1)
    assert headrace("m", "--feed", "x_in=[3]", "--fetch", "y_out").endswith("[7]\n")


def test_a_tensorflow_2_model_without_signatures_gets_no_guess(headrace, export, tmp_path):
    with edited(saved_line(tmp_path / "m")) as meta:
        meta.ClearField("signature_def")
        meta.object_graph_def.nodes.add()
    assert "saved without a signature" in headrace("m", code=1)
    assert "saved without a signature" in export("m", "out", code=1)


@pytest.mark.parametrize("listed", [False, True])
def test_large_constants_among_small_nodes(b, headrace, tmp_path, listed):
    values = np.random.default_rng(0).normal(size=(3, 40_000)).astype("f")
    total = b.constant(np.float32(0))
    for row in values:
        for _ in range(1500):
            total = b.op("Identity", total)
        total = b.op("AddV2", total, b.constant(row))
        if listed:
            tensor = b.graph_def.node[-2].attr["value"].tensor
            tensor.ClearField("tensor_content")
            tensor.float_val.extend(row)
    whole = Path(b.save(tmp_path / "g.pb")).read_bytes()
    headrace("g.pb", "--out", "o.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "o.npz")[total], values[0] + values[1] + values[2])
    assert headrace("/dev/stdin", input=whole) == headrace("g.pb")
    (tmp_path / "g.pb").write_bytes(whole[:-100_000])
    assert "truncated" in headrace("g.pb", code=1)
