"""Choosing devices from Python, on virtual ones."""

import re

import numpy as np
import pytest

import headrace as tf
from tests.peers.asking import ask_tensorflow, needs_peers

pytestmark = pytest.mark.skipif(tf.test.is_gpu_available(), reason="these count on a machine without a GPU")


@pytest.fixture(autouse=True)
def graph(monkeypatch):
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "3")
    monkeypatch.delenv("HEADRACE_SPREAD", raising=False)
    with tf.Graph().as_default() as made:
        yield made


def config_with(count=None, **gpu_options):
    return tf.ConfigProto(device_count={} if count is None else {"GPU": count}, gpu_options=gpu_options)


def device_of_a_result(pinned="", **options):
    x = tf.placeholder(tf.float32, [2])
    with tf.device(pinned):
        y = tf.exp(x)
    with tf.Session(**options) as session:
        return session.make_callable(y, [x], on_device=True)([0, 1]).device


@pytest.mark.parametrize(
    ("count", "listed", "gpus"),
    [(None, "", [0, 1, 2]), (0, "1", []), (2, "", [0, 1]), (9, "", [0, 1, 2]), (None, "2, 0", [2, 0]), (1, "1,2", [1])],
)
def test_the_config_chooses_the_gpus(count, listed, gpus):
    config, names = config_with(count, visible_device_list=listed), [f"/device:GPU:{i}" for i in range(len(gpus))]
    devices = tf.Session(config=config).list_devices()
    assert [d.name for d in devices] == [f"/job:localhost/replica:0/task:0{n}" for n in ["/device:CPU:0", *names]]
    assert [(d.device_type, d.is_virtual) for d in devices] == [("CPU", False)] + [("GPU", True)] * len(gpus)
    assert [d.name for d in tf.device_lib.list_local_devices(config)[1:]] == names
    assert [device_of_a_result(name, config=config) for name in names] == [f"/device:GPU:{i}" for i in gpus]


@pytest.mark.parametrize("listed", ["3", "0,0", "first", "-1", "0,"])
def test_a_wrong_list_of_gpus_is_refused_unless_there_are_none(listed, monkeypatch):
    with pytest.raises(tf.errors.InvalidArgumentError, match="must list some of the GPUs 0, 1, 2"):
        tf.Session(config=config_with(visible_device_list=listed))
    monkeypatch.delenv("HEADRACE_VIRTUAL_GPUS")
    assert device_of_a_result(config=config_with(visible_device_list=listed)) == "/device:CPU:0"


def test_the_memory_fraction_limits_a_session():
    x = tf.placeholder(tf.float32, [None])
    y, fraction = tf.exp(x), 2**20 / tf.Session().list_devices()[1].memory_limit_bytes
    with tf.Session(config=config_with(per_process_gpu_memory_fraction=fraction)) as session:
        with pytest.raises(tf.errors.ResourceExhaustedError):
            session.run(y, {x: np.zeros(2**20, np.float32)})
        assert session.run(y, {x: [0]}) == [1]


def test_programs_that_ask_for_a_gpu_hear_that_there_is_none(monkeypatch):
    monkeypatch.delenv("HEADRACE_VIRTUAL_GPUS")
    assert not tf.test.is_gpu_available(cuda_only=True)
    assert not tf.test.is_built_with_cuda()
    assert tf.test.gpu_device_name() == ""


def test_a_virtual_device_is_no_gpu():
    assert (tf.test.is_gpu_available(), tf.test.is_built_with_cuda(), tf.test.gpu_device_name()) == (False, False, "")
    assert tf.config.list_physical_devices() == [("/physical_device:CPU:0", "CPU")]
    assert tf.config.experimental.list_physical_devices("GPU") == []


@pytest.mark.parametrize(
    ("device", "used"), [(None, "GPU:0"), ("cpu", "CPU:0"), ("gpu", "GPU:0"), ("gpu:2", "GPU:2"), ("/GPU:1", "GPU:1")]
)
def test_the_default_device(device, used):
    assert device_of_a_result(device=device) == f"/device:{used}"
    assert device_of_a_result("/gpu:1", device=device) == "/device:GPU:1"


def test_wrong_options_are_refused():
    with pytest.raises(ValueError, match="'card' is not a device name"):
        tf.Session(device="card")
    with pytest.raises(TypeError, match="device must be a name"):
        tf.Session(device=0)
    with pytest.raises(ValueError, match="one of float32, tf32, float16, bfloat16, not 'half'"):
        tf.Session(gpu_precision="half")


@pytest.mark.parametrize(("precision", "rounded"), [(None, 65_793), ("tf32", 65_792), ("bfloat16", 66_048)])
def test_a_loaded_model_takes_a_device_and_a_precision(graph, tmp_path, precision, rounded):
    y = tf.matmul(tf.placeholder(tf.float32, [1, 1], "x"), [[1.0]], name="y")
    assert tf.Session(gpu_precision=precision).run(y, {"x:0": [[65_793]]}) == rounded
    tf.io.write_graph(graph, str(tmp_path), "product.pb", as_text=False)
    for device, expected in [("gpu:1", rounded), ("cpu", 65_793)]:
        model = tf.load(tmp_path / "product.pb", device=device, gpu_precision=precision)
        assert list(model([[65_793]]).values()) == [expected]


