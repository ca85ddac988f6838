"""MetaGraphs and SavedModels."""

import os
import shutil

import numpy as np
import pytest

import headrace as tf


def fresh():
    return tf.Session(graph=tf.Graph())


def model(resource=False):
    x = tf.placeholder(tf.float32, [None], "x")
    w = tf.Variable(2.0, name="w", use_resource=resource)
    return x, w, tf.multiply(x, w, "y")


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize("scope", [None, "copy"])
def test_training_resumes_from_the_files_alone(session, tmp_path, resource, scope):
    x, w, y = model(resource)
    step = tf.train.get_or_create_global_step()
    train = tf.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(y * y), step)
    session.run(tf.global_variables_initializer())
    session.run(train, {x: [1, 2]})
    prefix = tf.train.Saver().save(session, tmp_path / "m")
    session.run(train, {x: [1, 2]})
    expected = session.run(tf.global_variables())

    with fresh() as other:
        saver = tf.train.import_meta_graph(prefix + ".meta", import_scope=scope)
        saver.restore(other, prefix)
        under = f"{scope}/" if scope else ""
        other.run(tf.get_collection(tf.GraphKeys.TRAIN_OP), {under + "x:0": [1, 2]})
        assert other.run(tf.global_variables()) == expected
        assert [(v.name, v.trainable) for v in tf.global_variables()[:2]] == [
            (under + w.name, True),
            (under + step.name, False),
        ]
        assert tf.trainable_variables() == tf.global_variables()[:1]
        assert tf.train.load_variable(saver.save(other, tmp_path / "again"), "global_step") == 2


def test_two_imports_have_variables_of_their_own(session, tmp_path):
    with fresh() as first:
        first.run(model(resource=True)[1].initializer)
        prefix = tf.train.Saver().save(first, tmp_path / "m")
    for _ in range(2):
        tf.train.import_meta_graph(prefix + ".meta", import_scope="net").restore(session, prefix)
    one, two = tf.global_variables()
    session.run(one.assign(5.0))
    assert (two.name, session.run([one, two])) == ("net_1/w:0", [5, 2])


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.usefixtures("session")
def test_collections_devices_and_input_map(tmp_path, as_text, caplog):
    with tf.device("/job:ps/device:GPU:3"):
        x, w, y = model()
        tf.cond(w > 0, lambda: tf.add_to_collection("nodes", -x) or x, lambda: x)
    contents = {"nodes": [y, y.op], "ints": [3], "floats": [0.5], "texts": ["é"], "objects": [object()]}
    for key, items in contents.items():
        tf.get_collection_ref(key).extend(items)
    tf.add_to_collection(tf.GraphKeys.SAVERS, tf.train.Saver())
    tf.train.export_meta_graph(tmp_path / "m.meta", as_text=as_text)
    assert "'objects' is left out" in caplog.text

    with fresh() as other:
        saver = tf.train.import_meta_graph(tmp_path / "m.meta", True, input_map={"x:0": tf.constant([4.0])})
        other.run(tf.global_variables_initializer())
        assert other.run(tf.get_collection("nodes")) == [[8], None]
        assert [tf.get_collection(key) for key in list(contents)[1:]] == [[3], [0.5], ["é".encode()], []]
        for each in (saver, *tf.get_collection(tf.GraphKeys.SAVERS)):
            assert tf.train.load_variable(each.save(other, tmp_path / "m"), "w") == 2


@pytest.mark.usefixtures("session")
def test_a_scope_is_exported_with_its_inputs_unbound():
    x = tf.placeholder(tf.float32, name="x")
    tf.Variable(0, name="outside")
    with tf.name_scope("net"):
        tf.multiply(x, tf.Variable(3.0, name="w"), "y")
    meta = tf.train.export_meta_graph(export_scope="net")
    with fresh() as other:
        with pytest.raises(ValueError, match=r"unbound inputs: \$unbound_inputs_x"):
            tf.train.import_meta_graph(meta)
        tf.train.import_meta_graph(meta, input_map={"$unbound_inputs_x": tf.constant(2.0)})
        other.run(tf.global_variables_initializer())
        assert ([v.name for v in tf.global_variables()], other.run("y:0")) == (["w:0"], 6)


@pytest.mark.usefixtures("session")
def test_extraneous_savers_are_cleared():
    model()
    tf.train.Saver()
    meta = tf.train.Saver().export_meta_graph(clear_extraneous_savers=True)
    assert [node.name for node in meta.graph_def.node if node.op == "SaveV2"] == ["save_1/SaveV2"]


