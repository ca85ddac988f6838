"""Tasks that are absent, killed, frozen, restarted or misconfigured, and clients that vanish or send nonsense."""

import concurrent.futures
import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import headrace as tf
from tests.distributed.clusters import Processes, on, session
from tests.graphs import field
from tests.peers.asking import PEERS, needs_peers
from tests.processes import certificate, is_busy, resident, until

pytestmark = pytest.mark.usefixtures("graph")


@pytest.fixture
def cluster():
    with Processes(ps=1, worker=2) as processes:
        yield processes


def relay():
    """The ps counts to `turns`, and the worker waits for that."""
    turns = tf.placeholder(tf.int64, [])
    with on("ps"):
        counted = tf.while_loop(lambda i: i < turns, lambda i: i + 1, [np.int64(0)])
    return turns, -counted


def test_tasks_start_in_any_order_and_a_step_needs_only_its_own(cluster):
    turns, result = relay()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        answer = pool.submit(session(cluster.target()).run, result, {turns: 3})
        cluster.start("worker")
        cluster.start("ps")
        assert answer.result() == -3  # and the second worker was never started


def test_an_absent_and_a_frozen_task_are_named(cluster):
    """They share one test, since each takes the whole of the default wait."""
    turns, result = relay()
    with on("worker", 1):
        elsewhere = -turns
    cluster.start("worker")
    frozen = cluster.start("ps")
    made, hurried = session(cluster.target()), session(cluster.target(), operation_timeout_in_ms=1000)
    for each in (made, hurried):
        each.run(result, {turns: 1})
    frozen.send_signal(signal.SIGSTOP)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        runs = [pool.submit(each.run, fetch, {turns: 1}) for each in (made, hurried) for fetch in (result, elsewhere)]
        errors = [run.exception() for run in runs]
    assert [type(error).__name__ for error in errors] == ["UnavailableError"] * 2 + ["DeadlineExceededError"] * 2
    for error, task in zip(errors, ["/job:ps/task:0", "/job:worker/task:1"] * 2, strict=True):
        assert task in error.message
    frozen.send_signal(signal.SIGCONT)
    assert made.run(result, {turns: 2}) == -2


def test_a_restarted_task_is_known_to_be_new(cluster):
    turns, result = relay()
    made = session(cluster.start_all().target())
    with concurrent.futures.ThreadPoolExecutor() as pool:
        endless = pool.submit(made.run, result, {turns: 2**62})
        until(lambda: is_busy(cluster.tasks["ps", 0]))
        cluster.tasks["ps", 0].kill()
        with pytest.raises(tf.errors.UnavailableError, match="/job:ps/task:0"):
            endless.result()
    cluster.tasks["ps", 0].wait()
    cluster.start("ps")
    with pytest.raises(tf.errors.AbortedError, match=r"/job:ps/task:0 .* has been restarted"):
        made.run(result, {turns: 1})
    assert session(cluster.target()).run(result, {turns: 1}) == -1


def test_a_timeout_and_a_close_end_the_work(cluster):
    turns, result = relay()
    made, ps = session(cluster.start_all().target()), cluster.tasks["ps", 0]
    with pytest.raises(tf.errors.DeadlineExceededError, match="/job:ps/task:0"):
        made.run(result, {turns: 2**62}, tf.RunOptions(timeout_in_ms=1000))
    until(lambda: not is_busy(ps))
    with concurrent.futures.ThreadPoolExecutor() as pool:
        endless = pool.submit(made.run, result, {turns: 2**62})
        until(lambda: is_busy(ps))
        made.close()
        assert isinstance(endless.exception(), tf.errors.CancelledError)
    until(lambda: not is_busy(ps))


# glibc then returns what is freed, so that resident memory tells what is held.
TIGHT_HEAP = {"MALLOC_MMAP_THRESHOLD_": "65536", "MALLOC_ARENA_MAX": "1"}


@pytest.mark.unsanitized("resident memory says nothing")
def test_a_failed_step_frees_what_it_held(cluster):
    index = tf.placeholder(tf.int32, [])
    with on("ps"):
        large = tf.fill([10_000_000], index)
    result = tf.gather(large, tf.gather([0, 1], index))
    made, worker = session(cluster.start_all(**TIGHT_HEAP).target()), cluster.tasks["worker", 0]
    before = resident(worker)
    for _ in range(10):
        with pytest.raises(tf.errors.InvalidArgumentError, match="/job:worker/task:0: GatherV2"):
            made.run(result, {index: 5})
    assert made.run(result, {index: 1}) == 1
    until(lambda: resident(worker) < before + 30e6)


VANISHES = """
import sys, numpy as np, headrace as tf
big = tf.constant(np.arange(20_000_000, dtype=np.int32))
turns = tf.while_loop(lambda i: big[i % 7] >= 0, lambda i: (i + 1) % 7, [0])
tf.Session(sys.argv[1]).run(turns)
"""


@pytest.mark.unsanitized("resident memory says nothing")
def test_a_vanished_client_leaves_nothing_behind(cluster):
    worker = cluster.start("worker", **TIGHT_HEAP)
    before = resident(worker)
    with subprocess.Popen([sys.executable, "-B", "-c", VANISHES, cluster.target()]) as client:
        until(lambda: resident(worker) > before + 70e6 and is_busy(worker) and is_busy(worker))
        client.kill()
    until(lambda: not is_busy(worker) and resident(worker) < before + 40e6)


def test_a_task_ends_when_it_is_told_to(cluster, built):
    cluster.start_all()
    tf.train.stop_server(cluster.target("ps"))
    subprocess.run([built / "cli/headrace", "worker", "--stop", cluster.target()], check=True)
    cluster.tasks["worker", 1].terminate()
    assert [process.wait(60) for process in cluster.tasks.values()] == [0, 0, 0]


