"""Files as strings, and images as pixels."""

import numpy as np
import pytest

import headrace as tf
from tests.cli.models import fresh_session

COLOUR = np.arange(2 * 5 * 3, dtype=np.uint8).reshape(2, 5, 3) * 8
GREY = COLOUR[..., :1]


def encoded(pixels, op=tf.raw_ops.EncodePng):
    with fresh_session():
        return op(image=pixels).eval()


@pytest.fixture
def fed(b, headrace, tmp_path):
    def run(content, value, dtype, shape):
        (tmp_path / value.removeprefix("@")).write_bytes(content)
        b.op("Identity", b.placeholder("x", dtype, shape), name="y")
        headrace(b.save(tmp_path / "g.pb"), "--feed", f"x={value}", "--fetch", "y", "--out", "o.npz")
        return np.load(tmp_path / "o.npz")["y"]

    return run


@pytest.mark.parametrize(("shape", "expected"), [([], ()), (None, ()), ([None], (1,)), ([None, 1], (1, 1))])
def test_bytes_take_the_inputs_rank(fed, shape, expected):
    content = b"\0\xff[1]\r\n"
    np.testing.assert_array_equal(fed(content, "@x.npy", tf.string, shape), np.full(expected, content), strict=True)


def test_bytes_become_a_batch_if_the_graph_needs_one(b, headrace, tmp_path):
    (tmp_path / "text").write_bytes(b"a")
    b.op("EnsureShape", b.placeholder("x", tf.string), shape=tf.TensorShape([None]), name="y")
    assert headrace(b.save(tmp_path / "g.pb"), "--feed", "x=@text") == 'y:0  string  [1]  ["a"]\n'
    assert headrace("g.pb", "--feed", 'x=["@text"]') == 'y:0  string  [1]  ["@text"]\n'
    assert "Cannot read 'absent'" in headrace("g.pb", "--feed", "x=@absent", code=1)


@pytest.mark.parametrize(
    ("pixels", "dtype", "shape", "expected"),
    [
        (COLOUR, "uint8", [None, None, 3], COLOUR),
        (COLOUR, "float32", [None, 2, 5, 3], COLOUR[None]),
        (COLOUR, "int32", None, COLOUR[None]),
        (COLOUR, "float32", [1, 3, 2, 5], COLOUR.transpose(2, 0, 1)[None]),
        (COLOUR, "float32", [None, 30], COLOUR.reshape(1, 30)),
        (np.dstack([COLOUR, GREY]), "uint8", [2, 5, 3], COLOUR),
        (GREY, "float64", [None, None, None, 3], GREY.repeat(3, -1)[None]),
        (GREY.repeat(3, -1), "float32", [None, 2, 5], GREY.reshape(1, 2, 5)),
        (GREY.repeat(3, -1), "float32", [None, 10], GREY.reshape(1, 10)),
    ],
)
def test_pixels_suit_the_input(fed, pixels, dtype, shape, expected):
    np.testing.assert_array_equal(fed(encoded(pixels), "x.PNG", dtype, shape), expected.astype(dtype), strict=True)


@pytest.mark.parametrize("value", ["x.jpg", "@x.jpg", "unnamed"])
def test_a_jpeg(fed, value):
    flat = np.full((8, 16, 3), 128, np.uint8)
    np.testing.assert_array_equal(fed(encoded(flat, tf.raw_ops.EncodeJpeg), value, "float32", [1, 8, 16, 3])[0], flat)


def test_the_graph_says_how_many_channels_an_open_shape_has(b, headrace, tmp_path):
    (tmp_path / "x.png").write_bytes(encoded(GREY))
    b.op("Conv2D", b.placeholder("x"), np.ones((2, 5, 3, 1), "f"), strides=[1, 1, 1, 1], padding="VALID")
    assert headrace(b.save(tmp_path / "g.pb"), "--feed", "x=x.png").endswith(f"[[[[{3 * int(GREY.sum())}]]]]\n")


def test_an_image_of_another_size_or_a_damaged_one(b, headrace, tmp_path):
    b.op("Neg", b.placeholder("x", shape=[None, 4, 4, 3]))
    (tmp_path / "x.png").write_bytes(encoded(COLOUR))
    assert "5 wide and 2 high" in headrace(b.save(tmp_path / "g.pb"), "--feed", "x=x.png", code=1)
    (tmp_path / "x.png").write_bytes(encoded(COLOUR)[:50])
    assert "Cannot feed 'x': x.png: " in headrace("g.pb", "--feed", "x=x.png", code=1)
