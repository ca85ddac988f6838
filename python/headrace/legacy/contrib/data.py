"""`tf.contrib.data`, which later became `tf.data.experimental`."""

from collections.abc import Callable
from typing import Any

from headrace import data
from headrace.data import Dataset, FixedLengthRecordDataset, Iterator, TextLineDataset, TFRecordDataset
from headrace.data.experimental import *  # noqa: F403

__all__ = [
    "Dataset", "FixedLengthRecordDataset", "Iterator", "TFRecordDataset", "TextLineDataset", "batch_and_drop_remainder",
    "padded_batch_and_drop_remainder",
]  # fmt: skip
__all__ += data.experimental.__all__


def batch_and_drop_remainder(batch_size: Any) -> Callable[[Dataset], Dataset]:
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: Any, padded_shapes: Any, padding_values: Any = None
) -> Callable[[Dataset], Dataset]:
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, drop_remainder=True)
