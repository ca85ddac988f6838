"""tf.train.MonitoredTrainingSession."""

from collections.abc import Iterable
from typing import Any

from headrace._files.paths import PathLike
from headrace._train.monitored_session import MonitoredSession
from headrace._train.run_hook import SessionRunHook
from headrace._train.scaffold import Scaffold
from headrace._train.session_creators import ChiefSessionCreator, WorkerSessionCreator
from headrace._train.writing_hooks import CheckpointSaverHook, StepCounterHook, SummarySaverHook
from headrace._writing import writes_files
from headrace.proto.config_pb2 import ConfigProto

_DEFAULT: Any = object()  # None is taken: it means never


class _TrainingSession(MonitoredSession):
    def _holds_sigterm(self) -> bool:
        """A task that saves nothing still finishes its step."""
        return True


def MonitoredTrainingSession(
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: PathLike | None = None,
    scaffold: Scaffold | None = None,
    hooks: Iterable[SessionRunHook] | None = None,
    chief_only_hooks: Iterable[SessionRunHook] | None = None,
    save_checkpoint_secs: float | None = _DEFAULT,
    save_summaries_steps: int | None = _DEFAULT,
    save_summaries_secs: float | None = _DEFAULT,
    config: ConfigProto | None = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float | None = 7200,
    save_checkpoint_steps: int | None = _DEFAULT,
    summary_dir: PathLike | None = None,
    save_graph_def: bool = True,
) -> MonitoredSession:
    """A session for a training loop. The chief restores or initialises the model, and the others wait for that.

    The chief writes a checkpoint every 600 seconds and summaries every 100 steps, unless an interval is given in either
    unit; None or 0 means never. `max_wait_secs` bounds the wait for the chief, and the tries to recover from a failure.
    """
    scaffold = scaffold or Scaffold()
    if not is_chief:
        waiter = WorkerSessionCreator(scaffold, master, config, max_wait_secs)
        return _TrainingSession(waiter, hooks, stop_grace_period_secs)

    own = list(chief_only_hooks or ())
    if writes_files():
        if summary_dir := summary_dir or checkpoint_dir:
            if count_steps := _interval(log_step_count_steps):
                own.append(StepCounterHook(count_steps, output_dir=summary_dir))
            steps, secs = _intervals(save_summaries_steps, save_summaries_secs, (100, None), "save_summaries")
            if steps or secs:
                own.append(SummarySaverHook(steps, secs, summary_dir, scaffold=scaffold))
        if checkpoint_dir:
            steps, secs = _intervals(save_checkpoint_steps, save_checkpoint_secs, (None, 600), "save_checkpoint")
            if steps or secs:
                own.append(
                    CheckpointSaverHook(checkpoint_dir, secs, steps, scaffold=scaffold, save_graph_def=save_graph_def)
                )
    creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    creator._max_wait_secs = max_wait_secs
    return _TrainingSession(creator, [*own, *(hooks or ())], stop_grace_period_secs)


def _interval(given: Any) -> Any:
    return None if given is _DEFAULT or given is None or given <= 0 else given


def _intervals(steps: Any, secs: Any, defaults: tuple[Any, Any], name: str) -> tuple[Any, Any]:
    if steps is _DEFAULT and secs is _DEFAULT:
        return defaults
    if _interval(steps) and _interval(secs):
        raise ValueError(f"Pass either {name}_steps or {name}_secs, not both")
    return _interval(steps), _interval(secs)
