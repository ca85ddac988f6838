"""Finding the cluster, and this process's place in it, from the variables that its launcher has set."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from headrace import _engine, errors
from headrace._train.cluster import ClusterSpec

# What CUDA_VISIBLE_DEVICES was, by what a resolver made of it, so that a second resolver does not divide it again.
_undivided_gpus: dict[str, str] = {}


class _Resolver:
    """The environment is read once, when it is made."""

    def __init__(self, cluster: ClusterSpec, task_type: str | None, task_id: int | None, rpc_layer: str | None) -> None:
        self._cluster, self.task_type, self.task_id, self.rpc_layer = cluster, task_type, task_id, rpc_layer

    def cluster_spec(self) -> ClusterSpec:
        return self._cluster

    def master(self, task_type: str | None = None, task_id: int | None = None, rpc_layer: str | None = None) -> str:
        """The target of a task, by default of this one."""
        job, index = task_type or self.task_type, self.task_id if task_id is None else task_id
        if job is None or index is None:
            raise ValueError("This process is no task of the cluster, so master() needs a task_type and a task_id")
        address, layer = self._cluster.task_address(job, index), rpc_layer or self.rpc_layer
        return f"{layer}://{address}" if layer else address


class TFConfigClusterResolver(_Resolver):
    """Reads the JSON in TF_CONFIG, which the arguments override. Without that variable, the cluster is empty."""

    def __init__(
        self,
        task_type: str | None = None,
        task_id: int | None = None,
        rpc_layer: str | None = None,
        environment: str | None = None,
    ) -> None:
        try:
            config = _typed(json.loads(os.environ.get("TF_CONFIG") or "{}"), dict, "the whole") or {}
            jobs, task = (_typed(config.get(key), dict, f"'{key}'") or {} for key in ("cluster", "task"))
            cluster = ClusterSpec({job: _with_integer_keys(tasks) for job, tasks in jobs.items()})
            task_type = task_type or _typed(task.get("type"), str, "the task's type")
            if task_id is None and task.get("index") is not None:
                task_id = _natural(task["index"])
            rpc_layer = rpc_layer or _typed(config.get("rpc_layer"), str, "'rpc_layer'")
            self._session_master: str | None = _typed(config.get("session_master"), str, "'session_master'")
            # An evaluator looks on from outside the cluster.
            if cluster and task_type and task_type != "evaluator" and task_id is not None:
                cluster.task_address(task_type, task_id)
        except json.JSONDecodeError as error:
            raise ValueError(f"TF_CONFIG is not valid JSON: {error}") from None
        except (TypeError, ValueError) as error:
            raise ValueError(f"TF_CONFIG is malformed: {error}") from None
        super().__init__(cluster, task_type, task_id, rpc_layer)
        self.environment = environment

    def master(self, task_type: str | None = None, task_id: int | None = None, rpc_layer: str | None = None) -> str:
        """`session_master` if TF_CONFIG has one, and "", for a local session, if there is at most one task."""
        if self._session_master is not None:
            return self._session_master
        if sum(map(self._cluster.num_tasks, self._cluster.jobs)) <= 1:
            return ""
        return super().master(task_type, task_id, rpc_layer)


def _typed(value: Any, kind: type, what: str) -> Any:
    if value is not None and not isinstance(value, kind):
        raise ValueError(f"{what} must be {'an object' if kind is dict else 'a string'}, not {value!r}")
    return value


def _with_integer_keys(tasks: Any) -> Any:
    return {_natural(index): address for index, address in tasks.items()} if isinstance(tasks, dict) else tasks


def _natural(value: object) -> int:
    if not (str(value).isascii() and str(value).isdecimal()):
        raise ValueError(f"{value!r} is not a whole number of 0 or more")
    return int(str(value))


@contextlib.contextmanager
def _as_python_errors() -> Iterator[None]:
    try:
        yield
    except errors.NotFoundError as error:
        raise RuntimeError(error.message) from None
    except errors.InvalidArgumentError as error:
        raise ValueError(error.message) from None


class _RankResolver(_Resolver):
    """Jobs take the ranks in the order of their names. A task's port is `port_base` plus its place on its host."""

    def __init__(
        self, rank: int, hosts: list[str], jobs: Mapping[str, int] | None, port_base: int, rpc_layer: str | None
    ) -> None:
        if jobs is not None and not (isinstance(jobs, Mapping) and all(isinstance(n, int) for n in jobs.values())):
            raise ValueError(f"jobs must be a dict from names to numbers of tasks, not {jobs!r}")
        with _as_python_errors():
            cluster, job, index = _engine.tasks_of_ranks(rank, hosts, None if jobs is None else dict(jobs), port_base)
        super().__init__(
            ClusterSpec({name: list(tasks.values()) for name, tasks in cluster.items()}), job, index, rpc_layer
        )

    def get_task_info(self) -> tuple[str | None, int | None]:
        return self.task_type, self.task_id