def test_a_token(cluster, monkeypatch):
    turns, result = relay()
    cluster.start_all(HEADRACE_CLUSTER_TOKEN="secret")
    for token in ("", "secre", "secret!"):
        monkeypatch.setenv("HEADRACE_CLUSTER_TOKEN", token)
        with pytest.raises(tf.errors.UnauthenticatedError, match="HEADRACE_CLUSTER_TOKEN"):
            session(cluster.target()).run(result, {turns: 1})
    monkeypatch.setenv("HEADRACE_CLUSTER_TOKEN", "secret")
    assert session(cluster.target()).run(result, {turns: 1}) == -1


def test_mutual_tls(cluster, tmp_path, monkeypatch):
    def use(name):
        (tmp_path / name).mkdir()
        certificate(tmp_path / name, name)
        monkeypatch.setenv("HEADRACE_TLS_KEY", str(tmp_path / name / "key"))
        monkeypatch.setenv("HEADRACE_TLS_CERT", str(tmp_path / name / "cert"))

    turns, result = relay()
    use("ours")
    monkeypatch.setenv("HEADRACE_TLS_CA", str(tmp_path / "ours/cert"))
    assert session(cluster.start_all().target()).run(result, {turns: 1}) == -1
    use("stranger")
    with pytest.raises((tf.errors.DeadlineExceededError, tf.errors.UnavailableError), match="Cannot reach"):
        session(cluster.target(), operation_timeout_in_ms=500).run(result, {turns: 1})


def config(cluster, **task):
    return {"TF_CONFIG": json.dumps({"cluster": cluster, "task": task})}


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        ([], {}, "Describe the cluster"),
        ([], {"TF_CONFIG": "{"}, "JSON object"),
        ([], config({"ps": ["127.0.0.1:0"]}, type="ps", index="1"), "no such task"),
        ([], config({"ps": ["127.0.0.1:0"]}, type="ps", index=0.5), "whole number"),
        (["--cluster=ps=127.0.0.1:0,127.0.0.1:0"], {}, "Say which task"),
        (["--cluster=ps=127.0.0.1"], {}, "HOST:PORT"),
        (["--cluster=a/b=127.0.0.1:0"], {}, "name of a job"),
        (["--cluster=ps=0.0.0.0:0"], {}, "HEADRACE_CLUSTER_TOKEN"),
        (["--cluster=ps=127.0.0.1:0"], {"HEADRACE_TLS_KEY": "/dev/null"}, "not a PEM file"),
    ],
)
def test_a_task_that_cannot_start_says_why(built, arguments, variables, cause):
    command = [built / "cli/headrace", "worker", *arguments]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False, timeout=60)
    assert (done.returncode, cause in done.stderr) == (1, True), done.stderr


def test_a_task_that_is_not_the_one_expected(cluster):
    turns, result = relay()
    cluster.start("worker")
    cluster.cluster["ps"], cluster.cluster["other"] = [], cluster.cluster["ps"]
    del cluster.cluster["ps"]
    cluster.start("other")
    with pytest.raises(tf.errors.InvalidArgumentError, match="/job:other/task:0 is there instead"):
        session(cluster.target()).run(result, {turns: 1})
    with pytest.raises(tf.errors.UnavailableError, match="Is the port taken"):
        tf.train.Server(cluster.cluster, "other")


def frame(header, payload=b""):
    return len(header).to_bytes(4, "little") + header + payload


HELLO = frame(field(1, b"\x08\x01"))


def registration(part):
    return frame(field(3, b"") + field(12, b"\x08\x04" + field(2, bytes([len(part)]))), part)


@needs_peers
def test_malformed_messages_get_an_error(cluster):
    cases = [
        ([b""], "no header"),
        ([b"\xff\xff\xff\x7f"], "cut short"),
        ([frame(b"\xff")], "cannot be parsed"),
        ([frame(field(4, b""))], "greeting"),
        ([frame(field(1, b"\x08\x63"))], "not 99"),
        ([HELLO, frame(b"")], "no kind"),
        ([HELLO, frame(field(4, b""))], "not registered"),
        ([HELLO, frame(field(10, b""))], "one tensor"),
        ([HELLO, frame(field(10, b"") + field(12, b"\x08\x14"))], "no tensor has"),
        ([HELLO, frame(field(10, b"") + field(12, b"\x08\x01"), bytes(5))], "longer than"),
        ([HELLO, registration(b"\xff")], "The part is malformed"),
    ]
    script = """
import grpc, os, sys, threading
for frames, cause in eval(sys.stdin.read()):
    def send():
        yield from frames
        answered.wait()
    answered, text = threading.Event(), ""
    with grpc.insecure_channel(sys.argv[1], [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            replies = channel.stream_stream("/headrace.Task/Link")(send(), timeout=30)
            text = next(reply for reply in map(repr, replies) if cause in reply)
        except grpc.RpcError as error:
            text = error.details()
        answered.set()
    assert cause in text, (cause, text)
os._exit(0)  # grpcio's finalizers can wait for ever for a lock that one of its ended threads held
"""
    cluster.start("worker")
    command = [PEERS, "-c", script, cluster.cluster["worker"][0]]
    subprocess.run(command, input=repr(cases), text=True, env={}, check=True, timeout=300)
    assert session(cluster.target()).run(tf.constant(1) + 1) == 2


def test_a_task_listens_only_on_its_own_address(cluster):
    process = cluster.start("ps")
    sockets = {link.readlink().name for link in Path(f"/proc/{process.pid}/fd").iterdir()}
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    (address,) = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    assert address.endswith(f"0100007F:{int(cluster.target('ps').rsplit(':')[-1]):04X}")
