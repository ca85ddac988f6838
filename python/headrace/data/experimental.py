"""Transformations for `Dataset.apply`."""

from headrace import _missing
from headrace._data.arguments import AUTOTUNE
from headrace._data.transformations import (
    Counter,
    bucket_by_sequence_length,
    enumerate_dataset,
    group_by_window,
    ignore_errors,
    map_and_batch,
    parallel_interleave,
    prefetch_to_device,
    shuffle_and_repeat,
    unbatch,
)

__all__ = [
    "AUTOTUNE", "Counter", "bucket_by_sequence_length", "enumerate_dataset", "group_by_window", "ignore_errors",
    "map_and_batch", "parallel_interleave", "prefetch_to_device", "shuffle_and_repeat", "unbatch",
]  # fmt: skip
__getattr__ = _missing.explain(__name__)
