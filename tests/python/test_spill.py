"""Constants that may never be read are set aside in a temporary file, and nothing else about a model changes."""

import gc
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from headrace.proto.saved_model_pb2 import SavedModel

import headrace as tf
from tests.python.peaks import LOADS, growth

COUNT, SIZE = 16, (1 << 19) + 1  # odd, so that the tables need aligning
WEIGHTS = 4 * COUNT * SIZE
ANSWER = sum(range(1, COUNT + 1))  # for x = 1


def is_in_memory(folder):
    return subprocess.check_output(["stat", "-f", "-c", "%T", folder], text=True).strip() in ("tmpfs", "ramfs")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    if is_in_memory(tmp_path):
        pytest.skip("the temporary folder is not on a disk")
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    gc.collect()
    return tmp_path / "scratch"


def set_aside(folder):
    """How many bytes this process has mapped from temporary files there."""
    lines = Path("/proc/self/maps").read_text().splitlines()
    ranges = [line.split()[0].split("-") for line in lines if f"{folder}/headrace-" in line]
    return sum(int(end, 16) - int(start, 16) for start, end in ranges)


def save(tmp_path, hold):
    """y = sum(hold(table)[x]), where table k holds k, k + 1, ... Variables are saved with 1 added."""
    folder = tmp_path / "model"
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.int32, [], "x")
        y = tf.add_n([tf.gather(hold(np.arange(k, k + SIZE, dtype="f")), x) for k in range(COUNT)], name="y")
        session.run(tf.variables_initializer(tf.global_variables(), "start"))
        session.run([variable.assign_add(tf.ones_like(variable)) for variable in tf.global_variables()])
        tf.saved_model.simple_save(session, folder, {"x": x}, {"y": y})
        if tf.global_variables():
            tf.train.Saver().save(session, folder / "model")
    return folder


def load(session, folder):
    return tf.saved_model.loader.load(session, ["serve"], folder)


def answer(session):
    return session.run("y:0", {"x:0": 1})


def test_the_loader_peaks_at_the_size_of_its_result(tmp_path):
    folder = save(tmp_path, tf.constant)
    assert growth(folder, "meta = tf.saved_model.loader.load(session, ['serve'], folder)") <= 1.3 * WEIGHTS


@pytest.mark.parametrize("way", LOADS)
def test_initial_values_take_no_memory(tmp_path, way):
    folder = save(tmp_path, tf.Variable)
    restores = "tf.train.import_meta_graph(folder + '/model.meta').restore(session, folder + '/model')"
    returned = WEIGHTS if way == "loader" else 0  # its message has them
    assert growth(folder, restores if way == "import_meta_graph" else LOADS[way]) - returned <= 1.3 * WEIGHTS


@pytest.mark.parametrize(
    ("hold", "expected"),
    [
        (lambda table: tf.Variable(table, use_resource=False), WEIGHTS),
        (lambda table: tf.Variable(table, use_resource=True), WEIGHTS),
        (lambda table: tf.Variable(tf.cast(table.astype("i"), tf.float32)), WEIGHTS),
        (lambda table: tf.Variable(both := tf.constant(table)) * 0 + both, 0),
        (tf.constant, 0),
    ],
)
def test_load_sets_aside_what_only_initialises(tmp_path, scratch, hold, expected):
    model = tf.load(save(tmp_path, hold))
    assert set_aside(scratch) == pytest.approx(expected, rel=0.01)
    assert model(x=1)["y"] == (ANSWER + COUNT if expected else ANSWER)
    assert not list(scratch.iterdir())
    del model
    gc.collect()
    assert set_aside(scratch) == 0


@pytest.mark.parametrize("change", ["delete", "truncate", "overwrite"])
@pytest.mark.parametrize("hold", [tf.constant, tf.Variable])
def test_the_files_may_change_after_loading(tmp_path, scratch, session, hold, change):
    folder = save(tmp_path, hold)
    file = folder / "saved_model.pb"
    saved = SavedModel.FromString(file.read_bytes()).meta_graphs[0]
    assert load(session, folder) == saved
    assert set_aside(scratch) >= WEIGHTS
    if change == "delete":
        shutil.rmtree(folder)
    else:
        file.write_bytes(bytes(file.stat().st_size if change == "overwrite" else 0))
    session.run("start")
    assert answer(session) == ANSWER
    exported = session.graph.as_graph_def()
    constants = [{n.name: n.attr["value"] for n in g.node if n.op == "Const"} for g in (exported, saved.graph_def)]
    assert constants[0] == constants[1]


