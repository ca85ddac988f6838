"""A task takes nothing in a part on trust. The fuzzer's target stands in for the network."""

import os
import subprocess

import pytest

from tests.distributed.parts import constant, fetch, flow, node, target
from tests.graphs import field

INT64 = {"type": 9}
REF, HANDLE = (node(op, dtype=INT64, shape={"shape": {}}) for op in ("VariableV2", "VarHandleOp"))
ONE = constant([1.0]) + fetch(0)
FAILING = field(5, b"\x08\x03")
PARTS = {
    "no output 0 of node 5": node("Neg", 5),
    "not supported": node("Unheard"),
    "it fetches a resource": node("HashTableV2", key_dtype=INT64, value_dtype=INT64) + fetch(0),
    "it has a ref variable": REF + fetch(0),
    "handle cannot be one of its inputs": HANDLE + flow("_Loop", 0, bodies=[FAILING] * 2),
    "no client sends a _Upload": node("_Upload"),
    "result 0 has shape [1], and not [2000000]": (
        constant(True) + flow("_Branch", 0, bodies=[ONE] * 2, floats=[[2_000_000]]) + node("Neg", 1) + fetch(2)
    ),
    "nobody watches": constant(1.0) + node("_Show", 0, places={"list": {"i": [7]}}, count={"i": 1}) + target(1),
}


@pytest.mark.parametrize("cause", PARTS)
def test_a_malformed_part_is_refused(built, tmp_path, cause):
    (tmp_path / "part").write_bytes(PARTS[cause])
    command, variables = [built / "tests/fuzz/replay", "worker", "part"], {"HEADRACE_FUZZ_FOLDER": str(tmp_path)}
    assert cause in subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables, text=True)
