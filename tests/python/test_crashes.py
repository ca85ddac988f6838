"""Saves that are cut short for real. tests/core/checkpoint_test.cc injects a fault at each step."""

import os
import resource
import subprocess
import sys
import time

import numpy as np
import pytest

import headrace as tf

SAVER = """
import sys
import headrace as tf

prefix, numbered = sys.argv[1], sys.argv[2] == "True"
step, big = tf.Variable(0, name="step"), tf.Variable(tf.zeros([1 << 20], tf.int32), name="big")
advance = tf.assign(big, tf.fill(big.shape, tf.assign_add(step, 1)))
saver, session = tf.train.Saver(max_to_keep=1), tf.Session()
session.run(tf.global_variables_initializer())
while True:
    session.run(advance.op)
    saver.save(session, prefix, step if numbered else None)
    print(flush=True)
"""


@pytest.mark.parametrize("numbered", [False, True])
def test_kill_9(session, tmp_path, numbered):
    for delay in (0.001, 0.004, 0.011):  # to land at different points; any must do
        command = [sys.executable, "-c", SAVER, tmp_path / "m", str(numbered)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            assert child.stdout.readline() + child.stdout.readline() == b"\n\n"
            time.sleep(delay)
            child.kill()
        prefix = tf.train.latest_checkpoint(tmp_path)
        with tf.Session(graph=tf.Graph()) as loaded:
            tf.train.import_meta_graph(prefix + ".meta").restore(loaded, prefix)
            step, big = loaded.run(["step:0", "big:0"])
        assert step >= 2
        assert np.all(big == step)

    session.run(tf.Variable(0).initializer)
    tf.train.Saver().save(session, tmp_path / "next")
    endings = (".index", ".data-00000-of-00001", ".data-00000-of-00002", ".meta", "checkpoint")
    assert all(name.endswith(endings) for name in os.listdir(tmp_path))
    assert len(list(tmp_path.glob("*.data-*"))) == len(list(tmp_path.glob("*.index")))


@pytest.mark.parametrize("limit", [0, 100, 50_000])
def test_a_write_limit(session, tmp_path, limit):
    w = tf.Variable(tf.zeros([20_000]), name="w")
    saver = tf.train.Saver(max_to_keep=1)
    session.run(w.initializer)
    saver.save(session, tmp_path / "m", 1)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    session.run(w.assign(w + 1))

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
    try:
        for step in (1, 2):
            with pytest.raises(tf.errors.ResourceExhaustedError, match=f"Cannot write.*m-{step}"):
                saver.save(session, tmp_path / "m", step)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before

    saver.save(session, tmp_path / "m", 3)
    assert [path.name for path in tmp_path.glob("*.index")] == ["m-3.index"]
