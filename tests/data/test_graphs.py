"""Graphs that hold pipelines: in files, on GPUs, on tasks, and from strangers."""

import subprocess

import numpy as np
import pytest

import headrace as tf
from tests.data.reading import drain, next_of, read
from tests.distributed.clusters import on, servers
from tests.peers import pipelines

pytestmark = pytest.mark.usefixtures("graph")

D = tf.data.Dataset


def test_a_meta_graph_gives_the_same_elements(tmp_path):
    written = pipelines.write(tf, tmp_path)
    assert written["next_8"] == [[0, 0], [3, 7], [6, 0]]
    assert pipelines.read(tf, tmp_path) == written


def scaled(factor):
    branch = lambda n: tf.cond(n > 0, lambda: n * np.arange(factor, factor + 999)[:1], lambda: n[None])  # noqa: E731
    return tf.identity(next_of(D.range(3).flat_map(lambda n: D.from_tensors(n).map(branch)))[0], "result")


def test_functions_keep_apart_when_graphs_are_joined(graph, tmp_path):
    for factor in (2, 3, 3):
        with tf.Graph().as_default() as other:
            scaled(factor)
        tf.import_graph_def(other.as_graph_def())
    scaled(4)
    tf.summary.FileWriter(tmp_path, graph).close()
    names = ["import/result:0", "import_1/result:0", "import_2/result:0", "result:0"]
    graph_def = graph.as_graph_def()
    assert not any(attr.startswith("_library") for node in graph_def.node for attr in node.attr)
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        assert drain(session, names) == [[0] * 4, [2, 3, 3, 4], [4, 6, 6, 8]]


def test_a_missing_or_recursive_function_matters_only_if_it_runs(graph):
    scaled(2)
    for spoil, pattern in [("absent", "is not in the graph's library"), ("headrace_flat_map", "is recursive")]:
        graph_def = graph.as_graph_def()
        [function] = [f for f in graph_def.library.function if f.signature.name == "headrace_flat_map"]
        [node] = [node for node in function.node_def if node.op == "MapDataset"]
        node.attr["f"].func.name = spoil
        with tf.Graph().as_default(), tf.Session() as session:
            tf.import_graph_def(graph_def, name="")
            assert session.run("result:0", {"IteratorGetNext:0": [5]}) == 5
            with pytest.raises(tf.errors.InvalidArgumentError, match=pattern):
                session.run("result:0")


def test_freezing_and_saving_a_model(session, tmp_path):
    result = tf.multiply(scaled(2), tf.Variable(10, dtype=tf.int64), "product")
    session.run(tf.global_variables_initializer())
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["product"])
    tf.saved_model.simple_save(session, str(tmp_path / "model"), {"x": tf.placeholder(tf.bool)}, {"y": result})
    for load in (
        lambda _: tf.import_graph_def(frozen, name=""),
        lambda other: tf.saved_model.loader.load(other, ["serve"], str(tmp_path / "model")),
    ):
        with tf.Graph().as_default(), tf.Session() as other:
            load(other)
            assert drain(other, "product:0") == [0, 20, 40]


def regression():
    """The weight that it learns, which its pipeline also reads."""
    weight = tf.Variable(0.0, use_resource=True)
    inputs = np.linspace(-1, 1, 10, dtype=np.float32)
    dataset = D.from_tensor_slices(inputs).map(lambda x: (x, 3 * x + 0 * weight), 2).batch(4).repeat(30).prefetch(1)
    iterator = dataset.make_initializable_iterator()
    x, y = iterator.get_next()
    step = tf.train.GradientDescentOptimizer(0.5).minimize(tf.reduce_mean(tf.square(weight * x - y)))

    def train(target=""):
        with tf.Session(target) as session:
            session.run([weight.initializer, iterator.initializer])
            assert drain(session, step) == [None] * 90
            return session.run(weight)

    return train


@pytest.mark.usefixtures("virtual_gpus")
def test_training_on_a_gpu():
    with tf.device("/gpu:0"):
        train = regression()
    assert train() == pytest.approx(3)


