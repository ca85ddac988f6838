"""One engine on one workload, in a process of its own. harness.Worker is the other side.

usage: worker.py ENGINE WORKLOAD_OR_FILE THREADS

Each line of input is a request in JSON, the name of a method of `Subject` and its arguments, and gets one in reply.
"""

from __future__ import annotations

import importlib
import itertools
import json
import os
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from engines import ENGINES


def peak_bytes() -> int:
    """Unlike getrusage's figure, this does not start at the parent's peak."""
    return int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024


def sample(answer: Any) -> list[float]:
    return [float(value) for value in np.ravel(answer)[:64]]


class Subject:
    def __init__(self, engine: str, source: str, threads: int) -> None:
        self.engine, self.source, self.threads = ENGINES[engine], source, threads

    def first_answer(self) -> dict[str, Any]:
        """Imports the library, opens the model and calls it once. NumPy, which every engine needs, is not counted."""
        start = time.perf_counter()
        importlib.import_module(self.engine.package)
        imported, import_bytes = time.perf_counter(), peak_bytes()
        call, feeds = self.engine.start(self.source, self.threads)
        answer = call(feeds[0])
        end = time.perf_counter()
        return {
            "import_seconds": imported - start,
            "seconds": end - imported,
            "import_bytes": import_bytes,
            "bytes": peak_bytes() - import_bytes,
            "answers": sample(answer),
        }

    def warm_up(self) -> dict[str, Any]:
        """Must come before the requests below. Three answers show that a training step changes the weights rightly."""
        self.call, self.feeds = self.engine.start(self.source, self.threads)
        answers = [sample(self.call(feed)) for feed in itertools.islice(itertools.cycle(self.feeds), 3)]
        for feed in self.feeds * 2:
            self.call(feed)
        version = importlib.import_module(self.engine.package).__version__
        return {"answers": answers, "version": re.split(r"[-+]", version)[0]}

    def seconds_per_call(self, duration: float, callers: int = 1) -> float:
        """The time over the number of calls that `callers` threads make in it together."""
        start = time.perf_counter()
        if callers == 1:
            calls = self.call_until(start + duration)
        else:
            with ThreadPoolExecutor(callers) as pool:
                calls = sum(pool.map(self.call_until, [start + duration] * callers))
        return (time.perf_counter() - start) / calls

    def idle_cpu_seconds(self, durations: list[float]) -> list[float]:
        """The CPU time of all threads in each of the pauses that follow a call."""
        self.call(self.feeds[0])
        marks = [time.process_time()]
        for duration in durations:
            time.sleep(duration)
            marks.append(time.process_time())
        return [after - before for before, after in itertools.pairwise(marks)]

    def call_until(self, deadline: float) -> int:
        call, feeds, calls = self.call, self.feeds, 0
        while calls == 0 or time.perf_counter() < deadline:
            for feed in feeds:
                call(feed)
            calls += len(feeds)
        return calls


def serve(make_subject: Callable[[], object]) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints must not pass for a reply
    subject = make_subject()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(subject, method)(*arguments)), file=replies, flush=True)


if __name__ == "__main__":
    serve(lambda: Subject(sys.argv[1], sys.argv[2], int(sys.argv[3])))
