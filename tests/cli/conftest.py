import functools
import subprocess

import pytest


@pytest.fixture
def program(built, tmp_path):
    def run(*arguments, code=0, **options):
        """Returns stdout, or stderr if it is to fail."""
        command = [built / "cli/headrace", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False, **options)
        assert done.returncode == code, done.stderr
        return (done.stderr if code else done.stdout).decode()

    return run


@pytest.fixture
def headrace(program):
    return functools.partial(program, "run")


@pytest.fixture
def export(program):
    return functools.partial(program, "export")
