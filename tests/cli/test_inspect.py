import json
import re

import numpy as np
import pytest

import headrace as tf
from tests.cli import models
from tests.cli.viewed import two_heads
from tests.corpus import corpus_model, needs_corpus
from tests.graph.functions import F, call, define


@pytest.fixture
def inspect(program, tmp_path):
    """Takes a model's path, a Builder or a Graph."""

    def found(model, *flags):
        if isinstance(model, tf.Graph):
            model = tf.io.write_graph(model, str(tmp_path), "m.pb", as_text=False)
        elif hasattr(model, "save"):
            model = model.save(tmp_path / "m.pb")
        return json.loads(program("inspect", model, "--json", *flags))

    return found


def test_the_text(program, tmp_path):
    two_heads().save(tmp_path / "m.pb")
    assert program("inspect", "m.pb", "--fetch", "left") == (
        "GraphDef m.pb\n"
        "\n"
        "Likely inputs and outputs\n"
        "  input   shift  float32  []      shift:0\n"
        "  input   x      float32  [?, 4]  x:0\n"
        "  output  left   float32  [?, 2]  left:0\n"
        "  output  right  float32  [?, 8]  right:0\n"
        "\n"
        "To compute left\n"
        "  nodes       6 of 8\n"
        "  parameters  48 (192 B)\n"
        "              48 in 2 constants\n"
        "  FLOPs       104\n"
        "              assuming that 'x' is [1, 4]\n"
        "\n"
        "Ops\n"
        "  op           nodes  needed  FLOPs\n"
        "  MatMul           2       2     96\n"
        "  Relu             1       1      8\n"
        "  Const            2       2\n"
        "  Placeholder      2       1\n"
        "  Add              1       0\n"
        "\n"
        "Unsupported: nothing\n"
    )


def test_open_sizes_come_from_the_feeds(inspect, tmp_path):
    assumed = inspect(two_heads())["flops"]
    assert assumed == {
        "total": 64 + 8 + 32 + 8,
        "assumed": {"x:0": [1, 4]},
        "loops": 0,
        "uncounted": 0,
        "measured": False,
    }
    np.save(tmp_path / "x.npy", np.ones((10, 4)))
    assert inspect(two_heads(), "--feed", "x=x.npy")["flops"] == assumed | {"total": 1120, "assumed": {}}
    cut = inspect(two_heads(), "--feed", f"body/relu={[[1] * 8]}", "--fetch", "left")
    assert (cut["needed"], cut["flops"]["total"], cut["parameters"]["total"]) == (2, 32, 16)


def test_loops_and_branches_are_estimated_unless_feeds_allow_a_run(inspect):
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [3, 3], "x")
        looped = tf.while_loop(lambda i, _: i < 5, lambda i, h: (i + 1, h @ x), [0, x])[1]
        tf.identity(tf.cond(tf.placeholder(tf.bool, [], "skip"), lambda: -looped, lambda: looped @ x), "y")
    found = inspect(graph, "--fetch", "y")
    assert found["flops"] == {"total": 2 * 54, "assumed": {}, "loops": 1, "uncounted": 0, "measured": False}
    found = inspect(graph, "--fetch", "y", "--feed", "skip=true", "--random-feeds")
    assert found["flops"] == {"total": 5 * 54 + 9, "assumed": {}, "loops": 0, "uncounted": 0, "measured": True}
    assert found["ops"]["MatMul"]["flops"] == 5 * 54


def test_a_guess_that_does_not_fit_is_dropped_alone(inspect):
    with tf.Graph().as_default() as graph:
        small, large = (tf.placeholder(tf.float32, [1, None, None, 1], name) for name in ("small", "large"))
        tf.tile(tf.sin(small), [1, 2, 2, 1]) + large
    found = inspect(graph)
    assert (found["flops"]["assumed"], found["error"]) == ({"small:0": [1, 32, 32, 1]}, None)
    assert found["ops"]["Sin"]["flops"] == 32 * 32


@needs_corpus
def test_the_back_edge_of_an_old_loop_is_no_likely_output(inspect):
    found = inspect(corpus_model("indigo_lstm_policy"))
    assert found["error"] is None
    assert "global/Reshape_1:0" in found["fetches"]


def test_sizes_that_depend_on_data_are_not_guessed(inspect):
    with tf.Graph().as_default() as graph:
        tf.sin(tf.unique(tf.cos(tf.placeholder(tf.float32, [7])))[0], "y")
    flops = inspect(graph, "--fetch", "y")["flops"]
    assert (flops["total"], flops["uncounted"]) == (7, 1)


@pytest.mark.parametrize("resource", [False, True])
def test_a_saved_model(inspect, tmp_path, resource):
    model = models.saved_line(tmp_path / "line", resource=resource)
    found = inspect(model)
    assert (found["format"], found["fetches"], found["error"]) == ("saved_model", ["y_out:0"], None)
    assert list(found["signatures"]) == ["serving_default", "shifted", "train"]
    assert found["signatures"]["shifted"]["inputs"] == {
        "shift": {"tensor": "shift_in:0", "dtype": "float32", "shape": []},
        "x": {"tensor": "x_in:0", "dtype": "float32", "shape": [None]},
    }
    assert found["parameters"]["variables"] == {"tensors": 2, "elements": 2, "bytes": 8}
    assert found["checkpoint"]["tensors"]["weight/Adam"] == {"dtype": "float32", "shape": []}
    assert found["checkpoint"]["total"] == {"tensors": 6, "elements": 6, "bytes": 24}
    assert inspect(model, "--signature", "train")["parameters"]["variables"]["tensors"] == 6


