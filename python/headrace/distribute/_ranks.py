"""Finding this process's place among the ranks."""

import json
import operator
import os
from pathlib import Path

from headrace import errors
from headrace._arrays import random
from headrace._build import node
from headrace._graph import Graph
from headrace._process import load_op_library
from headrace._session import Session
from headrace._writing import stop_writing
from headrace.proto.config_pb2 import ConfigProto

_LONGEST_TIMEOUT_MS = 2**40  # the engine counts nanoseconds

_place: tuple[int, int] | None = None  # the rank and the size


def init(timeout_in_ms: int = 15_000) -> None:
    """Joins the other ranks, if a launcher started any. Call it before building a graph. A second call does nothing.

    The timeout is how long the others may take to get here, and how soon a dead or frozen one is noticed later.
    """
    global _place  # noqa: PLW0603
    if not 0 < operator.index(timeout_in_ms) <= _LONGEST_TIMEOUT_MS:
        raise ValueError(f"timeout_in_ms must be from 1 to {_LONGEST_TIMEOUT_MS}, not {timeout_in_ms}")
    if _place is not None:
        return
    launched = _launched()
    place = _join(timeout_in_ms) if launched > 1 else (0, 1)
    if place[1] != launched:
        raise _error(
            f"The launcher started {launched} ranks, but MPI sees {place[1]}. They may be from different "
            "installations: name the launcher's own libmpi.so.40 in HEADRACE_MPI_LIBRARY."
        )
    _place = place
    random.use_seeds_of(rank())
    if rank() != 0:
        stop_writing()


def rank() -> int:
    """This process's number, from 0."""
    return _joined()[0]


def size() -> int:
    """The number of ranks."""
    return _joined()[1]


def _joined() -> tuple[int, int]:
    if _place is None:
        raise _error("Call distribute.init() first")
    return _place


def _error(message: str) -> errors.OpError:
    return errors.FailedPreconditionError(None, None, message)


def _count(variable: str) -> int:
    text = os.environ.get(variable) or "1"
    if not text.isdecimal():
        raise ValueError(f"{variable} must be a number, not {text!r}")
    return int(text)


def _launched() -> int:
    """How many ranks were started. Copies that MPI cannot join are an error, or each would silently train alone."""
    if "OMPI_COMM_WORLD_SIZE" in os.environ:
        return _count("OMPI_COMM_WORLD_SIZE")
    if (tasks := _count("SLURM_STEP_NUM_TASKS")) > 1:
        if "PMIX_RANK" not in os.environ:
            raise _error(f"Slurm started {tasks} tasks that MPI cannot join. Use `srun --mpi=pmix`, or mpirun.")
        return tasks
    if _count("PMI_SIZE") > 1:
        raise _error("The launcher is not Open MPI's, but that of MPICH or its kin. Use Open MPI's mpirun.")
    if _configured_workers() > 1:
        raise _error(
            "TF_CONFIG lists several workers, but MPI cannot join them. Start them with mpirun, or with "
            "`headrace launch` without --ps."
        )
    return 1


def _configured_workers() -> int:
    try:
        cluster = json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster", {})
        return sum(len(cluster.get(job, ())) for job in ("chief", "master", "worker"))
    except (ValueError, AttributeError, TypeError) as error:
        raise ValueError(f"TF_CONFIG does not describe a cluster: {error}") from None


def _plugin() -> Path:
    """It is beside the engine, wherever the loader found that."""
    mapped = (line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_bytes().splitlines())
    engine = next(path for path in mapped if path.removesuffix(b" (deleted)").endswith(b"/libheadrace.so"))
    return Path(os.fsdecode(engine)).with_name("libheadrace_collectives.so")


def _join(timeout_in_ms: int) -> tuple[int, int]:
    load_op_library(_plugin())
    with Graph().as_default(), Session(config=ConfigProto(device_count={"GPU": 0})) as session:
        own, all_ranks = session.run(node("JoinRanks", timeout_in_ms=timeout_in_ms, name="init").outputs)
    return int(own), int(all_ranks)