@pytest.mark.parametrize("use_resource", [False, True])
def test_training_from_the_initial_values_leaves_them_as_they_were(tmp_path, scratch, session, use_resource):
    tf.train.import_meta_graph(save(tmp_path, lambda t: tf.Variable(t, use_resource=use_resource)) / "model.meta")
    assert set_aside(scratch) >= WEIGHTS
    step = tf.train.GradientDescentOptimizer(1.0).minimize(session.graph.get_tensor_by_name("y:0"))
    for _ in range(2):
        session.run("start")
        session.run(step, {"x:0": 1})
        assert answer(session) == ANSWER - COUNT


@pytest.mark.parametrize("folder", ["missing", "/dev/shm"])
def test_without_a_disk_constants_stay_in_memory(tmp_path, session, monkeypatch, folder):
    model, folder = save(tmp_path, tf.constant), tmp_path / folder
    if folder.exists() and not is_in_memory(folder):
        pytest.skip(f"{folder} is on a disk")
    monkeypatch.setenv("TMPDIR", str(folder))
    assert load(session, model) == SavedModel.FromString((model / "saved_model.pb").read_bytes()).meta_graphs[0]
    assert (set_aside(folder), answer(session)) == (0, ANSWER)


def test_a_limit_on_the_size_of_files_kills_nothing(tmp_path):
    limit = f"""
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
assert tf.load(folder)(x=1)["y"] == {ANSWER + COUNT}"""
    assert growth(save(tmp_path, tf.Variable), limit) > 1.5 * WEIGHTS


def test_the_loader_returns_each_tensor_as_the_file_spelled_it(tmp_path, session):
    file = save(tmp_path, tf.constant) / "saved_model.pb"
    saved = SavedModel.FromString(file.read_bytes())
    shape = {"dim": [{"size": 1000}, {"size": 2}]}
    spellings = {
        "versioned": (tf.int8, {"tensor_content": b"\1" * 2000, "version_number": 3}),
        "listed": (tf.float32, {"float_val": range(2000)}),
        "too_long": (tf.float32, {"float_val": range(2001)}),
        "short": (tf.float32, {"float_val": range(500)}),
        "odd_bools": (tf.bool, {"tensor_content": b"\7" * 2000}),
        "packed_strings": (tf.string, {"tensor_content": b"\1" * 2000 + b"a" * 2000}),
        "unsupported": (tf.variant, {"tensor_content": b"\1" * 2000}),
    }
    for name, (dtype, fields) in spellings.items():
        tensor = {"dtype": dtype.as_datatype_enum, "tensor_shape": shape, **fields}
        attr = {"dtype": {"type": tensor["dtype"]}, "value": {"tensor": tensor}}
        saved.meta_graphs[0].graph_def.node.add(name=name, op="Const", attr=attr)
    file.write_bytes(saved.SerializeToString())
    assert load(session, file.parent) == saved.meta_graphs[0]
    values = session.run([f"{name}:0" for name in list(spellings)[:-1]])
    assert [value[-1, -1] for value in values] == [1, 1999, 1999, 499, True, b"a"]


def test_the_loader_reports_a_damaged_constant(tmp_path, session):
    file = save(tmp_path, tf.constant) / "saved_model.pb"
    saved = SavedModel.FromString(file.read_bytes())
    table = max(saved.meta_graphs[0].graph_def.node, key=lambda node: node.ByteSize())
    table.attr["value"].tensor.tensor_shape.dim[0].size = 1
    file.write_bytes(saved.SerializeToString())
    with pytest.raises(ValueError, match=f"needs 4 bytes, but has {4 * SIZE}"):
        load(session, file.parent)
