"""tf.train.Supervisor."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from headrace._files.paths import PathLike, write_graph
from headrace._files.saver import Saver
from headrace._graph import Graph, get_default_graph
from headrace._scopes import GraphKeys
from headrace._session import Session
from headrace._train.coordinator import Coordinator, LooperThread
from headrace._train.event_files import FileWriter
from headrace._train.global_step import get_global_step
from headrace._train.scaffold import Scaffold
from headrace._train.session_manager import SessionManager
from headrace._train.summaries import merge_all
from headrace._train.waiting import close_quietly
from headrace._variables import standard
from headrace.proto.config_pb2 import ConfigProto, RunOptions
from headrace.proto.event_pb2 import SessionLog, Summary

_DEFAULT: Any = 0


class Supervisor:
    """Starts or resumes a model, and writes its checkpoints and summaries to `logdir` from background threads.

    Each piece that is not given comes from its collection, or is built. None does without it. The graph is finalized.
    """

    USE_DEFAULT = _DEFAULT

    def __init__(
        self, graph: Graph | None = None, ready_op: Any = _DEFAULT, ready_for_local_init_op: Any = _DEFAULT,
        is_chief: bool = True, init_op: Any = _DEFAULT, init_feed_dict: Mapping[Any, Any] | None = None,
        local_init_op: Any = _DEFAULT, logdir: PathLike | None = None, summary_op: Any = _DEFAULT,
        saver: Saver | None = _DEFAULT, global_step: Any = _DEFAULT, save_summaries_secs: float = 120,
        save_model_secs: float = 600, recovery_wait_secs: float = 30, stop_grace_secs: float = 120,
        checkpoint_basename: str = "model.ckpt", session_manager: SessionManager | None = None,
        summary_writer: FileWriter | None = _DEFAULT, init_fn: Callable[[Session], object] | None = None,
        local_init_run_options: RunOptions | None = None,
    ) -> None:  # fmt: skip
        self._graph = graph or get_default_graph()
        with self._graph.as_default():
            self.ready_op = _piece(ready_op, GraphKeys.READY_OP, standard.report_uninitialized_variables)
            self.ready_for_local_init_op = _piece(ready_for_local_init_op, GraphKeys.READY_FOR_LOCAL_INIT_OP)
            local_init_op = _piece(local_init_op, GraphKeys.LOCAL_INIT_OP, Scaffold.default_local_init_op)
            self.saver = _piece(saver, GraphKeys.SAVERS, lambda: Saver() if standard.global_variables() else None)
            self.summary_op = _piece(summary_op, GraphKeys.SUMMARY_OP, merge_all)
            self.global_step = _piece(global_step, GraphKeys.GLOBAL_STEP, get_global_step)
            self.init_op = _piece(init_op, GraphKeys.INIT_OP, standard.global_variables_initializer)
        self.is_chief, self.init_feed_dict, self._init_fn = is_chief, init_feed_dict, init_fn
        self.coord, self._stop_grace_secs = Coordinator(), stop_grace_secs
        self._logdir = os.fsdecode(logdir) if logdir and is_chief else None
        self.save_summaries_secs = save_summaries_secs if is_chief else None
        self.save_model_secs = save_model_secs if is_chief else None
        self.save_path = self._logdir and os.path.join(self._logdir, checkpoint_basename)
        if summary_writer is _DEFAULT:
            summary_writer = FileWriter(self._logdir) if self._logdir else None
        self.summary_writer = summary_writer if is_chief else None
        self._has_written_graph = False
        self.session_manager = session_manager or SessionManager(
            local_init_op,
            self.ready_op,
            self.ready_for_local_init_op,
            self._graph,
            recovery_wait_secs,
            local_init_run_options,
        )
        self._graph.finalize()

    def prepare_or_wait_for_session(
        self,
        master: str = "",
        config: ConfigProto | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        start_standard_services: bool = True,
    ) -> Session:
        """The chief restores or initialises the model, and the others wait until it has."""
        self.coord.clear_stop()
        if self.summary_writer is not None:
            self.summary_writer.reopen()
        if self.is_chief:
            session = self.session_manager.prepare_session(
                master, self.init_op, self.saver, self._logdir, None, wait_for_checkpoint, max_wait_secs, config,
                self.init_feed_dict, self._init_fn,
            )  # fmt: skip
            self._write_graph()
        else:
            session = self.session_manager.wait_for_session(master, config, max_wait_secs)
        if start_standard_services:
            if self.is_chief:
                self.start_standard_services(session)
            self.start_queue_runners(session)
        return session

    @contextlib.contextmanager
    def managed_session(
        self,
        master: str = "",
        config: ConfigProto | None = None,
        start_standard_services: bool = True,
        close_summary_writer: bool = True,
    ) -> Iterator[Session]:
        """Raises at its end what the block or a thread raised. OutOfRangeError ends it as a success."""
        session = None
        try:
            session = self.prepare_or_wait_for_session(master, config, start_standard_services=start_standard_services)
            yield session
        except Exception as error:
            if session is None:
                raise
            self.request_stop(error)
        finally:
            try:
                self.stop(close_summary_writer=close_summary_writer)
            finally:
                if session is not None:
                    close_quietly(session)

    def start_standard_services(self, sess: Session) -> list[LooperThread]:
        """Starts the threads that write summaries, the steps per second, and checkpoints. Each begins at once."""
        if not self.is_chief:
            raise RuntimeError("Only the chief's supervisor writes files, so only it can start the standard services")
        if not self._logdir:
            return []
        services: list[tuple[Any, Callable[[Session], None]]] = []
        if self.summary_writer is not None:
            if self.global_step is not None:
                self.summary_writer.add_session_log(SessionLog(status=SessionLog.START), self._step(sess))
                services.append((self.save_summaries_secs, self._step_counter(sess)))
            if self.summary_op is not None:
                services.append((self.save_summaries_secs, self._save_summaries))
        if self.saver is not None:
            services.append((self.save_model_secs, self._save_model))
        return [self.loop(seconds, service, [sess]) for seconds, service in services if seconds]

    def start_queue_runners(self, sess: Session, queue_runners: Iterable[Any] | None = None) -> list[threading.Thread]:
        """Starts these, such as a SyncReplicasOptimizer's, or else those in the collection QUEUE_RUNNERS."""
        runners = self._graph.get_collection(GraphKeys.QUEUE_RUNNERS) if queue_runners is None else queue_runners
        return [t for runner in runners for t in runner.create_threads(sess, self.coord, daemon=True, start=True)]

    def loop(
        self,
        timer_interval_secs: float | None,
        target: Callable[..., object],
        args: Iterable[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> LooperThread:
        """Calls `target` at an interval, in a thread that `stop` ends."""
        return LooperThread.loop(self.coord, timer_interval_secs, target, args, kwargs)

    def stop(
        self,
        threads: Iterable[threading.Thread] | None = None,
        close_summary_writer: bool = True,
        ignore_live_threads: bool = False,
    ) -> None:
        """Ends the threads, and raises what any of them raised. It neither saves nor closes the session."""
        self.coord.request_stop()
        try:
            self.coord.join(threads, self._stop_grace_secs, ignore_live_threads)
        finally:
            if close_summary_writer and self.summary_writer is not None and self._has_written_graph:
                self.summary_writer.add_session_log(SessionLog(status=SessionLog.STOP))
                self.summary_writer.close()
                self._has_written_graph = False

    def request_stop(self, ex: BaseException | tuple[Any, ...] | None = None) -> None:
        self.coord.request_stop(ex)

    def should_stop(self) -> bool:
        return self.coord.should_stop()

    def stop_on_exception(self) -> contextlib.AbstractContextManager[None]:
        return self.coord.stop_on_exception()

    def wait_for_stop(self) -> None:
        self.coord.wait_for_stop()

    def summary_computed(self, sess: Session, summary: Summary | bytes, global_step: Any = None) -> None:
        """Writes a summary that the program has fetched, by default at the present step."""
        if self.summary_writer is None:
            raise RuntimeError("This supervisor has no summary writer: it needs a logdir, and to be the chief's")
        self.summary_writer.add_summary(summary, self._step(sess) if global_step is None else global_step)

    PrepareSession, StartStandardServices = prepare_or_wait_for_session, start_standard_services
    StartQueueRunners, Loop, Stop, RequestStop, ShouldStop = start_queue_runners, loop, stop, request_stop, should_stop
    StopOnException, WaitForStop, SummaryComputed = stop_on_exception, wait_for_stop, summary_computed

    def _step(self, session: Session) -> int | None:
        return None if self.global_step is None else int(session.run(self.global_step))

    def _write_graph(self) -> None:
        if self._has_written_graph or not (self._logdir or self.summary_writer):
            return
        graph_def = self._graph.as_graph_def(add_shapes=True)
        if self._logdir:
            write_graph(graph_def, self._logdir, "graph.pbtxt")
        if self.summary_writer is not None:
            self.summary_writer.add_graph(graph_def)
        self._has_written_graph = True

    def _save_summaries(self, session: Session) -> None:
        self.summary_computed(session, session.run(self.summary_op))

    def _save_model(self, session: Session) -> None:
        step = self._step(session)
        self.saver.save(session, self.save_path, global_step=step)
        if self.summary_writer is not None and step is not None:
            log = SessionLog(status=SessionLog.CHECKPOINT, checkpoint_path=self.save_path)
            self.summary_writer.add_session_log(log, step)

    def _step_counter(self, session: Session) -> Callable[[Session], None]:
        last_step, last_time = self._step(session) or 0, time.monotonic()

        def count(session: Session) -> None:
            nonlocal last_step, last_time
            step, now = self._step(session) or 0, time.monotonic()
            rate = Summary.Value(
                tag=f"{self.global_step.op.name}/sec", simple_value=(step - last_step) / (now - last_time)
            )
            self.summary_computed(session, Summary(value=[rate]), step)
            last_step, last_time = step, now

        return count


def _piece(given: Any, key: str, build: Callable[[], Any] = lambda: None) -> Any:
    """What was given, or else the first of its collection, or else a new one that then joins the collection."""
    if given is not _DEFAULT:
        return given
    found = get_default_graph().get_collection(key)
    return found[0] if found else Scaffold.get_or_default(key, key, build)
