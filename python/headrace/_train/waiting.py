"""Waiting for what another process does."""

import contextlib
import math
import time

from headrace import _logging, errors
from headrace._session import Session
from headrace._train import termination

# A peer cannot be reached, or has been restarted. A new session may do better.
RECOVERABLE = (errors.UnavailableError, errors.AbortedError)

_FIRST_PAUSE_SECS = 0.05
_REMINDER_SECS = 30


def close_quietly(session: Session) -> None:
    """A peer that is gone holds nothing of the session's, so it is no failure that it cannot be told."""
    with contextlib.suppress(*RECOVERABLE):
        session.close()


class Wait:
    """The pauses between tries. They double up to `longest_pause`, and end `limit` seconds from now."""

    def __init__(self, what: str, limit: float | None = None, longest_pause: float = 1) -> None:
        self._what, self._longest_pause = what, longest_pause
        self._deadline = time.monotonic() + (math.inf if limit is None else limit)
        self._pause = min(_FIRST_PAUSE_SECS, longest_pause)
        self._logged: object = None
        self._reminder = 0.0

    def pause(self, reason: object) -> bool:
        """Returns False at once if the time is up. Raises TerminatedError if a SIGTERM is being held back."""
        now = time.monotonic()
        if now >= self._deadline:
            return False
        if str(reason) != self._logged or now >= self._reminder:
            _logging.warning("Waiting for %s: %s", self._what, reason)
            self._logged, self._reminder = str(reason), now + _REMINDER_SECS
        end = min(now + self._pause, self._deadline)
        self._pause = min(2 * self._pause, self._longest_pause)
        while not termination.is_pending():
            if (left := end - time.monotonic()) <= 0:
                return True
            time.sleep(min(left, _FIRST_PAUSE_SECS))
        raise termination.TerminatedError
