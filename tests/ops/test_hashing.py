import pytest

import headrace as tf
from tests.ops.rows_hashing import HASHES, MOST_BUCKETS, SUMS_OF_BUCKETS, message


@pytest.mark.parametrize("which", range(len(HASHES)))
def test_every_length_hashes_as_in_tensorflow(which):
    op, attrs = HASHES[which]
    texts = {"string_tensor" if op == "StringToHashBucket" else "input": [message(n) for n in range(301)]}
    buckets = tf.Session().run(getattr(tf.raw_ops, op)(num_buckets=MOST_BUCKETS, **texts, **attrs))
    assert sum(buckets.tolist()) % 2**64 == SUMS_OF_BUCKETS[which]