def test_on_tasks_each_session_has_its_own_iterators():
    with on("worker", 1):
        train, numbers = regression(), D.range(4).map(lambda n: tf.py_func(lambda n: n * n, [n], tf.int64)).prefetch(1)
    with on("worker", 0):
        element = next_of(numbers) + 1
    with servers(worker=2) as target, tf.Session(target) as first, tf.Session(target) as second:
        assert [first.run(element), first.run(element), second.run(element)] == [1, 2, 1]
        assert drain(first, element) == [5, 10]
        assert train(target) == pytest.approx(3)


@pytest.mark.parametrize(
    "make",
    [
        tf.data.TextLineDataset,
        tf.data.TFRecordDataset,
        lambda path: tf.data.FixedLengthRecordDataset(path, 1),
        lambda path: D.list_files(path.with_name("*")),
        lambda path: D.from_tensors(str(path)).map(tf.read_file, 2),
        lambda path: D.from_tensors(str(path)).interleave(tf.data.TextLineDataset, 2, 1, 2),
        lambda path: D.range(1).cache(path),
    ],
)
def test_a_strangers_pipeline_stays_in_its_folder(make, graph, built, tmp_path):
    (tmp_path / "model").mkdir()
    with tf.io.TFRecordWriter(tmp_path / "secret") as writer:
        writer.write(b"x")
    tf.identity(next_of(make(tmp_path / "secret")), "result")
    (tmp_path / "model/graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    command = [built / "cli/headrace", "run", tmp_path / "model/graph.pb", "--fetch=result"]
    assert b"the model is not trusted" in subprocess.run(command, capture_output=True, check=False).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "secret"]
    subprocess.run([*command, "--trust"], capture_output=True, check=True)


def test_the_ops_that_older_releases_of_tensorflow_wrote(graph, tmp_path):
    (tmp_path / "file").write_bytes(b"1234")
    dataset = tf.data.FixedLengthRecordDataset(tmp_path / "file", 1).map(tf.strings.to_number, 2).batch(3)
    dataset = dataset.interleave(D.from_tensors, 1, 1, 1)
    tf.constant(False, name="sloppy")
    iterator = dataset.padded_batch(2, [3]).take(9).skip(0).make_initializable_iterator()
    tf.data.Iterator.from_string_handle(iterator.string_handle(), tf.float32).get_next("next")
    graph_def = graph.as_graph_def()
    nodes = {node.name: node for node in graph_def.node}
    nodes["ParallelInterleaveDatasetV2"].input[3:] = ["sloppy", "block_length", "block_length"]
    for name, older, inputs in [
        ("ParallelInterleaveDatasetV2", "ParallelInterleaveDataset", 6),
        ("FixedLengthRecordDatasetV2", "FixedLengthRecordDataset", 5),
        ("ParallelMapDatasetV2", "ParallelMapDataset", 2),
        ("BatchDatasetV2", "BatchDataset", 2),
        ("PaddedBatchDatasetV2", "PaddedBatchDataset", 4),
        ("TakeDataset", "OptimizeDataset", 2),
        ("SkipDataset", "ModelDataset", 1),
        ("IteratorV2", "Iterator", 0),
        ("IteratorFromStringHandleV2", "IteratorFromStringHandle", 1),
        ("next", "IteratorGetNextSync", 1),
    ]:
        nodes[name].op = older
        del nodes[name].input[inputs:]
    with tf.Graph().as_default(), tf.Session() as session:
        others = {"num_parallel_calls:0": tf.constant(2), "count:0": tf.constant(["map_fusion"])}
        tf.import_graph_def(graph_def, others, name="")
        session.run("MakeIterator")
        assert session.run("next:0").tolist() == [[1, 2, 3], [4, 0, 0]]


def test_a_function_with_old_control_flow():
    def magnitude(n):
        negative, positive = tf.raw_ops.Switch(data=n, pred=n > 0)
        return tf.raw_ops.Merge(inputs=[-negative, positive])[0]

    assert read(D.range(-2, 3).map(magnitude)) == [2, 1, 0, 1, 2]
