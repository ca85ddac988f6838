"""Models that current TensorFlow and Keras export: their answers, their gradients, and what becomes of them here."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import headrace as tf
from tests.peers.asking import in_tensorflow, needs_peers

SMALL = ["bidirectional_lstm", "attention", "text", "categorical"]
SMALL = ["module", "derivatives", *SMALL, *(name + "_keras2" for name in SMALL)]
LARGE = ["resnet50", "mobilenet_v3", "efficientnet", "convnext"]

pytestmark = [needs_peers, pytest.mark.usefixtures("session")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    in_tensorflow(Path(__file__).with_name("make_models.py"), folder, TF_USE_LEGACY_KERAS="0")
    return folder


def recorded(folder, name):
    return pickle.loads((folder / f"{name}.pickle").read_bytes())


def only(outputs):
    (output,) = outputs.values()
    return output


def assert_close(actual, expected, scale=None):
    """Sums are judged against the largest result. They pass through up to 200 layers."""
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-4 * (scale or np.abs(expected).max()))


def placeholders(model, record):
    specs = model.signatures["serving_default"].inputs
    inputs = {key: tf.placeholder(spec.dtype, spec.shape) for key, spec in specs.items()}
    return inputs, {inputs[key]: value for key, value in record["inputs"].items()}


@pytest.mark.parametrize("name", SMALL + LARGE)
def test_answers(folder, name):
    record = recorded(folder, name)
    assert np.ptp(record["outputs"], axis=0).max() > 1e-2 * np.abs(record["outputs"]).max(), "the inputs must matter"
    assert_close(only(tf.load(folder / name)(**record["inputs"])), record["outputs"])


@pytest.mark.parametrize("name", [*SMALL, "efficientnet"])
def test_gradients_and_training(folder, name):
    model, record = tf.load(folder / name), recorded(folder, name)
    inputs, feeds = placeholders(model, record)
    loss = tf.reduce_mean(tf.square(only(model(inputs))))
    variables = model.trainable_variables
    gradients = tf.gradients(loss, variables)
    step = tf.train.GradientDescentOptimizer(record["rate"]).apply_gradients(zip(gradients, variables, strict=True))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        found = session.run([(v, tf.convert_to_tensor(g)) for v, g in zip(variables, gradients, strict=True)], feeds)
        losses = [session.run([loss, step], feeds)[0] for _ in record["losses"]]
    assert len(found) == len(record["gradients"])
    scale = max(np.abs(gradient).max() for _, gradient in record["gradients"])
    for value, gradient in record["gradients"]:
        alike = [ours for start, ours in found if np.array_equal(start, value)]
        assert_close(min(alike, key=lambda ours, theirs=gradient: np.abs(ours - theirs).max()), gradient, scale)
    np.testing.assert_allclose(losses, record["losses"], rtol=1e-3)


@pytest.mark.parametrize("name", SMALL)
def test_the_old_loader_and_freezing(folder, name):
    record = recorded(folder, name)
    with tf.Session() as session:
        meta = tf.saved_model.loader.load(session, ["serve"], folder / name, import_scope="a", clear_devices=True)
        signature = meta.signature_def["serving_default"]
        output = "a/" + only(signature.outputs).name
        feeds = {"a/" + signature.inputs[key].name: value for key, value in record["inputs"].items()}
        assert_close(session.run(output, feeds), record["outputs"])
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, [output.partition(":")[0]])
    assert not any(node.op == "VarHandleOp" for node in frozen.node)
    if not any("HashTable" in node.op for node in frozen.node):
        with tf.Session(graph=tf.Graph()) as session:
            tf.import_graph_def(frozen, name="")
            assert_close(session.run(output, feeds), record["outputs"])


@pytest.mark.parametrize("name", ["derivatives", "bidirectional_lstm", "attention_keras2"])
def test_freezing_what_was_fine_tuned(folder, name, session):
    model = tf.load(folder / name)
    inputs, feeds = placeholders(model, recorded(folder, name))
    y = tf.identity(only(model(inputs)), "y")
    session.run(tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y * y)), feeds)
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    (again,) = tf.import_graph_def(frozen, {tensor.name: tensor for tensor in feeds}, ["y:0"])
    assert not any(node.op == "VarHandleOp" for node in frozen.node)
    assert_close(*session.run([again, y], feeds))


def test_variables_have_their_saved_names(folder):
    model = tf.load(folder / "module")
    assert [(v.name, v.trainable) for v in model.variables] == [("rows:0", True), ("w:0", True), ("fixed:0", False)]


def test_initial_values_from_an_object_based_checkpoint(folder):
    w = tf.get_variable("mine", [3, 3])
    tf.train.init_from_checkpoint(folder / "module/variables/variables", {"w/.ATTRIBUTES/VARIABLE_VALUE": w})
    with tf.Session() as session:
        session.run(w.initializer)
        np.testing.assert_array_equal(*session.run([w, tf.load(folder / "module").variables[1]]))


def test_tensorflow_runs_what_was_fine_tuned(folder, tmp_path):
    expected = {}
    for name in SMALL:
        model, record = tf.load(folder / name), recorded(folder, name)
        with tf.Graph().as_default(), tf.Session() as session:
            inputs, feeds = placeholders(model, record)
            y = tf.layers.dense(only(model(inputs)), 2)
            step = tf.train.AdamOptimizer(0.1).minimize(tf.reduce_mean(tf.square(y)))
            session.run(tf.global_variables_initializer())
            session.run(step, feeds)
            tf.saved_model.simple_save(session, tmp_path / name, inputs, {"y": y})
            expected[name] = record["inputs"], session.run(y, feeds)
        model.export(tmp_path / f"{name}_alone")
        expected[f"{name}_alone"] = record["inputs"], only(model(record["inputs"]))
        assert not np.allclose(expected[f"{name}_alone"][1], record["outputs"])
    for name, (inputs, y) in expected.items():
        model = tf.load(tmp_path / name, trusted=False)
        assert_close(only(model(inputs)), y)
        (tmp_path / f"{name}.pickle").write_bytes(pickle.dumps({"inputs": inputs}))
        if name in SMALL:  # it can be fine-tuned once more
            model = tf.load(tmp_path / name)
            again = only(model({key: tf.constant(value) for key, value in inputs.items()}))
            assert None not in tf.gradients(again, model.trainable_variables)
    in_tensorflow(Path(__file__).with_name("call_models.py"), tmp_path, TF_USE_LEGACY_KERAS="0")
    for name, (_, y) in expected.items():
        assert_close(recorded(tmp_path, name)["outputs"], y)
