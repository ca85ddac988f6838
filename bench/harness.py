"""What the benchmarks share: the peers' environments, their processes, and the way that rounds are timed."""

from __future__ import annotations

import argparse
import contextlib
import functools
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from engines import ENGINES
from models import builder, trains

HERE = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0))
APIS = {"headrace": "headrace", "tensorflow": "tensorflow.compat.v1"}  # the module of each package
ROUND_SECONDS = 0.25
PAUSE_SECONDS = 0.1  # lets the last engine's threads stop spinning


class EngineError(Exception):
    """An engine could not run a workload, or gave a wrong answer."""


def prefix_of(package: str) -> Path:
    """The environment that ./dev installed a peer in."""
    variable = "HEADRACE_BENCH_TORCH" if package == "torch" else "HEADRACE_BENCH_PEERS"
    if variable not in os.environ:
        raise SystemExit(f"{variable} is not set: run this through `./dev bench`, which installs {package}")
    return Path(os.environ[variable])


def start_python(package: str, arguments: Iterable[object], **options: Any) -> subprocess.Popen[str]:
    """Starts the Python that has `package`."""
    python, environment = Path(sys.executable), dict(os.environ)
    if package != "headrace":
        python = prefix_of(package) / "bin/python"
        environment.pop("PYTHONPATH", None)
        environment["ORT_DISABLE_TELEMETRY"] = "1"
    return subprocess.Popen([python, *map(str, arguments)], env=environment, text=True, **options)


def last_lines(printed: str) -> str:
    return "".join(f"\n  {line}" for line in printed.strip().splitlines()[-12:])


def exported(form: str, spec: str) -> Path:
    """The workload's file. Converting is slow, so it is kept with the peers, under a digest of all that decides it."""
    recipe = b"".join((HERE / name).read_bytes() for name in ("models.py", "exports.py")) + f"{form} {spec}".encode()
    folder = prefix_of("tensorflow") / "exports" / hashlib.sha256(recipe).hexdigest()[:12]
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as unfinished:
            arguments = [HERE / "exports.py", form, spec, unfinished]
            exporter = start_python("tensorflow", arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            printed, _ = exporter.communicate()
            if exporter.returncode != 0:
                raise EngineError(f"{spec}: writing {form} failed:{last_lines(printed)}")
            if not folder.exists():  # another run may have been quicker
                Path(unfinished).rename(folder)
    return folder / form


def agree(answers: Any, reference: Any, tolerance: float = 1e-3) -> bool:
    return np.shape(answers) == np.shape(reference) and np.allclose(
        answers, reference, rtol=tolerance, atol=tolerance * np.abs(reference).max()
    )


class Served:
    """A process that answers requests, as `serve` of worker.py does. `start` takes the streams, as Popen does."""

    def __init__(self, name: str, start: Callable[..., subprocess.Popen[str]]) -> None:
        self.name = name
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 (closed by __exit__)
        self.process: Any = start(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()
        self.log.close()

    def send(self, *request: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # `receive` says why
            print(json.dumps(request), file=self.process.stdin, flush=True)

    def receive(self) -> Any:
        if line := self.process.stdout.readline():
            return json.loads(line)
        status = self.process.wait()
        self.log.seek(0)
        raise EngineError(f"{self.name} ended with status {status}:{last_lines(self.log.read())}")

    def ask(self, *request: object) -> Any:
        self.send(*request)
        return self.receive()


class Worker(Served):
    """A process of worker.py, whose `Subject` has the requests."""

    def __init__(self, engine: str, spec: str, threads: int) -> None:
        form = ENGINES[engine].form
        arguments = [HERE / "worker.py", engine, exported(form, spec) if form else spec, threads]
        super().__init__(f"{spec}: {engine}", functools.partial(start_python, ENGINES[engine].package, arguments))

    def check(self, answers: Any, reference: Any) -> None:
        if not agree(answers, reference):
            raise EngineError(f"{self.name} gave another answer")


def alternate(measures: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each measure's median. They take turns, so that noise on the machine hits them alike."""
    taken: dict[str, list[float]] = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            time.sleep(PAUSE_SECONDS)
            taken[name].append(measure())
    return {name: statistics.median(values) for name, values in taken.items()}


def race(spec: str, engines: Iterable[str], threads: int, rounds: int) -> tuple[dict[str, float], dict[str, str]]:
    """Each engine's seconds per call, and its version.

    One that fails, or answers otherwise than the first, is left out, with the reason on stderr.
    """
    measures, versions, reference = {}, {}, None
    with contextlib.ExitStack() as stack:
        for engine in engines:
            try:
                worker = stack.enter_context(Worker(engine, spec, threads))
                reply = worker.ask("warm_up")
                reference = reference or reply["answers"]
                worker.check(reply["answers"], reference)
            except EngineError as error:
                print(error, file=sys.stderr)
                continue
            measures[engine] = functools.partial(worker.ask, "seconds_per_call", ROUND_SECONDS)
            versions[engine] = reply["version"]
        return alternate(measures, rounds), versions


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def new_parser(name: str, description: str | None, rounds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"./dev bench {name}".strip(), description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=positive, default=rounds, help="each figure is their median (%(default)s)")
    return parser


def add_workloads(parser: argparse.ArgumentParser, defaults: Sequence[str], training: bool = False) -> None:
    def checked(spec: str) -> str:
        try:
            builder(spec)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        if trains(spec) and not training:
            raise argparse.ArgumentTypeError(f"{spec} trains, and this benchmark is of inference")
        return spec

    explained = f"a name, or one with sizes, as in mlp:batch=8,width=300 ({' '.join(defaults) or 'all'})"
    parser.add_argument("workloads", nargs="*", type=checked, default=defaults, metavar="WORKLOAD", help=explained)


def run(main: Callable[[], int | None]) -> None:
    try:
        sys.exit(main())
    except EngineError as error:
        sys.exit(str(error))
