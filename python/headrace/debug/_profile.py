"""Timing the steps of a run."""

from collections.abc import Mapping
from typing import Any

from headrace import _engine, _nest
from headrace._session import Session
from headrace.debug._stepping import checked_session


class Profile:
    """What `profile` gives. Printing it prints its table."""

    def __init__(self) -> None:
        self._native = _engine.Profile()

    def table(self, rows: int = 20) -> str:
        """The costliest steps, with their GFLOP/s and GB/s, their shapes and their lines."""
        return self._native.table(rows)

    def trace(self) -> str:
        """JSON in the Trace Event format, which Perfetto opens."""
        return self._native.trace()

    def __str__(self) -> str:
        return self.table()


def profile(session: Session, fetches: Any, feed_dict: Mapping[Any, Any] | None = None, runs: int = 1) -> Profile:
    """Runs the fetches so many times, with all their effects, and times each step. A first run is slower."""
    if runs < 1:
        raise ValueError(f"runs must be 1 or more, not {runs}")
    feeds, result = feed_dict or {}, Profile()
    call = checked_session(session)._prepare(_nest.flatten(fetches, []), list(feeds))
    for _ in range(runs):
        call.run(feeds.values(), 0, profile=result._native)
    return result
