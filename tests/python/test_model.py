"""headrace.load. tests/peers/test_models.py has the models that TensorFlow 2 and Keras make."""

import gc
import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("session")
W, X = np.array([[1, 2], [3, 4]], np.float32), np.array([[1, 1]], np.float32)
ops = tf.raw_ops


def save_affine(folder, w=W, resource=False):
    """y = x w + fixed, with a second signature, and with the state of an optimizer."""
    with tf.Graph().as_default(), tf.Session() as session:
        x, scale = tf.placeholder(tf.float32, [None, 2], "x"), tf.placeholder_with_default(1.0, [], "scale")
        with tf.device("/cpu:0"):
            y = x @ tf.Variable(w, name="layer/w", use_resource=resource)
        y = tf.multiply(y + tf.Variable([10.0, 20.0], False, name="fixed", use_resource=resource), scale, "y")
        tf.train.AdamOptimizer().minimize(tf.reduce_sum(y))
        session.run(tf.global_variables_initializer())
        signatures = {
            "serving_default": tf.saved_model.predict_signature_def({"x": x, "scale": scale}, {"y": y}),
            "total": tf.saved_model.predict_signature_def({"the x": x}, {"sum": tf.reduce_sum(y), "same": x}),
        }
        builder = tf.saved_model.Builder(folder)
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()
        tf.train.Saver().save(session, f"{folder}-run/model", global_step=3)
    return folder


def save_lookup(folder, words):
    """A row of weights for each word, by way of a table that is filled from an asset."""
    vocabulary = folder.with_suffix(".txt")
    vocabulary.write_text("\n".join(words))
    with tf.Graph().as_default(), tf.Session() as session:
        path, word = tf.constant(str(vocabulary)), tf.placeholder(tf.string, [None])
        tf.add_to_collection(tf.GraphKeys.ASSET_FILEPATHS, path)
        table = ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64, shared_name="words")
        init = ops.InitializeTableFromTextFileV2(table_handle=table, filename=path, key_index=-2, value_index=-1)
        ids = ops.LookupTableFindV2(table_handle=table, keys=word, default_value=np.int64(0))
        row = tf.gather(tf.Variable(W, name="rows", use_resource=True), ids)
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, folder, {"word": word}, {"row": row}, init)
    vocabulary.unlink()
    return folder


@pytest.fixture(params=["ref", "resource"])
def folder(request, tmp_path):
    return save_affine(tmp_path / "affine", resource=request.param == "resource")


def descend(loss, var_list=None):
    return tf.train.GradientDescentOptimizer(1.0).minimize(tf.reduce_sum(loss), var_list=var_list)


def test_calls_with_arrays(folder):
    model = tf.load(folder)
    for result in (model(x=X), model({"x": [[1, 1]]}), model.signatures["serving_default"](x=X, scale=1)):
        assert {key: value.tolist() for key, value in result.items()} == {"y": [[14, 26]]}
    assert model.signatures["total"](X)["sum"] == 40
    assert not tf.get_default_graph().get_operations()


def test_signatures_show_what_they_take(folder):
    signatures = tf.load(folder, "serve").signatures
    assert list(signatures) == ["serving_default", "total"]
    spec = signatures["total"].inputs["the x"]
    assert (spec.name, spec.dtype, spec.shape.as_list()) == ("x:0", tf.float32, [None, 2])
    assert repr(signatures["total"]) == "total(the x: float32(?, 2)) -> {same: float32(?, 2), sum: float32()}"


