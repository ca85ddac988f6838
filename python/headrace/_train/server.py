"""The tasks of a cluster, which sessions reach by their targets."""

from __future__ import annotations

import atexit
from typing import Any

from headrace import _engine
from headrace._session_options import session_options
from headrace._train.cluster import ClusterSpec
from headrace.proto.config_pb2 import ConfigProto


class Server:
    """One task. It keeps its variables, and goes on serving even if nothing refers to it, until it is stopped."""

    def __init__(
        self,
        server_or_cluster_def: Any,
        job_name: str | None = None,
        task_index: int | None = None,
        protocol: str | None = None,
        config: ConfigProto | None = None,
        start: bool = True,
    ) -> None:
        if protocol not in (None, "grpc"):
            raise ValueError(f"The only protocol is 'grpc', not {protocol!r}")
        cluster = ClusterSpec(server_or_cluster_def)
        self._tasks = {
            job: {i: cluster.task_address(job, i) for i in cluster.task_indices(job)} for job in cluster.jobs
        }
        if job_name is None and len(self._tasks) != 1:
            raise ValueError(f"job_name must be one of {sorted(self._tasks)}")
        self._job = next(iter(self._tasks)) if job_name is None else job_name
        indices = cluster.task_indices(self._job)
        if task_index is None and len(indices) != 1:
            raise ValueError(f"task_index must be one of {indices}")
        self._index = indices[0] if task_index is None else task_index
        self._address = cluster.task_address(self._job, self._index)
        self._options = session_options(config, None, None)
        self._native: _engine.Server | None = None
        if start:
            self.start()

    @staticmethod
    def create_local_server(config: ConfigProto | None = None, start: bool = True) -> Server:
        """A cluster of one, on a free port of the loopback address."""
        return Server({"localhost": ["localhost:0"]}, config=config, start=start)

    @property
    def target(self) -> str:
        """What `Session` takes."""
        return f"grpc://{self._address}" if self._native is None else self._native.target

    def start(self) -> None:
        if self._native is None:
            self._native = _engine.Server.start(self._tasks, self._job, self._index, self._options)
            atexit.register(self.stop)

    def join(self) -> None:
        """Waits until `stop` or `stop_server` is called for this task."""
        while self._native is not None and not self._native.join(0.1):  # between the waits, signals are handled
            pass

    def stop(self) -> None:
        """Fails the steps under way, and frees the port and the variables."""
        if self._native is not None:
            self._native.stop()
            atexit.unregister(self.stop)


def stop_server(target: str) -> None:
    """Ends the `join` of the task at `target`, such as "grpc://host:2222", and so usually its process."""
    _engine.tell_to_stop(target)
