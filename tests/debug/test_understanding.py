"""explain and profile, from Python and the command line, and `headrace check`."""

import json
import re

import numpy as np
import pytest

import headrace as tf
from tests.distributed.clusters import Processes, on, servers

pytestmark = pytest.mark.usefixtures("graph")


def network():
    x = tf.placeholder(tf.float32, ["batch", 256], "x")
    weights = tf.multiply(np.ones([256, 256], np.float32), 0.5, "scaled")
    hidden = tf.nn.relu(tf.matmul(x, weights, name="product") + 1, "hidden")
    tf.exp(hidden, "unneeded")
    return x, tf.cumsum(hidden, name="y")


def section(text, title):
    """The names under a heading."""
    return re.search(rf"^{title}: .*\n((?:  .*\n)*)", text, re.MULTILINE)[1].replace(",", " ").split()


def test_explain_says_what_was_done_and_what_was_not(session):
    x, y = network()
    twice = tf.tanh(x, "tanh") * tf.tanh(x, "tanh_again")
    text = session.explain([y, twice, tf.size(x, "count") * 2], {x: np.ones([1024, 256])})
    assert section(text, "Pruned") == ["unneeded"]
    assert section(text, "Folded") == ["scaled"]
    assert "count" in section(text, "Folded for these feeds")
    assert section(text, "Merged") == ["tanh_again"]
    assert re.search(
        r"MatMul\+AddV2\+Relu 'product' on CPU:0: float32\[1024, 256\]\n +fused with add, hidden\n +declared at .*\n"
        r" +not fused further: Cumsum 'y' reads its result, and is not pointwise\n",
        text,
    )
    assert re.search(r"Peak memory: 3\.[23]\d* MiB", text)  # one intermediate tensor, two results and the weights


def test_explain_gives_reasons_and_runs_nothing(session):
    x, v = tf.placeholder(tf.float32, [None, 4]), tf.Variable(0)
    session.run(v.initializer)
    shared, wrong = tf.exp(x), tf.placeholder(tf.float32, [None, None])
    loop = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.tanh(y, "inside")), [0, x])
    fetches = [tf.where(x > 0), tf.random_normal([2]), shared * 2, tf.sin(shared), x @ wrong, v.assign_add(1), loop]
    text = session.explain(fetches, {x: np.ones([2, 4]), wrong: np.ones([3, 3])})
    for reason in (
        "prepared as it runs: its sizes depend on the data",
        "not folded: it is random",
        "not fused further: several steps read its result",
        "not fused further: its result is fetched",
        "will fail: MatMul",
    ):
        assert reason in text
    assert re.search(r"its body:\n(.*\n)* {8}Tanh 'while/inside' on CPU:0: float32\[2, 4\]", text)
    assert session.run(v) == 0
    with pytest.raises(ValueError, match="Cannot feed value of shape"):
        session.explain(shared, {x: [1]})


def test_explain_says_where(monkeypatch):
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "1")
    x, y = network()
    with on("worker", 1):
        far = tf.negative(y, "far")
    feeds = {x: np.ones([2, 256])}
    with tf.Session() as session:
        text = session.explain(tf.as_string(y), feeds)
    assert "'product' on GPU:0" in text
    assert "not on a GPU: it has no kernel" in text
    with servers(worker=2) as target, tf.Session(target) as session:
        first, second = session.explain(far, feeds).split("== On /job:worker/task:1 ==")
        assert session.run(far, feeds)[0, 0] == -129
    assert "MatMul+AddV2+Relu 'product'" in first
    assert "Neg 'far'" in second


def full_trace(session, fetches, feeds):
    metadata = tf.RunMetadata()
    session.run(fetches, feeds, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), metadata)
    return metadata.step_stats


