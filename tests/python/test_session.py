import collections
import gc
import pickle
import signal
import subprocess
import sys
import threading

import ml_dtypes
import numpy as np
import pytest

import headrace as tf
from tests.graphs import slow_chain


@pytest.fixture
def session(b):
    b.op("Neg", b.placeholder("x", shape=[None]), name="logits")
    b.op("NoOp", name="nothing")
    b.op("Identity", b.placeholder("text", tf.string), name="echo")
    return b.session()


def python(script, **options):
    return subprocess.Popen([sys.executable, "-c", "if True:\n" + script], stdout=subprocess.PIPE, text=True, **options)


def test_results_have_the_structure_of_the_fetches(session):
    Pair = collections.namedtuple("Pair", "tensor op")
    logits = session.graph.get_tensor_by_name("logits:0")
    fetches = {"a": [Pair(logits, logits.op), ()], "b": collections.OrderedDict(c="nothing", d=b"logits:0")}
    assert session.run(fetches, {"x:0": [1]}) == {"a": [Pair([-1], None), ()], "b": {"c": None, "d": [-1]}}
    result = session.run(fetches, {"x:0": [1]})
    assert (type(result["a"][0]), type(result["b"])) == (Pair, collections.OrderedDict)


def test_feeds_are_converted(session):
    values = np.arange(6.0)
    unaligned = np.frombuffer(b"\0" + np.float32([0, 2, 4]).tobytes(), np.float32, offset=1)
    for feed in [[0, 2, 4], values[::2], values.astype(">f4")[::2], np.float32(values)[::2], unaligned]:
        np.testing.assert_array_equal(session.run("logits:0", {"x:0": feed}), np.float32([0, -2, -4]), strict=True)
    assert session.run("echo:0", {"text:0": "é"}) == "é".encode()
    assert session.run("echo:0", {"text:0": [[b"a\0", "b"]]}).tolist() == [[b"a\0", b"b"]]
    assert session.run("echo:0", {"text:0": np.array(["a", "bc"])}).tolist() == [b"a", b"bc"]
    assert session.run(["logits:0", "echo:0"], {("x:0", "text:0"): ([1], b"a")}) == [[-1], b"a"]


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, ml_dtypes.bfloat16, np.complex64])
def test_a_scalar_result_is_a_numpy_scalar(b, dtype):
    y = b.op("Identity", b.placeholder("x", dtype))
    result = b.session().run(y, {"x:0": 1})
    assert (type(result), result) == (np.dtype(dtype).type, 1)


def test_a_result_is_the_callers_own(session):
    feed = np.float32([1, 2])
    same, negated = session.run(["x:0", "logits:0"], {"x:0": feed})
    same[0] = negated[0] = 9
    session.run("logits:0", {"x:0": feed * 5})
    session.close()
    gc.collect()
    assert (feed.tolist(), same.tolist(), negated.tolist()) == ([1, 2], [9, 2], [9, -2])


@pytest.mark.parametrize(
    ("fetches", "feeds", "error", "message"),
    [
        ("logit:0", {}, ValueError, "Did you mean 'logits:0'"),
        ("nothin", {}, ValueError, "Did you mean 'nothing'"),
        ("logits:1", {}, ValueError, "has 1 output"),
        ([None], {}, TypeError, "NoneType"),
        (np.zeros(2), {}, TypeError, "ndarray"),
        ("logits:0", {}, tf.errors.InvalidArgumentError, "feed a value for placeholder 'x'"),
        ("logits:0", {"X:0": [1]}, TypeError, "Did you mean 'x:0'"),
        ("logits:0", {"x": [1]}, TypeError, "Did you mean 'x:0'"),
        ("logits:0", {"x:0": [[1]]}, ValueError, r"shape \(1, 1\) for Tensor 'x:0', which has shape \(\?,\)"),
        ("logits:0", {"x:0": ["one"]}, ValueError, "Cannot feed 'x:0'"),
        ("logits:0", {"x:0": None}, TypeError, "Cannot feed None"),
        ("echo:0", {"text:0": [1]}, TypeError, "bytes or str"),
    ],
)
def test_a_mistake_raises_and_the_session_goes_on(session, fetches, feeds, error, message):
    with pytest.raises(error, match=message):
        session.run(fetches, feeds)
    assert session.run("logits:0", {"x:0": [1]}) == [-1]


def test_make_callable(session):
    call = session.make_callable({"y": "logits:0"}, ["x:0"])
    assert call([2]) == {"y": [-2]}
    with pytest.raises(TypeError, match="takes 1 feeds"):
        call()
    session.close()
    with pytest.raises(RuntimeError, match="closed"):
        call([2])


def test_a_callable_keeps_its_graph_alive(b):
    y = b.op("Neg", b.placeholder("x"))
    call = b.session().make_callable(y, ["x:0"])
    gc.collect()
    assert call(2) == -2


def test_the_default_graph_grows_under_a_live_session(b):
    b.constant(5, name="five")
    tf.reset_default_graph()
    with tf.Session() as session:
        tf.import_graph_def(b.graph_def)
        assert session.run("import/five:0") == 5
    assert [op.type for op in tf.get_default_graph().get_operations()] == ["Const"]
    with pytest.raises(RuntimeError, match="closed"):
        session.run("import/five:0")
    tf.reset_default_graph()
    assert tf.get_default_graph().get_operations() == []


