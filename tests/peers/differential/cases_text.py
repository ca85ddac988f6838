"""Strings, hashes and files."""

import base64
import gzip
import itertools
import math
import zlib

import numpy as np

from tests.peers.differential import array, draws, exactly, known

PIECES = [piece.encode() for piece in [*"abZ09 ,,-.'\t\n\0éßİΣΑǅ€😀\u0301", "  ", "a longer piece of text"]]  # noqa: RUF001
BROKEN = [b"\x80", b"\xff", b"\xe2\x82", b"\xed\xa0\x80", b"\xc0\x80", b"\xf4\x90"]
NUMERALS = ["0", "-1", "+17", " 42\n", "007", "2147483647", "2147483648", "1.5", "-.5e-3", "1e40", "0x1F", "inf", "NaN"]
MARKED = ["UTF-16", "UTF-32"]
PATTERNS = ["", "a", "[a-z]+", r"\s*", "(.)(.)", r"\pL", "(?i)z|^", "[[:punct:]]", "(?s).*", r"\b", "$", "(", "é+"]


def sentence(d, pieces=None, longest=8):
    pieces = pieces or PIECES + BROKEN * d.chance(0.2)
    return b"".join(d.pick(pieces) for _ in range(d.int(0, longest)))


def strings(d, shape=None, make=sentence):
    shape = d.shape(max_rank=3) if shape is None else shape
    return array([make(d) for _ in range(math.prod(shape))], "string").reshape(shape)


def row_splits(d, total):
    return array([0, *sorted(d.ints(d.int(0, 4), 0, total)), total], d.index_type())


@draws("StringLength StringStrip EncodeBase64")
def each_string(d):
    return d.op(d.name, strings(d))


@draws("StringLower StringUpper")
def recase(d):
    return d.op(d.name, strings(d), encoding=d.pick(["", "utf-8", "utf-8"]))


@draws("StringToHashBucket StringToHashBucketFast StringToHashBucketStrong")
def bucket(d):
    key = {"key": d.ints(2, -(2**62), 2**62)} if d.name.endswith("Strong") else {}
    texts = strings(d, make=lambda d: d.random.bytes(d.int(0, 300)))
    return d.op(d.name, texts, num_buckets=d.pick([1, 10, 1000, 2**63 - 1]), **key)


@draws("Fingerprint")
def fingerprint(d):
    return d.op(d.name, d.tensor(d.pick(["string", d.dtype()]), d.shape(min_rank=1)), b"farmhash64")


@draws("StaticRegexFullMatch RegexFullMatch StaticRegexReplace RegexReplace")
def regex(d):
    given = {"pattern": d.pick(PATTERNS)}
    if d.name.endswith("Replace"):
        given["rewrite"] = d.pick(["", "-", r"<\0>", r"\2\1", "\\\\"])
    if d.name.startswith("Static"):
        return d.op(d.name, strings(d), **given)
    return d.op(d.name, strings(d), *(array(value, "string") for value in given.values()))


@draws("Substr")
def substr(d):
    shape, dtype = d.shape(max_rank=2), d.index_type()
    texts = strings(d, d.broadcastable(shape), lambda d: sentence(d) + b"abc")
    ranges = d.broadcastable(shape)
    return d.op(d.name, texts, d.tensor(dtype, ranges, -3, 3), d.tensor(dtype, ranges, -d.chance(0.2), 9))


@draws("ReduceJoin")
def reduce_join(d):
    texts = strings(d, d.shape(max_rank=4))
    axes = d.axes(texts.ndim) if d.chance() else d.axis(texts.ndim)
    return d.op(d.name, texts, array(axes, "int32"), separator=d.pick(["", ", "]))


@draws("UnsortedSegmentJoin")
def segment_join(d):
    texts, segments = strings(d, d.shape(min_rank=1, max_rank=3)), d.int(1, 4)
    ids = d.indices(texts.shape[: d.int(1, texts.ndim)], segments)
    return d.op(d.name, texts, ids, array(segments, d.index_type()), separator=d.pick(["", "-"]))


@draws("StringSplit StringSplitV2")
def split(d):
    limit = {"maxsplit": d.int(-1, 3)} if d.name.endswith("V2") else {}
    return d.op(d.name, strings(d, d.shape(1)), array(d.pick(["", " ", ",", ", ", ",,", "é"]), "string"), **limit)


@draws("StringNGrams")
def ngrams(d):
    tokens = strings(d, d.shape(1))
    attrs = {"separator": d.pick(["", " "]), "left_pad": d.pick(["", "<"]), "right_pad": d.pick(["", "</s>"])}
    attrs |= {"ngram_widths": d.ints(d.int(0, 3), 1, 5), "pad_width": d.int(-1, 3)}
    return d.op(d.name, tokens, row_splits(d, tokens.size), **attrs)


