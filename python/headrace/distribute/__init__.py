"""Synchronous data parallelism: each process runs the same script on its own share of the batch.

docs/data_parallel.md is the manual. These names are Headrace's own; TensorFlow's strategies are not among them.
"""

from headrace import _missing
from headrace.distribute._collectives import all_reduce, broadcast_variables
from headrace.distribute._hook import BroadcastVariablesHook
from headrace.distribute._optimizer import DistributedOptimizer
from headrace.distribute._ranks import init, rank, size

__all__ = [
    "BroadcastVariablesHook",
    "DistributedOptimizer",
    "all_reduce",
    "broadcast_variables",
    "init",
    "rank",
    "size",
]

__getattr__ = _missing.explain(__name__)
