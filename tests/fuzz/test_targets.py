"""The fuzzer's targets, without the fuzzer."""

import os
import subprocess

import pytest

from tests.fuzz import seeds


@pytest.fixture(scope="module")
def answers(built, tmp_path_factory):
    """What a target says of each of its seeds, or of their mutants."""
    folder, replay = tmp_path_factory.mktemp("fuzz"), built / "tests/fuzz/replay"
    paths, variables = seeds.write(folder, replay), os.environ | {"HEADRACE_FUZZ_FOLDER": str(folder)}

    def of(target, *flags):
        command = [replay, *flags, target, *paths[target]]
        done = subprocess.run(command, env=variables, capture_output=True, check=False)
        assert done.returncode == 0, (folder, done.stderr[-3000:])
        return done.stdout.decode().splitlines()

    return of


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_the_seeds_get_through(answers, target):
    """One that is refused at the door would teach the fuzzer nothing. A few graphs need files, or an earlier run."""
    said = answers(target)
    refused = [answer for answer in said if answer != "ok"]
    assert len(said) > 1
    assert len(refused) <= (len(said) // 20 if target in ("graph", "worker") else 0), refused


@pytest.mark.unsanitized("./dev fuzz does this better")
@pytest.mark.parametrize("target", seeds.TARGETS)
def test_each_mutant_is_read_or_refused_with_a_reason(answers, target):
    said = answers(target, "--mutants", "0", "2000")
    assert len(said) == 2000
    assert 0 < said.count("ok") < 2000
    assert "" not in said
