"""Running commands under the real mpirun. It listens on all interfaces, so each gets a network namespace."""

import os
import subprocess
from pathlib import Path

import pytest


def with_mpi(isolated):
    """What goes before a command that needs mpirun on its PATH."""
    if "HEADRACE_MPI" not in os.environ:
        pytest.skip("needs ./dev test --peers")
    path = f"PATH={Path(os.environ['HEADRACE_MPI'], 'bin')}:{os.environ['PATH']}"
    return [*isolated, "env", path]


def finish(command, **options):
    """A job that hangs fails its test, and is ended in a way that lets it clean up."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            out, err = process.communicate(timeout=240)
        except BaseException:
            process.terminate()
            raise
    return subprocess.CompletedProcess(command, process.returncode, out, err)