class SlurmClusterResolver(_RankResolver):
    """For the tasks of one `srun`. `jobs` gives each job's number of tasks; by default all are workers.

    `tasks_per_node` is one number, or a dict from hosts. With `auto_set_gpu`, CUDA_VISIBLE_DEVICES is narrowed to this
    task's share of its node's GPUs.
    """

    def __init__(
        self,
        jobs: Mapping[str, int] | None = None,
        port_base: int = 8888,
        gpus_per_node: int | None = None,
        gpus_per_task: int | None = None,
        tasks_per_node: int | Mapping[str, int] | None = None,
        auto_set_gpu: bool = True,
        rpc_layer: str | None = "grpc",
    ) -> None:
        with _as_python_errors():
            if isinstance(tasks_per_node, Mapping):
                rank, hosts = _engine.launched_by_slurm(None, list(tasks_per_node.items()))
            else:
                rank, hosts = _engine.launched_by_slurm(tasks_per_node, None)
        super().__init__(rank, hosts, jobs, port_base, rpc_layer)
        if auto_set_gpu:
            _take_gpus(hosts[:rank].count(hosts[rank]), hosts.count(hosts[rank]), gpus_per_node, gpus_per_task)


def _take_gpus(place: int, tasks: int, per_node: int | None, per_task: int | None) -> None:
    """Does nothing if Slurm has given each task its own GPUs, or if there are too few to go round."""
    if "SLURM_GPUS_PER_TASK" in os.environ:
        return
    listed = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(per_node or 0))))
    listed = _undivided_gpus.get(listed, listed)
    gpus = [gpu for gpu in listed.split(",") if gpu][:per_node]
    share = len(gpus) // tasks if per_task is None else per_task
    if not 0 <= share * tasks <= len(gpus):
        raise ValueError(
            f"{tasks} tasks cannot have {share} GPUs each: CUDA_VISIBLE_DEVICES and gpus_per_node give {len(gpus)}"
        )
    if share or per_task is not None:
        own = os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpus[place * share : (place + 1) * share])
        _undivided_gpus[own] = listed


class MPIClusterResolver(_RankResolver):
    """For the ranks of one `mpirun`, which tells them no addresses: `hosts` has the host of each rank.

    It may be left out if all the ranks are on one machine. `jobs` is as for Slurm.
    """

    def __init__(
        self,
        jobs: Mapping[str, int] | None = None,
        port_base: int = 8888,
        hosts: Sequence[str] | None = None,
        rpc_layer: str | None = "grpc",
    ) -> None:
        if isinstance(hosts, str):
            raise ValueError(f"hosts must be a list with one host for each rank, not {hosts!r}")
        with _as_python_errors():
            rank, found = _engine.launched_by_mpi(None if hosts is None else list(hosts))
        super().__init__(rank, found, jobs, port_base, rpc_layer)
