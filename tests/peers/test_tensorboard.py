"""Has the real TensorBoard read what a FileWriter wrote."""

import pickle
import subprocess
from pathlib import Path

import numpy as np

import headrace as tf
from tests.peers.asking import PEERS, needs_peers

pytestmark = needs_peers


def test_tensorboard_reads_summaries_and_the_graph(tmp_path):
    pictures = np.random.default_rng(0).integers(0, 256, (2, 5, 7, 3), np.uint8)
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [], "x")
        tf.summary.scalar("square", x * x)
        tf.summary.histogram("spread", x * [1.0, 2.0, -4.0])
        tf.summary.image("pictures", pictures)
        tf.summary.text("note", tf.constant("*hello*"))
        merged, session = tf.summary.merge_all(), tf.Session()
    writer = tf.summary.FileWriter(tmp_path, graph)
    for step in range(3):
        writer.add_summary(session.run(merged, {x: step}), step * 10)

    script = Path(__file__).with_name("read_in_tensorboard.py")
    found = pickle.loads(subprocess.run([PEERS, "-I", script, tmp_path], stdout=subprocess.PIPE, check=True).stdout)
    assert found["scalars"] == {"square": [(0, 0), (10, 1), (20, 4)]}
    last = found["histograms"]["spread"][2]
    assert [last[key] for key in ["min", "max", "num", "sum", "sum_squares"]] == [-8, 4, 3, -2, 84]
    limits = [limit for limit, count in zip(last["bucket_limit"], last["bucket"], strict=True) if count]
    assert all(value < limit <= value + abs(value) / 10 for value, limit in zip([-8, 2, 4], limits, strict=True))
    np.testing.assert_array_equal([found["images"][f"pictures/image/{i}"] for i in range(2)], pictures)
    assert found["texts"] == {"note": b"*hello*"}
    assert found["graph"] == {op.name: op.type for op in graph.get_operations()}
