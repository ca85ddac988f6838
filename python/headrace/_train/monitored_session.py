"""Sessions that bring their model up, call hooks, recover from the loss of a peer, and stop in good order."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, Self, TypeVar

from headrace import _logging, errors
from headrace._files.paths import PathLike
from headrace._graph import Graph, get_default_graph
from headrace._session import Session
from headrace._train.coordinator import Coordinator
from headrace._train.run_hook import SessionRunArgs, SessionRunContext, SessionRunHook, run_with_hooks
from headrace._train.scaffold import Scaffold
from headrace._train.session_creators import ChiefSessionCreator, SessionCreator
from headrace._train.termination import TerminatedError, Watch
from headrace._train.waiting import RECOVERABLE, Wait, close_quietly
from headrace._train.writing_hooks import CheckpointSaverHook
from headrace.proto.config_pb2 import ConfigProto, RunMetadata, RunOptions

_T = TypeVar("_T")


class _Monitored:
    _recoverable: tuple[type[errors.OpError], ...] = ()

    class StepContext:
        """What `run_step_fn` gives to its function."""

        def __init__(self, session: Session, run_with_hooks_fn: Callable[..., Any]) -> None:
            self._session, self._run_with_hooks = session, run_with_hooks_fn

        @property
        def session(self) -> Session:
            """Its runs call no hooks."""
            return self._session

        def run_with_hooks(self, *args: Any, **kwargs: Any) -> Any:
            return self._run_with_hooks(*args, **kwargs)

        def request_stop(self) -> NoReturn:
            """Raises StopIteration, which ends the session's `with` block cleanly."""
            raise StopIteration("The step function asked to stop")

    def __init__(
        self,
        session_creator: SessionCreator | None = None,
        hooks: Iterable[SessionRunHook] | None = None,
        stop_grace_period_secs: float = 120,
    ) -> None:
        self._creator = session_creator or ChiefSessionCreator()
        self._hooks, self._grace_secs = list(hooks or ()), stop_grace_period_secs
        if not hasattr(self._creator, "create_session"):
            raise TypeError(f"session_creator must be a SessionCreator, not {session_creator!r}")
        if strays := [hook for hook in self._hooks if isinstance(hook, type) or not hasattr(hook, "before_run")]:
            raise TypeError(f"A hook must be an instance of SessionRunHook, not {strays[0]!r}")
        self._graph = get_default_graph()
        self._was_finalized = self._graph.finalized
        self._sess: Session | None = None  # None between a failure and the recovery
        self._coord = Coordinator()
        self._stop_requested = self._terminated = self._closed = False
        self._sigterm = Watch()
        for hook in self._hooks:
            hook.begin()
        if self._holds_sigterm():
            self._sigterm.start()
        try:
            self._recovering(lambda _: None)
        except BaseException:
            self._release(fatal=True)
            raise

    @property
    def graph(self) -> Graph | None:
        """None once it is closed."""
        return None if self._closed else self._graph if self._sess is None else self._sess.graph

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: RunOptions | None = None,
        run_metadata: RunMetadata | None = None,
    ) -> Any:
        """As `Session.run`, with the hooks."""
        return self._step(lambda _: self._run_with_hooks(fetches, feed_dict, options, run_metadata))

    def run_step_fn(self, step_fn: Callable[[StepContext], _T]) -> _T:
        """Calls `step_fn(step_context)`, whose runs count as one step: a recovery repeats them all."""
        parameters = inspect.signature(step_fn).parameters.values()
        if [each.name for each in parameters if each.default is each.empty] != ["step_context"]:
            raise ValueError(f"step_fn must take the one argument 'step_context', not {inspect.signature(step_fn)}")
        return self._step(lambda session: step_fn(self.StepContext(session, self._run_with_hooks)))

    def should_stop(self) -> bool:
        """Whether a hook, a thread of the coordinator or SIGTERM has asked to stop, or the session is closed."""
        if self._closed:
            return True
        self._heed_sigterm()
        if self._stop_requested or self._terminated:
            return True
        if self._sess is None or not self._coord.should_stop():
            return False
        try:
            self._coord.raise_requested_exception()
        except self._recoverable:
            return False  # the next run recovers
        except Exception:
            if not self._recoverable:
                raise
        return True

    def close(self) -> None:
        """Ends the hooks, waits for their threads, and raises the error of one that failed."""
        if self._closed:
            raise RuntimeError("Session is already closed.")
        try:
            if (session := self._sess) is not None:
                for hook in self._hooks:
                    hook.end(session)
        finally:
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        """OutOfRangeError and StopIteration are the end of the input, and go no further."""
        is_clean = kind is None or issubclass(kind, errors.OutOfRangeError | StopIteration)
        if not is_clean:
            self._release()
        elif not self._closed:
            self.close()
        return is_clean

    def _holds_sigterm(self) -> bool:
        return any(isinstance(hook, CheckpointSaverHook) for hook in self._hooks)

    def _step(self, work: Callable[[Session], _T]) -> _T:
        if self._closed:
            raise RuntimeError("Attempted to use a closed Session.")
        if self._terminated:
            raise TerminatedError  # for a loop that never asks whether it should stop
        result = self._recovering(work)
        self._heed_sigterm()
        return result

    def _run_with_hooks(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: RunOptions | None = None,
        run_metadata: RunMetadata | None = None,
    ) -> Any:
        if self._stop_requested or self._sess is None:
            raise RuntimeError("Run called even after should_stop requested.")
        context = SessionRunContext(SessionRunArgs(fetches, feed_dict, options), self._sess)
        results = run_with_hooks(self._hooks, context, run_metadata)
        self._stop_requested |= context.stop_requested
        return results

    def _recovering(self, work: Callable[[Session], _T]) -> _T:
        """Does the work, in new sessions if need be. When the creator's time is up, raises the last failure."""
        wait = None
        while True:
            try:
                session = self._sess or self._open()
                if self._coord.should_stop():
                    self._raise_if_a_thread_lost_a_peer()
                return work(session)
            except RECOVERABLE as error:
                if self._sigterm.received and isinstance(error, errors.UnavailableError):
                    # The peer probably had the signal a step sooner. If it held no variables, they can still be saved.
                    self._heed_sigterm()
                    self._drop()
                    raise TerminatedError from error
                if not self._recoverable:
                    raise
                self._drop()
                wait = wait or Wait("a new session", getattr(self._creator, "_max_wait_secs", 7200))
                if not wait.pause(f"{type(error).__name__}: {error}"):
                    raise

    def _raise_if_a_thread_lost_a_peer(self) -> None:
        try:
            self._coord.raise_requested_exception()
        except Exception as error:
            if isinstance(error, self._recoverable):
                raise

    def _open(self) -> Session:
        with self._graph.as_default():
            self._sess = session = self._creator.create_session()
            self._coord = Coordinator(clean_stop_exception_types=())
            try:
                for hook in self._hooks:
                    hook.after_create_session(session, self._coord)
            except BaseException:
                self._drop()
                raise
        return session

    def _heed_sigterm(self) -> None:
        """Saves at once, since the program may have much to do before `close`, and little time."""
        if not self._sigterm.received or self._terminated:
            return
        self._terminated = True
        _logging.warning("Received SIGTERM, so training stops")
        try:
            for hook in self._hooks:
                if isinstance(hook, CheckpointSaverHook) and self._sess is not None:
                    hook._save_if_behind(self._sess)
        except RECOVERABLE as error:
            _logging.warning("No last checkpoint was saved: %s", error)
            self._drop()

    def _drop(self, gently: bool = False) -> None:
        """Closes the session. If `gently`, the threads may first finish their runs, which closing cancels."""
        session, self._sess = self._sess, None
        if session is None:
            return
        self._coord.request_stop()
        try:
            if not gently:
                close_quietly(session)
            with contextlib.suppress(*self._recoverable):
                self._coord.join(stop_grace_period_secs=self._grace_secs, ignore_live_threads=True)
        finally:
            if gently:
                close_quietly(session)

    def _release(self, fatal: bool = False) -> None:
        self._closed = True
        try:
            self._drop(gently=True)
        finally:
            self._graph._finalized &= self._was_finalized
            self._sigterm.stop(fatal)


class MonitoredSession(_Monitored):
    """A session with hooks. The default graph is finalized until it closes.

    After UnavailableError or AbortedError it has `session_creator` make a new session, and repeats the run.
    """

    _recoverable = RECOVERABLE


class SingularMonitoredSession(_Monitored):
    """A chief's session with hooks, which does not recover from failures, and so can give out its plain session."""

    def __init__(
        self,
        hooks: Iterable[SessionRunHook] | None = None,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: ConfigProto | None = None,
        checkpoint_dir: PathLike | None = None,
        stop_grace_period_secs: float = 120,
        checkpoint_filename_with_path: PathLike | None = None,
    ) -> None:
        creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir, checkpoint_filename_with_path)
        super().__init__(creator, hooks, stop_grace_period_secs)

    def raw_session(self) -> Session | None:
        """Its runs call no hooks. None once it is closed."""
        return self._sess