@draws("StringToNumber", compare=exactly)
def to_number(d):
    def numeral(d):
        return d.pick([d.pick(NUMERALS), repr(d.random.standard_normal() * 10.0 ** d.int(-45, 45))])

    return d.op(
        d.name, strings(d, [d.int(0, 2)], numeral) if d.chance() else strings(d, make=lambda d: str(d.int(0, 99)))
    )


@draws("DecodeRaw", compare=exactly)
def decode_raw(d):
    length = d.pick([0, 6, 16, 16, 48])
    return d.op(d.name, strings(d, make=lambda d: d.random.bytes(length)), out_type=d.dtype("out_type"))


@draws("DecodePaddedRaw", compare=exactly)
def decode_padded_raw(d):
    return d.op(d.name, strings(d, make=lambda d: d.random.bytes(d.int(0, 20))), np.int32(d.pick([3, 8, 8, 16])))


@draws("DecodeBase64")
def decode_base64(d):
    def encoded(d):
        digits = base64.urlsafe_b64encode(d.random.bytes(d.int(0, 9)))
        return digits if d.chance() else digits.rstrip(b"=")

    if d.chance():
        return d.op(d.name, strings(d, make=encoded))
    return d.op(d.name, array(sentence(d, [b"Q", b"z", b"-", b"_", b"9", b"a", b"=", b"+"], 5), "string"))


@draws("DecodeCompressed")
def decode_compressed(d):
    kind, compress = d.pick([("", bytes), ("ZLIB", zlib.compress), ("GZIP", lambda x: gzip.compress(x, mtime=0))])
    return d.op(d.name, strings(d, make=lambda d: compress(sentence(d))), compression_type=kind)


@draws("UnicodeDecode UnicodeDecodeWithOffsets UnicodeTranscode")
def unicode_decode(d):
    encoding = d.pick(["UTF-8", "UTF-8", *map("".join, itertools.product(MARKED, ["", "-BE", "-LE"]))])
    damaged = d.chance(0.3)

    def encoded(d):
        return f"a{sentence(d, PIECES).decode()}".encode(encoding) + sentence(d, [*BROKEN, b"\xd8", b"\0"], 3 * damaged)

    texts = strings(d, [1] if encoding in MARKED else None, encoded)
    return d.op(d.name, texts, input_encoding=encoding, replacement_char=d.pick([None, 63, 0x1F600]))


@draws("UnicodeEncode")
def unicode_encode(d):
    choices = [0, 97, 0xE9, 0x20AC, 0x1F600] + [-1, 0xD800, 0xFDD0, 0xFFFF, 0x110000] * d.chance()
    codes = array([d.pick(choices) for _ in range(d.size())], "int32")
    return d.op(d.name, codes, row_splits(d, codes.size), replacement_char=d.pick([None, 63]))


@draws("ReadFile")
def read_file(d):
    return d.op(d.name, array(d.path("file", sentence(d) if d.chance(0.9) else None), "string"))


@draws("WriteFile")
def write_file(d):
    path = array(d.path(d.pick(["file", "new/folder/file"])), "string")
    d.op(d.name, path, array(sentence(d), "string"))
    return d.op("ReadFile", path)


known(
    "Fingerprint",
    "TensorFlow leaves the result unset",
    when=lambda case: case["data"].dtype == object and not case["data"].size,
)
known(
    "StaticRegexFullMatch StaticRegexReplace RegexFullMatch RegexReplace",
    "a pattern is compiled only if there is something to match",
    theirs="Invalid pattern",
    when=lambda case: not case["input"].size,
)
known(
    "Substr",
    "TensorFlow looks for the end before the start of the string",
    theirs="out of range",
    when=lambda case: case["unit"] == "UTF8_CHAR" and ((case["pos"] < 0) & (case["len"] < 0)).any(),
)
known(
    "UnicodeDecode UnicodeDecodeWithOffsets UnicodeTranscode",
    "TensorFlow heeds the byte-order mark of the first string only",
    when=lambda case: case["input_encoding"] in MARKED and case["input"].size > 1,
)
known(
    "UnicodeEncode",
    "TensorFlow writes a lone surrogate, which no UTF allows",
    when=lambda case: (
        case["errors"] == "ignore" and case["output_encoding"] != "UTF-8" and 0xD800 in case["input_values"]
    ),
)
known(
    "UnicodeDecodeWithOffsets",
    "TensorFlow takes the offsets to have the type of the splits",
    theirs="died",
    when=lambda case: case["Tsplits"] == "int32",
)
