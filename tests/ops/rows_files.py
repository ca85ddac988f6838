"""The ops of savers."""

import numpy as np

from tests.ops.table import Error, Row

# They need files: see test_checkpoint_ops.py.
ELSEWHERE = {"SaveV2", "RestoreV2", "MergeV2Checkpoints"}


def text(value):
    return np.array(value, object)


def rows():
    yield Row("ShardedFilename", [text(b"a/part"), np.int32(3), np.int32(12)], text(b"a/part-00003-of-00012"))
    yield Row("ShardedFilename", [text([b"a", b"b"]), np.int32(0), np.int32(1)], Error("rank 0"))
