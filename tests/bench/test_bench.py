"""The benchmarks' workloads, harness and reports. No peer runs, and no time is judged."""

import dataclasses
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import headrace as tf
from tests.bench.workloads import BENCH, SMALL, harness, models, report


def script(name, *arguments):
    return subprocess.run([sys.executable, "-B", BENCH / name, *arguments], capture_output=True, text=True, check=False)


def test_every_workload_is_tested():
    assert [spec.partition(":")[0] for spec in SMALL] == list(models.BUILDERS)


@pytest.mark.parametrize("spec", SMALL)
def test_workload(session, spec):
    workload = models.builder(spec)(tf)
    session.run(tf.global_variables_initializer())
    answers = [session.run(workload.output, feed) for feed in workload.feeds]
    assert all(answer.shape == SMALL[spec] and np.isfinite(answer).all() for answer in answers)
    assert models.trains(spec) == (workload.train_op is not None)
    if workload.train_op is not None:
        session.run(workload.train_op, workload.feeds[0])
        assert session.run(workload.output, workload.feeds[0]) < answers[0]


@pytest.mark.parametrize(
    ("spec", "message"),
    [("resnet", "no workload 'resnet'"), ("mlp:depth=2", "takes batch=N, width=N"), ("mlp:batch=0", "not 'batch=0'")],
)
def test_a_wrong_workload_is_refused(spec, message):
    done = script("race.py", spec)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize("name", ["memory", "recompute"])
def test_a_wrong_case_is_refused(name):
    done = script(f"{name}.py", "dens")
    assert done.returncode == 2
    assert "named dens" in done.stderr


@pytest.mark.parametrize(
    "name", ["race", *re.findall(r"\./dev bench (?!kernels|install)(\w+)", (BENCH / "race.py").read_text())]
)
def test_help(name):
    assert script(f"{name}.py", "--help").stdout.startswith("usage: ./dev bench")


def test_a_worker_gives_its_answers():
    with harness.Worker("headrace", "one_op", 1) as worker:
        answers = worker.ask("warm_up")["answers"]
        expected = [models.Net(tf).normal(4) + 1] * 3
        worker.check(answers, expected)
        for wrong in (np.multiply(expected, 1.01), expected[:1]):
            with pytest.raises(harness.EngineError, match="one_op: headrace gave another answer"):
                worker.check(answers, wrong)


def test_an_engine_that_fails_is_left_out_with_its_error(capsys):
    assert harness.race("encoder:width=8", ["headrace"], threads=1, rounds=1) == ({}, {})
    assert "ZeroDivisionError" in capsys.readouterr().err


@pytest.fixture
def results():
    seconds = {
        "wins": {"headrace": 1e-5, "tensorflow": 2e-3, "onnxruntime": 4e-5},
        "loses": {"headrace": 4e-3, "tensorflow": 2e-3},
        "fails": {"tensorflow": 1.0},
    }
    versions = {"headrace": "1", "tensorflow": "2.3", "onnxruntime": "4.5"}
    return report.Results("2 cores of <A & B>", 2, 7, list(versions), versions, seconds)


def test_table(results):
    table, caption = report.markdown(results).split("\n\n")
    head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    assert head == ["workload", "Headrace", "TensorFlow", "ONNX Runtime", "ratio"]
    assert rows == [
        ["wins", "10.0", "2,000", "40.0", "4.00"],
        ["loses", "4,000", "2,000", "-", "0.50"],
        ["fails", "-", "1,000,000", "-", "-"],
    ]
    assert " ".join(caption.split()).endswith("2 cores of <A & B>. Peers: TensorFlow 2.3, ONNX Runtime 4.5.")


def test_chart(results):
    chart = ElementTree.fromstring(report.svg(results))
    _, wins, loses = chart.findall("{*}rect")
    assert float(wins.get("width")) == pytest.approx(2 * float(loses.get("width")), abs=0.3)
    assert float(loses.get("x")) + float(loses.get("width")) == pytest.approx(float(wins.get("x")))
    labels = [text.text for text in chart.findall("{*}text")]
    assert labels[-6:] == ["wins", "4.00", "ONNX Runtime", "loses", "0.50", "TensorFlow"]


def test_report_of_a_saved_run(results, tmp_path):
    saved, table, chart = (tmp_path / name for name in ("run.json", "table.md", "chart.svg"))
    saved.write_text(json.dumps(dataclasses.asdict(results)))
    assert script("report.py", saved, "--markdown", table, "--svg", chart).returncode == 0
    assert (table.read_text(), chart.read_text()) == (report.markdown(results), report.svg(results))
