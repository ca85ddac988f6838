"""`tf.strings`."""

from headrace import _missing
from headrace._text.encoding import unicode_encode, unicode_transcode
from headrace._text.strings import (
    as_string,
    format,
    length,
    lower,
    reduce_join,
    regex_full_match,
    regex_replace,
    split,
    strip,
    substr,
    to_hash_bucket,
    to_hash_bucket_fast,
    to_hash_bucket_strong,
    to_number,
    unsorted_segment_join,
    upper,
)
from headrace._text.strings import string_join as join

__all__ = [
    "as_string", "format", "join", "length", "lower", "reduce_join", "regex_full_match", "regex_replace", "split",
    "strip", "substr", "to_hash_bucket", "to_hash_bucket_fast", "to_hash_bucket_strong", "to_number", "unicode_encode",
    "unicode_transcode", "unsorted_segment_join", "upper",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
