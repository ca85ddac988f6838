"""Graphs with input pipelines go to TensorFlow, and come from it. See pipelines.py."""

import pickle

import headrace
from tests.peers import pipelines
from tests.peers.asking import in_tensorflow, needs_peers


@needs_peers
def test_each_engine_runs_the_others_pipelines(tmp_path_factory):
    ours, theirs = tmp_path_factory.mktemp("ours"), tmp_path_factory.mktemp("theirs")
    written = pipelines.write(headrace, ours)
    in_tensorflow(pipelines.__file__, ours, theirs)
    read_there, written_there = pickle.loads((theirs / "answers").read_bytes())
    assert all(written.values())
    assert written_there == written
    assert read_there == written
    assert pipelines.read(headrace, theirs) == written
