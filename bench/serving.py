"""`headrace serve` on loopback: throughput and latency beside its peers, what batching gains, and its time to start.

The clients share the server's cores. Each asks again as soon as it is answered. They have a connection each, or
share one, as the threads of a gRPC program do.
"""

from __future__ import annotations

import contextlib
import dataclasses
import http.client
import json
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import harness
import numpy as np
from models import builder
from tables import Table, microseconds, times

import headrace as tf

GRPC_PATH = "/tensorflow.serving.PredictionService/Predict"
REST_PATH = "/v1/models/default:predict"
FIVE_MEGABYTES = "mlp:width=800"


@dataclasses.dataclass
class Target:
    protocol: str
    port: int
    body: bytes


def built(name: str) -> Path:
    return Path(os.environ["HEADRACE_BIN"], name)


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def save_half_plus_two(folder: Path) -> np.ndarray:
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [None])
        y = tf.Variable(0.5) * x + tf.Variable(2.0)
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, str(folder), {"x": x}, {"y": y})
    return np.array([1, 2, 5], np.float32)


def save_workload(folder: Path, spec: str) -> np.ndarray:
    with tf.Graph().as_default() as graph, tf.Session() as session:
        workload = builder(spec)(tf)
        [(name, value)] = workload.feeds[0].items()
        tf.saved_model.simple_save(session, str(folder), {"x": graph.get_tensor_by_name(name)}, {"y": workload.output})
    return np.asarray(value)


def field(number: int, content: bytes) -> bytes:
    head, size = bytearray([number << 3 | 2]), len(content)
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes(head) + bytes([size]) + content


def grpc_body(x: np.ndarray) -> bytes:
    tensor = tf.make_tensor_proto(x).SerializeToString()
    return field(1, field(1, b"default")) + field(2, field(1, b"x") + field(2, tensor))


def rest_body(x: np.ndarray) -> bytes:
    return json.dumps({"instances": x.tolist()}).encode()


@contextlib.contextmanager
def running(process: subprocess.Popen[Any], port: int) -> Iterator[None]:
    """Waits until it listens."""
    try:
        while True:
            with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
                break
            if process.poll() is not None:
                raise harness.EngineError(f"{process.args!r} ended with status {process.returncode}")
            time.sleep(0.001)
        yield
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def headrace(model: Path, *flags: str) -> Iterator[list[int]]:
    """Gives the ports of gRPC and REST."""
    ports = free_ports(2)
    command = [built("cli/headrace"), "serve", model, f"--port={ports[0]}", f"--rest_api_port={ports[1]}", *flags]
    with running(
        subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), ports[1]
    ):
        yield ports


def predictions(port: int, x: np.ndarray) -> Any:
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("POST", REST_PATH, rest_body(x))
        return json.load(connection.getresponse())["predictions"]


def load(target: Target, clients: int, connections: int, seconds: float) -> list[float]:
    """Answers per second, and p50 and p99 in seconds."""
    path = GRPC_PATH if target.protocol == "grpc" else REST_PATH
    command = [
        built("bench/serving_load"),
        target.protocol,
        target.port,
        path,
        "/dev/stdin",
        clients,
        connections,
        seconds,
    ]
    done = subprocess.run(list(map(str, command)), input=target.body, capture_output=True, check=False)
    if done.returncode != 0:
        raise harness.EngineError(done.stderr.decode(errors="replace"))
    return list(map(float, done.stdout.split()))


def compare(table: Table, targets: Mapping[str, Target], clients: int, connections: int, args: Any) -> None:
    """The last is compared with the best of the others. They take turns, so that noise hits them alike."""
    taken: dict[str, list[list[float]]] = {name: [] for name in targets}
    for _ in range(args.rounds):
        for name, target in targets.items():
            taken[name].append(load(target, clients, connections, args.seconds))
    *others, ours = ((name, list(map(statistics.median, zip(*rows, strict=True)))) for name, rows in taken.items())
    best = max(others, key=lambda row: row[1][0])
    for (name, (rate, p50, p99)), ratio in ((best, None), (ours, ours[1][0] / best[1][0])):
        figures = f"{rate:,.0f}", microseconds(p50), microseconds(p99), times(ratio)
        print(table.row(name, str(clients), str(connections), *figures), flush=True)


def half_plus_two(table: Table, folder: Path, args: Any) -> None:
    x = save_half_plus_two(folder)
    with contextlib.ExitStack() as stack:
        grpc, rest = stack.enter_context(headrace(folder))
        over_grpc = {}
        for threads in sorted({1, harness.CORES}):
            [port] = free_ports(1)
            stack.enter_context(running(subprocess.Popen([built("bench/serving_null"), str(port), str(threads)]), port))
            over_grpc[f"gRPC, no work, {threads} thread{'s' * (threads > 1)}"] = Target("grpc", port, grpc_body(x))
        over_grpc["gRPC, half-plus-two"] = Target("grpc", grpc, grpc_body(x))

        [port] = free_ports(1)
        peer = harness.start_python("fastapi", [harness.HERE / "serving_peer.py", port, harness.CORES])
        stack.enter_context(running(peer, port))
        if predictions(port, x) != predictions(rest, x):
            raise harness.EngineError("FastAPI gave another answer")
        over_rest = {
            "REST, FastAPI with ONNX Runtime": Target("rest", port, rest_body(x)),
            "REST, half-plus-two": Target("rest", rest, rest_body(x)),
        }
        compare(table, over_grpc, args.clients, 1, args)
        for targets in (over_grpc, over_rest):
            for clients in (args.clients, 1):
                compare(table, targets, clients, clients, args)


def batching(table: Table, folder: Path, spec: str, args: Any) -> None:
    x = save_workload(folder, spec)
    with headrace(folder) as singly, headrace(folder, "--enable_batching") as batched:
        if not harness.agree(predictions(batched[1], x), predictions(singly[1], x)):
            raise harness.EngineError("Batching gave another answer")
        targets = {
            f"gRPC, {spec}": Target("grpc", singly[0], grpc_body(x)),
            f"gRPC, {spec}, batched": Target("grpc", batched[0], grpc_body(x)),
        }
        for connections in (1, args.clients):
            compare(table, targets, args.clients, connections, args)


def first_answer(folder: Path, rounds: int) -> None:
    x, taken = save_workload(folder, FIVE_MEGABYTES), []
    for _ in range(rounds):
        start = time.perf_counter()
        with headrace(folder) as (_, rest):
            predictions(rest, x)
            taken.append(time.perf_counter() - start)
    size = sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
    print(f"\nFrom start to first answer, for a model of {size:.1f} MB: {statistics.median(taken) * 1e3:.0f} ms")


def main() -> None:
    parser = harness.new_parser("serving", __doc__, rounds=5)
    parser.add_argument("--clients", type=harness.positive, default=64, help="(%(default)s)")
    parser.add_argument("--seconds", type=float, default=1, help="of each round (%(default)s)")
    args = parser.parse_args()
    table = Table(
        ["server", "clients", "connections", "answers/s", "p50 µs", "p99 µs", "ratio"],
        ["REST, FastAPI with ONNX Runtime"],
    )
    print(table.head(), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        half_plus_two(table, Path(folder, "half_plus_two"), args)
        for spec in ("mlp", "mlp:width=2048"):
            batching(table, Path(folder, spec), spec, args)
        first_answer(Path(folder, "large"), args.rounds)


if __name__ == "__main__":
    harness.run(main)