def test_mistakes(folder, tmp_path):
    model = tf.load(folder)
    for error, message, call in [
        (tf.errors.NotFoundError, r"tagged \{serve\}", lambda: tf.load(folder, ["gpu"])),
        (tf.errors.NotFoundError, "nowhere", lambda: tf.load(tmp_path / "nowhere")),
        (KeyError, "It has 'serving_default', 'total'", lambda: model.signatures["predict"]),
        (TypeError, r"no input 'z' in serving_default\(scale", lambda: model(z=X)),
        (TypeError, "Name the inputs", lambda: model(X)),
        (tf.errors.InvalidArgumentError, "needs 'x'", lambda: model(scale=2)),
        (tf.errors.InvalidArgumentError, r"takes 'x' .* given float32\[2\]", lambda: model(x=X[0])),
        (TypeError, r"needs \['x'\]", lambda: model(scale=tf.constant(2.0))),
        (ValueError, "'x' .* cannot be int32", lambda: model(x=tf.constant([[1, 2]]))),
        (ValueError, r"'x' .* cannot be float32\(1, 3\)", lambda: model(x=tf.ones([1, 3]))),
        (ValueError, "not trusted", lambda: tf.load(folder, trusted=False).variables),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_the_old_loaders_recognise_files_too(folder, tmp_path, session):
    (tmp_path / "model.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(99))
    with pytest.raises(OSError, match="Keras"):
        tf.train.import_meta_graph(tmp_path / "model.h5")
    with pytest.raises(OSError, match="holds a SavedModel"):
        tf.train.import_meta_graph(folder)
    tf.saved_model.loader.load(session, ["serve"], folder / "saved_model.pb", input_map={"x:0": tf.constant(X)})
    assert session.run("y:0").tolist() == [[14, 26]]
    assert session.graph.get_operation_by_name("layer/w").device == "/device:CPU:0"


def test_any_file_of_a_checkpoint_stands_for_it(folder, session):
    files = [f"{folder}-run/model-3{suffix}" for suffix in (".meta", ".index", ".data-00000-of-00001")]
    for path in (folder, folder / "variables", *files):
        assert tf.train.load_variable(path, "fixed").tolist() == [10, 20]
    tf.train.import_meta_graph(files[1]).restore(session, files[0])
    assert session.run(tf.global_variables("fixed")[0]).tolist() == [10, 20]


def test_a_stranger_reads_nothing_outside_its_folder(tmp_path, session):
    (tmp_path / "secret").write_text("mine")
    path = tf.placeholder(tf.string, [])
    tf.saved_model.simple_save(session, tmp_path / "model", {"path": path}, {"text": ops.ReadFile(filename=path)})
    assert tf.load(tmp_path / "model")(str(tmp_path / "secret")) == {"text": b"mine"}
    with pytest.raises(tf.errors.PermissionDeniedError):
        tf.load(tmp_path / "model", trusted=False)(str(tmp_path / "secret"))


def test_variables_are_those_that_the_signatures_use(folder):
    model = tf.load(folder)
    assert [v.name for v in model.variables] == ["layer/w:0", "fixed:0"]
    assert model.trainable_variables == tf.trainable_variables() == model.variables[:1]
    assert model.variables == tf.global_variables()


def test_calls_share_weights_that_every_session_starts_with(folder):
    model = tf.load(folder)
    twice = model(x=model(x=tf.constant(X), scale=0.5)["y"])["y"]
    assert twice.shape == [1, 2]
    with tf.Session() as session:
        assert session.run(twice).tolist() == [[56, 86]]
        assert session.run(tf.gradients(twice, model.trainable_variables))[0].tolist() == [[8.5, 10.5], [14.5, 16.5]]
        session.run(descend(twice))
        session.run(tf.global_variables_initializer())
        assert session.run(twice).tolist() == [[56, 86]]


def test_arrays_see_the_retrained_weights(folder):
    model = tf.load(folder)
    with tf.Graph().as_default():
        step = descend(model(x=tf.constant(X))["y"], model.trainable_variables)
        session = tf.Session()
    session.run(step)
    assert model(x=X)["y"].tolist() == [[12, 24]]
    session.run(step)
    session.close()
    assert model(x=X)["y"].tolist() == [[10, 22]]
    with tf.Graph().as_default(), tf.Session() as session:
        assert session.run(model(x=tf.constant(X))["y"]).tolist() == [[10, 22]]
    assert tf.load(folder)(x=X)["y"].tolist() == [[14, 26]]


def test_export_has_the_retrained_weights(folder, tmp_path, session):
    model = tf.load(folder)
    session.run(descend(model(x=tf.constant(X))["y"]))
    model.export(tmp_path / "tuned")
    model.export(tmp_path / "total.pb", signature="total", frozen=True)
    tuned = tf.load(tmp_path / "tuned")
    assert (list(tuned.signatures), tuned(x=X)["y"].tolist()) == (["serving_default", "total"], [[12, 24]])
    assert [(v.shape, v.trainable) for v in tuned.variables] == [([2, 2], True), ([2], False)]
    assert len(tf.train.list_variables(tmp_path / "tuned")) == 2
    assert tf.load(tmp_path / "total.pb")(the_x=X)["sum"] == 36


def test_within_a_loop(folder, session):
    model = tf.load(folder)
    _, y = tf.while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, model(x=x, scale=0.5)["y"]), [0, tf.constant(X)])
    (gradient,) = session.run(tf.gradients(y, model.trainable_variables))
    assert (session.run(y).tolist(), gradient.tolist()) == ([[28, 43]], [[4.25, 5.25], [7.25, 8.25]])


