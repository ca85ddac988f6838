"""The namespaces that are imported at their first use."""

import ast
import subprocess
import sys
from pathlib import Path

import headrace as tf
from headrace._namespaces import NAMES

# Each namespace is the first to be used in one child, so none leans on another having been imported.
EACH_ALONE = """
import os, sys
import headrace as tf
from headrace._namespaces import NAMES

print(*(name for name in NAMES if f"headrace.{name}" in sys.modules))
assert set(NAMES) <= set(dir(tf))
for name in NAMES:
    if os.fork() == 0:
        assert getattr(tf, name) is sys.modules[f"headrace.{name}"]
        os._exit(0)
    assert os.wait()[1] == 0, name
"""


def test_none_is_imported_until_it_is_used():
    done = subprocess.run([sys.executable, "-c", EACH_ALONE], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "\n"), done.stderr


def test_type_checkers_see_the_same_names():
    (guarded,) = (node for node in ast.parse(Path(tf.__file__).read_text()).body if isinstance(node, ast.If))
    assert tuple(alias.name for alias in guarded.body[0].names) == NAMES


def test_a_star_import_brings_them():
    names = {}
    exec("from headrace import *", names)
    assert names["train"] is tf.train
    assert not {"contrib", "math", "io"} & names.keys()
