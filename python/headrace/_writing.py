"""Whether this process writes checkpoints, events and models. Of ranks that run one script, only the first does."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

_Method = TypeVar("_Method", bound=Callable[..., Any])

_stopped = threading.Event()


def writes_files() -> bool:
    return not _stopped.is_set()


def stop_writing() -> None:
    """For the rest of the process's life."""
    _stopped.set()


def if_writing(method: _Method) -> _Method:
    """In a process that writes no files, the method does nothing and returns None."""

    @functools.wraps(method)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        return method(*args, **kwargs) if writes_files() else None

    return cast(_Method, guarded)
