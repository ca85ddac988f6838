"""Holding SIGTERM back until training has come to a good place to stop."""

from __future__ import annotations

import os
import signal
import threading
import weakref
from types import FrameType
from typing import Any

from headrace import errors


class TerminatedError(errors.OutOfRangeError):
    """It is the end of the input by descent, so that it ends a monitored session's `with` block cleanly."""

    def __init__(self, *_: object) -> None:
        super().__init__(None, None, "Training has stopped, because the process received SIGTERM")


class Watch:
    """Between `start` and `stop`, SIGTERM does no more than set `received`. Watches may overlap in any order.

    A second signal changes nothing, since launchers often send one to the group and one to the process.
    """

    _active: weakref.WeakSet[Watch] = weakref.WeakSet()
    _displaced: Any = signal.SIG_DFL

    def __init__(self) -> None:
        self.received = False

    def start(self) -> None:
        """Does nothing off the main thread, if the signal is ignored, or if its handler is not Python's to put back."""
        handler = signal.getsignal(signal.SIGTERM)
        if not _on_main_thread() or handler in (signal.SIG_IGN, None):
            return
        self.received = is_pending()
        Watch._active.add(self)
        if handler is not _handle:
            Watch._displaced = handler
            signal.signal(signal.SIGTERM, _handle)

    def stop(self, fatal: bool = False) -> None:
        """The last watch puts the handler back, and gives it the signal that was held back.

        The default action, which is to die, follows only if `fatal`.
        """
        if self not in Watch._active:
            return
        Watch._active.remove(self)
        if not Watch._active and _put_back() and self.received and (fatal or callable(Watch._displaced)):
            signal.raise_signal(signal.SIGTERM)


def is_pending() -> bool:
    return any(watch.received for watch in list(Watch._active))


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _put_back() -> bool:
    """A handler that the program has set in the meantime stays."""
    if not _on_main_thread() or signal.getsignal(signal.SIGTERM) is not _handle:
        return False
    signal.signal(signal.SIGTERM, Watch._displaced)
    return True


def _handle(_number: int, _frame: FrameType | None) -> None:
    watches = list(Watch._active)
    for watch in watches:
        watch.received = True
    if not watches and _put_back():  # the last one was dropped, or was stopped by another thread
        signal.raise_signal(signal.SIGTERM)


def _after_fork() -> None:
    """A child, such as a worker of a pool, has no training to finish, and its parent expects SIGTERM to end it."""
    Watch._active.clear()
    _put_back()


os.register_at_fork(after_in_child=_after_fork)
