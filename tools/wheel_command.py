"""The wheel's package `_headrace`, whose folder holds the program and the libraries.

It is apart from `headrace`, so that the command does not wait for that to be imported.
"""

import os
import signal
import sys


def main() -> None:
    """The `headrace` command: this process becomes the program."""
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "bin", "headrace")
    os.execve(program, sys.argv, {**os.environ, "HEADRACE_PYTHON": sys.executable})
