import os
import subprocess
from pathlib import Path

import pytest

import headrace as tf
from tests.graphs import Builder


@pytest.fixture
def b():
    return Builder()


@pytest.fixture(scope="session")
def built():
    """The folder of Bazel's outputs."""
    return Path(os.environ["HEADRACE_BIN"])


@pytest.fixture(scope="session")
def engine_ops(built):
    """The names of the ops, without those that Python and the tests' plugins add."""
    listed = subprocess.run([built / "cli/headrace", "ops"], capture_output=True, text=True, check=True).stdout
    return {line.split()[0] for line in listed.splitlines()}


@pytest.fixture(params=["optimised", "plain"])
def both_paths(request, monkeypatch):
    """Runs a test on both of the engine's paths."""
    monkeypatch.setenv("HEADRACE_OPTIMIZE", "1" if request.param == "optimised" else "0")


@pytest.fixture
def session():
    """A session on a fresh default graph."""
    with tf.Graph().as_default(), tf.Session() as made:
        yield made
