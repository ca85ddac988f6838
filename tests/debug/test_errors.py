"""An error gives the user's line, the shapes and the device."""

import subprocess
import sys

import numpy as np
import pytest

import headrace as tf
from tests.distributed.clusters import on, servers

pytestmark = pytest.mark.usefixtures("graph")


def lines_of_error(fetches, feeds=None, **options):
    with tf.Session(**options) as session, pytest.raises(tf.OpError) as caught:
        session.run(fetches, feeds)
    return [line.strip() for line in caught.value.message.splitlines()]


def place(marker):
    """This file's line that ends in the marker, as an error gives it."""
    with open(__file__) as file:
        [(number, text)] = [(n, line.strip()) for n, line in enumerate(file, 1) if line.endswith(f"  # {marker}\n")]
    return f"{__file__}:{number}: {text}"


@pytest.mark.usefixtures("both_paths")
def test_a_node_in_the_middle_of_a_fused_step():
    x, y = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.float32, [None, 2])
    hidden = tf.nn.relu(x @ tf.ones([3, 2]))
    total = hidden + y  # fused
    lines = lines_of_error(tf.tanh(total) * 2, {x: np.ones([4, 3]), y: np.ones([5, 2])})
    assert lines[0].startswith("AddV2 'add': ")
    assert lines[1:] == [f"declared at {place('fused')}", "with inputs float32[4, 2], float32[5, 2], on CPU:0"]


@pytest.mark.usefixtures("both_paths")
def test_bad_data_in_nested_loops_and_a_branch():
    table = tf.placeholder(tf.float32, [None])

    def pick(i, j):
        return tf.gather(table, 2 * i + j)  # pick

    def inner(i):
        def body(j, total):
            return j + 1, total + tf.cond(j > 0, lambda: pick(i, j), lambda: 0.0)  # cond

        return tf.while_loop(lambda j, _: j < 2, body, [0, 0.0], name="inner")[1]  # inner

    result = tf.while_loop(lambda i, _: i < 9, lambda i, s: (i + 1, s + inner(i)), [0, 0.0], name="outer")  # outer
    lines = lines_of_error(result, {table: np.ones(7)})
    assert lines[1:3] == [f"declared at {place('pick')}", "with inputs float32[7], int32[], int32[], on CPU:0"]
    assert [line.split(" '")[0] for line in lines[3:]] == [
        "in the true branch of If",
        f"declared at {place('cond')}",
        "in iteration 1 of While",
        f"declared at {place('inner')}",
        "in iteration 3 of While",
        f"declared at {place('outer')}",
    ]


def test_gradients_point_at_their_forward_nodes():
    x, seed = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])
    y = tf.sin(x)  # forward
    [first] = tf.gradients(y, x, seed)
    [second] = tf.gradients(tf.gradients(y, x), x, seed)
    feeds = {x: np.ones(3), seed: np.ones(2)}
    assert lines_of_error(first, feeds)[1] == f"gradient of the node declared at {place('forward')}"
    assert lines_of_error(second, feeds)[1] == f"order-2 gradient of the node declared at {place('forward')}"


def test_a_custom_gradient_has_its_own_lines():
    x, other = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])

    @tf.custom_gradient
    def scaled(value):
        def gradient(dy):
            return dy * other  # custom

        return value * 2, gradient

    lines = lines_of_error(tf.gradients(scaled(x), x), {x: np.ones(3), other: np.ones(2)})
    assert lines[1] == f"declared at {place('custom')}"


def test_the_line_is_the_users_and_not_the_librarys():
    x = tf.placeholder(tf.float32, [None, 2])
    y = tf.layers.dense(x, 3)  # layer
    assert f"declared at {place('layer')}" in lines_of_error(y, {x: np.ones([1, 2])})
    graph_def = tf.get_default_graph().as_graph_def()
    assert b"test_errors" not in graph_def.SerializeToString()
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")  # import
        assert f"declared at {place('import')}" in lines_of_error(y.name, {x.name: np.ones([1, 2])})


def test_the_function_of_a_dataset(graph):
    def pick(i):
        return tf.cond(i > 0, lambda: tf.gather([1, 2], i), lambda: 0)  # dataset

    element = tf.data.Dataset.range(3).map(pick).batch(3).make_one_shot_iterator().get_next()
    assert lines_of_error(element)[1] == f"declared at {place('dataset')}"
    assert b"test_errors" not in graph.as_graph_def().SerializeToString()


def test_a_missing_feed():
    x = tf.placeholder(tf.float32, name="x")  # unfed
    assert lines_of_error(x * 2)[1:] == [f"'x' is declared at {place('unfed')}"]