@pytest.mark.usefixtures("both_paths")
def test_control_inputs_run_first(b):
    ok = b.placeholder("ok", tf.bool)
    b.op("Assert", ok, b"guard", name="check")
    y = b.op("Identity", b.op("Gather", [1], b.placeholder("i", tf.int32), "^check"), "^ok")
    session = b.session()
    assert session.run(y, {ok: True, "i:0": 0}) == 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="Assert 'check'"):
        session.run(y, {ok: False, "i:0": 5})


@pytest.mark.usefixtures("both_paths")
def test_a_constant_or_a_default_can_be_fed(b):
    x = b.op("PlaceholderWithDefault", [1.0], shape=tf.TensorShape([None]))
    dims = b.constant([-1, 1])
    y = b.op("Reshape", b.op("Neg", x), dims)
    session = b.session()
    assert session.run(y).tolist() == [[-1]]
    assert session.run(y, {x: [1, 2], dims: [1, -1]}).tolist() == [[-1, -2]]


def test_an_absent_device_needs_soft_placement(b, capfd):
    y = b.op("Neg", 1.0, name="y", device="/gpu:0")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Neg 'y': .*'/gpu:0'.*allow_soft_placement"):
        b.session().run(y)
    assert b.session(allow_soft_placement=True, log_device_placement=True).run(y) == -1
    assert "y: (Neg): /job:localhost/replica:0/task:0/device:CPU:0" in capfd.readouterr().err


def test_errors_can_cross_processes(session):
    with pytest.raises(tf.errors.OpError) as caught:
        session.run("logits:0")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.message, copy.error_code) == (caught.type, str(caught.value), tf.errors.INVALID_ARGUMENT)


def test_deadlines(b):
    y, feeds = slow_chain(b)
    with pytest.raises(tf.errors.DeadlineExceededError):
        b.session(operation_timeout_in_ms=20).run(y, feeds)
    session = b.session()
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(y, feeds, options=tf.RunOptions(timeout_in_ms=20))
    np.testing.assert_array_equal(session.run("MatMul_1:0", feeds), feeds["x:0"])


def test_a_deadline_also_stops_constant_folding(b):
    y = x = b.constant(np.eye(300, dtype=np.float32))
    for _ in range(50_000):
        y = b.op("MatMul", y, x)
    with pytest.raises(tf.errors.DeadlineExceededError):
        b.session(operation_timeout_in_ms=500).run(y)


def test_tensors_that_fit_in_memory_only_one_at_a_time_are_an_error(b):
    x = b.placeholder("x", shape=[])
    parts = [b.op("Fill", [1 << 14, 1 << 13], b.op("Add", x, float(i))) for i in range(20_000)]
    with pytest.raises(tf.errors.ResourceExhaustedError, match=r"Fill '.*': out of memory: .* alive at one time"):
        b.session().run(parts, {x: 1})


def test_other_threads_run_meanwhile_and_can_close_the_session(b):
    y, feeds = slow_chain(b)
    session = b.session()
    threading.Timer(0.3, session.close).start()
    with pytest.raises((tf.errors.CancelledError, RuntimeError), match="closed"):
        session.run(y, feeds)


def loading(b, tmp_path):
    return f"""
        import os, threading, time, numpy as np, headrace as tf
        tf.import_graph_def(tf.GraphDef.FromString(open("{b.save(tmp_path / "g.pb")}", "rb").read()), name="")
        session, feeds = tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=2)), {{"x:0": np.eye(512)}}
    """


def test_ctrl_c_interrupts_a_run(b, tmp_path):
    y, _ = slow_chain(b)
    script = f"""
        signal = __import__("signal")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, print, ["running"], {{"flush": True}}).start()
        try:
            session.run("{y}", feeds)
        except KeyboardInterrupt:
            print(session.run("MatMul_1:0", feeds).sum())
    """
    with python(loading(b, tmp_path) + script) as child:
        assert child.stdout.readline() == "running\n"
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=30)[0] == "512.0\n"


def test_threads_start_on_first_use_and_again_after_a_fork(b, tmp_path):
    slow_chain(b, length=2)
    script = """
        def ours():
            tasks = os.listdir("/proc/self/task")
            return sum(open(f"/proc/self/task/{task}/comm").read() == "headrace\\n" for task in tasks)
        def report():
            before, total = ours(), session.run("MatMul_2:0", feeds).sum()
            while ours() == 0:
                time.sleep(0.01)
            print(before, total, ours(), flush=True)
        report()
        if os.fork() == 0:
            report()
            os._exit(0)
        os.wait()
    """
    with python(loading(b, tmp_path) + script, stderr=subprocess.DEVNULL) as child:
        assert child.communicate(timeout=60)[0] == "0 512.0 1\n" * 2


def test_python_can_exit_while_a_daemon_thread_runs(b, tmp_path):
    slow_chain(b, length=2)
    script = """
        def work():
            while True:
                session.run("MatMul_2:0", feeds)
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
    """
    with python(loading(b, tmp_path) + script) as child:
        assert child.wait(timeout=60) == 0
