"""A profile as TensorFlow's RunMetadata holds it."""

from headrace import _engine
from headrace.proto.config_pb2 import DeviceStepStats, StepStats

_LOCAL = "/job:localhost/replica:0/task:0"


def fill_step_stats(profile: _engine.Profile, stats: StepStats) -> None:
    stats.Clear()
    steps = profile.steps
    devices: dict[str, DeviceStepStats] = {}
    for place, thread, start, duration in profile.spans:
        ops, nodes, declared_at, device, shapes, calls, flops, size = steps[place]
        if device not in devices:
            devices[device] = stats.dev_stats.add(device=device if device.startswith("/job:") else _LOCAL + device)
        devices[device].thread_names[thread] = f"helper {thread}" if thread else "steps"
        devices[device].node_stats.add(
            node_name=nodes[0],
            timeline_label=f"{nodes[0]} = {ops}({shapes})",
            thread_id=thread,
            all_start_micros=start // 1000,
            op_end_rel_micros=duration // 1000,
            all_end_rel_micros=duration // 1000,
            all_start_nanos=start,
            op_end_rel_nanos=duration,
            all_end_rel_nanos=duration,
            fused_nodes=nodes[1:],
            declared_at=declared_at,
            flops=0 if thread else flops // calls,
            bytes=0 if thread else size // calls,
        )