def test_models_with_the_same_names_stay_apart(tmp_path, session):
    first, second = save_lookup(tmp_path / "first", "ab"), save_lookup(tmp_path / "second", "ba")
    rows = [tf.load(folder)(word=tf.constant(["b"]))["row"] for folder in (first, second, second)]
    session.run([tf.global_variables_initializer(), tf.tables_initializer()])
    session.run(descend(rows[2]))
    assert np.concatenate(session.run(rows)).tolist() == [[3, 4], [1, 2], [0, 1]]


def test_an_export_takes_tables_and_assets_along(tmp_path, session):
    word = tf.placeholder(tf.string, [None])
    y = tf.load(save_lookup(tmp_path / "base", "ab"))(word=word)["row"] * tf.Variable(2.0, name="head")
    session.run(tf.global_variables_initializer())
    session.run(descend(y), {word: ["b"]})
    tf.saved_model.simple_save(session, tmp_path / "tuned", {"word": word}, {"y": y})
    shutil.rmtree(tmp_path / "base")
    assert tf.load(tmp_path / "tuned", trusted=False)(word=["a", "b"])["y"].tolist() == [[-5, -10], [-5, -10]]


def test_a_checkpoint_and_a_frozen_graph(folder, tmp_path, session):
    tf.train.import_meta_graph(f"{folder}-run").restore(session, f"{folder}-run/model-3")
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    tf.train.write_graph(frozen, tmp_path, "frozen.pb", as_text=False)
    for path, output, count in [(f"{folder}-run", "Sum_1", 1), (tmp_path / "frozen.pb", "y", 0)]:
        model = tf.load(path)
        assert model(x=X)[output].sum() == 40
        with tf.Graph().as_default(), tf.Session() as fresh:
            x = tf.constant(X)
            assert fresh.run(tf.gradients(model(x=x)[output], x))[0].tolist() == [[3, 7]]
            assert len(model.trainable_variables) == count


def test_sparse_inputs(tmp_path, session):
    x = tf.sparse_placeholder(tf.float32)
    tf.saved_model.simple_save(session, tmp_path / "model", {"x": x}, {"sum": tf.reduce_sum(x.values)})
    model, value = tf.load(tmp_path / "model"), tf.SparseTensorValue([[0], [2]], [1.0, 5.0], [3])
    assert model(x=value) == session.run(model(x=tf.SparseTensor.from_value(value))) == {"sum": 6}


def test_a_graph_does_not_keep_the_model(folder, session):
    model = tf.load(folder)
    y, loaded = model(x=tf.constant(X))["y"], weakref.ref(model._loaded.graph)
    del model
    gc.collect()
    assert loaded() is None
    assert session.run(y).tolist() == [[14, 26]]


PEAK = """
import sys, headrace
def peak():
    return int(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]) * 1024
before = peak()
model = headrace.load(sys.argv[1])
print(peak() - before)
"""


@pytest.mark.parametrize("kind", ["saved", "frozen.pb"])
def test_loading_peaks_near_the_size_of_the_weights(kind, tmp_path, session):
    index, weights = tf.placeholder(tf.int32, []), np.ones([1 << 14, 1 << 11], np.float32)
    y = tf.gather(tf.Variable(tf.ones(weights.shape)) if kind == "saved" else tf.constant(weights), index)
    if kind == "saved":
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, tmp_path / kind, {"index": index}, {"y": y})
    else:
        tf.train.write_graph(session.graph, tmp_path, kind, as_text=False)
    peak = subprocess.run([sys.executable, "-c", PEAK, tmp_path / kind], capture_output=True, check=True).stdout
    assert int(peak) < 1.3 * weights.nbytes
