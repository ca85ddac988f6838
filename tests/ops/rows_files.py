"""The ops of savers."""

import numpy as np

import headrace as tf
from tests.ops.table import Error, Row

# They need files: see test_checkpoint_ops.py.
ELSEWHERE = {"SaveV2", "RestoreV2", "MergeV2Checkpoints"}


def text(value):
    return np.array(value, object)


PATHS = text([b"s3://a/b", b"s3://", b"/s3://", b"s3://a\nb", b""])

ROWS = [
    Row("ShardedFilename", [text(b"a/part"), np.int32(3), np.int32(12)], text(b"a/part-00003-of-00012")),
    Row("ShardedFilename", [text([b"a", b"b"]), np.int32(0), np.int32(1)], Error("rank 0")),
    Row("StaticRegexFullMatch", [PATHS], np.array([True, True, False, False, False]), pattern="^s3://.*"),
    Row("StaticRegexFullMatch", [PATHS], np.array([False, True, False, False, False]), pattern="s3://"),
    Row(
        "StaticRegexFullMatch",
        [PATHS],
        Error("plain text", tf.errors.UnimplementedError),
        pattern="s[0-9]",
        unlike_tf="it has all of RE2",
    ),
]
