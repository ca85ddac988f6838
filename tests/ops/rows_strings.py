"""Strings. Python's own methods are the reference, where they do the same."""

import gzip
import zlib

import numpy as np

import headrace as tf
from tests.ops.table import BFLOAT, INF, NAN, Error, Row, words

# They need files: see tests/python/test_strings.py.
ELSEWHERE = {"ReadFile", "WriteFile"}


def text(value):
    return np.frompyfunc(lambda x: x.encode() if isinstance(x, str) else x, 1, 1)(np.array([value], object))[0, ...]


def sparse(token_lists):
    indices = [(row, column) for row, tokens in enumerate(token_lists) for column in range(len(tokens))]
    shape = [len(token_lists), max(map(len, token_lists), default=0)]
    values = [token for tokens in token_lists for token in tokens]
    return np.int64(indices).reshape(-1, 2), text(values), np.int64(shape)


def casing():
    samples = ["", "MiXed 1", "Straße ẞ", "ŉǰΐﬁᾳᾈǅ", "İI", "ΟΔΟΣ ΟΔΟΣ.", "ΑΣΑ Σ ΑΣ.Α Α'Σ", "Привет 𐐀𐐨"]  # noqa: RUF001
    for op, method in [("StringLower", "lower"), ("StringUpper", "upper")]:
        yield Row(op, [text(samples)], text([getattr(s, method)() for s in samples]), encoding="utf-8")
        yield Row(op, [text(samples)], text([getattr(s.encode(), method)() for s in samples]))
        yield Row(op, [b"a"], Error("'encoding'"), encoding="latin-1")
    yield Row("StringLower", [[b"A\xffB\xe2\x82C", b"A\0B"]], text(["a\ufffdb\ufffdc", "a"]), encoding="utf-8")


def parts():
    yield Row("StringLength", [text([["", "aé€😀"]])], [[0, 10]])
    yield Row("StringLength", [text(["", "aé€😀", b"\x80\x80a"])], [0, 4, 1], unit="UTF8_CHAR")
    yield Row("StringStrip", [[b" \t\va b\r\n", b"  ", b"\x1c\xa0"]], [b"a b", b"", b"\x1c\xa0"])
    yield Row("Substr", [[b"hello", b"ab"], 1, 3], [b"ell", b"b"])
    yield Row("Substr", [b"hello", np.int64([-5, -2, 5, 1]), np.int64([2, 9, 1, -1])], [b"he", b"lo", b"", b"ello"])
    yield Row("Substr", [[[b"abc"], [b"def"]], [0, 2], [2, 2]], [[b"ab", b"c"], [b"de", b"f"]])
    yield Row("Substr", [text("aé€😀"), [1, -2, 4, 1], [2, 9, 1, -1]], text(["é€", "€😀", "", ""]), unit="UTF8_CHAR")
    yield Row("Substr", [b"ab", 3, 1], Error("position 3 is out of range for 'ab'"))
    yield Row("Substr", [text("é"), -2, 1], Error("out of range"), unit="UTF8_CHAR")
    yield Row("Substr", [b"ab", [0, 1], 1], Error("one shape"))


def joins():
    grid = [[b"a", b"b"], [b"c", b"d"]]
    yield Row("ReduceJoin", [grid, -1], [b"a, b", b"c, d"], separator=", ")
    yield Row("ReduceJoin", [grid, [0]], [[b"ac", b"bd"]], keep_dims=True)
    yield Row("ReduceJoin", [grid, [0, 1]], b"acbd")
    yield Row("ReduceJoin", [grid, [1, 0]], b"abcd")
    yield Row("ReduceJoin", [grid, np.int32([])], grid)
    yield Row("ReduceJoin", [words(2, 0), 1], [b"", b""], separator="-")
    yield Row("ReduceJoin", [grid, [0, -2]], Error("listed twice"))
    yield Row("UnsortedSegmentJoin", [grid, [2, 2], 3], [[b"", b""], [b"", b""], [b"a-c", b"b-d"]], separator="-")
    yield Row("UnsortedSegmentJoin", [[[b"", b"a"], [b"", b"b"]], [[0, 0], [0, 0]], 1], [b"a--b"], separator="-")
    yield Row("UnsortedSegmentJoin", [grid, [0, -1], 2], Error("index -1 is out of range"))
    yield Row("UnsortedSegmentJoin", [grid, [0], 2], Error("must start with"))


