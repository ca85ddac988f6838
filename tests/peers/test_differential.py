"""Compares every op with TensorFlow on drawn cases. See differential/__init__.py."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.ops import rows_data
from tests.peers.asking import PEERS
from tests.peers.differential.registry import drawn_ops
from tests.peers.differential.running import Peer, difference

FIRST_SEED = int(os.environ.get("HEADRACE_DIFF_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("HEADRACE_DIFF_COUNT", "12")))

# Older files hold these, but TensorFlow 2.19.1 cannot run them.
WITHOUT_PEER = {
    "BoostedTreesBucketize": "it has no kernel",
    "MutableDenseHashTable": "its kernel wants an input that the op lacks",
    "TileGrad": "its kernel wants an attr that the op lacks",
    "TopK": "its kernel wants an attr that the op lacks",
}


@pytest.fixture(scope="module")
def answers(request, tmp_path_factory):
    """A future for each op that was selected. TensorFlow works on the next ones while we run the cases of this one."""
    if PEERS is None:
        pytest.skip("needs ./dev test --peers")
    ops = [item.callspec.params["op"] for item in request.session.items if getattr(item, "function", None) is test_op]
    peer, asker = Peer(PEERS, tmp_path_factory.mktemp("differential")), ThreadPoolExecutor(1)
    yield {op: asker.submit(peer.cases, op, SEEDS) for op in ops}
    asker.shutdown(cancel_futures=True)
    peer.close()


@pytest.mark.parametrize("op", drawn_ops())
def test_op(op, answers):
    pairs = answers.pop(op).result()
    if differences := [found for case, theirs in pairs if (found := difference(case, theirs))]:
        shortest = sorted(differences, key=len)[:5]
        pytest.fail("\n".join([f"{len(differences)} of {len(pairs)} cases differ", *shortest]), pytrace=False)
    refusals = [f"{case}\n  {theirs}" for case, theirs in pairs if isinstance(theirs, str)]
    if len(refusals) == len(pairs) >= 12:
        pytest.fail(f"TensorFlow refuses every case, such as {refusals[0]}", pytrace=False)


def test_every_op_has_a_drawer(engine_ops):
    of_pipelines = rows_data.ELSEWHERE  # programs_data.py and test_pipelines.py compare these
    assert sorted(engine_ops - of_pipelines - set(drawn_ops()) - set(WITHOUT_PEER)) == []