def test_a_fault_on_a_gpu(monkeypatch):
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "1")
    table, ids = tf.placeholder(tf.float32, [4, 2]), tf.placeholder(tf.int32, [1])
    with tf.device("/gpu:0"):
        rows = tf.gather(table * 2, ids)  # gpu
    lines = lines_of_error(rows, {table: np.ones([4, 2]), ids: [9]})
    assert lines[1:] == [f"declared at {place('gpu')}", "with inputs float32[4, 2], int32[1], int32[], on GPU:0"]


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("bad", [0, 3, 2500])  # the last is past a wait for more marks
@pytest.mark.parametrize("waits", [False, True], ids=["condition on the host", "condition on the GPU"])
def test_a_fault_on_a_gpu_reads_as_on_the_cpu_inside_loops_and_branches(monkeypatch, bad, waits):
    table, ids = tf.placeholder(tf.float32, [None, 2]), tf.placeholder(tf.int32, [None, 9])
    taken = tf.placeholder(tf.bool, [])

    def inner(i, total):
        def add():
            return total + tf.reduce_sum(tf.gather(table * total, tf.gather(ids, i), name="rows"))

        return i + 1, tf.cond(taken, add, lambda: total)

    def goes_on(i, total):
        return (i < 2600) & (total < 1) if waits else i < 2600

    def outer(j, total):
        return j + 1, tf.while_loop(goes_on, inner, [2600 * (1 - j), total], name="inner")[1]

    total = tf.while_loop(lambda j, _: j < 2, outer, [0, 0.0], name="outer")[1]
    feeds = {table: np.ones([4, 2]), ids: np.zeros([2600, 9]), taken: True}
    feeds[ids][bad, 5] = 7
    on_cpu = lines_of_error(total, feeds, config=tf.ConfigProto(device_count={"GPU": 0}))
    assert [line.split(" of ")[0] for line in on_cpu[2:] if not line.startswith("declared")] == [
        "with inputs float32[4, 2], int32[9], int32[], on CPU:0",
        "in the true branch",
        f"in iteration {bad}",
        "in iteration 1",
    ]
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "1")
    assert lines_of_error(total, feeds) == [line.replace("CPU:0", "GPU:0") for line in on_cpu]


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize(("gpus", "asked", "device"), [(0, "", "CPU:0"), (2, "", "GPU:0"), (2, "/gpu:1", "GPU:1")])
def test_a_fault_that_the_ranks_of_the_feeds_reveal(monkeypatch, gpus, asked, device):
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", str(gpus))
    x = tf.placeholder(tf.float32)
    with tf.device(asked):
        y = tf.transpose(x * 2, [1, 0])  # ranks
    lines = lines_of_error(y, {x: np.ones([2, 3, 4])})
    assert "?" not in lines[0]
    assert lines[1:] == [f"declared at {place('ranks')}", f"with inputs float32[2, 3, 4], int32[2], on {device}"]


def test_such_a_fault_inside_a_loop_or_on_another_task():
    x = tf.placeholder(tf.float32)
    inside = tf.while_loop(lambda y: y < 1, lambda y: y + tf.reduce_sum(tf.transpose(x, [1, 0])), [0.0])
    assert lines_of_error(inside, {x: np.ones([2, 3, 4])})[2:5] == [
        "with inputs float32[?, ?, ?], int32[2], on CPU:0",
        "when the inside was given float32[], float32[2, 3, 4]",
        "in iteration 0 of While 'while/While'",
    ]
    with on("worker", 1):
        remote = tf.transpose(x, [1, 0])
    with servers(worker=2) as target:
        lines = lines_of_error(remote, {x: np.ones([2, 3, 4])}, target=target)
    assert lines[2] == "with inputs float32[2, 3, 4], int32[2], on /job:worker/task:1"


def test_an_error_on_another_task():
    x, seed = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])
    with on("worker", 1):
        [slope] = tf.gradients(tf.exp(x), x, seed)  # remote
    with servers(worker=2) as target:
        lines = lines_of_error(slope, {x: np.ones(3), seed: np.ones(2)}, target=target)
    assert lines[0].startswith("/job:worker/task:1: ")
    assert lines[1:] == [
        f"gradient of the node declared at {place('remote')}",
        "with inputs float32[2], float32[3], on CPU:0",
    ]


def test_the_text_is_that_of_the_time_of_declaring(tmp_path):
    script = tmp_path / "caf\udce9.py"
    script.write_text(
        "import os, headrace as tf\n"
        "x = tf.gather([1.0], tf.placeholder_with_default(3, []))  # \N{SNOWMAN}\n"
        "os.remove(__file__)\n"
        "tf.Session().run(x)\n"
    )
    error = subprocess.run([sys.executable, script], capture_output=True, text=True, check=False).stderr
    assert "caf\\udce9.py:2: x = tf.gather([1.0], tf.placeholder_with_default(3, []))  # \N{SNOWMAN}\n" in error
