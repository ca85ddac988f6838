"""The hooks that write checkpoints and summaries."""

# ruff: noqa: ARG002 - every hook is given the same arguments

import os
from collections.abc import Iterable
from typing import Any

from headrace import _logging, _nest
from headrace._files.paths import PathLike, write_graph
from headrace._files.saver import Saver
from headrace._scopes import GraphKeys
from headrace._session import Session
from headrace._train.coordinator import Coordinator
from headrace._train.event_files import FileWriter, FileWriterCache
from headrace._train.hooks import StepHook
from headrace._train.run_hook import SessionRunArgs, SessionRunContext, SessionRunValues
from headrace._train.scaffold import Scaffold
from headrace._train.timer import SecondOrStepTimer
from headrace.proto.event_pb2 import SessionLog, Summary


class CheckpointSaverListener:
    """What a CheckpointSaverHook calls around its saves. Override any of the methods."""

    def begin(self) -> None:
        """Called before there is a session. It may add nodes to the graph."""

    def before_save(self, session: Session, global_step_value: int) -> None:
        """What it does to the variables is in the checkpoint."""

    def after_save(self, session: Session, global_step_value: int) -> bool | None:
        """True stops the training, if this save came after a run."""

    def end(self, session: Session, global_step_value: int) -> None:
        """Called after the last save."""


class CheckpointSaverHook(StepHook):
    """Saves when a session is made, every so many seconds or steps, after SIGTERM, and at the end.

    It uses `saver`, or the scaffold's, or the one in the collection SAVERS.
    """

    def __init__(
        self,
        checkpoint_dir: PathLike,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Saver | None = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Scaffold | None = None,
        listeners: Iterable[CheckpointSaverListener] | None = None,
        save_graph_def: bool = True,
    ) -> None:
        if saver is not None and scaffold is not None:
            raise ValueError("Pass either saver or scaffold, not both")
        self._folder = os.fsdecode(checkpoint_dir)
        self._save_path = os.path.join(self._folder, checkpoint_basename)
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._saver, self._scaffold, self._save_graph_def = saver, scaffold, save_graph_def
        self._listeners = list(listeners or ())

    def begin(self) -> None:
        super().begin()
        self._writer = FileWriterCache.get(self._folder)
        for listener in self._listeners:
            listener.begin()

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        graph_def = session.graph.as_graph_def(add_shapes=True)
        if self._save_graph_def:
            write_graph(graph_def, self._folder, "graph.pbtxt")
        self._writer.add_graph(graph_def)
        self._save(session, self._read_step(session))

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step_if(self._timer.should_trigger_for_step, run_context.session, run_values.results)
        if step is not None and self._save(run_context.session, step):
            run_context.request_stop()

    def end(self, session: Session) -> None:
        step = self._save_if_behind(session)
        for listener in self._listeners:
            listener.end(session, step)

    def _save_if_behind(self, session: Session) -> int:
        step = self._read_step(session)
        if step != self._timer.last_triggered_step():
            self._save(session, step)
        return step

    def _save(self, session: Session, step: int) -> bool:
        """Returns whether a listener wants to stop."""
        for listener in self._listeners:
            listener.before_save(session, step)
        saver = self._find_saver(session)
        prefix = saver.save(session, self._save_path, global_step=step, write_meta_graph=self._save_graph_def)
        # The interval starts now, or else saves that take longer than it would leave no time for training.
        self._timer.update_last_triggered_step(step)
        _logging.info("Saved %s", prefix)
        self._writer.add_session_log(SessionLog(status=SessionLog.CHECKPOINT, checkpoint_path=self._save_path), step)
        wishes = [listener.after_save(session, step) for listener in self._listeners]
        return any(wishes)

    def _find_saver(self, session: Session) -> Saver:
        given = self._saver if self._scaffold is None else self._scaffold.saver
        savers: list[Saver] = session.graph.get_collection(GraphKeys.SAVERS) if given is None else [given]
        if len(savers) != 1:
            raise RuntimeError(
                f"CheckpointSaverHook needs a saver or a scaffold, since the collection '{GraphKeys.SAVERS}' has "
                f"{len(savers)} items"
            )
        return savers[0]


class _SummaryHook(StepHook):
    """Writes to `writer`, or else to the shared writer of `folder`, or else nowhere."""

    def __init__(self, timer: SecondOrStepTimer, folder: PathLike | None, writer: FileWriter | None) -> None:
        self._timer, self._folder, self._given_writer = timer, folder, writer

    def begin(self) -> None:
        super().begin()
        self._summary_writer = self._given_writer
        if self._summary_writer is None and self._folder:
            self._summary_writer = FileWriterCache.get(self._folder)

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        self._timer.reset()  # a restore may have taken the step back


class SummarySaverHook(_SummaryHook):
    """Writes `summary_op`, which may be a list, or the scaffold's: in the first run, then at an interval."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: PathLike | None = None,
        summary_writer: FileWriter | None = None,
        scaffold: Scaffold | None = None,
        summary_op: Any = None,
    ) -> None:
        if (scaffold is None) == (summary_op is None):
            raise ValueError("Pass exactly one of scaffold and summary_op")
        super().__init__(SecondOrStepTimer(save_secs, save_steps), output_dir, summary_writer)
        self._scaffold, self._summary_op = scaffold, summary_op
        self._next_step = 0

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        if self._summary_writer is None:
            return None
        fetches = {"step": self._global_step_tensor}
        if self._timer.should_trigger_for_step(self._next_step):
            summaries = self._summary_op if self._scaffold is None else self._scaffold.summary_op
            fetches["summaries"] = [] if summaries is None else _nest.flatten(summaries, [])
        return SessionRunArgs(fetches)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._summary_writer is None:
            return
        step = int(run_values.results["step"]) + 1
        if "summaries" in run_values.results:
            step = self._read_step(run_context.session)
            if self._timer.last_triggered_step() is None:
                # TensorBoard then drops what an earlier session wrote for the steps that are about to be repeated.
                self._summary_writer.add_session_log(SessionLog(status=SessionLog.START), step)
            self._timer.update_last_triggered_step(step)
            for summary in run_values.results["summaries"]:
                self._summary_writer.add_summary(summary, step)
        self._next_step = step + 1

    def end(self, session: Session | None = None) -> None:
        if self._summary_writer is not None:
            self._summary_writer.flush()


class StepCounterHook(_SummaryHook):
    """Logs the global steps per second at the level INFO, and writes them as the summary "global_step/sec"."""

    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: PathLike | None = None,
        summary_writer: FileWriter | None = None,
    ) -> None:
        super().__init__(SecondOrStepTimer(every_n_secs, every_n_steps), output_dir, summary_writer)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = self._step_if(self._timer.should_trigger_for_step, run_context.session, run_values.results)
        if step is None:
            return
        seconds, steps = self._timer.update_last_triggered_step(step)
        if not seconds or steps is None:
            return
        tag, rate = f"{self._step_name}/sec", steps / seconds
        _logging.info("%s: %g", tag, rate)
        if self._summary_writer is not None:
            self._summary_writer.add_summary(Summary(value=[Summary.Value(tag=tag, simple_value=rate)]), step)
