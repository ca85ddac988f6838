"""Describing a cluster, and dealing variables out to its parameter servers."""

from __future__ import annotations

import dataclasses
import itertools
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from headrace._devices import DeviceSpec

Tasks = Sequence[str] | Mapping[int, str]

# The ops that hold the state which workers share.
_PS_OPS = frozenset({
    "AutoReloadVariable", "MutableDenseHashTable", "MutableDenseHashTableV2", "MutableHashTable",
    "MutableHashTableOfTensors", "MutableHashTableOfTensorsV2", "MutableHashTableV2", "ResourceConditionalAccumulator",
    "VarHandleOp", "Variable", "VariableV2",
})  # fmt: skip


class ClusterSpec:
    """The tasks of each job, by their "host:port". A job is a list, or a dict from task indices if it has gaps."""

    def __init__(self, cluster: Mapping[str, Tasks] | ClusterSpec) -> None:
        jobs = cluster.as_dict() if isinstance(cluster, ClusterSpec) else cluster
        if not isinstance(jobs, Mapping):
            raise TypeError(f"A cluster is a dict from job names to lists of addresses, or a ClusterSpec, not {jobs!r}")
        self._jobs = {job: _by_index(job, tasks) for job, tasks in jobs.items()}

    @property
    def jobs(self) -> list[str]:
        return list(self._jobs)

    def num_tasks(self, job_name: str) -> int:
        return len(self._tasks(job_name))

    def task_indices(self, job_name: str) -> list[int]:
        return list(self._tasks(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        tasks = self._tasks(job_name)
        if task_index not in tasks:
            raise ValueError(f"No task with index {task_index!r} in job {job_name!r}, which has {list(tasks)}")
        return tasks[task_index]

    def job_tasks(self, job_name: str) -> list[str | None]:
        """The addresses by index, with None in the gaps."""
        tasks = self._tasks(job_name)
        return [tasks.get(index) for index in range(max(tasks, default=-1) + 1)]

    def as_dict(self) -> dict[str, Tasks]:
        """A job that has gaps, or no tasks, is a dict."""
        return {
            job: list(tasks.values()) if max(tasks, default=0) == len(tasks) - 1 else dict(tasks)
            for job, tasks in self._jobs.items()
        }

    def _tasks(self, job_name: str) -> dict[int, str]:
        if job_name not in self._jobs:
            raise ValueError(f"No such job in cluster: {job_name!r}. Its jobs are {self.jobs}.")
        return self._jobs[job_name]

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def __eq__(self, other: object) -> bool:
        return self._jobs == (other._jobs if isinstance(other, ClusterSpec) else other)

    def __hash__(self) -> int:
        return hash(frozenset(self._jobs))

    def __repr__(self) -> str:
        return f"ClusterSpec({dict(sorted(self.as_dict().items()))})"


def _by_index(job: object, tasks: object) -> dict[int, str]:
    """In the order of the indices."""
    if not isinstance(job, str):
        raise TypeError(f"A job's name is a string, not {job!r}")
    if not isinstance(tasks, list | tuple | Mapping):
        raise TypeError(f"The tasks of job {job!r} must be a list of addresses or a dict from indices, not {tasks!r}")
    found = {}
    for index, address in tasks.items() if isinstance(tasks, Mapping) else enumerate(tasks):
        if not isinstance(index, numbers.Integral):
            raise TypeError(f"The task indices of job {job!r} must be integers, not {index!r}")
        if int(index) < 0:
            raise ValueError(f"The task indices of job {job!r} cannot be negative, as {index} is")
        if not isinstance(address, str | bytes):
            raise TypeError(f"The address of task {index} of job {job!r} must be a string, not {address!r}")
        found[int(index)] = address if isinstance(address, str) else address.decode()
    return dict(sorted(found.items()))


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str | None = "/job:ps",
    worker_device: str | None = "/job:worker",
    merge_devices: bool = True,
    cluster: Mapping[str, Tasks] | ClusterSpec | None = None,
    ps_ops: Iterable[str] | None = None,
    ps_strategy: Callable[[Any], int] | None = None,
) -> Callable[[Any], str] | None:
    """A function for `tf.device` that puts variables on the parameter servers in turn, and the rest on the worker.

    `cluster` overrides `ps_tasks`. Without parameter servers the result is None. `ps_strategy` takes an operation and
    gives its task's index. What an inner scope asks for is kept, and with `merge_devices` it is completed.
    """
    ps, worker = DeviceSpec.from_string(ps_device or ""), DeviceSpec.from_string(worker_device or "")
    if cluster is not None:
        spec = ClusterSpec(cluster)
        indices = spec.task_indices(ps.job) if ps.job is not None and ps.job in spec.jobs else []
    elif ps_tasks < 0:
        raise ValueError(f"ps_tasks cannot be negative, as {ps_tasks} is")
    else:
        indices = list(range(ps_tasks))
    if not indices:
        return None
    if ps_strategy is not None and not callable(ps_strategy):
        raise TypeError(f"ps_strategy must be callable, but is {ps_strategy!r}")
    shared, turns = _PS_OPS if ps_ops is None else frozenset(ps_ops), itertools.cycle(indices)

    def choose(op: Any) -> str:
        if op.device and not merge_devices:
            return str(op.device)
        asked, home = DeviceSpec.from_string(op.device or ""), worker
        if ps_device and (op.type if hasattr(op, "type") else op.op) in shared:  # a NodeDef will do too
            home = ps
            if ps.job and asked.job in (None, ps.job):
                home = dataclasses.replace(ps, task=next(turns) if ps_strategy is None else int(ps_strategy(op)))
        return home.make_merged_spec(asked).to_string()

    return choose
