"""Graphs with input pipelines go to TensorFlow, and come from it. See pipelines.py."""

import os
import pickle
import subprocess

import pytest

import headrace
from tests.peers import pipelines

PEERS = os.environ.get("HEADRACE_PEERS_PYTHON")


@pytest.mark.skipif(PEERS is None, reason="needs ./dev test --peers")
def test_each_engine_runs_the_others_pipelines(tmp_path_factory):
    ours, theirs = tmp_path_factory.mktemp("ours"), tmp_path_factory.mktemp("theirs")
    written = pipelines.write(headrace, ours)
    environment = os.environ | {"PYTHONPATH": "", "TF_CPP_MIN_LOG_LEVEL": "2"}
    subprocess.run([PEERS, "-B", pipelines.__file__, ours, theirs], env=environment, check=True)
    read_there, written_there = pickle.loads((theirs / "answers").read_bytes())
    assert all(written.values())
    assert written_there == written
    assert read_there == written
    assert pipelines.read(headrace, theirs) == written
