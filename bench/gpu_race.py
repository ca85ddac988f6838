"""Times workloads on the GPU, from feeds on the host to results on the host, beside PyTorch."""

from __future__ import annotations

import contextlib
import functools
import os
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from engines import ENGINES
from gpu_processes import Limited, headrace_environment
from harness import CORES, EngineError, agree

ROUNDS = 5
ROUND_SECONDS = 0.15
TOLERANCES = {"float32": 1e-3, "tf32": 2e-2}  # of the answers, by precision


@dataclass
class Timing:
    """Of one workload, by engine."""

    seconds: dict[str, float] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)


def start(engine: str, spec: str, precision: str) -> Limited:
    own = headrace_environment() if ENGINES[engine].package == "headrace" else dict(os.environ)
    # Many compile at once, and each would start a process for every core.
    environment = {"TORCHINDUCTOR_COMPILE_THREADS": "4", **own, "HEADRACE_GPU_PRECISION": precision}
    return Limited(ENGINES[engine].title, "worker.py", [engine, spec, CORES], environment)


def race(specs: Sequence[str], engines: Sequence[str], precision: str, deadline: float) -> dict[str, Timing]:
    """All start and compile at once. Then, with the machine quiet, the engines take turns on each workload.

    An engine gets no time if it fails, or answers otherwise than the first.
    """
    timings = {spec: Timing() for spec in specs}
    with contextlib.ExitStack() as stack:
        workers = {(spec, e): stack.enter_context(start(e, spec, precision)) for spec in specs for e in engines}

        def ask(limit: float, request: Sequence[object], entrant: tuple[str, str]) -> Any:
            spec, engine = entrant
            if engine not in timings[spec].errors:
                try:
                    return workers[entrant].ask_by(limit, *request)
                except EngineError as error:
                    timings[spec].errors[engine] = str(error)
            return None

        warm_by = deadline - min(2 * len(workers) * ROUNDS * ROUND_SECONDS, (deadline - time.monotonic()) / 2)
        with ThreadPoolExecutor(len(workers)) as threads:
            replies = dict(
                zip(workers, threads.map(functools.partial(ask, warm_by, ["warm_up"]), workers), strict=True)
            )

        for spec, timing in timings.items():
            warm = {engine: reply for engine in engines if (reply := replies[spec, engine])}
            for engine, reply in warm.items():
                timing.versions[engine] = reply["version"]
                first = next(iter(warm))
                if not agree(reply["answers"], warm[first]["answers"], TOLERANCES[precision]):
                    timing.errors[engine] = f"{ENGINES[engine].title} gave another answer than {ENGINES[first].title}"
            request = ["seconds_per_call", ROUND_SECONDS]
            rounds = [{engine: ask(deadline, request, (spec, engine)) for engine in warm} for _ in range(ROUNDS)]
            for engine in warm.keys() - timing.errors.keys():
                timing.seconds[engine] = statistics.median(each[engine] for each in rounds)
    return timings