def splits():
    lines = [b"", b" a  b\tc ", b",a,,b,", b"a"]
    for sep, most in [(b"", -1), (b",", -1), (b",", 2), (b",,", -1)]:
        yield Row("StringSplitV2", [lines, sep], sparse([s.split(sep or None, most) for s in lines]), maxsplit=most)
    yield Row("StringSplitV2", [lines, b""], sparse([[s] for s in lines]), maxsplit=0)
    yield Row("StringSplitV2", [[b" a  b c ", b"a"], b""], sparse([[b"a", b"b c "], [b"a", b""]]), maxsplit=1)
    yield Row("StringSplitV2", [words(0), b" "], sparse([]))
    yield Row("StringSplit", [lines, b", "], sparse([[], [b"a", b"b\tc"], [b"a", b"b"], [b"a"]]))
    yield Row("StringSplit", [[b"", b",a,"], b","], sparse([[], [b"", b"a", b""]]), skip_empty=False)
    yield Row("StringSplit", [text(["", "aé"]), b""], sparse([[], [b"a", b"\xc3", b"\xa9"]]), skip_empty=False)
    yield Row("StringSplit", [b"a b", b" "], Error("rank 1"))


def ngrams():
    def row(starts, expected, widths, pad_width, short=False):
        attrs = {"ngram_widths": widths, "pad_width": pad_width, "preserve_short_sequences": short}
        if not isinstance(expected, Error):
            lengths = [len(grams.split()) for grams in expected]
            expected = text(" ".join(expected).split()), np.cumsum([0, *lengths], dtype=starts.dtype)
        inputs = [[b"a", b"b", b"c"], starts]
        return Row("StringNGrams", inputs, expected, separator="|", left_pad="L", right_pad="R", **attrs)

    starts = np.int64([0, 0, 1, 3])
    yield row(starts, ["", "a", "b c b|c"], [1, 2], 0)
    yield row(np.int32(starts), ["L|R", "L|a a|R", "L|b b|c c|R"], [2], -1)
    yield row(starts, ["", "L|a|R", "L|b|c|R"], [5], 1, short=True)
    yield row(np.int64([0, 2, 1, 3]), Error("must not descend"), [1], 0)
    yield row(starts, Error("cannot be 0 wide"), [0], 0)
    too_wide = row(starts, Error("too much memory", tf.errors.ResourceExhaustedError), [2**30], -1)
    too_wide.unlike_tf = "it would try"
    yield too_wide


def numbers():
    samples = [b" -1.5\n", b"+2e3", b".5", b"0x1p3", b"-Infinity", b"nan", b"1e999", b"1e-999"]
    yield Row("StringToNumber", [samples], [-1.5, 2000, 0.5, 8, -INF, NAN, INF, 0], exact=True)
    yield Row("StringToNumber", [b"0.1"], np.float64(0.1), like=np.float64, out_type=tf.float64, exact=True)
    for dtype in [np.int32, np.int64, np.uint32, np.uint64]:
        limits, attrs = np.iinfo(dtype), {"out_type": tf.as_dtype(dtype)}
        ends = [limits.min, limits.max]
        yield Row("StringToNumber", [[b"%d" % end for end in ends]], np.array(ends, dtype), **attrs)
        yield Row("StringToNumber", [b"%d" % (limits.max + 1)], Error("is not a number of type"), **attrs)
    for wrong in [b"", b"1f", b"1 2"]:
        yield Row("StringToNumber", [wrong], Error("is not a number"))


