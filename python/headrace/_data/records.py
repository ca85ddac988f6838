"""Reading and writing TFRecord files from Python."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, ClassVar, Self

from headrace import _engine, errors
from headrace._files.paths import PathLike


class TFRecordCompressionType:
    NONE, ZLIB, GZIP = 0, 1, 2


class TFRecordOptions:
    """Of the settings for zlib, only `compression_level` has an effect."""

    compression_type_map: ClassVar[dict[int, str]] = dict(enumerate(["", "ZLIB", "GZIP"]))

    def __init__(
        self,
        compression_type: int | str | None = None,
        flush_mode: int | None = None,
        input_buffer_size: int | None = None,
        output_buffer_size: int | None = None,
        window_bits: int | None = None,
        compression_level: int | None = None,
        compression_method: int | None = None,
        mem_level: int | None = None,
        compression_strategy: int | None = None,
    ) -> None:
        self.get_compression_type_string(compression_type)
        self.compression_type, self.compression_level = compression_type, compression_level
        self.flush_mode, self.window_bits, self.mem_level = flush_mode, window_bits, mem_level
        self.input_buffer_size, self.output_buffer_size = input_buffer_size, output_buffer_size
        self.compression_method, self.compression_strategy = compression_method, compression_strategy

    @classmethod
    def get_compression_type_string(cls, options: _Options) -> str:
        kind: Any = options.compression_type if isinstance(options, TFRecordOptions) else options
        name: str = cls.compression_type_map.get(kind, kind or "")
        if name not in cls.compression_type_map.values():
            raise ValueError(f"The compression type must be '', 'ZLIB' or 'GZIP', not {kind!r}")
        return name


_Options = TFRecordOptions | int | str | None


class TFRecordWriter:
    """Replaces the file. A writer that is dropped is closed."""

    def __init__(self, path: PathLike, options: _Options = None) -> None:
        level = options.compression_level if isinstance(options, TFRecordOptions) else None
        compression = TFRecordOptions.get_compression_type_string(options)
        self._file: _engine.RecordWriter | None = _engine.RecordWriter.replace(
            os.fsencode(path), compression, -1 if level is None else level
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def write(self, record: bytes | str) -> None:
        if not isinstance(record, str | bytes | bytearray | memoryview):
            raise TypeError(f"A record is bytes, not {type(record).__name__}. Use an Example's SerializeToString().")
        self._open().write(record.encode() if isinstance(record, str) else bytes(record))

    def flush(self) -> None:
        self._open().flush()

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.finish()

    def _open(self) -> _engine.RecordWriter:
        if self._file is None:
            raise errors.FailedPreconditionError(None, None, "The TFRecordWriter is closed")
        return self._file


def tf_record_iterator(path: PathLike, options: _Options = None) -> Iterator[bytes]:
    """The records of a file. A damaged one raises DataLossError, with the file and the offset."""
    reader = _engine.RecordReader.open(os.fsencode(path), TFRecordOptions.get_compression_type_string(options))
    return iter(reader.next, None)
