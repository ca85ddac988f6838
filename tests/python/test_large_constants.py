"""Every way of loading reads a large constant once, wherever it is, and an export gives it back."""

import numpy as np
import pytest
from headrace.proto.saved_model_pb2 import SavedModel

import headrace as tf
from tests.graph.functions import F, I, call, define, use
from tests.python.peaks import LOADS, growth

pytestmark = pytest.mark.usefixtures("session")
PLACES = ["top", "function", "loop", "branch"]


def save(b, folder, place, size=100_000, listed=False):
    """y = table[table[x]], where table[i] = i + 1. Returns the MetaGraph."""
    table = np.arange(1, size + 1, dtype=np.int32)
    nodes = [("table", "Const", [], {"dtype": I, "value": table}), ("y", "Gather", ["table:output:0", "x"], {})]
    x = b.placeholder("x", I, [])
    if place == "top":
        b.op("Gather", "table", b.op("Gather", b.constant(table, "table"), x), name="y")
    else:
        define(b, "next", {"x": I}, nodes, [("y:output:0", I)])
        call(b, "next", x, name="first", Tin=[I], Tout=[I])
    if place == "function":
        call(b, "next", "first", name="y", Tin=[I], Tout=[I])
    elif place == "branch":
        use(b, "If", x, "first", name="y", then_branch="next", else_branch="next", Tcond=I, Tin=[I], Tout=[I])
    elif place == "loop":
        nodes = [
            ("end", "Const", [], {"dtype": I, "value": np.array(3, "i")}),
            ("y", "Less", ["x", "end:output:0"], {}),
        ]
        define(b, "goes_on", {"x": I}, nodes, [("y:z:0", tf.bool)])
        use(b, "While", x, name="y", cond="goes_on", body="next", T=[I])
    if listed:
        tensor = b.graph_def.library.function[0].node_def[0].attr["value"].tensor
        tensor.ClearField("tensor_content")
        tensor.int_val.extend(table)

    model = SavedModel(saved_model_schema_version=1)
    meta = model.meta_graphs.add(graph_def=b.graph_def, meta_info_def={"tags": ["serve"]})
    signature = meta.signature_def["serving_default"]
    signature.inputs["x"].name, signature.outputs["y"].name = "x:0", "y:0"
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    (folder / "model.meta").write_bytes(meta.SerializeToString())
    return meta


@pytest.mark.parametrize("place", PLACES)
def test_the_peak_memory_is_that_of_the_weights(b, tmp_path, place):
    weights = 64 << 20
    save(b, tmp_path, place, weights // 4)
    for way, load in LOADS.items():
        passing = weights if way == "loader" else 0  # the bytes that its message copies
        assert growth(tmp_path, load) - passing <= 1.3 * weights, way


@pytest.mark.parametrize(("place", "listed"), [*((place, False) for place in PLACES), ("loop", True)])
@pytest.mark.parametrize("way", ["import_meta_graph", "loader"])
def test_an_export_has_what_the_file_had(b, session, tmp_path, place, listed, way):
    meta = save(b, tmp_path, place, 300_000, listed)
    if way == "loader":
        assert tf.saved_model.loader.load(session, ["serve"], tmp_path) == meta
    else:
        tf.train.import_meta_graph(tmp_path / "model.meta")
    assert session.run("y:0", {"x:0": 1}) == 3
    exported = session.graph.as_graph_def()
    assert {f.signature.name: f for f in exported.library.function} == {
        f.signature.name: f for f in meta.graph_def.library.function
    }
    constants = [{n.name: n.attr["value"] for n in g.node if n.op == "Const"} for g in (exported, meta.graph_def)]
    assert constants[0] == constants[1]


@pytest.mark.parametrize("place", PLACES)
def test_a_model_takes_its_constants_into_another_graph(b, session, tmp_path, place):
    save(b, tmp_path, place)
    model = tf.load(tmp_path)
    y = model(x=tf.constant(1))["y"] + model(x=tf.constant(1))["y"]
    assert session.run(y) == 6
    b.graph_def = session.graph.as_graph_def()
    assert b.session().run(y.name) == 6


def test_functions_of_one_name_keep_their_own_constants(b, session):
    results = []
    for value in (1, 2):
        b.graph_def.Clear()
        nodes = [("table", "Const", [], {"dtype": F, "value": np.full(1000, value, "f")})]
        define(b, "f", {}, nodes, [("table:output:0", F)])
        call(b, "f", Tin=[])
        results += tf.import_graph_def(b.graph_def, return_elements=["call:0"])
    b.graph_def = session.graph.as_graph_def()
    assert [each[-1] for each in b.session().run([result.name for result in results])] == [1, 2]


@pytest.mark.parametrize("frozen", [False, True])
def test_an_export_for_inference_holds_a_constant_once_for_all_calls(b, tmp_path, frozen):
    save(b, tmp_path, "function")
    out = tmp_path / "out"
    tf.load(tmp_path).export(out, frozen=frozen)
    assert tf.load(out)(x=1)["y"] == 3
    assert (out if frozen else out / "saved_model.pb").stat().st_size < 1.1 * (tmp_path / "model.meta").stat().st_size


def test_a_damaged_constant_fails_its_function(b):
    define(b, "f", {}, [("table", "Const", [], {"dtype": F, "value": np.ones(1000, "f")})], [("table:output:0", F)])
    b.graph_def.library.function[0].node_def[0].attr["value"].tensor.tensor_shape.dim[0].size = 999
    call(b, "f", Tin=[])
    with pytest.raises(tf.errors.InvalidArgumentError, match="needs 3996 bytes, but has 4000"):
        b.session().run("call:0")
