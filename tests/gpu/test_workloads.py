"""Whole programs on virtual devices, against the CPU."""

import re
import subprocess
import sys

import numpy as np
import pytest

import headrace as tf
from tests.bench.workloads import BENCH, SMALL, models
from tests.gpu.helpers import session


def answers(spec):
    with tf.Graph().as_default(), session() as made:
        workload = models.builder(spec)(tf)
        made.run(tf.global_variables_initializer())
        fetches = [workload.output, workload.train_op or []]
        results = [np.ravel(made.run(fetches, feeds)[0]) for feeds in (workload.feeds * 3)[:8]]
        return np.concatenate(results), made.run(tf.trainable_variables())


@pytest.mark.usefixtures("virtual_gpus", "both_paths")
@pytest.mark.parametrize("spec", SMALL)
def test_a_workload_gives_the_answers_of_the_cpu(spec, monkeypatch):
    results, weights = answers(spec)
    monkeypatch.delenv("HEADRACE_VIRTUAL_GPUS")
    expected, expected_weights = answers(spec)
    np.testing.assert_allclose(results, expected, rtol=0, atol=1e-5 * np.abs(expected).max())
    # Adam turns a gradient that is only rounding noise into a whole step, of 1e-5.
    for actual, wanted in zip(weights, expected_weights, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=0, atol=2 * 8e-5)


RUNS = """
import sys, headrace as tf, models
for spec in sys.argv[1:]:
    with tf.Graph().as_default(), tf.Session() as session:
        workload = models.builder(spec)(tf)
        session.run(tf.global_variables_initializer())
        for turn in range(5):
            print("turn", spec, turn, file=sys.stderr, flush=True)
            session.run([workload.output, workload.train_op or []], workload.feeds[0])
        print("turn", spec, "end", file=sys.stderr, flush=True)
"""


@pytest.fixture(scope="module")
def logs():
    """What each run of each workload says of its plans and batches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEADRACE_DEBUG", "2")
        patch.setenv("HEADRACE_VIRTUAL_GPUS", "1")
        done = subprocess.run([sys.executable, "-B", "-c", RUNS, *SMALL], cwd=BENCH, capture_output=True, check=True)
    parts = [part.partition("\n") for part in re.split(r"^turn ", done.stderr.decode(), flags=re.MULTILINE)]
    return {title: text for title, _, text in parts}


@pytest.mark.parametrize("spec", SMALL)
def test_a_workload_runs_wholly_on_the_device_by_one_replay(logs, spec):
    steps = re.findall(r"^  \S+ '.*", logs[f"{spec} 0"], re.MULTILINE)
    assert [step for step in steps if " on GPU:0" in step]
    for step in steps:  # only a loop's counter is left to the host
        assert " on GPU:0" in step or all(shape == "[]" for shape in re.findall(r"\[[^]]*\]", step)), step
    assert re.fullmatch(r"headrace: GPU:0 replays \d+ commands\n", logs[f"{spec} 4"])


@pytest.mark.usefixtures("virtual_gpus")
@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float32, tf.float64, tf.int32, tf.int64])
def test_a_seed_gives_the_random_numbers_of_the_cpu(dtype, monkeypatch):
    with tf.Graph().as_default():
        drawn = [tf.random.uniform([7, 151], -3, 900, dtype, seed=1)]
        if dtype.is_floating:
            drawn += [draw([1057], dtype=dtype, seed=2) for draw in (tf.random.normal, tf.random.truncated_normal)]

        def runs():
            with session() as made:
                return [np.concatenate([np.ravel(x).astype(float) for x in made.run(drawn)]) for _ in range(4)]

        results = runs()
        monkeypatch.delenv("HEADRACE_VIRTUAL_GPUS")
        tolerance = {tf.float16: 1e-3, tf.bfloat16: 8e-3, tf.float32: 2e-6}.get(dtype, 1e-13)
        np.testing.assert_allclose(results, runs(), rtol=tolerance, atol=tolerance)


@pytest.mark.usefixtures("two_gpus")
@pytest.mark.parametrize(("precision", "bits"), [("float32", 23), ("tf32", 10), ("float16", 10), ("bfloat16", 7)])
def test_a_precision_rounds_the_operands_of_products(precision, bits, monkeypatch):
    monkeypatch.setenv("HEADRACE_GPU_PRECISION", precision)
    x = tf.placeholder(tf.float32, [2, 1])
    image = tf.nn.conv2d(tf.reshape(x, [2, 1, 1, 1]), tf.ones([1, 1, 1, 1]), [1, 1, 1, 1], "SAME")
    feed = np.float32([[1 + 2.0**-bits], [1 + 2.0 ** -(bits + 2)]])
    for result in session().run([tf.matmul(x, [[1.0]]), image], {x: feed}):
        assert result.ravel().tolist() == [1 + 2.0**-bits, 1]
