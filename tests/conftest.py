import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import headrace as tf
from tests.graphs import Builder
from tests.processes import without_network


def pytest_runtest_setup(item):
    if "HEADRACE_SANITIZER" in os.environ and (mark := item.get_closest_marker("unsanitized")):
        pytest.skip(f"under a sanitizer, {mark.args[0]}")


@pytest.fixture(autouse="HEADRACE_SANITIZER" in os.environ)
def no_sanitizer_report():
    """A report counts whichever process wrote it, even one that the test has killed or expects to fail."""
    folder = Path(os.environ["HEADRACE_SANITIZER_REPORTS"])
    yield
    reports = [report.rename(report.with_stem("seen")) for report in folder.glob("report.*")]
    assert not reports, "\n".join(report.read_text(errors="replace") for report in reports)


@pytest.fixture
def b():
    return Builder()


@pytest.fixture(scope="session")
def built():
    """The folder of Bazel's outputs."""
    return Path(os.environ["HEADRACE_BIN"])


@pytest.fixture
def program(built, tmp_path):
    def run(*arguments, code=0, **options):
        """Returns stdout, or stderr if it is to fail."""
        command = [built / "cli/headrace", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False, **options)
        assert done.returncode == code, done.stderr
        return (done.stderr if code else done.stdout).decode()

    return run


WITH_LOOPBACK = """
import fcntl, os, socket, struct, sys
with socket.socket() as s:
    fcntl.ioctl(s, 0x8914, struct.pack("16sH22x", b"lo", 1))  # up
os.execvp(sys.argv[1], sys.argv[1:])
"""


@pytest.fixture(scope="session")
def isolated():
    """Starts a command in a network namespace of its own, with loopback up, where it may listen on anything."""
    if not (prefix := without_network()):
        pytest.skip("needs a network namespace")
    return [*prefix, sys.executable, "-c", WITH_LOOPBACK]


@pytest.fixture(scope="session")
def engine_ops(built):
    """The names of the ops, without those that Python and the tests' plugins add."""
    listed = subprocess.run([built / "cli/headrace", "ops"], capture_output=True, text=True, check=True).stdout
    return {line.split()[0] for line in listed.splitlines()}


@pytest.fixture(params=["optimised", "plain"])
def both_paths(request, monkeypatch):
    """Runs a test on both of the engine's paths."""
    monkeypatch.setenv("HEADRACE_OPTIMIZE", "1" if request.param == "optimised" else "0")


SIMD_TARGETS = {"best": 0, "without AVX-512": (1 << 9) - 1, "without AVX2": (1 << 10) - 1}


@pytest.fixture(params=SIMD_TARGETS)
def each_simd_target(request):
    """Runs a test with the kernels of each processor that this machine can stand in for."""
    disable_targets = ctypes.CDLL("libhwy.so.1")["_ZN3hwy14DisableTargetsEl"]
    disable_targets(ctypes.c_int64(SIMD_TARGETS[request.param]))
    yield
    disable_targets(ctypes.c_int64(0))


@pytest.fixture
def plan_of(tmp_path, built):
    """Gives the plan of a graph as text, with these passes switched off and these environment variables set."""

    def plan(graph_def, fetches, without="", **variables):
        (tmp_path / "graph.pb").write_bytes(graph_def.SerializeToString())
        command = [built / "cli/headrace", "run", tmp_path / "graph.pb", "--random-feeds", "--threads", "2"]
        command += [f"--fetch={getattr(fetch, 'name', fetch)}" for fetch in fetches]
        env = {"HEADRACE_DEBUG": "2", "HEADRACE_DISABLE": without} | variables
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr

    return plan


@pytest.fixture
def steps_of(plan_of):
    """The same, as the ops of each step."""
    return lambda *args, **options: re.findall(r"^  (\S+) '", plan_of(*args, **options), re.MULTILINE)


@pytest.fixture
def graph():
    """A fresh default graph."""
    with tf.Graph().as_default() as made:
        yield made


@pytest.fixture
def session():
    """A session on a fresh default graph."""
    with tf.Graph().as_default(), tf.Session() as made:
        yield made


@pytest.fixture(params=[1, 2], ids=["one virtual GPU", "two virtual GPUs"])
def virtual_gpus(request, monkeypatch):
    """Runs a test on one virtual device, and again with its nodes dealt out over two and the CPU."""
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", str(request.param))
    monkeypatch.setenv("HEADRACE_SPREAD", str(request.param - 1))


@pytest.fixture
def two_gpus(monkeypatch):
    """A fresh default graph, whose sessions have two virtual devices."""
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "2")
    with tf.Graph().as_default():
        yield
