"""Checkpoints, MetaGraphs, SavedModels and frozen graphs go to TensorFlow, and come from it. See exchange.py."""

import pickle

import numpy as np
import pytest

import headrace
from tests.peers import exchange
from tests.peers.asking import in_tensorflow, needs_peers

pytestmark = [
    needs_peers,
    pytest.mark.parametrize("case", exchange.CASES),
]


@pytest.fixture(scope="module")
def exchanged(tmp_path_factory):
    ours, theirs = tmp_path_factory.mktemp("ours"), tmp_path_factory.mktemp("theirs")
    written = {case: exchange.perform(headrace, "write", case, ours) for case in exchange.CASES}
    in_tensorflow(exchange.__file__, ours, theirs, TF_USE_LEGACY_KERAS="1")
    return written, pickle.loads((theirs / "answers").read_bytes()), theirs


def compare(written, read):
    for answer in (written, read):
        if isinstance(answer, str):
            pytest.fail(answer)
    assert sorted(read) == sorted(written)
    for key, value in written.items():
        if np.asarray(value).dtype == np.float32:
            np.testing.assert_allclose(read[key], value, rtol=1e-4, atol=1e-6, err_msg=key, strict=True)
        else:
            got = np.array(read[key], object) if isinstance(read[key], bytes) else read[key]
            np.testing.assert_array_equal(got, value, err_msg=key, strict=True)


def test_tensorflow_reads_ours(exchanged, case):
    written, answers, _ = exchanged
    compare(written[case], answers[case][0])


def test_we_read_tensorflows(exchanged, case):
    _, answers, folder = exchanged
    compare(answers[case][1], exchange.perform(headrace, "read", case, folder))
