"""Flags belong to the process, so each program here has its own."""

import pytest

from tests.legacy.running import python

DEFINITIONS = '''"""Trains."""
import headrace as tf
tf.flags.DEFINE_integer("epochs", 3, "How many.")
tf.app.flags.DEFINE_string(flag_name="log_dir", default_value="logs", docstring="Where to.")
tf.flags.DEFINE_boolean("train", True, "")
FLAGS = tf.flags.FLAGS
def main(argv):
    print(FLAGS.flag_values_dict(), argv)
    return 5
'''


@pytest.fixture
def run(tmp_path):
    def with_ending(ending, *arguments):
        (tmp_path / "train.py").write_text(DEFINITIONS + ending)
        return python("train.py", *arguments, cwd=tmp_path)

    return with_ending


def test_app_run_passes_on_what_is_not_a_flag(run):
    done = run("tf.app.run()", "--epochs", "7", "file", "--notrain", "--other=1")
    assert done.returncode == 5
    assert done.stdout == "{'epochs': 7, 'log_dir': 'logs', 'train': False} ['train.py', 'file', '--other=1']\n"


def test_help_and_bad_values(run):
    done = run("tf.app.run()", "--help")
    assert done.returncode == 0
    assert done.stdout.startswith("Trains.\n\nflags:\ntrain.py:\n  --epochs: How many.")
    done = run("tf.app.run()", "--epochs=many")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("train.py: flag --epochs=many")


def test_reading_a_flag_parses_them(run):
    ending = """
import absl.flags, copy
class Model:
    names = sorted(FLAGS.__flags)
FLAGS.log_dir = "here"
print(FLAGS.epochs, FLAGS["epochs"].value, absl.flags.FLAGS.log_dir, Model.names, "train" in FLAGS, hasattr(FLAGS, "x"))
print(vars(FLAGS)["__flags"].keys() == set(FLAGS), copy.copy(FLAGS).epochs)
"""
    done = run(ending, "--epochs=9", "--unknown")
    assert done.stdout == "9 9 here ['epochs', 'log_dir', 'train'] True False\nTrue 9\n", done.stderr


def test_without_abseil(tmp_path):
    source = """
import sys, headrace as tf
sys.modules["absl"] = None
try:
    tf.app.run(print, ["train.py", "--rate"])
finally:
    tf.flags.FLAGS
"""
    done = python("-c", source, cwd=tmp_path)
    assert done.stdout == "['train.py', '--rate']\n"
    assert "AttributeError: tf.flags needs the package absl-py: pip install absl-py" in done.stderr
