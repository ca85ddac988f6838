"""What a hook is, and how the requests of hooks join a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from headrace._session import Session
from headrace._train.coordinator import Coordinator
from headrace.proto.config_pb2 import RunMetadata, RunOptions


class SessionRunArgs(NamedTuple):
    """The arguments of a run, or what a hook adds to them."""

    fetches: Any
    feed_dict: Mapping[Any, Any] | None = None
    options: RunOptions | None = None


class SessionRunValues(NamedTuple):
    """`results` has the structure of the hook's own fetches, and is None if it asked for none."""

    results: Any
    options: RunOptions
    run_metadata: RunMetadata


class SessionRunContext:
    """One run, as its hooks see it."""

    def __init__(self, original_args: SessionRunArgs, session: Session) -> None:
        self._original_args, self._session = original_args, session
        self._stop_requested = False

    @property
    def original_args(self) -> SessionRunArgs:
        return self._original_args

    @property
    def session(self) -> Session:
        """Its runs call no hooks."""
        return self._session

    @property
    def stop_requested(self) -> bool:
        return self._stop_requested

    def request_stop(self) -> None:
        """Makes this run the last one."""
        self._stop_requested = True


class SessionRunHook:
    """What a monitored session calls around its runs. Override any of the methods."""

    def begin(self) -> None:
        """Called once, before there is a session. It is the last chance to add nodes to the graph."""

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        """Called when the variables are ready, and again after each recovery."""

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        """Returns the fetches, feeds and options to add to the run, if any."""

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        """Not called if the run failed."""

    def end(self, session: Session) -> None:
        """Called before the session closes, unless an error ends it. OutOfRangeError and StopIteration are none."""


def run_with_hooks(hooks: Sequence[SessionRunHook], context: SessionRunContext, metadata: RunMetadata | None) -> Any:
    """One run serves the caller and all the hooks. Returns the caller's results."""
    fetches, given_feeds, given_options = context.original_args
    feeds, options = dict(given_feeds or {}), RunOptions()
    _merge(given_options, options)
    requested: dict[int, Any] = {}
    for place, hook in enumerate(hooks):
        if (request := hook.before_run(context)) is None:
            continue
        if not isinstance(request, SessionRunArgs):
            raise TypeError(f"{type(hook).__name__}.before_run must return a SessionRunArgs or None, not {request!r}")
        if request.fetches is not None:
            requested[place] = request.fetches
        for key, value in (request.feed_dict or {}).items():
            if key in feeds:
                other = "the caller" if key in (given_feeds or {}) else "another hook"
                raise RuntimeError(f"{key!r} is fed both by {type(hook).__name__} and by {other}")
            feeds[key] = value
        _merge(request.options, options)

    metadata = RunMetadata() if metadata is None else metadata
    results, answers = context.session.run([fetches, requested], feeds, options=options, run_metadata=metadata)
    for place, hook in enumerate(hooks):
        hook.after_run(context, SessionRunValues(answers.get(place), options, metadata))
    return results


def _merge(options: RunOptions | None, into: RunOptions) -> None:
    if options is not None:
        into.trace_level = max(into.trace_level, options.trace_level)
        into.timeout_in_ms = max(into.timeout_in_ms, options.timeout_in_ms)
        into.report_tensor_allocations_upon_oom |= options.report_tensor_allocations_upon_oom
