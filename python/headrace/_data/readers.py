"""Datasets of the records of files. Each element is a string."""

from typing import Any, ClassVar

from headrace import _dtypes
from headrace._build import op
from headrace._data.arguments import int64
from headrace._data.dataset import Dataset, as_paths
from headrace._data.structure import TensorSpec
from headrace._shapes import TensorShape
from headrace._tensor import Tensor, TensorLike

_BUFFER_BYTES = 256 << 10  # only TensorFlow heeds it


class _Records(Dataset):
    def __init__(self, op_type: str, filenames: Any, num_parallel_reads: TensorLike, *inputs: TensorLike) -> None:
        """`filenames` is a path, several, or a dataset of them."""
        spec = TensorSpec(TensorShape([]), _dtypes.string)

        def read(paths: Tensor) -> Dataset:
            return Dataset(op(op_type, paths, *inputs), spec)

        if not isinstance(filenames, Dataset):
            paths = as_paths(filenames)
            filenames = paths if paths.shape.rank in (0, 1) else op("Reshape", paths, [-1])
        elif filenames.output_types != _dtypes.string:
            raise TypeError(f"A dataset of file names must hold strings, not {filenames.output_types}")
        if num_parallel_reads is None:
            whole = filenames.flat_map(read) if isinstance(filenames, Dataset) else read(filenames)
        else:
            if not isinstance(filenames, Dataset):
                filenames = Dataset.from_tensor_slices(op("Reshape", filenames, [-1]))
            whole = filenames.interleave(read, num_parallel_reads, num_parallel_calls=num_parallel_reads)
        super().__init__(whole._variant_tensor, spec)


def _given(value: TensorLike, fallback: Any) -> TensorLike:
    return fallback if value is None else value


def _buffer(size: TensorLike) -> Tensor:
    return int64(_given(size, _BUFFER_BYTES), "buffer_size")


class _Delimited(_Records):
    """Of files that say themselves where each record ends."""

    _op_type: ClassVar[str]

    def __init__(
        self,
        filenames: Any,
        compression_type: TensorLike = None,
        buffer_size: TensorLike = None,
        num_parallel_reads: TensorLike = None,
    ) -> None:
        inputs = _given(compression_type, ""), _buffer(buffer_size)
        super().__init__(self._op_type, filenames, num_parallel_reads, *inputs)


class TFRecordDataset(_Delimited):
    """`compression_type` is "", "ZLIB" or "GZIP". With `num_parallel_reads`, so many files take turns."""

    _op_type = "TFRecordDataset"


class TextLineDataset(_Delimited):
    """The lines, without their ends."""

    _op_type = "TextLineDataset"


class FixedLengthRecordDataset(_Records):
    def __init__(
        self,
        filenames: Any,
        record_bytes: TensorLike,
        header_bytes: TensorLike = None,
        footer_bytes: TensorLike = None,
        buffer_size: TensorLike = None,
        compression_type: TensorLike = None,
        num_parallel_reads: TensorLike = None,
    ) -> None:
        sizes = [int64(_given(size, 0), "bytes") for size in (header_bytes, record_bytes, footer_bytes)]
        inputs = *sizes, _buffer(buffer_size), _given(compression_type, "")
        super().__init__("FixedLengthRecordDatasetV2", filenames, num_parallel_reads, *inputs)
