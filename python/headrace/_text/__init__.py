"""Strings and lookup tables. `__all__` has the old names that stand directly under `tf`."""

from headrace._text.encoding import (
    decode_base64,
    decode_compressed,
    decode_raw,
    encode_base64,
    matching_files,
    read_file,
    write_file,
)
from headrace._text.strings import as_string, fingerprint, reduce_join, regex_replace, string_join, string_split, substr
from headrace._text.strings import strip as string_strip
from headrace._text.strings import to_hash_bucket as string_to_hash_bucket
from headrace._text.strings import to_hash_bucket_fast as string_to_hash_bucket_fast
from headrace._text.strings import to_hash_bucket_strong as string_to_hash_bucket_strong
from headrace._text.strings import to_number as string_to_number

__all__ = [
    "as_string", "decode_base64", "decode_compressed", "decode_raw", "encode_base64", "fingerprint", "matching_files",
    "read_file", "reduce_join", "regex_replace", "string_join", "string_split", "string_strip", "string_to_hash_bucket",
    "string_to_hash_bucket_fast", "string_to_hash_bucket_strong", "string_to_number", "substr", "write_file",
]  # fmt: skip
