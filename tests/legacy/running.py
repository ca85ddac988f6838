import subprocess
import sys
from pathlib import Path

import numpy as np

PROGRAMS = Path(__file__).with_name("programs")


def python(*arguments, cwd):
    command = [sys.executable, "-B", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300, check=False)


def output_of(*arguments, cwd):
    """What the runner prints, given these arguments. It must succeed."""
    done = python("-m", "headrace", *arguments, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout


def losses_in(output):
    return np.array([float(line.split()[1]) for line in output.splitlines() if line.startswith("loss ")])
