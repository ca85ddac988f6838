"""The op table on virtual devices."""

import numpy as np
import pytest

import headrace as tf
from tests.ops.mutations import mutants
from tests.ops.running import ROWS, outcome, run_row


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_row(row, monkeypatch):
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "1")
    for inputs in ["mixed", "static", "open"]:
        run_row(row, inputs)
    monkeypatch.setenv("HEADRACE_OPTIMIZE", "0")
    run_row(row, "open")


@pytest.mark.parametrize("row", [row for row in ROWS if isinstance(row.expected, list)], ids=str)
def test_row_between_two_devices(row, monkeypatch):
    """The op is on the second. Its inputs come from the first, wherever that can make them."""
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "2")
    b, fetches, feeds = row.build("static")
    node = b.graph_def.node.pop()
    for i, value in enumerate(row.inputs):
        if value.dtype.name.startswith(("float", "int")):
            node.input[i] = b.op("Maximum", node.input[i], node.input[i], device="/gpu:0")
    node.device = "/gpu:1"
    b.graph_def.node.append(node)
    row.check(b.session(allow_soft_placement=True).run(fetches, feeds))


def test_a_damaged_row_fails_or_runs_as_on_the_cpu(monkeypatch):
    damaged = mutants(ROWS, seed=1, each=5)
    expected = [outcome(row, "static") for row in damaged]
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "1")
    for row, wanted in zip(damaged, expected, strict=True):
        assert outcome(row, "static") == wanted, row


def test_each_generated_kernel_compiles(monkeypatch, built):
    if not (built / "libheadrace_cuda.so").exists():
        pytest.skip("needs the CUDA toolkit")
    monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "1")
    monkeypatch.setenv("HEADRACE_CHECK_NVRTC", "1")
    for row in ROWS:
        run_row(row, "static")


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_each_half_converts_as_on_the_cpu(dtype, monkeypatch):
    halves = np.arange(2**16, dtype=np.uint16).view(dtype.as_numpy_dtype)
    # The ties between neighbours, and the floats on either side of them.
    ties = halves.astype(np.float32).view(np.uint32) + (2**12 if dtype == tf.float16 else 2**15)
    floats = np.concatenate([ties - 1, ties, ties + 1, np.arange(0, 2**32, 9973, np.int64).astype(np.uint32)])
    with tf.Graph().as_default():
        x, y = tf.placeholder(dtype), tf.placeholder(tf.float32)
        fetches, feeds = [tf.cast(x, tf.float32), tf.cast(y, dtype)], {x: halves, y: floats.view(np.float32)}
        expected = tf.Session().run(fetches, feeds)
        monkeypatch.setenv("HEADRACE_VIRTUAL_GPUS", "1")
        for result, wanted in zip(tf.Session().run(fetches, feeds), expected, strict=True):
            np.testing.assert_array_equal(result.astype(np.float32), wanted.astype(np.float32))
