"""Input pipelines."""

from typing import Any as _Any

from headrace import _missing
from headrace._data.arguments import AUTOTUNE
from headrace._data.dataset import Dataset
from headrace._data.iterators import Iterator, make_initializable_iterator, make_one_shot_iterator
from headrace._data.options import Options
from headrace._data.readers import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from headrace.data import experimental

__all__ = [
    "AUTOTUNE", "Dataset", "FixedLengthRecordDataset", "Iterator", "Options", "TFRecordDataset", "TextLineDataset",
    "experimental", "get_output_classes", "get_output_shapes", "get_output_types", "make_initializable_iterator",
    "make_one_shot_iterator",
]  # fmt: skip
__getattr__ = _missing.explain(__name__)


def get_output_types(dataset_or_iterator: Dataset | Iterator) -> _Any:
    return dataset_or_iterator.output_types


def get_output_shapes(dataset_or_iterator: Dataset | Iterator) -> _Any:
    return dataset_or_iterator.output_shapes


def get_output_classes(dataset_or_iterator: Dataset | Iterator) -> _Any:
    return dataset_or_iterator.output_classes
