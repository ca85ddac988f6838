"""Stopping a group of Python threads together."""

from __future__ import annotations

import contextlib
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from headrace import errors

_POLL_SECONDS = 0.05


class Coordinator:
    """Any thread may ask all to stop. If it gives an exception as the reason, `join` raises that."""

    def __init__(self, clean_stop_exception_types: Iterable[type[BaseException]] | None = None) -> None:
        clean = (errors.OutOfRangeError,) if clean_stop_exception_types is None else clean_stop_exception_types
        self._clean = tuple(clean)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._reason: BaseException | None = None
        self._threads: set[threading.Thread] = set()
        self._joined = False

    @property
    def joined(self) -> bool:
        return self._joined

    def request_stop(self, ex: BaseException | tuple[Any, ...] | None = None) -> None:
        """`ex` is an exception, or what `sys.exc_info()` gives. Only the first request counts.

        After `join` nobody would hear of an exception, so it is raised here.
        """
        reason = ex[1] if isinstance(ex, tuple) else ex
        if not isinstance(reason, BaseException | None):
            reason = ValueError(f"ex must be an exception or the result of sys.exc_info(), not {ex!r}")
        elif isinstance(reason, self._clean):
            reason = None
        with self._lock:
            if self._joined and reason is not None:
                raise reason
            if not self._stop.is_set():
                self._reason = reason
                self._stop.set()

    def clear_stop(self) -> None:
        with self._lock:
            self._joined, self._reason = False, None
            self._stop.clear()

    def should_stop(self) -> bool:
        return self._stop.is_set()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        return self._stop.wait(timeout)

    @contextlib.contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.request_stop(error)

    def register_thread(self, thread: threading.Thread) -> None:
        """Has `join` wait for this thread too."""
        with self._lock:
            self._threads.add(thread)

    def raise_requested_exception(self) -> None:
        if (reason := self._reason) is not None:
            raise reason

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Waits until the threads have ended, but no longer than the grace period once a stop is requested."""
        with self._lock:
            awaited = self._threads.union(threads or ())
        while any(thread.is_alive() for thread in awaited) and not self.wait_for_stop(_POLL_SECONDS):
            pass
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in filter(threading.Thread.is_alive, awaited):
            thread.join(min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX))
        with self._lock:
            self._joined = True
            self._threads.clear()
        self.raise_requested_exception()
        if late := sorted(thread.name for thread in awaited if thread.is_alive()):
            complaint = f"Coordinator stopped with threads still running: {' '.join(late)}"
            if not ignore_live_threads:
                raise RuntimeError(complaint)
            warnings.warn(complaint, stacklevel=2)


class LooperThread(threading.Thread):
    """Calls `target`, or a subclass's `run_loop`, at an interval until the coordinator stops. None means no pause."""

    def __init__(
        self,
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., object] | None = None,
        args: Iterable[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(coord, Coordinator):
            raise ValueError(f"coord must be a Coordinator, not {coord!r}")
        if target is None and (args or kwargs):
            raise ValueError("args and kwargs need a target")
        super().__init__(daemon=True)
        self._coord, self._interval = coord, timer_interval_secs or 0
        self._call = target, tuple(args or ()), dict(kwargs or {})
        coord.register_thread(self)

    @staticmethod
    def loop(
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., object],
        args: Iterable[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> LooperThread:
        """Makes such a thread, and starts it."""
        thread = LooperThread(coord, timer_interval_secs, target, args, kwargs)
        thread.start()
        return thread

    def run(self) -> None:
        with self._coord.stop_on_exception():
            self.start_loop()
            due = time.monotonic()
            while not self._coord.wait_for_stop(due - time.monotonic()):
                due += self._interval
                self.run_loop()
            self.stop_loop()

    def start_loop(self) -> None:
        """Called once, before the first turn."""

    def stop_loop(self) -> None:
        """Called once after the last turn, unless that raised."""

    def run_loop(self) -> None:
        target, args, kwargs = self._call
        if target is not None:
            target(*args, **kwargs)