def groups(tensor):
    return [group.decode().removeprefix("loc:@") for group in tensor.op.node_def.attr["_class"].list.s]


def test_colocation_is_written_as_tensorflow_writes_it():
    with tf.device("/gpu:1"):
        b = tf.constant(1.0, name="b")
    a = tf.constant(1.0, name="a")
    with tf.device("/cpu:0"), tf.colocate_with(a.op):
        with_a = -a
        with tf.colocate_with(b), tf.device("/gpu:2"):
            with_both = -a
        with tf.colocate_with(b, ignore_existing=True):
            with_b = -a
        with tf.colocate_with(None, ignore_existing=True):
            free = -a
    with tf.colocate_with(with_both):
        follower = -a
    assert [(groups(each), each.device) for each in (with_a, with_both, with_b, free, follower)] == [
        (["a"], ""), (["a", "b"], "/device:GPU:1"), (["b"], "/device:GPU:1"), ([], ""), (["a", "b"], "/device:GPU:1"),
    ]  # fmt: skip
    assert (a.op.colocation_groups(), with_b.op.colocation_groups()) == ([b"loc:@a"], [b"loc:@b"])


def test_a_group_follows_its_pinned_member():
    x = tf.placeholder(tf.float32, [2])
    free = tf.exp(x)
    with tf.colocate_with(free), tf.device("/gpu:2"):
        pinned = tf.sin(x)
    results = tf.Session().make_callable([free, pinned], [x], on_device=True)([0, 1])
    assert [result.device for result in results] == ["/device:GPU:2"] * 2


def test_contradictory_colocation_needs_soft_placement():
    x, ends = tf.placeholder(tf.float32, []), []
    for device in ("/gpu:0", "/gpu:1"):
        with tf.device(device):
            ends.append(x + x)
    with tf.colocate_with(ends[0]), tf.colocate_with(ends[1]):
        y = ends[0] * ends[1]
    with pytest.raises(tf.errors.InvalidArgumentError, match=re.compile("coloc", re.IGNORECASE)):
        tf.Session().run(y, {x: 2})
    assert tf.Session(config=tf.ConfigProto(allow_soft_placement=True)).run(y, {x: 2}) == 16


def colocated_flow():
    """Nodes that name others across the borders of a loop and a branch, in both directions. It gives 8 and 12."""
    w = tf.Variable(2.0, name="w")

    def step(i, product):
        inner = tf.identity(product, "inner")
        with tf.colocate_with(inner):
            one = tf.Variable(lambda: tf.constant(1.0), name="one")
            with tf.colocate_with(w):
                return i + 1, tf.cond(i >= 0, lambda: inner * w * one * 1.0, lambda: inner)

    with tf.colocate_with(w):
        cube = tf.while_loop(lambda i, _: i < 3, step, [0, 1.0])[1]
    fetches = [cube, *tf.gradients(cube, w, colocate_gradients_with_ops=True)]
    return [each.name for each in fetches], tf.global_variables_initializer().name


def test_colocation_in_control_flow_survives_an_export(graph):
    fetches, init = colocated_flow()
    graph_def = graph.as_graph_def()
    named = {group for node in graph_def.node for group in node.attr["_class"].list.s}
    assert {b"loc:@w"} <= named <= {f"loc:@{node.name}".encode() for node in graph_def.node}
    with tf.Graph().as_default() as again:
        tf.import_graph_def(graph.as_graph_def(), name="")
    for session in (tf.Session(graph=graph), tf.Session(graph=again)):
        session.run(init)
        assert session.run(fetches) == [8, 12]


@needs_peers
def test_tensorflow_runs_our_colocation(graph):
    fetches, init = colocated_flow()
    assert ask_tensorflow([(graph.as_graph_def().SerializeToString(), fetches, {}, init)]) == [[8, 12]]


@pytest.mark.parametrize("colocate", [False, True])
def test_gradients_may_follow_their_ops(graph, colocate):
    @tf.custom_gradient
    def doubled(x):
        return 2 * x, lambda dy: 2 * dy

    def step(i, x):
        with tf.device("/gpu:2"):
            return i + 1, tf.square(x, "third")

    w = tf.Variable(0.5)
    with tf.device("/gpu:1"):
        y = doubled(tf.exp(w, "first"))
    loss = tf.while_loop(lambda i, _: i < 2, step, [0, y])[1]
    ((grad, _),) = tf.train.GradientDescentOptimizer(1).compute_gradients(loss, colocate_gradients_with_ops=colocate)
    for forward, device in [("first", "/device:GPU:1"), ("IdentityN", "/device:GPU:1"), ("third", "/device:GPU:2")]:
        asked = {op.device for op in graph.get_operations() if re.search(f"{forward}_grad/[Mm]ul", op.name)}
        assert asked == {device if colocate else ""}, forward
    with tf.Session() as session:
        session.run(w.initializer)
        assert session.run(grad) == pytest.approx(64 * np.exp(2), rel=1e-5)
