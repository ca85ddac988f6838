"""How each engine runs a workload. An engine's library is imported only by the process that runs it."""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from exports import plain_names, read_feeds
from models import Feed, builder
from torch_twin import torch_runner
from twins import jax_runner

Runner = tuple[Callable[[Feed], Any], list[Feed]]


def session_runner(api: str, spec: str, threads: int) -> Runner:
    tf = importlib.import_module(api)
    tf.disable_v2_behavior()
    workload = builder(spec)(tf)
    session = tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads))
    session.run(tf.global_variables_initializer())
    if workload.train_op is None:
        return lambda feed: session.run(workload.output, feed), workload.feeds
    return lambda feed: session.run([workload.output, workload.train_op], feed)[0], workload.feeds


def xla_runner(spec: str, threads: int) -> Runner:
    os.environ["TF_XLA_FLAGS"] = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"
    return session_runner("tensorflow.compat.v1", spec, threads)


def load_runner(path: str, threads: int) -> Runner:
    tf = importlib.import_module("headrace")
    model = tf.load(path, config=tf.ConfigProto(intra_op_parallelism_threads=threads))
    return lambda feed: model(**feed)["output"], [plain_names(feed) for feed in read_feeds(Path(path))]


def onnxruntime_runner(path: str, threads: int) -> Runner:
    onnxruntime = importlib.import_module("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options)
    return lambda feed: session.run(None, feed)[0], read_feeds(Path(path))


def openvino_runner(path: str, threads: int) -> Runner:
    options = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = importlib.import_module("openvino").Core().compile_model(path, "CPU", options).create_infer_request()
    return lambda feed: request.infer(feed)[0], read_feeds(Path(path))


def torch_gpu_runner(compiles: bool, spec: str, threads: int) -> Runner:
    """It rounds as Headrace is told to. Left alone, PyTorch takes TF32 for convolutions but not for products."""
    backends = importlib.import_module("torch").backends
    backends.cuda.matmul.allow_tf32 = backends.cudnn.allow_tf32 = os.environ.get("HEADRACE_GPU_PRECISION") == "tf32"
    backends.cudnn.benchmark = True
    return torch_runner(builder(spec), threads, "cuda", compiles)


@dataclass(frozen=True)
class Engine:
    title: str
    package: str
    start: Callable[[str, int], Runner]  # takes the file if there is a `form`, or else the workload; then the threads
    form: str | None = None  # of exports.py
    only_trains: bool = False
    needs_gpu: bool = False


ENGINES = {
    "headrace": Engine("Headrace", "headrace", functools.partial(session_runner, "headrace")),
    "tensorflow": Engine("TensorFlow", "tensorflow", functools.partial(session_runner, "tensorflow.compat.v1")),
    "tensorflow-xla": Engine("TensorFlow XLA", "tensorflow", xla_runner),
    "onnxruntime": Engine("ONNX Runtime", "onnxruntime", onnxruntime_runner, "model.onnx"),
    "openvino": Engine("OpenVINO", "openvino", openvino_runner, "frozen.pb"),
    "jax": Engine("JAX", "jax", lambda spec, _: jax_runner(builder(spec)), only_trains=True),
    "torch": Engine("torch.compile", "torch", lambda spec, n: torch_runner(builder(spec), n), only_trains=True),
    "torch-gpu": Engine("torch.compile", "torch", functools.partial(torch_gpu_runner, True), needs_gpu=True),
    "torch-gpu-eager": Engine("eager PyTorch", "torch", functools.partial(torch_gpu_runner, False), needs_gpu=True),
    "frozen": Engine("Headrace", "headrace", load_runner, "frozen.pb"),
    "saved-v1": Engine("Headrace", "headrace", load_runner, "saved_v1"),
    "saved-v2": Engine("Headrace", "headrace", load_runner, "saved_v2"),
}
PEERS = [name for name, engine in ENGINES.items() if engine.package != "headrace" and not engine.needs_gpu]
