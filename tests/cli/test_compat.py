import json
import subprocess

import pytest

SOURCE = """\
import tensorflow as tf
import tensorflow.contrib.eager as tfe
from tensorflow.contrib import layers, tpu
from tensorflow.python.ops import math_ops as ops
open("ran", "w")  # tf.in_a_comment, and "tf.in_a_string"
slim, FLAGS = tf.contrib.slim, tf.app.flags.FLAGS
framework = tf.contrib.framework
tf.train.shuffle_batch([tf.nn.relu(x).anything, tf.float32.name, tf.flags.FLAGS.rate, tf.GraphKeys.ABSENT])
def build(layers):
    layers.append(ops.absent(ops.matmul))
    return framework.absent, framework.arg_scope
tf.mine = layers.absent
"""


@pytest.fixture
def compat(built, tmp_path):
    # It finds its Python and its package by itself.
    return lambda *paths: subprocess.run(
        [built / "cli/headrace", "compat", *paths], cwd=tmp_path, env={}, capture_output=True, text=True, check=False
    )


def test_it_lists_what_is_lacking_and_runs_nothing(compat, tmp_path):
    cells = [("markdown", "tf.prose"), ("code", "%time 1\nimport tensorflow as flow"), ("code", "\nflow.keras.Model()")]
    files = {
        "numpy.py": SOURCE,
        "old/two.py": '"""tf.doc\n"""\nfrom ops import *\nprint "tf.text", tf.mul(1, 2)\nif tf.pack: pass\n',
        "old/notes.ipynb": json.dumps({"cells": [{"cell_type": kind, "source": [text]} for kind, text in cells]}),
        "other.py": "import transforms as tf\ntf.rotate",
        ".venv/hidden.py": "tf.hidden",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    done = compat(".")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == [
        "numpy.py:2: tf.contrib.eager",
        "numpy.py:3: tf.contrib.tpu",
        "numpy.py:8: tf.GraphKeys.ABSENT",
        "numpy.py:8: tf.train.shuffle_batch",
        "numpy.py:10: tf.python.ops.math_ops.absent",
        "numpy.py:11: tf.contrib.framework.absent",
        "numpy.py:12: tf.contrib.layers.absent",
        "old/notes.ipynb:cell 3:2: tf.keras.Model",
        "old/two.py:4: tf.mul",
        "old/two.py:5: tf.pack",
    ]
    assert done.stderr.startswith("old/two.py:4: this is not Python 3")
    assert done.stderr.endswith("Files read: 4. Names that Headrace lacks: 10.\n")
    assert not (tmp_path / "ran").exists()


def test_a_path_that_is_not_there(compat):
    done = compat("absent")
    assert (done.returncode, done.stderr) == (1, "headrace: cannot read 'absent': No such file or directory\n")
