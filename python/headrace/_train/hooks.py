"""The hooks that watch and steer a run. Those that write files are in writing_hooks.py."""

# ruff: noqa: ARG002 - every hook is given the same arguments

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from headrace import _logging
from headrace._graph import get_default_graph
from headrace._session import Session
from headrace._train.coordinator import Coordinator
from headrace._train.global_step import get_global_step
from headrace._train.run_hook import SessionRunArgs, SessionRunContext, SessionRunHook, SessionRunValues
from headrace._train.timer import SecondOrStepTimer
from headrace._train.waiting import Wait
from headrace._variables.variable import Variable

# A graph with this attachment has replicas that share its steps, so one run may see the global step grow by several.
STEP_MAY_LEAP = "step may leap"


class StepHook(SessionRunHook):
    """Fetches the global step with each run, which gives its value before that run.

    One more than that is the likely value after. A run of its own finds the true one, only when it matters.
    """

    def begin(self) -> None:
        if (step := get_global_step()) is None:
            raise RuntimeError(f"{type(self).__name__} needs a global step: call tf.train.get_or_create_global_step()")
        self._step_name = step.op.name
        # A ref variable that is fetched itself gives its value after the run.
        self._global_step_tensor = step._snapshot if isinstance(step, Variable) else step

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        return SessionRunArgs(self._global_step_tensor)

    def _read_step(self, session: Session) -> int:
        return int(session.run(self._global_step_tensor))

    def _step_if(self, is_due: Callable[[int], bool], session: Session, step_before: Any) -> int | None:
        """The step after a run, if something is due at it."""
        if is_due(int(step_before) + 1) and is_due(step := self._read_step(session)):
            return step
        return None


class StopAtStepHook(StepHook):
    """Stops when the global step reaches `last_step`, or has grown by `num_steps` since the first session began."""

    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if (num_steps is None) == (last_step is None):
            raise ValueError("Pass exactly one of num_steps and last_step")
        self._num_steps, self._last_step = num_steps, last_step

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        if self._last_step is None and self._num_steps is not None:
            self._last_step = self._read_step(session) + self._num_steps

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        # A replica that missed the end would wait for ever for the others.
        session = run_context.session
        before = self._last_step if STEP_MAY_LEAP in session.graph._attachments else run_values.results
        if self._step_if(self._is_last, session, before) is not None:
            run_context.request_stop()

    def _is_last(self, step: int) -> bool:
        return self._last_step is not None and step >= self._last_step


class GlobalStepWaiterHook(StepHook):
    """Holds the first run back until other clients have brought the global step to `wait_until_step`."""

    def __init__(self, wait_until_step: int) -> None:
        self._wait_until_step = wait_until_step

    def begin(self) -> None:
        super().begin()
        self._is_waiting = self._wait_until_step > 0

    def before_run(self, run_context: SessionRunContext) -> None:
        if self._is_waiting:
            wait = Wait(f"global step {self._wait_until_step}", longest_pause=0.5)
            while self._read_step(run_context.session) < self._wait_until_step:
                wait.pause("the other workers have not reached it")
            self._is_waiting = False


class LoggingTensorHook(SessionRunHook):
    """Logs values at the level INFO, every so many runs or seconds, and with `at_end` also at the end.

    `tensors` is a dict from labels to tensors or their names, or a list of them. `formatter` makes the line from a dict
    of the values.
    """

    def __init__(
        self,
        tensors: Mapping[Any, Any] | Iterable[Any],
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict[Any, Any]], str] | None = None,
    ) -> None:
        if every_n_iter is not None and every_n_iter <= 0:
            raise ValueError(f"every_n_iter must be positive, not {every_n_iter}")
        only_at_end = at_end and every_n_iter is None and every_n_secs is None
        self._timer = None if only_at_end else SecondOrStepTimer(every_n_secs, every_n_iter)
        if isinstance(tensors, Mapping):
            self._tensors = {label: tensors[label] for label in sorted(tensors, key=str)}
        else:
            self._tensors = {tensor: tensor for tensor in tensors}
        self._at_end, self._formatter = at_end, formatter

    def begin(self) -> None:
        self._fetches = {label: _element(tensor) for label, tensor in self._tensors.items()}
        self._runs = 0
        if self._timer is not None:
            self._timer.reset()

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        is_due = self._timer is not None and self._timer.should_trigger_for_step(self._runs)
        return SessionRunArgs(self._fetches) if is_due else None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if run_values.results is not None:
            self._log(run_values.results)
        self._runs += 1

    def end(self, session: Session) -> None:
        if self._at_end:
            self._log(session.run(self._fetches))

    def _log(self, values: dict[Any, Any]) -> None:
        seconds = None if self._timer is None else self._timer.update_last_triggered_step(self._runs)[0]
        with np.printoptions(suppress=True):
            if self._formatter is not None:
                _logging.info("%s", self._formatter(values))
            else:
                line = ", ".join(f"{getattr(label, 'name', label)} = {value!s}" for label, value in values.items())
                _logging.info("%s%s", line, "" if seconds is None else f" ({seconds:.3f} sec)")


def _element(tensor: Any) -> Any:
    """An operation's name stands for its first output."""
    is_bare_name = isinstance(tensor, str) and ":" not in tensor
    return get_default_graph().as_graph_element(f"{tensor}:0" if is_bare_name else tensor)


class NanLossDuringTrainingError(RuntimeError):
    def __str__(self) -> str:
        return super().__str__() or "The loss is NaN"


class NanTensorHook(SessionRunHook):
    """Raises NanLossDuringTrainingError when the loss is NaN, or without `fail_on_nan_loss` stops."""

    def __init__(self, loss_tensor: Any, fail_on_nan_loss: bool = True) -> None:
        self._loss_tensor, self._fail_on_nan_loss = loss_tensor, fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        return SessionRunArgs(self._loss_tensor)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if np.isnan(run_values.results).any():
            complaint = f"The loss '{getattr(self._loss_tensor, 'name', self._loss_tensor)}' is NaN"
            if self._fail_on_nan_loss:
                raise NanLossDuringTrainingError(complaint)
            _logging.warning("%s, so training stops", complaint)
            run_context.request_stop()


class FinalOpsHook(SessionRunHook):
    """Runs `final_ops` at the end, and keeps their results."""

    def __init__(self, final_ops: Any, final_ops_feed_dict: Mapping[Any, Any] | None = None) -> None:
        self._final_ops, self._feeds = final_ops, final_ops_feed_dict
        self._values: Any = None

    @property
    def final_ops_values(self) -> Any:
        return self._values

    def end(self, session: Session) -> None:
        if self._final_ops is not None:
            self._values = session.run(self._final_ops, self._feeds)


class FeedFnHook(SessionRunHook):
    """Feeds each run what `feed_fn` returns."""

    def __init__(self, feed_fn: Callable[[], Mapping[Any, Any]]) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        return SessionRunArgs(None, self.feed_fn())
