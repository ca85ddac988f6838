"""The benchmarks' modules, and their workloads at sizes that suit a test."""

import importlib
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[2] / "bench"

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(BENCH)
    harness, models, report = map(importlib.import_module, ("harness", "models", "report"))

# Each workload at small sizes, with the shape of its answer.
SMALL = {
    "one_op": (4,),
    "small_ops:depth=3": (1, 8),
    "mlp:batch=2,width=8": (2, 10),
    "ranker:batch=3,tables=2,dim=4": (3, 1),
    "pointwise:rows=3,width=8": (3,),
    "lstm_loop:steps=3,units=4": (1, 4),
    "mobilenet_v2:size=8": (1, 1000),
    "resnet50:size=8": (1, 1000),
    "encoder:width=32,layers=1": (32,),
    "encoder_ragged:width=32,longest=6": (32,),
    "train_mlp:batch=2,width=8": (),
    "train_cnn:batch=2,filters=2": (),
    "train_gpt:batch=2,length=4,width=32,layers=1": (),
}
