"""How the time to import a graph and to run it for the first time grows with its nodes, beside TensorFlow; and whether
memory stays flat over many runs whose shapes and fetches keep changing.
"""

from __future__ import annotations

import functools
import itertools
import json
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
import numpy as np
from tables import MISSING, Table, times

import headrace as tf

SIZES = (10_000, 100_000)


def chain(x: Any, count: int) -> Any:
    for _ in range(count):
        x = tf.tanh(x @ tf.constant(np.eye(8, dtype=np.float32)))
    return x


def fan(x: Any, count: int) -> Any:
    return tf.add_n([tf.sin(x * float(i)) for i in range(count)])


def branches(x: Any, count: int) -> Any:
    for _ in range(count):
        x = tf.cond(x[0, 0] > 0, functools.partial(tf.tanh, x), functools.partial(tf.negative, x))
    return x


def training(x: Any, count: int) -> Any:
    for _ in range(count):
        x = tf.tanh(x @ tf.Variable(np.eye(8, dtype=np.float32)))
    with tf.control_dependencies([tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(x))]):
        return tf.identity(x)


def built(build: Callable[[Any, int], Any], count: int) -> Any:
    with tf.Graph().as_default() as graph:
        tf.identity(build(tf.placeholder(tf.float32, [None, 8], "x"), count), "y")
        tf.global_variables_initializer()
    return graph


def seconds(package: str, file: Path, patience: float) -> list[float] | None:
    """Of the import and of the first run; None if it takes too long."""
    arguments = [harness.HERE / "growth_task.py", harness.APIS[package], file]
    with harness.start_python(package, arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as task:
        try:
            printed, errors = task.communicate(timeout=patience)
        except subprocess.TimeoutExpired:
            task.kill()
            return None
    if task.returncode != 0:
        raise harness.EngineError(f"{package} ended with status {task.returncode}:{harness.last_lines(errors)}")
    return list(json.loads(printed))


def growth(packages: list[str], rounds: int, patience: float) -> None:
    columns = ["graph", "import s", "first run s", "at 10x: import s", "first run s", "growth"]
    table = Table(columns, ["branches, tensorflow"])
    print(table.head(), flush=True)
    for build in (chain, fan, branches, training):
        each = len(built(build, 100).get_operations()) / 100
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, str(size)) for size in SIZES]
            for file, size in zip(files, SIZES, strict=True):
                file.write_bytes(built(build, round(size / each)).as_graph_def().SerializeToString())
            for package in packages:
                taken = [[seconds(package, file, patience) for _ in range(rounds)] for file in files]
                small, large = (None if None in tries else np.median(np.array(tries), 0) for tries in taken)
                cells = [MISSING if pair is None else f"{pair[i]:.2f}" for pair in (small, large) for i in (0, 1)]
                ratio = None if small is None or large is None else float(large.sum() / small.sum())
                print(table.row(f"{build.__name__}, {package}", *cells, times(ratio)), flush=True)


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def endurance(runs: int) -> None:
    """There are more sets of fetches, and more shapes, than a session keeps."""
    random = np.random.default_rng(0)
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, 8])
        outputs = [tf.reduce_sum(chain(x + float(i), 1), 1) for i in range(25)]
        pairs, rows = list(itertools.permutations(outputs, 2)), np.ones([500, 8], np.float32)
        marks = []
        for _ in range(10):
            for pair, count in random.integers([len(pairs), len(rows)], size=(runs // 10, 2)):
                session.run(pairs[pair], {x: rows[:count]})
            marks.append(f"{resident_megabytes():.1f}")
    print(f"Resident MiB after each tenth of {runs:,} runs: {', '.join(marks)}\n")


def main() -> None:
    parser = harness.new_parser("growth", __doc__, rounds=1)
    parser.add_argument("--runs", type=harness.positive, default=1_000_000, help="(%(default)s)")
    parser.add_argument("--patience", type=float, default=60, help="seconds for one engine and graph (%(default)s)")
    parser.add_argument("--alone", action="store_true", help="without TensorFlow")
    args = parser.parse_args()
    endurance(args.runs)  # first, as memory that large graphs have freed would hide a leak
    growth(["headrace"] if args.alone else list(harness.APIS), args.rounds, args.patience)


if __name__ == "__main__":
    harness.run(main)
