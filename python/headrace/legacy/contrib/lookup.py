"""`tf.contrib.lookup`: tables between words and their places in a vocabulary."""

from typing import Any

import headrace as tf
from headrace.lookup import KeyValueTensorInitializer, TextFileIndex, TextFileInitializer

__all__ = [
    "HashTable", "KeyValueTensorInitializer", "TextFileIndex", "TextFileInitializer", "index_table_from_file",
    "index_table_from_tensor", "index_to_string_table_from_file", "index_to_string_table_from_tensor",
]  # fmt: skip

_LINE, _NUMBER = TextFileIndex.WHOLE_LINE, TextFileIndex.LINE_NUMBER


class HashTable(tf.lookup.StaticHashTable):
    def __init__(
        self, initializer: Any, default_value: Any, shared_name: str | None = None, name: str | None = None
    ) -> None:
        super().__init__(initializer, default_value, name or shared_name)

    @property
    def init(self) -> Any:
        return self.initializer


def _index_table(initializer: Any, buckets: int, default_value: int, name: str | None) -> Any:
    if buckets:
        return tf.lookup.StaticVocabularyTable(initializer, buckets, name=name)
    return HashTable(initializer, default_value, name=name)


def index_table_from_file(
    vocabulary_file: Any = None, num_oov_buckets: int = 0, vocab_size: int | None = None, default_value: int = -1, *,
    key_dtype: Any = tf.string, name: str | None = None, key_column_index: int = _LINE,
    value_column_index: int = _NUMBER, delimiter: str = "\t",
) -> Any:  # fmt: skip
    """An unknown word gets one of the buckets that follow the vocabulary, or if there are none `default_value`."""
    columns = (key_dtype, key_column_index, tf.int64, value_column_index)
    initializer = TextFileInitializer(vocabulary_file, *columns, vocab_size, delimiter)
    return _index_table(initializer, num_oov_buckets, default_value, name)


def index_table_from_tensor(
    mapping: Any = None, num_oov_buckets: int = 0, default_value: int = -1, *, dtype: Any = tf.string,
    name: str | None = None, vocabulary_list: Any = None,
) -> Any:  # fmt: skip
    words = tf.convert_to_tensor(vocabulary_list if mapping is None else mapping, dtype)
    return _index_table(KeyValueTensorInitializer(words, _places(words)), num_oov_buckets, default_value, name)


def index_to_string_table_from_file(
    vocabulary_file: Any, vocab_size: int | None = None, default_value: str = "UNK", name: str | None = None,
    key_column_index: int = _NUMBER, value_column_index: int = _LINE, delimiter: str = "\t",
) -> HashTable:  # fmt: skip
    columns = (tf.int64, key_column_index, tf.string, value_column_index)
    return HashTable(TextFileInitializer(vocabulary_file, *columns, vocab_size, delimiter), default_value, name=name)


def index_to_string_table_from_tensor(
    mapping: Any = None, default_value: str = "UNK", name: str | None = None, *, vocabulary_list: Any = None
) -> HashTable:
    words = tf.convert_to_tensor(vocabulary_list if mapping is None else mapping, tf.string)
    return HashTable(KeyValueTensorInitializer(_places(words), words), default_value, name=name)


def _places(words: tf.Tensor) -> tf.Tensor:
    return tf.range(tf.size(words, out_type=tf.int64), dtype=tf.int64)
