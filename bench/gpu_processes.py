"""The processes of gpu_check.py. Whatever one does, the check goes on, and ends in time."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import HERE, EngineError, Served

BUNDLE = HERE.parent

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"


class OutOfTimeError(EngineError):
    """A process had not answered by its deadline."""


@dataclass
class Outcome:
    name: str
    status: str
    detail: str = ""
    on_gpu: bool = False  # whether any node ran there
    on_cpu: Sequence[str] = ()  # the ops that computed floats on the CPU


def cuda_folders() -> list[Path]:
    """Those of a toolkit, and then those of NVIDIA's Python packages."""
    toolkits = [Path(home, "lib64") for home in (os.environ.get("CUDA_HOME"), "/usr/local/cuda") if home]
    packages = [folder for site in sys.path for folder in sorted(Path(site).glob("nvidia/*/lib"))]
    return [folder for folder in toolkits + packages if folder.is_dir()]


def headrace_environment(**variables: str) -> dict[str, str]:
    """For a process that loads Headrace. A peer gets none of this: the bundle's libraries might not suit it."""
    libraries = [BUNDLE / "lib", os.environ.get("LD_LIBRARY_PATH"), *cuda_folders()]
    modules = [BUNDLE / "site", BUNDLE, os.environ.get("PYTHONPATH")]
    paths = {"LD_LIBRARY_PATH": libraries, "PYTHONPATH": modules}
    return {
        **os.environ,
        **{name: ":".join(map(str, filter(None, parts))) for name, parts in paths.items()},
        **variables,
    }


class Limited(Served):
    """A script of this folder, which is killed, with all that it has started, rather than waited for."""

    def __init__(self, name: str, script: str, arguments: Sequence[object], environment: Mapping[str, str]) -> None:
        command = [sys.executable, "-B", str(HERE / script), *map(str, arguments)]
        super().__init__(
            name, functools.partial(subprocess.Popen, command, env=environment, text=True, process_group=0)
        )

    def __exit__(self, *_: object) -> None:
        self.kill()
        for stream in (self.process.stdin, self.process.stdout, self.log):
            with contextlib.suppress(BrokenPipeError):
                stream.close()

    def kill(self) -> None:
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):  # it may be stuck in the driver
                self.process.wait(1)

    def ask_by(self, deadline: float, *request: object) -> Any:
        """`deadline` is on the clock of time.monotonic."""
        self.send(*request)
        if not select.select([self.process.stdout], [], [], max(deadline - time.monotonic(), 0))[0]:
            self.kill()
            raise OutOfTimeError(f"{self.name} did not answer in time")
        return self.receive()


@dataclass(frozen=True)
class Pool:
    """Processes that share out the cases of one kind. One that crashes, hangs or says that it is spoilt is replaced."""

    script: str
    environment: Mapping[str, str]
    processes: int
    seconds_per_case: float

    def run(self, method: str, cases: Sequence[tuple[str, Any]], deadline: float) -> list[Outcome]:
        """A case is a name, and the argument of the script's method."""
        outcomes = [Outcome(name, SKIPPED, "out of time") for name, _ in cases]
        waiting = collections.deque(enumerate(cases))

        def serve(process: Limited) -> None:
            while time.monotonic() < deadline:
                try:
                    place, (name, argument) = waiting.popleft()
                except IndexError:
                    return
                limit = min(deadline, time.monotonic() + self.seconds_per_case)
                try:
                    reply = process.ask_by(limit, method, argument)
                except EngineError as error:
                    if limit < deadline or not isinstance(error, OutOfTimeError):
                        outcomes[place] = Outcome(name, FAILED, str(error))
                    return
                spoilt = reply.pop("spoilt", False)
                outcomes[place] = Outcome(name, **reply)
                if spoilt:
                    return

        def keep_serving(_: int) -> None:
            while waiting and time.monotonic() < deadline:
                with Limited("the process", self.script, [], self.environment) as process:
                    serve(process)

        with ThreadPoolExecutor(self.processes) as threads:
            list(threads.map(keep_serving, range(self.processes)))
        return outcomes
