"""Half-plus-two behind FastAPI and ONNX Runtime, on TF Serving's route. It runs where the peers are installed.

usage: serving_peer.py PORT WORKERS
"""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

import numpy as np


def half_plus_two() -> Any:
    onnx, runtime = importlib.import_module("onnx"), importlib.import_module("onnxruntime")
    make = onnx.helper
    x, y = (make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None]) for name in "xy")
    weights = [
        onnx.numpy_helper.from_array(np.array(value, np.float32), name) for name, value in (("a", 0.5), ("b", 2))
    ]
    nodes = [make.make_node("Mul", ["x", "a"], ["half"]), make.make_node("Add", ["half", "b"], ["y"])]
    graph = make.make_graph(nodes, "half_plus_two", [x], [y], weights)
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(model.SerializeToString(), options)


def application() -> Any:
    """At its fastest: the handler is on the event loop, and nothing is validated."""
    fastapi, responses = importlib.import_module("fastapi"), importlib.import_module("fastapi.responses")
    session, app = half_plus_two(), fastapi.FastAPI()

    async def predict(request: Any) -> Any:
        x = np.array((await request.json())["instances"], np.float32)
        return responses.JSONResponse({"predictions": session.run(None, {"x": x})[0].tolist()})

    predict.__annotations__ = {"request": fastapi.Request}
    app.post("/v1/models/default:predict")(predict)
    return app


if __name__ == "__main__":
    importlib.import_module("uvicorn").run(
        "serving_peer:application",
        factory=True,
        app_dir=str(Path(__file__).parent),
        host="127.0.0.1",
        port=int(sys.argv[1]),
        workers=int(sys.argv[2]),
        log_level="warning",
    )
