"""`tf.lookup`."""

from headrace import _missing
from headrace._text.initializers import KeyValueTensorInitializer, TextFileIndex, TextFileInitializer
from headrace._text.tables import StaticHashTable, StaticVocabularyTable

__all__ = [
    "KeyValueTensorInitializer", "StaticHashTable", "StaticVocabularyTable", "TextFileIndex", "TextFileInitializer",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
