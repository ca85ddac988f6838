"""The peak memory of loading a model and calling it once, as a multiple of its weights.

Each figure is a fresh process's peak resident size, less that for the same model with tiny weights. Mapped pages
count once they are read; the system's cache of files does not. Nothing is packed: `all_read` takes a maximum over its
weights, and the other models gather rows. With --megabytes 2200, `variable` has one variable of over 2 GB.
"""

import argparse
import importlib
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

WIDTH = 256


def random_array(shape: tuple[int, int]) -> Any:
    return importlib.import_module("numpy").random.default_rng().random(shape, "f")


def constant(tf: Any, shape: tuple[int, int], row: Any) -> Any:
    return tf.gather(random_array(shape), row)


def read_whole(tf: Any, shape: tuple[int, int], row: Any) -> Any:
    return tf.reduce_max(random_array(shape) + tf.cast(row, tf.float32), 0)


def initialised(tf: Any, shape: tuple[int, int], row: Any) -> Any:
    """The weights are in the files twice: as the initial value, and in the checkpoint."""
    return tf.gather(tf.Variable(random_array(shape), use_resource=True), row)


def variable(tf: Any, shape: tuple[int, int], row: Any) -> Any:
    return tf.gather(tf.Variable(tf.random_uniform(shape), use_resource=True), row)


def loop(tf: Any, shape: tuple[int, int], row: Any) -> Any:
    return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y + constant(tf, shape, row)), (0, tf.zeros(WIDTH)))[
        1
    ]


def function(tf: Any, shape: tuple[int, int], row: Any) -> Any:
    """Calls it twice. Only a branch or a loop makes a function, so this takes one from a branch."""
    with tf.Graph().as_default() as graph:
        inner = tf.placeholder(tf.int32, [], "row")
        tf.cond(inner >= 0, lambda: constant(tf, shape, inner), lambda: tf.zeros(WIDTH))
    graph_def = graph.as_graph_def()
    branch = next(node for node in graph_def.node if "then_branch" in node.attr)
    for name in ("first", "second"):
        attrs = {"f": branch.attr["then_branch"], "Tin": branch.attr["Tin"], "Tout": branch.attr["Tout"]}
        graph_def.node.add(name=name, op="StatefulPartitionedCall", input=branch.input[1:], attr=attrs)
    calls = tf.graph_util.extract_sub_graph(graph_def, ["first", "second"])
    return tf.add_n(tf.import_graph_def(calls, {"row": row}, ["first:0", "second:0"]))


# What holds the weights, and how many of those there are.
CASES = {
    "constant": (constant, 1),
    "constants": (constant, 64),
    "all_read": (read_whole, 64),
    "function": (function, 1),
    "loop": (loop, 1),
    "variable": (variable, 1),
    "variables": (variable, 64),
    "array": (initialised, 1),
    "arrays": (initialised, 64),
}


def write(folder: Path, case: str, megabytes: int) -> None:
    """As a SavedModel, as a checkpoint with its MetaGraph, and if it has no variables as a frozen graph."""
    tf = importlib.import_module("headrace")  # the parent and the peer must not import it
    gather, count = CASES[case]
    shape = (max(megabytes * 2**20 // (4 * WIDTH * count), 1), WIDTH)
    with tf.Session() as session:
        row = tf.placeholder(tf.int32, [], "row")
        total = tf.add_n([gather(tf, shape, row) for _ in range(count)], name="total")
        if not tf.global_variables():
            tf.io.write_graph(session.graph, folder, "frozen.pb", as_text=False)
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, folder / "saved", {"row": row}, {"total": total})
        if tf.global_variables():
            tf.train.Saver().save(session, folder / "model")
        else:
            tf.train.export_meta_graph(folder / "model.meta")


def call(api: str, way: str, path: str) -> None:
    tf = importlib.import_module(api)
    if way == "load":
        tf.load(path)(row=0)
        return
    kept = []
    with tf.Graph().as_default(), tf.Session() as session:
        if way == "loader.load":
            tf.saved_model.loader.load(session, ["serve"], path)
        elif way == "kept":
            kept.append(tf.saved_model.loader.load(session, ["serve"], path))
        elif saver := tf.train.import_meta_graph(path):
            saver.restore(session, path.removesuffix(".meta"))
        session.run("total:0", {"row:0": 0})


def peak(command: list[str]) -> int:
    """In bytes. A child starts with its parent's peak, which is why this process never holds a model."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        printed = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"{shlex.join(command)} failed:\n{printed}")
    return usage.ru_maxrss * 1024


def loaders(program: str, peer: str | None) -> dict[str, tuple[list[str], str]]:
    """By column: a command, and the file to give it."""
    ours = [sys.executable, __file__, "--call", "headrace"]
    columns = {
        "headrace run": ([*shlex.split(program), "run", "--feed", "row=0"], "saved"),
        "load": ([*ours, "load"], "saved"),
        "load, frozen": ([*ours, "load"], "frozen.pb"),
        "import_meta_graph": ([*ours, "import_meta_graph"], "model.meta"),
        "loader.load": ([*ours, "loader.load"], "saved"),
        "its result kept": ([*ours, "kept"], "saved"),
    }
    if peer:
        columns["TensorFlow"] = (
            [*shlex.split(peer), __file__, "--call", "tensorflow.compat.v1", "loader.load"],
            "saved",
        )
    return columns


def main() -> None:
    parser = argparse.ArgumentParser(
        "./dev bench memory", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--megabytes", type=int, default=256)
    parser.add_argument("--program", default="./dev headrace", help="the command that runs the headrace program")
    parser.add_argument("--peer", help="the command that runs a Python with TensorFlow, such as './dev peers'")
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--call", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"there is no case named {', '.join(unknown)}")
    if args.write:
        write(args.write, args.cases[0], args.megabytes)
        return
    if args.call:
        call(*args.call)
        return

    columns = loaders(args.program, args.peer)
    print(f"{'':10}", *(f"{name:>18}" for name in columns))
    for case in args.cases:
        with tempfile.TemporaryDirectory() as large, tempfile.TemporaryDirectory() as tiny:
            for folder, size in ((large, args.megabytes), (tiny, 0)):
                subprocess.run([sys.executable, __file__, case, "--write", folder, f"--megabytes={size}"], check=True)
            extra = [
                peak([*command, f"{large}/{file}"]) - peak([*command, f"{tiny}/{file}"])
                if Path(large, file).exists()
                else None
                for command, file in columns.values()
            ]
        figures = ("-" if size is None else f"{size / args.megabytes / 2**20:.2f}" for size in extra)
        print(f"{case:10}", *(f"{figure:>18}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
