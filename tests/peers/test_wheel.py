"""The wheel, installed in a new virtual environment and used from outside the checkout.

That environment borrows the peers' packages: nothing is downloaded, and NumPy and protobuf are older than the build's.
"""

import os
import re
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.peers.asking import PEERS, needs_peers
from tests.serving.server import Server

ROOT = Path(__file__).resolve().parents[2]
pytestmark = needs_peers
BARE = {"PATH": os.defpath, "CUDA_VISIBLE_DEVICES": ""}


def output(*command, cwd="/"):
    done = subprocess.run(command, cwd=cwd, env=BARE, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def build(built, python, out):
    options = [
        "--no-build",
        "--built",
        built,
        "--nvcc",
        built / "libheadrace_cuda.so",
        "--python",
        python,
        "--out",
        out,
    ]
    command = [sys.executable, "-E", "-B", ROOT / "tools/build_wheel.py", *options]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def wheel(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    done = build(built, sys.executable, folder)
    assert done.returncode == 0, done.stderr
    (made,) = folder.iterdir()
    return made


@pytest.fixture(scope="module")
def home(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("new environment")
    venv.create(folder, symlinks=True)
    (site,), (borrowed,) = (path.glob("lib/python3.??/site-packages") for path in (folder, Path(PEERS).parents[1]))
    (site / "peers.pth").write_text(str(borrowed))
    output(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "--no-index", wheel)
    return folder


def test_what_it_holds(wheel):
    assert re.fullmatch(r"headrace-[\d.]+-cp312-cp312-manylinux_2_28_x86_64\.whl", wheel.name)
    assert wheel.stat().st_size < 60e6
    with zipfile.ZipFile(wheel) as archive:
        names = {re.sub(r"^.*\.dist-info/", "", name) for name in archive.namelist()}
    assert {"headrace/py.typed", "headrace/_engine.pyi", "headrace/proto/graph_pb2.pyi", "licenses/LICENSE"} <= names
    licensed = {name.split("/")[1] for name in names if name.startswith("licenses/")}
    assert {"libabseil", "libgrpc", "libstdcxx", "openssl", "eigen", "nanobind", "dagre"} <= licensed


def test_it_loads_only_glibc_libgcc_and_cuda_from_the_machine(home, built):
    (site,) = home.glob("lib/python3.??/site-packages")
    binaries = [site / "_headrace/bin/headrace", *site.glob("_headrace/lib/*"), *site.glob("headrace/*.so")]
    assert (site / "_headrace/lib/libheadrace_cuda.so" in binaries) == (built / "libheadrace_cuda.so").exists()
    readelf = Path(sys.prefix, "bin/readelf")
    dynamic = output(readelf, "--dynamic", *binaries)
    outside = set(re.findall(r"NEEDED.*\[(.+)\]", dynamic)) - {binary.name for binary in binaries}
    system = {"ld-linux-x86-64", "libc", "libdl", "libgcc_s", "libm", "libpthread", "libresolv", "librt"}
    assert {name.split(".")[0] for name in outside} <= system | {"libcublasLt", "libcudnn", "libnvrtc"}
    assert sys.prefix not in dynamic
    assert all("headrace" in name for name in re.findall(r"SONAME.*\[(.+)\]", dynamic))
    symbols = output(readelf, "--dyn-syms", "--wide", *binaries)
    assert not re.search(r" UNIQUE |<OS specific>", symbols)
    assert max(map(int, re.findall(r"@GLIBC_2\.(\d+)", symbols))) <= 28


def test_the_command_runs_a_model(home):
    model, image = ROOT / "examples/fashion_mnist.pb", ROOT / "examples/trousers.npy"
    said = output(home / "bin/headrace", "run", model, "--feed", f"image={image}", "--fetch", "label")
    assert said == "label  int64  [1]  [1]\n"


def test_compat_finds_its_python_off_the_path(home, tmp_path):
    (tmp_path / "old.py").write_text("import tensorflow as tf\ntf.mul(tf.add(1, 2), 3)\n")
    assert output(home / "bin/headrace", "compat", "old.py", cwd=tmp_path) == "old.py:2: tf.mul\n"


def test_python_can_exit_while_a_daemon_thread_runs(home):
    """glibc unwinds that thread through the binding, which takes one unwinder for both."""
    script = """if True:
        import threading, time, headrace as tf
        class Lingerer:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)
        session, x, running = tf.Session(), tf.reduce_sum(tf.random_normal([100000])), threading.Event()
        def work():
            while True:
                session.run(x)
                running.set()
        threading.Thread(target=work, daemon=True).start()
        running.wait()
        time.lingerer = Lingerer()
    """
    output(home / "bin/python", "-c", script)


@pytest.mark.parametrize("order", ["headrace tensorflow grpc", "grpc tensorflow headrace"])
def test_it_trains_beside_others_and_serves_the_result(home, tmp_path, order):
    script = Path(__file__).with_name("use_wheel.py")
    assert output(home / "bin/python", "-I", script, tmp_path, *order.split()) == f"used {order}\n"
    with Server(tmp_path / "line", "--model_name=line", command=[home / "bin/headrace", "serve"], env=BARE) as server:
        assert server.predict("line", instances=[[3]]) == [[pytest.approx(7, rel=1e-5)]]


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        ("nonsense", "it did not say its version"),
        ('[[3, 10], "cpython-310-x86_64-linux-gnu", ""]', "is Python 3.10, and Headrace needs >=3.11"),
        ('[[3, 13], "cpython-313t-x86_64-linux-gnu", ""]', "with the GIL"),
        ('[[3, 11], "cpython-311-x86_64-linux-gnu", "absent"]', "has no Python.h in absent"),
    ],
)
def test_an_unfit_python_is_refused(built, tmp_path, answer, error):
    (tmp_path / "python").write_text(f"#!/bin/sh\necho '{answer}'\n")
    (tmp_path / "python").chmod(0o755)
    done = build(built, tmp_path / "python", tmp_path)
    assert done.returncode == 1
    assert error in done.stderr
