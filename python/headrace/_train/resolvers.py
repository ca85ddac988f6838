"""Finding the cluster, and this process's place in it, from the variables that its launcher has set."""

import collections
import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from headrace._train.cluster import ClusterSpec
from headrace._train.slurm_lists import expand_counts, expand_hosts

_T = TypeVar("_T")

# The rank, the number of ranks, and the number on this machine: of Open MPI, and of MPICH and those built on it.
_MPI_VARIABLES = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"),
]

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


def _variable(name: str, parse: Callable[[str], _T], launcher: str) -> _T:
    if name not in os.environ:
        raise RuntimeError(f"{name} is not set. Start this process with {launcher}.")
    try:
        return parse(os.environ[name])
    except ValueError as error:
        raise ValueError(f"{name}={os.environ[name]!r} is malformed: {error}") from None


class _RankResolver(_Resolver):
    """Jobs take the ranks in the order of their names. A task's port is `port_base` plus its place on its host."""

    def __init__(
        self, rank: int, hosts: Sequence[str], jobs: Mapping[str, int] | None, port_base: int, rpc_layer: str | None
    ) -> None:
        jobs = {"worker": len(hosts)} if jobs is None else jobs
        if not isinstance(jobs, Mapping) or not all(isinstance(size, int) and size >= 0 for size in jobs.values()):
            raise ValueError(f"jobs must be a dict from names to numbers of tasks, not {jobs!r}")
        if sum(jobs.values()) != len(hosts):
            raise ValueError(f"The jobs {dict(jobs)} have {sum(jobs.values())} tasks, but {len(hosts)} were started")
        if not 0 < port_base <= 65536 - max(collections.Counter(hosts).values()):
            raise ValueError(f"port_base={port_base} does not give each task a port from 1 to 65535")
        tasks = [(job, index) for job in sorted(jobs) for index in range(jobs[job])]
        addresses: dict[str, list[str]] = {job: [] for job in sorted(jobs)}
        taken: collections.Counter[str] = collections.Counter()
        for (job, _), host in zip(tasks, hosts, strict=True):
            addresses[job].append(f"{host}:{port_base + taken[host]}")
            taken[host] += 1
        super().__init__(ClusterSpec(addresses), *tasks[rank], rpc_layer)

    def get_task_info(self) -> tuple[str | None, int | None]:
        return self.task_type, self.task_id


def _rank_and_size(rank_name: str, size_name: str, launcher: str) -> tuple[int, int]:
    rank, size = (_variable(name, _natural, launcher) for name in (rank_name, size_name))
    if rank >= size:
        raise ValueError(f"{rank_name}={rank} must be less than {size_name}={size}")
    return rank, size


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
        rank, size = _rank_and_size("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "srun")
        nodes = _slurm_nodes(tasks_per_node)
        if (total := sum(count for _, count in nodes)) != size:
            raise ValueError(f"The nodes have {total} tasks in all, but SLURM_STEP_NUM_TASKS={size}")
        hosts = [host for host, count in nodes for _ in range(count)]
        place = rank - hosts.index(hosts[rank])
        if "SLURM_LOCALID" in os.environ and _variable("SLURM_LOCALID", _natural, "srun") != place:
            raise ValueError(
                f"SLURM_LOCALID says that rank {rank} is not task {place} of {hosts[rank]}. "
                "Use srun --distribution=block."
            )
        super().__init__(rank, hosts, jobs, port_base, rpc_layer)
        if auto_set_gpu:
            _take_gpus(place, hosts.count(hosts[rank]), gpus_per_node, gpus_per_task)


def _slurm_nodes(tasks_per_node: int | Mapping[str, int] | None) -> list[tuple[str, int]]:
    """Each host with its number of tasks, in the order of the ranks."""
    if isinstance(tasks_per_node, Mapping):
        return list(tasks_per_node.items())
    hosts = _variable("SLURM_STEP_NODELIST", expand_hosts, "srun")
    if tasks_per_node is not None:
        return [(host, tasks_per_node) for host in hosts]
    counts = _variable("SLURM_STEP_TASKS_PER_NODE", expand_counts, "srun")
    if len(counts) != len(hosts):
        raise ValueError(f"SLURM_STEP_NODELIST has {len(hosts)} nodes, but SLURM_STEP_TASKS_PER_NODE has {len(counts)}")
    return list(zip(hosts, counts, strict=True))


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
        names = next((names for names in _MPI_VARIABLES if names[0] in os.environ), _MPI_VARIABLES[0])
        rank, size = _rank_and_size(names[0], names[1], "mpirun")
        if hosts is None:
            if size > 1 and (names[2] not in os.environ or _variable(names[2], _natural, "mpirun") != size):
                raise ValueError(f"The {size} ranks may be on several machines, so pass hosts=, with one for each rank")
            hosts = ["localhost"] * size
        if isinstance(hosts, str) or len(hosts) != size:
            raise ValueError(f"hosts must be a list with one host for each of the {size} ranks, not {hosts!r}")
        super().__init__(rank, hosts, jobs, port_base, rpc_layer)
