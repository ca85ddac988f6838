"""Files in the format of Fashion-MNIST, which are quickly learnt."""

import gzip

import numpy as np


def stripes(labels):
    """Each label is a bright row."""
    images = np.zeros((len(labels), 28, 28), np.uint8)
    images[np.arange(len(labels)), 2 * labels + 4] = 255
    return images


def write_data(folder):
    labels = np.arange(640, dtype=np.uint8) % 10
    for part in ["train", "t10k"]:
        for name, array in [("images-idx3", stripes(labels)), ("labels-idx1", labels)]:
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (folder / f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes()))
    return labels
