"""Checks single cases on the first GPU, in a process of its own. gpu_processes.Pool is the other side."""

from __future__ import annotations

import contextlib
import functools
import importlib
import itertools
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gpu_processes import FAILED, PASSED
from harness import agree
from models import builder
from worker import serve

import headrace as tf

CALLS = 4  # a GPU launches the first calls of a plan, and replays the later ones
CPU_THREADS = 4  # many of these processes run at once


@functools.cache
def op_table() -> Any:
    return importlib.import_module("tests.ops.running")


@contextlib.contextmanager
def placements() -> Iterator[dict[str, str]]:
    """Gives, once the block has ended, the type of device of each node that a session logged in it."""
    placed: dict[str, str] = {}
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        outer = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield placed
        finally:
            os.dup2(outer, 2)
            os.close(outer)
            log.seek(0)
            for name, device in re.findall(r"^(\S+): \(\w+\): \S*device:(\w+)", log.read(), re.MULTILINE):
                placed.setdefault(name, device)


def error_of(check: Callable[[], object]) -> str:
    """Empty if there is none."""
    try:
        check()
    except BaseException as error:  # pytest's failures are no Exceptions
        return f"{type(error).__name__}: {' '.join(str(error).split())[:600]}"
    return ""


def gpu_works() -> None:
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [2])
        np.testing.assert_array_equal(session.run(x + x, {x: [1, 2]}), [2, 4])


def failure(detail: str) -> dict[str, Any]:
    """After some faults, CUDA refuses all further work of the process."""
    return {"status": FAILED, "detail": detail, "spoilt": bool(error_of(gpu_works))}


def answers_of(session: tf.Session, workload: Any, calls: int) -> list[Any]:
    session.run(tf.global_variables_initializer())
    fetches = [workload.output] + [workload.train_op] * (workload.train_op is not None)
    return [session.run(fetches, feed)[0] for feed in itertools.islice(itertools.cycle(workload.feeds), calls)]


def computes_floats(operation: tf.Operation) -> bool:
    """Shapes, counters and feeds are at home on the CPU."""
    return bool(operation.inputs) and any(output.dtype.is_floating for output in operation.outputs)


class Cases:
    def devices(self) -> list[dict[str, Any]]:
        return [device._asdict() | vars(device) for device in tf.device_lib.list_local_devices()]

    def rows(self) -> list[str]:
        return list(map(str, op_table().ROWS))

    def row(self, place: int) -> dict[str, Any]:
        """Against the row's own expected values and tolerance, with all inputs fed and with only the first."""

        def check(**config: Any) -> None:
            for inputs in ("static", "mixed"):
                op_table().run_row(op_table().ROWS[place], inputs, intra_op_parallelism_threads=1, **config)

        with placements() as placed:
            error = error_of(lambda: check(log_device_placement=True))
        if error:
            return failure(
                error + (" (it fails on the CPU too)" if error_of(lambda: check(device_count={"GPU": 0})) else "")
            )
        return {"status": PASSED, "on_gpu": placed.get("it") == "GPU"}

    def workload(self, spec: str) -> dict[str, Any]:
        """Against the CPU. A training step's later losses show that it changes the weights rightly."""
        reply = {"status": PASSED}
        error = error_of(lambda: reply.update(self._compare(spec)))
        return failure(error) if error else reply

    def _compare(self, spec: str) -> dict[str, Any]:
        with tf.Graph().as_default() as graph:
            workload = builder(spec)(tf)
            with placements() as placed, tf.Session(config=tf.ConfigProto(log_device_placement=True)) as session:
                answers = answers_of(session, workload, CALLS)
            with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=CPU_THREADS), device="cpu") as session:
                repeats = workload.train_op is None and len(workload.feeds) == 1
                expected = answers_of(session, workload, 1 if repeats else CALLS)
        for call, (answer, reference) in enumerate(zip(answers, itertools.cycle(expected)), 1):
            if not agree(answer, reference):
                raise AssertionError(f"call {call} gave {np.ravel(answer)[:4]}, and the CPU {np.ravel(reference)[:4]}")
        on_cpu = [each for each in graph.get_operations() if placed.get(each.name) == "CPU"]
        return {
            "on_gpu": "GPU" in placed.values(),
            "on_cpu": sorted({each.type for each in on_cpu if computes_floats(each)}),
        }


if __name__ == "__main__":
    serve(Cases)
