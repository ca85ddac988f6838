"""Compares every op with TensorFlow on drawn cases. See differential/__init__.py."""

import os

import pytest

from tests.peers.differential.registry import drawn_ops
from tests.peers.differential.running import Peer, difference

FIRST_SEED = int(os.environ.get("HEADRACE_DIFF_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("HEADRACE_DIFF_COUNT", "20")))


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    if (python := os.environ.get("HEADRACE_PEERS_PYTHON")) is None:
        pytest.skip("needs ./dev test --peers")
    started = Peer(python, tmp_path_factory.mktemp("differential"))
    yield started
    started.close()


@pytest.mark.parametrize("op", drawn_ops())
def test_op(op, peer):
    pairs = peer.cases(op, SEEDS)
    if differences := [found for case, theirs in pairs if (found := difference(case, theirs))]:
        shortest = sorted(differences, key=len)[:5]
        pytest.fail("\n".join([f"{len(differences)} of {len(pairs)} cases differ", *shortest]), pytrace=False)
    refusals = [f"{case}\n  {theirs}" for case, theirs in pairs if isinstance(theirs, str)]
    if len(pairs) >= 20 and len(refusals) > 0.8 * len(pairs):
        pytest.fail(f"TensorFlow refuses nearly every case, such as {refusals[0]}", pytrace=False)


@pytest.mark.xfail(reason="some families have no drawers yet")
def test_every_op_has_a_drawer(engine_ops):
    assert sorted(engine_ops - set(drawn_ops())) == []
