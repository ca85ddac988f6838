"""The GPU bundle, unpacked elsewhere and run on a virtual device, and its ways with failures. No time is judged."""

import importlib
import json
import os
import re
import subprocess
import sys
import tarfile
import time
import venv
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "bench")
    processes, race, report = (importlib.import_module(f"gpu_{name}") for name in ("processes", "race", "report"))


@pytest.fixture(scope="module")
def bundle(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("other machine")
    subprocess.run([sys.executable, "-B", ROOT / "tools/gpu_bundle.py", "--built", built, folder], check=True)
    assert (folder / "headrace-gpu.tar.gz").stat().st_size < 60 * 2**20
    with tarfile.open(folder / "headrace-gpu.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "headrace-gpu"


@pytest.fixture
def run(bundle, tmp_path):
    """Runs the bundle in a Python that has NumPy and nothing else. Gives the status, the text and the JSON."""
    venv.create(tmp_path / "python", symlinks=True)
    (next(tmp_path.glob("python/lib/*/site-packages")) / "numpy").symlink_to(Path(np.__file__).parent)

    def start(*arguments, virtual):
        env = {"PATH": os.defpath, "PYTHON": str(tmp_path / "python/bin/python"), "CUDA_VISIBLE_DEVICES": ""}
        env["HEADRACE_VIRTUAL_GPUS"] = str(virtual)
        done = subprocess.run(
            [bundle / "run", *arguments], cwd=tmp_path, env=env, capture_output=True, text=True, check=False
        )
        assert done.stdout == (tmp_path / "gpu-report.md").read_text(), done.stderr
        return done.returncode, done.stdout, json.loads((tmp_path / "gpu-report.json").read_text())

    return start


def test_the_bundle_loads_nothing_from_the_toolchain(bundle, built):
    binaries = [bundle / "bin/headrace", *bundle.rglob("*.so")]
    env = {"PATH": os.defpath, "LD_LIBRARY_PATH": str(bundle / "lib")}
    listed = subprocess.run(["ldd", *binaries], env=env, capture_output=True, text=True, check=True).stdout
    found = dict(re.findall(r"^\s+(\S+) => (.+)", listed, re.MULTILINE))
    assert found["libheadrace.so"].startswith(str(bundle))
    assert sys.prefix not in listed
    assert not [name for name, path in found.items() if path == "not found" and not name.startswith(("libcu", "libnv"))]
    assert (bundle / "lib/libheadrace_cuda.so").exists() == (built / "libheadrace_cuda.so").exists()


def test_without_a_gpu_it_says_so(run):
    status, text, found = run(virtual=0)
    assert (status, found["rows"], found["workloads"]) == (1, [], [])
    assert "No GPU: " in text


def test_on_a_virtual_device_it_goes_on_after_a_failure_and_times_nothing(run):
    specs = ["encoder:width=8", "mlp:width=8", "train_mlp:batch=2,width=4"]  # the first cannot be built
    status, text, found = run("--ops", "Softmax-|Relu-|StringJoin", *specs, virtual=1)
    assert "a virtual device, and not a GPU" in text
    assert (status, found["timings"], found["gaps"]) == (1, {}, [])
    assert {row["status"] for row in found["rows"]} == {"passed"}
    assert {row["name"].partition("-")[0] for row in found["rows"] if row["on_gpu"]} == {"Softmax", "Relu"}
    assert [(each["status"], each["on_gpu"], each["on_cpu"]) for each in found["workloads"]] == [
        ("failed", False, []), ("passed", True, []), ("passed", True, []),
    ]  # fmt: skip
    assert "ZeroDivisionError" in text


MISBEHAVING = """
import os, time
from worker import serve

class Cases:
    def case(self, kind):
        if kind == "crashes":
            os.abort()
        time.sleep(600 * (kind == "hangs"))
        return {"status": "passed", "detail": str(os.getpid()), "spoilt": kind == "spoils"}

serve(Cases)
"""


def test_a_pool_outlives_its_processes(tmp_path):
    (tmp_path / "cases.py").write_text(MISBEHAVING)

    def outcomes(kinds, seconds_per_case, seconds):
        pool = processes.Pool(tmp_path / "cases.py", {"PYTHONPATH": str(ROOT / "bench")}, 1, seconds_per_case)
        return pool.run("case", [(kind, kind) for kind in kinds], time.monotonic() + seconds)

    crashed, first, spoilt, last = outcomes(["crashes", "works", "spoils", "works"], 600, 600)
    assert (crashed.status, last.status) == ("failed", "passed")
    assert "status -6" in crashed.detail
    assert first.detail == spoilt.detail != last.detail
    assert [(each.status, "in time" in each.detail) for each in outcomes(["hangs"] * 2, 0.2, 600)] == [
        ("failed", True)
    ] * 2
    assert [each.status for each in outcomes(["hangs", "works"], 600, 0.2)] == ["skipped"] * 2


def test_a_race_times_only_the_engines_that_work(monkeypatch):
    monkeypatch.setattr(race, "ROUND_SECONDS", 0)
    (timing,) = race.race(["one_op"], [report.EAGER, "headrace"], "float32", time.monotonic() + 600).values()
    assert list(timing.seconds) == ["headrace"]
    assert "No module named 'torch'" in timing.errors[report.EAGER]


def test_the_report_judges_each_target_by_its_own_peer():
    seconds = {"headrace": 1e-3, report.EAGER: 1.5e-3, report.COMPILED: 1.1e-3}
    timings = {spec: race.Timing(seconds) for spec in ("mlp", "resnet50:batch=64", "one_op")}
    timings["encoder"] = race.Timing({"headrace": 1e-3})
    lines = report.Report("float32", timings=timings).markdown().splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| ")][1:]
    assert rows[0] == ["mlp", "1,000", "1,500", "1,100", "1.50", "1.10", "2x eager PyTorch", "missed"]
    assert [row[-1] for row in rows[1:]] == ["met", "-", "not measured"]
