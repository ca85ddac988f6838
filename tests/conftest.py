import os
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


@pytest.fixture(params=["optimised", "plain"])
def both_paths(request, monkeypatch):
    """Runs a test on both of the engine's paths."""
    monkeypatch.setenv("HEADRACE_OPTIMIZE", "1" if request.param == "optimised" else "0")


@pytest.fixture
def session():
    """A session on a fresh default graph."""
    with tf.Graph().as_default(), tf.Session() as made:
        yield made