@pytest.mark.parametrize("content", [b"", b"\x12\x7f\xff", b"graph_def {", b"node { name: 'a GraphDef' }"])
def test_a_file_that_is_no_meta_graph(tmp_path, content):
    (tmp_path / "m.meta").write_bytes(content)
    with pytest.raises(OSError, match=r"Cannot parse file .*m\.meta as a MetaGraphDef"):
        tf.train.import_meta_graph(tmp_path / "m.meta")


def test_simple_save(session, tmp_path):
    x, w, y = model()
    session.run(w.assign(3.0))
    tf.saved_model.simple_save(session, tmp_path / "old", {"in": x}, {"out": y})
    with pytest.raises(AssertionError, match="isn't empty"):
        tf.saved_model.simple_save(session, tmp_path / "old", {"in": x}, {"out": y})
    folder = shutil.move(tmp_path / "old", tmp_path / "new [1]")
    assert sorted(os.listdir(folder / "variables")) == ["variables.data-00000-of-00001", "variables.index"]

    other = fresh()
    with pytest.raises(RuntimeError, match=r"tags \['train'\] could not be found.*tagged \{serve\}"):
        tf.saved_model.load(other, ["train"], folder)
    with pytest.raises(OSError, match="SavedModel file does not exist"):
        tf.saved_model.load(other, ["serve"], tmp_path)
    signature = tf.saved_model.loader.load(other, [tf.saved_model.SERVING], folder).signature_def["serving_default"]
    assert tf.saved_model.is_valid_signature(signature)
    assert other.run(signature.outputs["out"].name, {signature.inputs["in"].name: [2]}) == [6]


@pytest.mark.parametrize("as_text", [False, True])
def test_the_builder_with_assets_a_main_op_and_two_graphs(session, tmp_path, as_text):
    assets = []
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "words.txt").write_text(name)
        assets.append(tf.constant(str(tmp_path / name / "words.txt")))
    where = tf.Variable(["", ""], name="where", collections=[])
    session.run(model()[1].assign(3.0))
    builder = tf.saved_model.builder.SavedModelBuilder(tmp_path / "model")
    with pytest.raises(AssertionError, match="not been saved yet"):
        builder.add_meta_graph(["serve"])
    builder.add_meta_graph_and_variables(session, ["train"], assets_collection=assets, main_op=where.assign(assets).op)
    with tf.Graph().as_default():
        tf.negative(model()[2], "z")
        builder.add_meta_graph(["serve", "gpu"])
    assert not tf.saved_model.contains_saved_model(tmp_path / "model")
    builder.save(as_text)

    other = fresh()
    tf.saved_model.load(other, ["train"], tmp_path / "model", import_scope="one")
    tf.saved_model.load(other, ["gpu", "serve"], tmp_path / "model", import_scope="two")
    copies = [tmp_path / "model/assets" / name for name in ("words.txt", "words.txt_1")]
    assert other.run("one/where:0").tolist() == [bytes(path) for path in copies]
    assert [path.read_text() for path in copies] == ["a", "b"]
    assert other.run("two/z:0", {"two/x:0": [2]}) == [-6]


def test_a_model_without_variables(session, tmp_path):
    x = tf.placeholder(tf.int32, name="x")
    tf.saved_model.simple_save(session, tmp_path / "model", {"x": x}, {"y": tf.add(x, 1, "y")})
    other = fresh()
    tf.saved_model.load(other, ["serve"], tmp_path / "model")
    np.testing.assert_array_equal(other.run("y:0", {"x:0": [1]}), [2])


@pytest.mark.usefixtures("session")
def test_signatures_check_their_types():
    text, scores = tf.placeholder(tf.string, [None], "text"), tf.placeholder(tf.float32, [None, 3], "scores")
    signature = tf.saved_model.signature_def_utils.classification_signature_def(text, None, scores)
    assert (signature.method_name, list(signature.outputs)) == ("tensorflow/serving/classify", ["scores"])
    assert [dim.size for dim in signature.outputs["scores"].tensor_shape.dim] == [-1, 3]
    assert tf.saved_model.utils.get_tensor_from_tensor_info(signature.inputs["inputs"]) is text
    with pytest.raises(ValueError, match="'inputs' must be of type string"):
        tf.saved_model.regression_signature_def(scores, scores)
    with pytest.raises(ValueError, match="must have inputs and outputs"):
        tf.saved_model.predict_signature_def({"text": text}, {})
