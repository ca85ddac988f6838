"""Regular expressions."""

import numpy as np

from tests.ops.table import Error, Row


def matching(texts, pattern, expected):
    yield Row("StaticRegexFullMatch", [texts], expected, pattern=pattern)
    yield Row("RegexFullMatch", [texts, pattern.encode()], expected)


def replacing(texts, pattern, rewrite, expected, **attrs):
    yield Row("StaticRegexReplace", [texts], expected, pattern=pattern, rewrite=rewrite, **attrs)
    yield Row("RegexReplace", [texts, pattern.encode(), rewrite.encode()], expected, **attrs)


def rows():
    paths = [b"s3://a/b", b"s3://", b"/s3://", b"s3://a\nb", b""]
    yield from matching(paths, "^s3://.*", np.array([True, True, False, False, False]))
    yield from matching([["é".encode(), b"ab", b"\xff"]], r"\pL", np.array([[True, False, False]]))
    yield from matching(b"a" * 5000, "(a*)*b", np.False_)
    yield from matching(b"a", "(a", Error(r"pattern '\(a' is not valid"))
    yield Row("RegexFullMatch", [b"a", [b"a"]], Error("rank 0"))

    yield from replacing([b"Hi, there!", b""], "[[:punct:]]", "", [b"Hi there", b""])
    yield from replacing(b"ab cd", r"(\w)(\w)", r"\2\1", b"ba dc")
    yield from replacing(b"ab cd", r"(\w)(\w)", r"<\0>", b"<ab> cd", replace_global=False)
    yield from replacing("aé".encode(), "", "-", "-a-é-".encode())
    yield from replacing(b"ab", "a", r"\1", b"ab")
    yield from replacing(b"a", "a{2,1}", "", Error("is not valid"))
