"""TensorFlow's way from `RunMetadata.step_stats` to a trace."""

import json
from typing import Any

from headrace.proto.config_pb2 import StepStats

__all__ = ["Timeline"]


class Timeline:
    def __init__(self, step_stats: StepStats, graph: Any = None) -> None:  # noqa: ARG002 - TensorFlow's signature
        self._stats = step_stats

    def generate_chrome_trace_format(self, show_dataflow: bool = True, show_memory: bool = False) -> str:  # noqa: ARG002
        """JSON that Perfetto opens, with a process for each device. It shows neither dataflow nor memory."""
        events: list[dict[str, Any]] = []
        origin = min((s.all_start_nanos for device in self._stats.dev_stats for s in device.node_stats), default=0)
        for pid, device in enumerate(self._stats.dev_stats, 1):
            # Of a name that starts with a slash, Perfetto shows only the last part.
            events.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": " " + device.device}})
            for thread, name in device.thread_names.items():
                track = {"pid": pid, "tid": pid * 1000 + thread}
                events.append({"ph": "M", "name": "thread_name", "args": {"name": name}, **track})
            for step in device.node_stats:
                track = {"pid": pid, "tid": pid * 1000 + step.thread_id}
                times = {"ts": (step.all_start_nanos - origin) / 1000, "dur": step.all_end_rel_nanos / 1000}
                details = {"step": step.timeline_label, "declared at": step.declared_at}
                events.append({"ph": "X", "name": step.node_name, "args": details, **track, **times})
        return json.dumps({"traceEvents": events})
