import os
import subprocess

import pytest


@pytest.mark.parametrize(
    ("sanitizer", "op", "report"),
    [
        ("address", "Overruns", "WRITE of size 4"),
        ("address", "PassesTheRank", "AddressSanitizer: ILL"),
        ("address", "ShiftsTooFar", "shift exponent 40 is too large"),
        ("thread", "Races", "data race"),
    ],
)
def test_a_sanitizer_catches_a_kernel_that_is_wrong(b, built, tmp_path, sanitizer, op, report):
    if os.environ.get("HEADRACE_SANITIZER") != sanitizer:
        pytest.skip(f"needs ./dev test --sanitize={sanitizer}")
    b.op(op, name="y")
    command = [built / "cli/headrace", "run", b.save(tmp_path / "graph.pb"), "--fetch=y"]
    command += ["--op-library", built / "tests/planted_faults.so"]
    env = {name: value + ":log_path=stderr" for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert done.returncode != 0
    assert report in done.stderr
    assert "planted_faults.cc" in done.stderr
