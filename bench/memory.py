"""The peak memory of loading a model and calling it once, as a multiple of its weights.

    ./dev python bench/memory.py [--megabytes 256] [--peer './dev peers'] [CASE...]

Each figure is a fresh process's peak resident size, less that for the same model with tiny weights. The models only
gather rows, so nothing is packed. With --megabytes 2200, `variable` has one variable of over 2 GB.
"""

import argparse
import importlib
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

# How many tensors the weights are in, and whether those are constants.
CASES = {"constant": (1, True), "constants": (64, True), "variable": (1, False), "variables": (64, False)}
WIDTH = 256


def write(path: Path, count: int, frozen: bool, megabytes: int) -> None:
    np, tf = map(importlib.import_module, ("numpy", "headrace"))  # the parent and the peer must not import them
    shape = (max(megabytes * 2**20 // (4 * WIDTH * count), 1), WIDTH)
    with tf.Session() as session:
        row = tf.placeholder(tf.int32, [], "row")
        weights = [
            tf.constant(np.arange(shape[0] * WIDTH, dtype="f").reshape(shape) + i)
            if frozen
            else tf.Variable(tf.random_uniform(shape), use_resource=True)
            for i in range(count)
        ]
        total = tf.add_n([tf.gather(weight, row) for weight in weights], name="total")
        if frozen:
            tf.io.write_graph(session.graph, path.parent, path.name, as_text=False)
        else:
            session.run(tf.global_variables_initializer())
            tf.saved_model.simple_save(session, path, {"row": row}, {"total": total})


def call(api: str, path: Path) -> None:
    """In the way that a user of each library would."""
    tf = importlib.import_module(api)
    if api == "headrace":
        tf.load(path)(row=0)
        return
    with tf.Graph().as_default(), tf.Session() as session:
        if path.is_dir():
            tf.saved_model.load(session, ["serve"], str(path))
        else:
            tf.import_graph_def(tf.GraphDef.FromString(path.read_bytes()), name="")
        session.run("total:0", {"row:0": 0})


def peak(command: list[str]) -> int:
    """In bytes. A child starts with its parent's peak, which is why this process never holds a model."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        printed = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"{shlex.join(command)} failed:\n{printed}")
    return usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--megabytes", type=int, default=256)
    parser.add_argument("--program", default="./dev headrace", help="the command that runs the headrace program")
    parser.add_argument("--peer", help="the command that runs a Python with TensorFlow")
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--call", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.write:
        write(args.write, *CASES[args.cases[0]], args.megabytes)
        return
    if args.call:
        call(args.call[0], Path(args.call[1]))
        return

    engines = {
        "headrace run": [*shlex.split(args.program), "run", "--feed", "row=0"],
        "headrace.load": [sys.executable, __file__, "--call", "headrace"],
    }
    if args.peer:
        engines["TensorFlow"] = [*shlex.split(args.peer), __file__, "--call", "tensorflow.compat.v1"]
    print(f"{'':10}", *(f"{engine:>14}" for engine in engines))
    for case in args.cases:
        with tempfile.TemporaryDirectory() as folder:
            large, tiny = f"{folder}/large", f"{folder}/tiny"
            for path, size in ((large, args.megabytes), (tiny, 0)):
                subprocess.run([sys.executable, __file__, case, "--write", path, f"--megabytes={size}"], check=True)
            extra = [peak([*command, large]) - peak([*command, tiny]) for command in engines.values()]
        print(f"{case:10}", *(f"{size / args.megabytes / 2**20:14.2f}" for size in extra), flush=True)


if __name__ == "__main__":
    main()
