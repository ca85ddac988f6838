import os
import shutil

import numpy as np
import pytest

import headrace as tf
from tests.cli.models import checkpointed_line, edited, fresh_session, save, saved_line, saved_vocabulary, signature

SEVEN = "y  float32  [1]  [7]\n"


def ops_of(graph_def):
    return {node.op for node in graph_def.node}


@pytest.mark.parametrize("resource", [False, True])
def test_a_saved_model_loses_its_training(headrace, export, tmp_path, resource):
    export(saved_line(tmp_path / "m", resource=resource), "out")
    assert tf.train.list_variables(tmp_path / "out/variables/variables") == [("bias", []), ("weight", [])]
    assert headrace("out", "--feed", "x=[3]") == SEVEN
    assert headrace("out", "--signature", "shifted", "--feed", "x=[3]", "--feed", "shift=1").startswith("moved")
    with fresh_session() as session:
        meta = tf.saved_model.loader.load(session, ["serve"], tmp_path / "out")
        assert sorted(meta.signature_def) == ["serving_default", "shifted"]
        assert not any("Adam" in node.op or node.device for node in meta.graph_def.node)
        assert [variable.name for variable in tf.trainable_variables()] == ["weight:0"]
        assert session.run("y:0", {"x:0": [3]}) == [7]


@pytest.mark.parametrize("out", ["g.pb", "new/g.pbtxt"])
@pytest.mark.parametrize("resource", [False, True])
def test_a_frozen_graph_has_the_signatures_names(headrace, export, tmp_path, out, resource):
    export(saved_line(tmp_path / "m", resource=resource), out)
    assert headrace(out, "--feed", "x=[3]") == "y:0  float32  [1]  [7]\n"
    if out == "g.pb":
        graph_def = tf.GraphDef.FromString((tmp_path / out).read_bytes())
        assert ops_of(graph_def) <= {"Placeholder", "Const", "Identity", "Mul", "Add", "AddV2"}


@pytest.mark.parametrize("out", ["out", "out.pb"])
def test_inputs_and_outputs_by_name(headrace, export, tmp_path, out):
    prefix = checkpointed_line(tmp_path / "run/m")
    export(prefix, out, "--input", "half=scaled", "--output", "y=y_out:0")
    assert headrace(out, "--feed", "half=[6]", "--fetch", "y") == SEVEN
    export(prefix, out, "--output", "loss")
    assert headrace(out, "--feed", "x_in=[3,3]", "--fetch", "loss") == "loss  float32  []  14\n"
    export(saved_line(tmp_path / "m"), out, "--signature", "shifted", "--output", "y=moved", "--input", "by=shift")
    assert headrace(out, "--feed", "x=[2]", "--feed", "by=2", "--fetch", "y") == SEVEN


def test_one_signature_may_feed_what_another_computes(headrace, export, tmp_path):
    with fresh_session() as session:
        text = tf.placeholder(tf.int32, [None])
        x = tf.cast(text, tf.float32)
        y = x * tf.placeholder_with_default(2.0, [], "slope") + 1
        slope = session.graph.get_tensor_by_name("slope:0")
        signatures = {"raw": signature({"x": text}, {"y": y}), "cast": signature({"x": x, "slope": slope}, {"y": y})}
        save(session, tmp_path / "m", signatures)
    export("m", "out")
    for name in ("raw", "cast"):
        assert headrace("out", "--signature", name, "--feed", "x=[3]") == SEVEN
    assert headrace("out", "--signature", "cast", "--feed", "x=[2]", "--feed", "slope=3") == SEVEN
    export("m", "out", "--signature", "cast", "--input", f"earlier={text.name}")
    assert headrace("out", "--feed", "earlier=[3]") == SEVEN


def test_tables_and_assets_come_along(headrace, export, tmp_path):
    export(saved_vocabulary(tmp_path / "m"), "out")
    assert "needs its assets. Export a SavedModel" in export("m", "g.pb", code=1)
    shutil.rmtree(tmp_path / "m")
    assert headrace("out", "--feed", "words=green") == "ids  int64  [1]  [1]\n"
    assert bytes(tmp_path) not in (tmp_path / "out/saved_model.pb").read_bytes()


def test_a_frozen_graph_keeps_a_table_of_constants_and_an_init_op_drops_the_rest(headrace, export, tmp_path):
    with fresh_session() as session:
        table = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int32)
        fill = tf.raw_ops.InitializeTableV2(table_handle=table, keys=["a", "b"], values=[4, 5])
        count = tf.Variable(0, name="count", collections=[tf.GraphKeys.LOCAL_VARIABLES])
        key = tf.placeholder(tf.string, [None])
        found = tf.raw_ops.LookupTableFindV2(table_handle=table, keys=key, default_value=0)
        signatures = {"find": signature({"key": key}, {"key": found})}
        save(session, tmp_path / "m", signatures, main_op=tf.group(fill, count.initializer))
    export("m", "g.pb")
    assert headrace("g.pb", "--feed", "key=b") == "key_1:0  int32  [1]  [5]\n"
    export("m", "out")
    assert headrace("out", "--feed", "key=b") == "key  int32  [1]  [5]\n"
    with edited(tmp_path / "out") as meta:
        assert "VariableV2" not in ops_of(meta.graph_def)


def test_a_model_that_keeps_state_is_not_frozen(headrace, export, tmp_path):
    with fresh_session() as session:
        count = tf.Variable(np.int32(4), name="count")
        session.run(count.initializer)
        save(session, tmp_path / "m", {"next": signature({"by": tf.constant(1)}, {"count": count.assign_add(1)})})
    assert "Cannot freeze 'count'" in export("m", "g.pb", code=1)
    export("m", "out")
    assert headrace("out") == "count  int32  []  5\n"


def test_an_old_export_is_replaced_whole_or_not_at_all(headrace, export, tmp_path):
    saved_vocabulary(tmp_path / "out")
    with edited(saved_line(tmp_path / "broken")) as meta:
        meta.ClearField("saver_def")
        del meta.collection_def["variables"]
    assert "uninitialized" in export("broken", "out", code=1)
    assert headrace("out", "--feed", "words=green").endswith("[1]\n")

    export(saved_line(tmp_path / "m"), "out/")
    export("out", "out")
    assert headrace("out", "--feed", "x=[3]") == SEVEN
    assert sorted(os.listdir(tmp_path / "out")) == ["saved_model.pb", "variables"]
    assert sorted(os.listdir(tmp_path)) == ["broken", "m", "out"]


@pytest.mark.parametrize("out", ["m", ".", "m/notes.txt"])
def test_other_files_are_never_replaced(export, tmp_path, out):
    (saved_line(tmp_path / "m") / "notes.txt").write_text("mine")
    assert "Cannot " in export("m", out, code=1)
    assert (tmp_path / "m/notes.txt").read_text() == "mine"
    assert sorted(os.listdir(tmp_path / "m")) == ["notes.txt", "saved_model.pb", "variables"]
