"""The user's line that is declaring a node."""

import linecache
import sys
from types import FrameType

_NOT_THE_USERS = frozenset(["headrace", "contextlib", "functools"])
_LONGEST = 200


def users_line() -> bytes:
    """Such as `train.py:31: y = tf.matmul(x, w)`. The text is read now, as a file or a notebook's cell may change."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and str(frame.f_globals.get("__name__")).partition(".")[0] in _NOT_THE_USERS:
        frame = frame.f_back
    if frame is None:
        return b""
    file, number = frame.f_code.co_filename, frame.f_lineno
    text = linecache.getline(file, number or 0, frame.f_globals).strip()[:_LONGEST]
    return (f"{file}:{number}: {text}" if text else f"{file}:{number}").encode(errors="backslashreplace")
