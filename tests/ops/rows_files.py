"""The ops of savers."""

import numpy as np

import headrace as tf
from tests.ops.table import Error, Row

# They need files: see test_checkpoint_ops.py.
ELSEWHERE = {"SaveV2", "RestoreV2", "MergeV2Checkpoints"}


def text(value):
    return np.array(value, object)


def rows():
    yield Row("ShardedFilename", [text(b"a/part"), np.int32(3), np.int32(12)], text(b"a/part-00003-of-00012"))
    yield Row("ShardedFilename", [text([b"a", b"b"]), np.int32(0), np.int32(1)], Error("rank 0"))
    paths = text([b"s3://a/b", b"s3://", b"/s3://", b"s3://a\nb", b""])
    yield Row("StaticRegexFullMatch", [paths], np.array([True, True, False, False, False]), pattern="^s3://.*")
    yield Row("StaticRegexFullMatch", [paths], np.array([False, True, False, False, False]), pattern="s3://")
    refusal = Error("plain text", tf.errors.UnimplementedError)
    yield Row("StaticRegexFullMatch", [paths], refusal, pattern="s[0-9]", unlike_tf="it has all of RE2")
