"""What fills a static table."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from headrace import _dtypes
from headrace._build import convert_to_tensor, node
from headrace._dtypes import DType, as_dtype
from headrace._scopes import GraphKeys, graph_of, init_scope, name_scope
from headrace._tensor import Operation, Tensor, TensorLike

if TYPE_CHECKING:
    from headrace._text.tables import StaticHashTable


class KeysAndValues:
    """The two types of a table, or of what fills one."""

    def __init__(self, key_dtype: Any, value_dtype: Any) -> None:
        self._key_dtype, self._value_dtype = as_dtype(key_dtype), as_dtype(value_dtype)

    @property
    def key_dtype(self) -> DType:
        return self._key_dtype

    @property
    def value_dtype(self) -> DType:
        return self._value_dtype


class TableInitializer(KeysAndValues):
    def initialize(self, table: StaticHashTable) -> Operation:
        """Adds the op that fills the table, which `tables_initializer` will run."""
        if (table.key_dtype, table.value_dtype) != (self.key_dtype, self.value_dtype):
            raise TypeError(
                f"The table maps {table.key_dtype.name} to {table.value_dtype.name}, "
                f"not {self.key_dtype.name} to {self.value_dtype.name}"
            )
        fill = self._fill(table.resource_handle)
        fill.graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, fill)
        return fill

    def _fill(self, handle: Tensor) -> Operation:
        raise NotImplementedError


class KeyValueTensorInitializer(TableInitializer):
    def __init__(
        self,
        keys: TensorLike,
        values: TensorLike,
        key_dtype: Any = None,
        value_dtype: Any = None,
        name: str | None = None,
    ) -> None:
        with graph_of([keys, values]).as_default(), init_scope():
            self._keys = convert_to_tensor(keys, key_dtype, "keys")
            self._values = convert_to_tensor(values, value_dtype, "values")
        self._name = name
        super().__init__(self._keys.dtype, self._values.dtype)

    def _fill(self, handle: Tensor) -> Operation:
        with name_scope(self._name or "key_value_init", values=[handle]):
            return node("LookupTableImportV2", handle, self._keys, self._values)


class TextFileIndex:
    """What a key or a value may be, besides a column."""

    WHOLE_LINE = -2
    LINE_NUMBER = -1


def _check_index(part: str, index: int, dtype: DType) -> None:
    if index < TextFileIndex.WHOLE_LINE:
        raise ValueError(f"{part}_index must be at least -2, but is {index}")
    if index == TextFileIndex.LINE_NUMBER and dtype != _dtypes.int64:
        raise ValueError(f"A line number is int64, but {part}_dtype is {dtype.name}")
    if index == TextFileIndex.WHOLE_LINE and not dtype.is_integer and dtype != _dtypes.string:
        raise ValueError(f"A whole line is a string or an integer, but {part}_dtype is {dtype.name}")


class TextFileInitializer(TableInitializer):
    """An entry for each line of a file, or for its first `vocab_size`. The file is listed among the assets."""

    def __init__(
        self,
        filename: TensorLike,
        key_dtype: Any,
        key_index: int,
        value_dtype: Any,
        value_index: int,
        vocab_size: int | None = None,
        delimiter: str = "\t",
        name: str | None = None,
        value_index_offset: int = 0,
    ) -> None:
        super().__init__(key_dtype, value_dtype)
        if not isinstance(filename, Tensor) and not filename:
            raise ValueError("A TextFileInitializer needs a filename")
        _check_index("key", key_index, self.key_dtype)
        _check_index("value", value_index, self.value_dtype)
        if vocab_size is not None and vocab_size <= 0:
            raise ValueError(f"vocab_size must be positive, but is {vocab_size}")
        self._filename = os.fspath(filename) if isinstance(filename, os.PathLike) else filename
        self._name = name
        self._attrs: dict[str, Any] = {"key_index": key_index, "value_index": value_index, "vocab_size": vocab_size}
        self._attrs |= {"delimiter": delimiter, "offset": value_index_offset or None}

    def _fill(self, handle: Tensor) -> Operation:
        with name_scope(self._name, "text_file_init", [handle]):
            filename = convert_to_tensor(self._filename, _dtypes.string, "asset_filepath")
            if filename.op.type == "Const":
                handle.graph.add_to_collection(GraphKeys.ASSET_FILEPATHS, filename)
            return node("InitializeTableFromTextFileV2", handle, filename, **self._attrs)