def test_a_full_trace_counts_each_step(session):
    x, y = network()
    loop = tf.while_loop(lambda i, _: i < 3, lambda i, z: (i + 1, tf.tanh(z, "inside")), [0, y])
    stats = full_trace(session, loop, {x: np.ones([8, 256])})
    [device] = stats.dev_stats
    assert device.device == "/job:localhost/replica:0/task:0/device:CPU:0"
    steps = [step for step in device.node_stats if step.thread_id == 0]
    [product] = [step for step in steps if step.node_name == "product"]
    assert (product.flops, product.bytes) == (8 * 256 * (2 * 256 + 2), 4 * (2 * 8 * 256 + 256 * 256 + 1))
    assert list(product.fused_nodes) == ["add", "hidden"]
    assert "tf.matmul(x, weights" in product.declared_at
    inside, whole = [step for step in steps if step.node_name == "while/inside"], steps[-1]
    assert len(inside) == 3
    assert whole.all_start_nanos <= inside[0].all_start_nanos <= whole.all_start_nanos + whole.all_end_rel_nanos
    events = json.loads(tf.timeline.Timeline(stats).generate_chrome_trace_format())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "X"] == [step.node_name for step in device.node_stats]

    untraced = tf.RunMetadata()
    session.run(y, {x: np.ones([8, 256])}, tf.RunOptions(), untraced)
    assert not untraced.HasField("step_stats")


def test_a_trace_spans_devices_and_tasks(monkeypatch):
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "1")
    x, y = network()
    with on("worker", 1), tf.device("/cpu:0"):
        far = tf.negative(y, "far")
    with servers(worker=2) as target, tf.Session(target) as session:
        stats = full_trace(session, far, {x: np.ones([2, 256])})
        profile = tf.debug.profile(session, far, {x: np.ones([2, 256])})
    for trace in profile.trace(), tf.timeline.Timeline(stats).generate_chrome_trace_format():
        names = {event["args"]["name"] for event in json.loads(trace)["traceEvents"] if event["ph"] == "M"}
        assert names > {" /job:worker/task:0/device:GPU:0", " /job:worker/task:1/device:CPU:0"}
    places = {step.node_name: device.device for device in stats.dev_stats for step in device.node_stats}
    assert places["product"] == "/job:worker/task:0/device:GPU:0"
    assert places["far"] == "/job:worker/task:1/device:CPU:0"


def test_the_hook_writes_traces(tmp_path):
    step = tf.train.create_global_step().assign_add(1, name="count")
    with tf.train.MonitoredSession(hooks=[tf.train.ProfilerHook(save_steps=2, output_dir=tmp_path)]) as session:
        for _ in range(5):
            session.run(step)
    assert sorted(path.name for path in tmp_path.glob("*.json")) == ["timeline-2.json", "timeline-4.json"]
    assert "count" in {event["name"] for event in json.loads((tmp_path / "timeline-4.json").read_text())["traceEvents"]}


def test_a_trace_shows_the_threads_that_helped():
    x = tf.placeholder(tf.float32, [None, None])
    y, names = x @ x, set()
    with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=2)) as session:
        for _ in range(200):  # on a busy machine, the caller may do all the work
            events = json.loads(tf.debug.profile(session, y, {x: np.ones([700, 700])}).trace())["traceEvents"]
            names = {event["args"]["name"] for event in events if event["name"] == "thread_name"}
            if len(names) > 1:
                break
    assert names == {"steps", "helper 1"}


@pytest.mark.parametrize(
    ("build", "flops"),
    [
        (lambda x: tf.nn.conv2d(x, tf.ones([3, 3, 4, 5]), [1, 2, 2, 1], "SAME"), 2 * (2 * 4 * 4 * 5) * 36),
        (lambda x: tf.nn.depthwise_conv2d(x, tf.ones([3, 3, 4, 2]), [1] * 4, "SAME"), 2 * (2 * 8 * 8 * 8) * 9),
        (lambda x: tf.matmul(x, x, transpose_a=True), 2 * (2 * 8 * 4 * 4) * 8),
        (lambda x: tf.nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "VALID"), 512),
        (lambda x: tf.reduce_sum(tf.boolean_mask(x, [True, False])), 256),
        (tf.transpose, 0),
    ],
)
def test_flops(session, build, flops):
    x = tf.placeholder(tf.float32, [None, 8, 8, 4])
    stats = full_trace(session, build(x), {x: np.ones([2, 8, 8, 4])})
    assert sum(step.flops for step in stats.dev_stats[0].node_stats) == flops