def test_without_a_default_signature_it_covers_the_whole_graph(inspect, program, tmp_path):
    with models.edited(model := models.saved_line(tmp_path / "line")) as meta:
        del meta.signature_def["serving_default"]
    found = inspect(model)
    assert (list(found["signatures"]), found["fetches"], found["flops"]) == (["shifted", "train"], [], None)
    assert found["parameters"]["total"] == 6
    assert "The whole graph" in program("inspect", model)
    assert "It has 'shifted', 'train'" in program("inspect", model, "--signature", "other", code=1)


@pytest.mark.parametrize("path", ["run", "run/model", "run/model.index", "run/model.data-00000-of-00001"])
def test_a_checkpoint_without_a_graph(inspect, program, tmp_path, path):
    models.checkpointed_line(tmp_path / "run/model")
    whole = inspect(tmp_path / path)
    (tmp_path / "run/model.meta").unlink()
    assert whole["format"] == "meta_graph"
    assert inspect(tmp_path / path) == {"format": "checkpoint", "checkpoint": whole["checkpoint"]}
    assert re.search(
        r"6 tensors, 6 elements \(24 B\)\n.*^  bias +float32  \[\]$", program("inspect", path), re.M | re.S
    )


@pytest.mark.parametrize("file", ["variables.index", "variables.data-00000-of-00001"])
def test_missing_weights_are_reported_with_the_rest(inspect, tmp_path, file):
    (models.saved_line(tmp_path / "line") / "variables" / file).unlink()
    found = inspect(tmp_path / "line")
    assert found["error"] == found["checkpoint"]["error"]
    assert "variables/variables" in found["error"]
    assert found["parameters"]["total"] == 2


def test_everything_unsupported_at_once(inspect, program):
    b = two_heads()
    define(b, "called", {"x": F}, [("inner", "Hidden", ["x"], {})], [("inner:y:0", F)])
    define(b, "idle", {"x": F}, [("inner", "Dormant", ["x"], {})], [("inner:y:0", F)])
    odd = b.op("Mystery", b.op("Mystery", "left", name="first"), name="second")
    call(b, "called", odd)
    b.op("Neg", "call:0", name="y", T=tf.float32)
    b.op("Aside", "x", name="aside")
    b.op("MatMul", "x", "left/w", name="misfit")
    found = inspect(b, "--fetch", "y")
    listed = {item["op"]: (item["needed"], item["nodes"], item["functions"]) for item in found["unsupported"]}
    assert listed == {
        "Aside": (False, ["aside"], []),
        "Dormant": (False, [], ["idle"]),
        "Hidden": (True, ["call/inner"], ["called"]),
        "MatMul": (False, ["misfit"], []),
        "Mystery": (True, ["first", "second"], []),
    }
    assert [item["op"] for item in found["unsupported"] if item["reason"]] == ["MatMul"]
    assert "not supported" in found["error"]
    assert found["flops"]["total"] == 104
    assert found["flops"]["uncounted"] >= 3
    text = program("inspect", "m.pb", "--fetch", "y")
    assert "  Mystery  needed      at 'first' and 1 more\n" in text
    assert "  Dormant  not needed  in function 'idle'\n" in text
    assert "\nIt cannot run: " in text


def test_an_op_in_a_datasets_function_is_needed(inspect, b):
    with tf.Graph().as_default() as graph:
        dataset = tf.data.Dataset.from_tensors(1.0).map(tf.sin)
        tf.identity(tf.data.make_one_shot_iterator(dataset).get_next(), "y")
    b.graph_def = graph.as_graph_def()
    for function in b.graph_def.library.function:
        for node in function.node_def:
            node.op = node.op.replace("Sin", "Mystery")
    found = inspect(b, "--fetch", "y")
    assert [(item["op"], item["needed"]) for item in found["unsupported"]] == [("Mystery", True)]
    assert "its function has the op Mystery" in found["error"]


def test_feeds_that_do_not_fit_are_the_error(inspect):
    with tf.Graph().as_default() as graph:
        tf.matmul(tf.placeholder(tf.float32, None, "x"), tf.ones([4, 2]), name="y")
    found = inspect(graph, "--feed", "x=[[1,2,3]]")
    assert "'y': inner dimensions differ" in found["error"]
    assert found["flops"] is None


def test_odd_names_are_valid_json_and_harmless_text(inspect, program, b):
    name = 'a "\\\x1b[2J\t<ü>'
    b.op("Neg", b.placeholder("x"), name=name)
    assert inspect(b)["fetches"] == [name + ":0"]
    assert "\x1b" not in program("inspect", "m.pb")


@needs_corpus
def test_a_keras_model_has_the_parameters_that_keras_counts(inspect):
    found = inspect(corpus_model("tfnet_keras_mlp"))
    kernels = [spec["shape"] for key, spec in found["checkpoint"]["tensors"].items() if "kernel/.ATTR" in key]
    assert found["parameters"]["total"] == sum((rows + 1) * columns for rows, columns in kernels) > 0
    assert found["ops"]["MatMul"]["flops"] == sum(2 * rows * columns for rows, columns in kernels)