def raw_bytes():
    for dtype in [np.uint8, np.int16, np.int64, np.float16, BFLOAT, np.float64, np.complex64]:
        x = np.array([[1, 2, 3], [40, 50, 60]]).astype(dtype)
        attrs = {"out_type": tf.as_dtype(dtype), "like": dtype, "exact": True}
        yield Row("DecodeRaw", [[row.tobytes() for row in x]], x, **attrs)
        if dtype is not BFLOAT:
            yield Row("DecodeRaw", [x[0].byteswap().tobytes()], x[0], little_endian=False, **attrs)
    yield Row("DecodeRaw", [b"\0\1\2"], np.array([False, True, True]), out_type=tf.bool)
    yield Row("DecodeRaw", [words(0, 2)], np.zeros((0, 2, 0), np.int32), out_type=tf.int32)
    yield Row("DecodeRaw", [[b"a", b"ab"]], Error("one length"), out_type=tf.uint8)
    yield Row("DecodeRaw", [b"abc"], Error("not a whole number"), out_type=tf.int16)
    uneven, int16 = [b"", b"\1\2\3", b"\1\2\3\4\5"], {"out_type": tf.int16}
    yield Row("DecodePaddedRaw", [uneven, 4], np.int16([[0, 0], [513, 3], [513, 1027]]), **int16)
    yield Row("DecodePaddedRaw", [uneven, 4], np.int16([[0, 0], [258, 768], [258, 772]]), little_endian=False, **int16)
    yield Row("DecodePaddedRaw", [uneven, 3], Error("multiple of 2"), **int16)

    plain = [b"", b"A", b"AB", b"ABC", b"\xfb\xff"]
    for pad, coded in [(False, b" QQ QUI QUJD -_8"), (True, b" QQ== QUI= QUJD -_8=")]:
        yield Row("EncodeBase64", [plain], coded.split(b" "), pad=pad)
        yield Row("DecodeBase64", [coded.split(b" ")], plain)
    yield Row("DecodeBase64", [b"QR"], b"A")
    for wrong in [b"Q", b"QQ=", b"+/8=", b"QQ\n", b"Q==="]:
        yield Row("DecodeBase64", [wrong], Error("is not web-safe base64"))

    long = b"%d" % 7**4000 * 50
    yield Row("DecodeCompressed", [[b"a"]], [b"a"])
    yield Row("DecodeCompressed", [text([zlib.compress(long), b""])], [long, b""], compression_type="ZLIB")
    yield Row("DecodeCompressed", [text(gzip.compress(b"a") + gzip.compress(b"b"))], b"ab", compression_type="GZIP")
    damaged = Error("damaged", tf.errors.DataLossError)
    yield Row("DecodeCompressed", [b"plain text"], damaged, compression_type="GZIP")
    lenient = "it gives the part that it could read"
    yield Row("DecodeCompressed", [zlib.compress(long)[:99]], damaged, compression_type="ZLIB", unlike_tf=lenient)


def unicode():
    sample, codes = "aé€😀", [0x61, 0xE9, 0x20AC, 0x1F600]
    for name in ["UTF-8", "UTF-16", "UTF-16-LE", "UTF-16-BE", "UTF-32", "UTF-32-LE", "UTF-32-BE"]:
        yield Row(
            "UnicodeDecode", [text([b"", sample.encode(name)])], (np.int64([0, 0, 4]), codes), input_encoding=name
        )
    for name in ["UTF-8", "UTF-16-BE", "UTF-32-BE"]:
        encoded = text([b"", sample.encode(name)])
        yield Row("UnicodeEncode", [codes, [0, 0, 4]], encoded, output_encoding=name)
        yield Row("UnicodeTranscode", [text(["", sample])], encoded, input_encoding="utf8", output_encoding=name)
    to_utf8, from_utf8 = {"output_encoding": "UTF-8"}, {"input_encoding": "UTF-8"}
    broken = b"\xe2\x82a\xed\xa0\x80\xf4\x90\xc0\x80\xe0\x9f\xf0\x9f\x98"
    for name, damaged in [
        ("UTF-8", broken),
        ("UTF-16-BE", b"\xd8\0\0a\xdc\0\0b\0"),
        ("UTF-32-LE", b"\0\xd8\0\0\xff\xff\xff\xffa\0\0\0b"),
        ("US-ASCII", b"a\xe9"),
        ("ISO-8859-1", b"a\xe9"),
    ]:
        for errors in ["replace", "ignore"]:
            repaired = text(damaged.decode(name, errors))
            yield Row("UnicodeTranscode", [text(damaged)], repaired, input_encoding=name, errors=errors, **to_utf8)
    decoded = np.int64([0, 4]), [63, 233, 63, 97], np.int64([0, 2, 4, 5])
    attrs = {"replacement_char": 63, "replace_control_characters": True, **from_utf8}
    yield Row("UnicodeDecodeWithOffsets", [b"\xe2\x82\xc3\xa9\na"], decoded, **attrs)
    yield Row("UnicodeDecode", [b"a"], ([0, 1], [97]), Tsplits=tf.int32, **from_utf8)
    yield Row("UnicodeDecode", [broken], Error("malformed character at byte 0"), errors="strict", **from_utf8)
    yield Row("UnicodeDecode", [b"a"], Error("the encoding 'none' is not one of"), input_encoding="none")
    wrong = [[97, -1, 0xD800, 0xFFFE, 0xFDD0, 0x110000], [0, 6]]
    yield Row("UnicodeEncode", wrong, [b"a?????"], replacement_char=63, **to_utf8)
    yield Row("UnicodeEncode", wrong, Error("-1 is not the code point"), errors="strict", **to_utf8)
    yield Row("UnicodeEncode", [[97], [0, 2]], Error("end at 2, but divide 1"), **to_utf8)


def rows():
    for family in [casing, parts, joins, splits, ngrams, numbers, raw_bytes, unicode]:
        yield from family()
