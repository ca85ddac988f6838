"""Writes an inference workload as a file, for the engines that open one. It runs where TensorFlow is installed.

usage: exports.py FORM WORKLOAD FOLDER
"""

from __future__ import annotations

import importlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from models import Builder, Feed, Tensor, builder

FEEDS = "feeds.pickle"


class Patched:
    """An API module with some of its functions replaced."""

    def __init__(self, module: Any, **functions: Callable[..., Tensor]) -> None:
        self.module = module
        vars(self).update(functions)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.module, name)


def plain_names(feed: dict[str, Any]) -> dict[str, Any]:
    """From tensors' names to a signature's keys."""
    return {name.removesuffix(":0"): value for name, value in feed.items()}


def graph_def_of(tf: Any, build: Builder) -> tuple[Any, list[Feed]]:
    tf.disable_v2_behavior()
    workload = build(tf)
    return tf.identity(workload.output, "output").graph.as_graph_def(), workload.feeds


def write_frozen(tf: Any, build: Builder, path: Path) -> list[Feed]:
    graph_def, feeds = graph_def_of(tf, build)
    path.write_bytes(graph_def.SerializeToString())
    return feeds


def write_onnx(tf: Any, build: Builder, path: Path) -> list[Feed]:
    graph_def, feeds = graph_def_of(tf, build)
    importlib.import_module("tf2onnx").convert.from_graph_def(
        graph_def, input_names=list(feeds[0]), output_names=["output:0"], opset=17, output_path=str(path)
    )
    return feeds


def write_saved_v1(tf: Any, build: Builder, path: Path) -> list[Feed]:
    """As TensorFlow 1 saves a trained model: the weights are in the checkpoint, and not in the graph."""
    tf.disable_v2_behavior()
    weights = []

    def variable(value: np.ndarray) -> Tensor:
        weights.append((tf.Variable(tf.zeros(value.shape)), value))
        return weights[-1][0]

    workload = build(Patched(tf, constant=variable))
    with tf.Session() as session:
        session.run(
            [weight.initializer for weight, _ in weights],
            {weight.initializer.inputs[1]: value for weight, value in weights},
        )
        inputs = plain_names({name: session.graph.get_tensor_by_name(name) for name in workload.feeds[0]})
        tf.saved_model.simple_save(session, str(path), inputs, {"output": workload.output})
    return workload.feeds


def write_saved_v2(tf: Any, build: Builder, path: Path) -> list[Feed]:
    """As TensorFlow 2 saves a module: a function that captures resource variables."""
    values, specs = [], []

    def constant(value: np.ndarray) -> Tensor:
        values.append(value)
        return tf.constant(value)

    def placeholder(dtype: Any, shape: list[int | None], name: str) -> Tensor:
        specs.append(tf.TensorSpec(shape, dtype, name))
        return tf.placeholder(dtype, shape, name)

    with tf.Graph().as_default():  # a dry run finds the weights and the inputs, which must exist before the function
        feeds = build(Patched(tf, constant=constant, placeholder=placeholder)).feeds

    def serve(*arguments: Tensor) -> dict[str, Tensor]:
        weights, inputs = iter(module.weights), iter(arguments)
        patched = Patched(tf, constant=lambda _: next(weights), placeholder=lambda *_: next(inputs))
        return {"output": build(patched).output}

    module = tf.Module()
    module.weights = [tf.Variable(value) for value in values]
    module.serve = tf.function(serve, input_signature=specs, autograph=False)
    tf.saved_model.save(module, str(path), signatures=module.serve)
    return feeds


# Each form is also the name of its file.
WRITERS = {"frozen.pb": write_frozen, "model.onnx": write_onnx, "saved_v1": write_saved_v1, "saved_v2": write_saved_v2}


def read_feeds(model: Path) -> list[Feed]:
    feeds: list[Feed] = pickle.loads(model.with_name(FEEDS).read_bytes())
    return feeds


def main() -> None:
    form, spec, folder = sys.argv[1:]
    feeds = WRITERS[form](importlib.import_module("tensorflow.compat.v1"), builder(spec), Path(folder, form))
    Path(folder, FEEDS).write_bytes(pickle.dumps(feeds))


if __name__ == "__main__":
    main()
