"""Turning documents into rows of word ids."""

import collections
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import numpy as np
import numpy.typing as npt

import headrace as tf

__all__ = ["CategoricalVocabulary", "VocabularyProcessor", "tokenizer"]

# An acronym, a capitalised part of a word in camel case, or a word.
_TOKEN = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z][a-z]+(?=[A-Z])|['\w-]+")


def tokenizer(iterator: Iterable[str]) -> Iterator[list[str]]:
    return map(_TOKEN.findall, iterator)


class CategoricalVocabulary:
    """Numbers words from 1 as they come. Once it is frozen, a new word gets 0."""

    def __init__(self, unknown_token: str = "<UNK>", support_reverse: bool = True) -> None:  # noqa: ARG002
        # Programs read these by their private names.
        self._mapping, self._reverse_mapping = {unknown_token: 0}, [unknown_token]
        self._freq: collections.Counter[str] = collections.Counter()
        self._freeze = False

    def __len__(self) -> int:
        return len(self._mapping)

    def freeze(self, freeze: bool = True) -> None:
        self._freeze = freeze

    def get(self, category: str) -> int:
        if category not in self._mapping and not self._freeze:
            self._mapping[category] = len(self._mapping)
            self._reverse_mapping.append(category)
        return self._mapping.get(category, 0)

    def add(self, category: str, count: int = 1) -> None:
        if self.get(category):
            self._freq[category] += count

    def trim(self, min_frequency: int, max_frequency: int = -1) -> None:
        """Keeps the words whose counts lie strictly between these, and numbers them from the commonest."""
        counts = sorted(self._freq.items(), key=lambda item: (-item[1], item[0]))
        kept = {word: count for word, count in counts if count > min_frequency and not 0 < max_frequency <= count}
        self._freq, self._reverse_mapping = collections.Counter(kept), [self._reverse_mapping[0], *kept]
        self._mapping = {word: place for place, word in enumerate(self._reverse_mapping)}

    def reverse(self, class_id: int) -> str:
        return self._reverse_mapping[class_id]


class VocabularyProcessor:
    """Each document becomes `max_document_length` ids, cut short or padded with zeros."""

    def __init__(
        self,
        max_document_length: int,
        min_frequency: int = 0,
        vocabulary: CategoricalVocabulary | None = None,
        tokenizer_fn: Callable[[Iterable[str]], Iterable[list[str]]] | None = None,
    ) -> None:
        self.max_document_length, self.min_frequency = max_document_length, min_frequency
        self.vocabulary_, self._tokenizer = vocabulary or CategoricalVocabulary(), tokenizer_fn or tokenizer

    def fit(self, raw_documents: Iterable[str], unused_y: None = None) -> Self:  # noqa: ARG002
        for words in self._tokenizer(raw_documents):
            for word in words:
                self.vocabulary_.add(word)
        if self.min_frequency > 0:
            self.vocabulary_.trim(self.min_frequency)
        self.vocabulary_.freeze()
        return self

    def transform(self, raw_documents: Iterable[str]) -> Iterator[npt.NDArray[np.int64]]:
        for words in self._tokenizer(raw_documents):
            ids = [self.vocabulary_.get(word) for word in list(words)[: self.max_document_length]]
            yield np.array(ids + [0] * (self.max_document_length - len(ids)), np.int64)

    def fit_transform(self, raw_documents: Iterable[str], unused_y: None = None) -> Iterator[npt.NDArray[np.int64]]:
        return self.fit(raw_documents, unused_y).transform(raw_documents)

    def reverse(self, documents: Iterable[Iterable[int]]) -> Iterator[str]:
        return (" ".join(map(self.vocabulary_.reverse, ids)) for ids in documents)

    def save(self, filename: str) -> None:
        with tf.gfile.GFile(filename, "wb") as file:
            file.write(pickle.dumps(self))

    @classmethod
    def restore(cls, filename: str) -> Any:
        """The file is a pickle, so it must be trusted."""
        with tf.gfile.GFile(filename, "rb") as file:
            return pickle.loads(file.read())
