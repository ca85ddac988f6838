"""The hook that writes traces."""

# ruff: noqa: ARG002 - every hook is given the same arguments

import os

from headrace._files.paths import PathLike
from headrace._train.event_files import FileWriterCache
from headrace._train.hooks import StepHook
from headrace._train.run_hook import SessionRunArgs, SessionRunContext, SessionRunValues
from headrace._train.timer import SecondOrStepTimer
from headrace._writing import if_writing
from headrace.proto.config_pb2 import RunMetadata, RunOptions
from headrace.timeline import Timeline


class ProfilerHook(StepHook):
    """Times a run at an interval, and writes `timeline-STEP.json`, which Perfetto opens. The first run is left out."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: PathLike = "",
        show_dataflow: bool = True,
        show_memory: bool = False,
    ) -> None:
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._folder = os.fsdecode(output_dir) or "."
        self._next_step: int | None = None
        self._is_timed = False

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        self._is_timed = self._next_step is not None and self._timer.should_trigger_for_step(self._next_step)
        options = RunOptions(trace_level=RunOptions.FULL_TRACE) if self._is_timed else None
        return SessionRunArgs(self._global_step_tensor, options=options)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = int(run_values.results) + 1
        if self._next_step is None:
            self._timer.update_last_triggered_step(step - 1)
        if self._is_timed:
            step = self._read_step(run_context.session)
            self._timer.update_last_triggered_step(step)
            self._write(step, run_values.run_metadata)
        self._next_step = step + 1

    @if_writing
    def _write(self, step: int, metadata: RunMetadata) -> None:
        FileWriterCache.get(self._folder).add_run_metadata(metadata, f"step_{step}")
        with open(os.path.join(self._folder, f"timeline-{step}.json"), "w") as file:
            file.write(Timeline(metadata.step_stats).generate_chrome_trace_format())
