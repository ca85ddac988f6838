"""Runs the same TensorFlow 1 programs in Headrace and in TensorFlow. See run_programs.py."""

import functools
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest

import headrace
from tests.peers.asking import in_tensorflow, needs_peers
from tests.peers.run_programs import programs_in, run

HERE = Path(__file__).parent
PROGRAMS = [
    pytest.param(path, program, id=f"{path.stem.removeprefix('programs_')}.{name}")
    for path in sorted(HERE.glob("programs_*.py"))
    for name, program in programs_in(path).items()
]

pytestmark = needs_peers


@functools.cache
def answers(path):
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results")
        # On the caller's thread, TensorFlow settles a race between a read and a write in the same way each time.
        settings = {"TF_USE_LEGACY_KERAS": "1", "TF_ENABLE_ONEDNN_OPTS": "0", "TF_NUM_INTEROP_THREADS": "-1"}
        in_tensorflow(HERE / "run_programs.py", path, results, **settings)
        return pickle.loads(results.read_bytes())


def compare(ours, theirs, tolerance, where="result"):
    if isinstance(theirs, dict | list | tuple):
        keys = list(theirs) if isinstance(theirs, dict) else range(len(theirs))
        assert len(ours) == len(theirs), f"{where}: {ours} != {theirs}"
        for key in keys:
            compare(ours[key], theirs[key], tolerance, f"{where}[{key!r}]")
        return
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape, where
    assert ours.dtype == theirs.dtype or theirs.dtype.kind in "SU", where
    if theirs.dtype.kind in "fc":
        largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * largest, err_msg=where)
    else:
        np.testing.assert_array_equal(ours, theirs, err_msg=where)


@pytest.mark.parametrize(("path", "program"), PROGRAMS)
def test_program(path, program):
    expected = answers(path)[program.__name__]
    if isinstance(expected, Exception):
        raise expected
    # A program that sets `tolerance` on itself says why.
    compare(run(program, headrace), expected, getattr(program, "tolerance", 1e-5))


@pytest.mark.usefixtures("virtual_gpus")
@pytest.mark.parametrize(
    ("path", "program"),
    [case for case in PROGRAMS if case.id.startswith(("training", "layers", "research", "variables"))],
)
def test_program_on_virtual_gpus(path, program):
    test_program(path, program)