@pytest.fixture
def saved(tmp_path, graph):
    def save():
        (tmp_path / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
        return "model.pb", "--random-feeds"

    return save


def test_the_commands(program, saved, tmp_path):
    _, y = network()
    tf.log(-y, "bad")
    assert "MatMul+AddV2+Relu 'product'" in program("explain", *saved(), "--fetch=y")
    table = program("profile", *saved(), "--fetch=y", "--runs=3", "--rows=1", "--trace=trace.json").splitlines()
    assert table[0].split() == ["us/run", "%", "calls", "GFLOP/s", "GB/s", "step"]
    assert table[-2].endswith("1 more steps")
    assert table[-1].endswith("the mean of 3 runs")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event["ph"] == "X" and event["tid"] % 1000 == 0] == [
        "product",
        "y",
    ] * 3
    assert "Log 'bad': it made " in program("run", *saved(), "--fetch=bad", "--check-numerics", code=1)
    assert "Missing feed" in program("explain", "model.pb", "--fetch=y", code=1)


def test_made_up_feeds_agree_about_names(program, saved):
    x, mask = (
        tf.placeholder(tf.float32, ["batch", "time", 2], "x"),
        tf.placeholder(tf.float32, ["time", "batch"], "mask"),
    )
    tf.identity(tf.shape(x + mask[0, 0]), "y")
    assert program("run", *saved(), "--fetch=y").endswith("[1, 32, 2]\n")
    assert program("run", *saved(), "--fetch=y", "--feed=mask=[[1,2,3]]").endswith("[3, 1, 2]\n")


def test_profiling_a_cluster(program, saved):
    with on("worker", 1):
        network()
    with Processes(worker=2) as tasks:
        arguments = "profile", *saved(), "--fetch=y", "--runs=1", f"--target={tasks.start_all().target()}"
        assert "not trusted" in program(*arguments, code=1)
        assert "MatMul+AddV2+Relu 'product'" in program(*arguments, "--trust")


def test_check_finds_no_fault_in_random_stateful_or_looping_graphs(program, saved, monkeypatch):
    _, y = network()
    tf.while_loop(lambda i, _: i < 2, lambda i, z: (i + 1, tf.tanh(z)), [0, tf.nn.dropout(y, rate=0.5)])[1] * 2
    assert program("check", *saved(), "--fetch=mul", "--fetch=hidden") == "mul  the same\nhidden  the same\n"
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "1")
    assert re.fullmatch(
        "mul  (the same|agrees.*)\n", program("check", *saved(), "--fetch=mul", "--device=gpu", "--against=cpu")
    )


def test_check_names_the_first_node_that_differs(program, saved):
    """Winograd's algorithm rounds otherwise, and is the only thing here that does."""
    rng = np.random.default_rng(0)
    x = side = tf.placeholder(tf.float32, [1, 56, 56, 32], "x")
    for layer, size in enumerate([1, 1, 1, 3, 1, 3, 1]):
        weights = rng.normal(size=[size, size, 32, 32]).astype(np.float32) / 8
        x = tf.tanh(tf.nn.conv2d(x, weights, [1] * 4, "SAME", name=f"conv{layer}")) + side
        side = tf.sin(side)
    tf.identity(x, "y")
    assert program("check", *saved(), "--fetch=y").startswith("y  agrees, within ")
    message = program("check", *saved(), "--fetch=y", "--tolerance=0", code=1)
    assert message.splitlines()[-1].startswith("headrace: The first node that differs is Conv2D 'conv3': element ")
