"""Input pipelines: a step of the Fashion-MNIST example from arrays and from TFRecords, and pipelines by themselves.

The images are random. By themselves, the pipelines read, shuffle, parse and batch the same file, beside TensorFlow's.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import harness
import numpy as np
from pipelines_task import PIPELINES
from tables import Table, microseconds, times

import headrace as tf

sys.path.append(str(harness.HERE.parent / "examples"))
import fashion_mnist as example

IMAGES = 20_000


def stepper(make_input: Callable[[], example.Input], steps: int, stack: contextlib.ExitStack) -> Callable[[], float]:
    """A function that trains for some steps, and gives the seconds of one."""
    with tf.Graph().as_default():
        source = make_input()
        fetches = example.loss_and_step(source, 10_000)
        session = stack.enter_context(contextlib.closing(tf.Session()))
        session.run(tf.global_variables_initializer())
    feeds = itertools.chain.from_iterable(map(source.feeds, itertools.count()))

    def measure() -> float:
        start = time.perf_counter()
        for feed in itertools.islice(feeds, steps):
            session.run(fetches, feed)
        return (time.perf_counter() - start) / steps

    measure()
    return measure


def time_steps(inputs: dict[str, Callable[[], example.Input]], steps: int, rounds: int) -> None:
    with contextlib.ExitStack() as stack:
        seconds = harness.alternate({name: stepper(make, steps, stack) for name, make in inputs.items()}, rounds)
    table = Table(["a training step from", "µs", "share of the first"], seconds)
    print(table.head())
    for name, taken in seconds.items():
        print(table.row(name, microseconds(taken), f"{taken / seconds['arrays']:.1%}"))


def time_pipelines(path: Path, rounds: int) -> None:
    table = Table([f"a batch of {example.BATCH}", "Headrace µs", "TensorFlow µs", "ratio"], PIPELINES)
    print(f"\n{table.head()}", flush=True)
    with contextlib.ExitStack() as stack:
        tasks = {}
        for package, module in harness.APIS.items():
            arguments = [harness.HERE / "pipelines_task.py", module, path, example.BATCH]
            start = functools.partial(harness.start_python, package, arguments)
            tasks[package] = stack.enter_context(harness.Served(package, start))
        for name in PIPELINES:
            ours, theirs = (task.ask(name, 0)[0] for task in tasks.values())
            if ours != theirs:
                raise harness.EngineError(f"The first batches of '{name}' differ")
            measures = {package: functools.partial(seconds_per_batch, task, name) for package, task in tasks.items()}
            ours, theirs = harness.alternate(measures, rounds).values()
            print(table.row(name, microseconds(ours), microseconds(theirs), times(theirs / ours)), flush=True)


def seconds_per_batch(task: harness.Served, name: str) -> float:
    return float(task.ask(name, harness.ROUND_SECONDS)[1])


def main() -> None:
    parser = harness.new_parser("pipelines", __doc__, rounds=7)
    parser.add_argument("--steps", type=harness.positive, default=100, help="in a round (%(default)s)")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    images, labels = rng.integers(0, 256, (IMAGES, 28, 28), np.uint8), rng.integers(0, 10, IMAGES, np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        path, batches = Path(folder, "train.tfrecord"), IMAGES // example.BATCH
        example.write_records(images, labels, path)
        inputs: dict[str, Callable[[], example.Input]] = {
            "arrays": lambda: example.from_arrays(images, labels, batches),
            "TFRecords": lambda: example.from_records(path, batches),
        }
        time_steps(inputs, args.steps, args.rounds)
        time_pipelines(path, args.rounds)


if __name__ == "__main__":
    harness.run(main)
