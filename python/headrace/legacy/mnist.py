"""`tensorflow.examples.tutorials.mnist.input_data`: the tutorials' reader of MNIST. It downloads nothing."""

import gzip
import math
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import numpy.typing as npt

import headrace as tf

__all__ = ["DataSet", "Datasets", "dense_to_one_hot", "extract_images", "extract_labels", "read_data_sets"]

_Array = npt.NDArray[Any]
_PIXELS, _CLASSES = 784, 10


class DataSet:
    """Images and labels, served in batches. With `reshape` an image is a vector, and as float32 it is in [0, 1]."""

    def __init__(
        self, images: Any, labels: Any, fake_data: bool = False, one_hot: bool = False, dtype: Any = tf.float32,
        reshape: bool = True, seed: int | None = None,
    ) -> None:  # fmt: skip
        if tf.as_dtype(dtype) not in (tf.uint8, tf.float32):
            raise TypeError(f"The images can be uint8 or float32, not {dtype!r}")
        if not fake_data:
            if len(images) != len(labels):
                raise ValueError(f"There are {len(images)} images, but {len(labels)} labels")
            if reshape:
                images = images.reshape(len(images), math.prod(images.shape[1:]))
            if tf.as_dtype(dtype) == tf.float32:
                images = images.astype(np.float32) * np.float32(1 / 255)
        # Programs reach for these by their private names.
        self._images, self._labels, self.one_hot = images, labels, one_hot
        self._num_examples = 10_000 if fake_data else len(images)
        self._epochs_completed = self._index_in_epoch = 0
        self._shuffler = np.random if seed is None else np.random.RandomState(seed)

    images = property(lambda self: self._images)
    labels = property(lambda self: self._labels)
    num_examples = property(lambda self: self._num_examples)
    epochs_completed = property(lambda self: self._epochs_completed)

    def next_batch(self, batch_size: int, fake_data: bool = False, shuffle: bool = True) -> tuple[Any, Any]:
        """A batch that passes the end of an epoch goes on into the next."""
        if fake_data:
            return [[1] * _PIXELS] * batch_size, [[1] + [0] * (_CLASSES - 1) if self.one_hot else 0] * batch_size
        if shuffle and self._epochs_completed == self._index_in_epoch == 0:
            self._shuffle()
        images, labels = self._take(batch_size)
        if len(images) < batch_size:
            self._epochs_completed, self._index_in_epoch = self._epochs_completed + 1, 0
            if shuffle:
                self._shuffle()
            more_images, more_labels = self._take(batch_size - len(images))
            images, labels = np.concatenate([images, more_images]), np.concatenate([labels, more_labels])
        return images, labels

    def _take(self, count: int) -> tuple[_Array, _Array]:
        part = slice(self._index_in_epoch, min(self._index_in_epoch + count, self._num_examples))
        self._index_in_epoch = part.stop
        return self._images[part], self._labels[part]

    def _shuffle(self) -> None:
        order = self._shuffler.permutation(self._num_examples)
        self._images, self._labels = self._images[order], self._labels[order]


class Datasets(NamedTuple):
    train: DataSet
    validation: DataSet
    test: DataSet


def _read_idx(file: IO[bytes], rank: int) -> _Array:
    """The format is two zeros, 8 for bytes, the rank, the sizes as big-endian 32-bit numbers, and the elements."""
    content, name = file.read(), getattr(file, "name", "the file")
    content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    if content[:4] != bytes([0, 0, 8, rank]):
        raise ValueError(f"'{name}' is not an IDX file of bytes with rank {rank}")
    shape = [int.from_bytes(content[4 * axis : 4 * axis + 4]) for axis in range(1, rank + 1)]
    if len(content) != 4 + 4 * rank + math.prod(shape):
        raise ValueError(f"'{name}' should hold an array of shape {shape}, but has {len(content)} bytes")
    return np.frombuffer(content, np.uint8, offset=4 + 4 * rank).reshape(shape)


def extract_images(f: IO[bytes]) -> _Array:
    return _read_idx(f, 3)[..., None]


def dense_to_one_hot(labels_dense: _Array, num_classes: int) -> _Array:
    return np.eye(num_classes)[labels_dense.ravel()]


def extract_labels(f: IO[bytes], one_hot: bool = False, num_classes: int = _CLASSES) -> _Array:
    labels = _read_idx(f, 1)
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


def _open(folder: str, name: str) -> IO[bytes]:
    for path in (Path(folder, name + ".gz"), Path(folder, name)):
        if path.is_file():
            return path.open("rb")
    raise FileNotFoundError(
        f"There is no {name}.gz in '{folder}'. Headrace downloads nothing: put the four files there."
    )


def read_data_sets(
    train_dir: str, fake_data: bool = False, one_hot: bool = False, dtype: Any = tf.float32, reshape: bool = True,
    validation_size: int = 5000, seed: int | None = None, source_url: str | None = None,  # noqa: ARG001
) -> Datasets:  # fmt: skip
    """Reads the four files of MNIST or Fashion-MNIST. The first training examples are set aside for validation."""
    if fake_data:
        return Datasets(*(DataSet([], [], True, one_hot, dtype) for _ in range(3)))

    def read(part: str) -> tuple[_Array, _Array]:
        with _open(train_dir, f"{part}-images-idx3-ubyte") as x, _open(train_dir, f"{part}-labels-idx1-ubyte") as y:
            return extract_images(x), extract_labels(y, one_hot)

    (images, labels), cut = read("train"), validation_size
    if not 0 <= cut <= len(images):
        raise ValueError(f"validation_size must be between 0 and {len(images)}, not {cut}")
    parts = [(images[cut:], labels[cut:]), (images[:cut], labels[:cut]), read("t10k")]
    return Datasets(*(DataSet(x, y, False, one_hot, dtype, reshape, seed) for x, y in parts))
