"""What `recompute=True` saves in activation memory, and costs in time, on deep networks.

Memory is a fresh process's peak resident size over some training steps, less that for a batch of one, which leaves out
the weights, their gradients and the program. Time is the median step. The engines take turns; the best round counts.
"""

import argparse
import importlib
import json
import resource
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

# Each layer takes the module to build with, which is headrace or tensorflow.compat.v1.


def linear(tf: Any, x: Any, width: int) -> Any:
    depth = int(x.shape[-1])
    weights = tf.Variable(tf.random_normal([depth, width], stddev=depth**-0.5))
    return (tf.matmul(x, weights) if len(x.shape) == 2 else tf.tensordot(x, weights, 1)) + tf.Variable(
        tf.zeros([width])
    )


def normalize(tf: Any, x: Any) -> Any:
    mean, variance = tf.nn.moments(x, [-1], keep_dims=True)
    return (x - mean) * tf.rsqrt(variance + 1e-5) * tf.Variable(tf.ones(x.shape[-1:]))


def dense(tf: Any, x: Any) -> Any:
    return tf.nn.relu(linear(tf, x, int(x.shape[-1])))


def dropout(tf: Any, x: Any) -> Any:
    return tf.nn.dropout(dense(tf, x), rate=0.1)


def residual(tf: Any, x: Any) -> Any:
    return x + 0.1 * linear(tf, dense(tf, x), int(x.shape[-1]))


def convolution(tf: Any, x: Any) -> Any:
    depth = int(x.shape[-1])
    filters = tf.Variable(tf.random_normal([3, 3, depth, depth], stddev=(9 * depth) ** -0.5))
    return tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, filters, [1, 1, 1, 1], "SAME"), tf.Variable(tf.zeros([depth]))))


def transformer(tf: Any, x: Any) -> Any:
    length, width, heads = int(x.shape[1]), int(x.shape[2]), 4
    mixed = tf.reshape(linear(tf, normalize(tf, x), 3 * width), [-1, length, 3 * heads, width // heads])
    queries, keys, values = tf.split(tf.transpose(mixed, [0, 2, 1, 3]), 3, axis=1)
    shares = tf.nn.dropout(tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True) * (heads / width) ** 0.5), rate=0.1)
    attended = tf.reshape(tf.transpose(tf.matmul(shares, values), [0, 2, 1, 3]), [-1, length, width])
    x += 0.1 * tf.nn.dropout(linear(tf, attended, width), rate=0.1)
    hidden = linear(tf, normalize(tf, x), 4 * width)
    return x + 0.1 * tf.nn.dropout(linear(tf, hidden * tf.sigmoid(1.702 * hidden), width), rate=0.1)


class Network(NamedTuple):
    layer: Callable[[Any, Any], Any]
    shape: tuple[int, ...]  # of a batch


NETWORKS = {
    "dense": Network(dense, (4096, 256)),
    "dropout": Network(dropout, (4096, 256)),
    "residual": Network(residual, (2048, 256)),
    "convolution": Network(convolution, (32, 32, 32, 32)),
    "transformer": Network(transformer, (16, 64, 128)),
}


def deep_loss(tf: Any, layer: Callable[[Any, Any], Any], x: Any, layers: int) -> Any:
    for _ in range(layers):
        x = layer(tf, x)
    return tf.reduce_mean(tf.square(x - 1))


def train(api: str, network: Network, batch: int, layers: int, recompute: bool) -> dict[str, float]:
    np, tf = map(importlib.import_module, ("numpy", api))  # a child starts with its parent's peak
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(0)
        x = tf.placeholder(tf.float32, [None, *network.shape[1:]])
        options = {"recompute": True} if recompute else {}
        step = tf.train.GradientDescentOptimizer(1e-3).minimize(deep_loss(tf, network.layer, x, layers), **options)
        session.run(tf.global_variables_initializer())
        feeds, times = {x: np.random.default_rng(0).standard_normal((batch, *network.shape[1:]), "f")}, []
        for _ in range(6):
            start = time.perf_counter()
            session.run(step, feeds)
            times.append(time.perf_counter() - start)
    return {"ms": 1e3 * statistics.median(times[1:]), "MiB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def in_fresh_process(command: list[str], *arguments: str) -> dict[str, float]:
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{shlex.join(done.args)} failed:\n{done.stderr}")
    figures: dict[str, float] = json.loads(done.stdout.splitlines()[-1])
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        "./dev bench recompute", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("networks", nargs="*", default=list(NETWORKS), metavar="NETWORK", help=", ".join(NETWORKS))
    parser.add_argument("--layers", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--peer", help="the command that runs a Python with TensorFlow, such as './dev peers'")
    parser.add_argument("--train", help=argparse.SUPPRESS)
    parser.add_argument("--batch", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--recompute", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.networks) - set(NETWORKS):
        parser.error(f"there is no network named {', '.join(unknown)}")
    if args.train:
        network = NETWORKS[args.networks[0]]
        print(json.dumps(train(args.train, network, args.batch or network.shape[0], args.layers, args.recompute)))
        return

    ours = [sys.executable, __file__, "--train=headrace"]
    engines = {"kept": ours, "recomputed": [*ours, "--recompute"]}
    if args.peer:
        engines["TensorFlow"] = [*shlex.split(args.peer), __file__, "--train=tensorflow.compat.v1"]
    print(f"{'':12}", *(f"{engine:>20}" for engine in engines), f"{'memory':>8}{'time':>8}")
    for name in args.networks:
        case = (name, f"--layers={args.layers}")
        rounds = [[in_fresh_process(command, *case) for command in engines.values()] for _ in range(args.rounds)]
        times, peaks = (
            [min(run[unit] for run in runs) for runs in zip(*rounds, strict=True)] for unit in ("ms", "MiB")
        )
        floors = [in_fresh_process(command, *case, "--batch=1")["MiB"] for command in engines.values()]
        sizes = [peak - floor for peak, floor in zip(peaks, floors, strict=True)]
        cells = (f"{size:6.0f} MiB {ms:6.0f} ms" for size, ms in zip(sizes, times, strict=True))
        print(f"{name:12}", *cells, f"{sizes[1] / sizes[0]:8.0%}{times[1] / times[0] - 1:+8.0%}", flush=True)


if __name__ == "__main__":
    main()
