"""Strings as bytes: files, raw elements, base64, compression and Unicode."""

from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import either
from headrace._build import convert_to_tensor, node, op
from headrace._scopes import name_scope
from headrace._tensor import Operation, Tensor, TensorLike

_REPLACEMENT = 0xFFFD


def matching_files(pattern: TensorLike, name: str | None = None) -> Tensor:
    """The paths that match one or more of the shell's patterns, sorted."""
    return op("MatchingFiles", pattern, name=name)


def read_file(filename: TensorLike, name: str | None = None) -> Tensor:
    return op("ReadFile", filename, name=name)


def write_file(filename: TensorLike, contents: TensorLike, name: str | None = None) -> Operation:
    """Makes the missing folders too."""
    return node("WriteFile", filename, contents, name=name)


def decode_raw(
    input_bytes: TensorLike = None,
    out_type: Any = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: TensorLike = None,
) -> Tensor:
    """The elements that strings of one length hold, along one more axis."""
    texts = either(input_bytes=input_bytes, bytes=bytes)
    return op("DecodeRaw", texts, out_type=out_type, little_endian=little_endian, name=name)


def encode_base64(input: TensorLike, pad: bool = False, name: str | None = None) -> Tensor:
    """In the web-safe alphabet."""
    return op("EncodeBase64", input, pad=pad, name=name)


def decode_base64(input: TensorLike, name: str | None = None) -> Tensor:
    """From the web-safe alphabet, with or without padding."""
    return op("DecodeBase64", input, name=name)


def decode_compressed(bytes: TensorLike, compression_type: str = "", name: str | None = None) -> Tensor:
    """The type is "ZLIB", "GZIP", or "" for none."""
    return op("DecodeCompressed", bytes, compression_type=compression_type, name=name)


def unicode_transcode(
    input: TensorLike,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    return op(
        "UnicodeTranscode",
        input,
        input_encoding=input_encoding,
        output_encoding=output_encoding,
        errors=errors,
        replacement_char=replacement_char,
        replace_control_characters=replace_control_characters,
        name=name,
    )


def unicode_encode(
    input: TensorLike,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> Tensor:
    """Makes a string of the code points along the last axis."""
    with name_scope(name, "UnicodeEncode", [input]):
        codes = convert_to_tensor(input, _dtypes.int32)
        if not codes.shape.rank:
            raise ValueError(f"The code points must have a known rank of 1 or more, but have shape {codes.shape}")
        sizes = op("Shape", codes, out_type=_dtypes.int64)
        splits = op("Range", 0, op("Prod", sizes[:-1], 0) + 1, 1) * sizes[-1]
        texts = op(
            "UnicodeEncode",
            op("Reshape", codes, [-1]),
            splits,
            output_encoding=output_encoding,
            errors=errors,
            replacement_char=replacement_char,
        )
        return op("Reshape", texts, sizes[:-1])
