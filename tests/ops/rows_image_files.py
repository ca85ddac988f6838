"""Decoding images. What the encoders write depends on the libraries, so tests/python/test_image_files.py decodes it."""

import numpy as np

import headrace as tf
from tests.media_files import bmp, gif, gif_frame, jpeg, png
from tests.ops.table import Error, Row, rand

PALETTE = np.uint8(np.arange(384).reshape(128, 3) * 37 % 256)


def pixels(*shape, limit=256):
    return (np.arange(np.prod(shape)).reshape(shape) * 7919 % limit).astype(np.uint8 if limit <= 256 else np.uint16)


def flat_jpeg(height, width, *values, adobe=None):
    return jpeg(height, width, [(1, 1)] * len(values), lambda component: [values[component] - 128], adobe)


def flat(height, width, *values):
    return np.tile(np.uint8(values), (height, width, 1))


def jpeg_rows():
    levels = iter([-100, -50, 0, 50])
    squares = jpeg(16, 13, [(1, 1)], lambda _: [next(levels)])
    grey = np.kron([[28, 78], [128, 178]], np.ones((8, 8))).astype(np.uint8)[:, :13, None]
    yield Row("DecodeJpeg", [squares], grey)
    yield Row("DecodeJpeg", [squares], grey.repeat(3, 2), channels=3, dct_method="INTEGER_ACCURATE")
    yield Row("DecodeJpeg", [squares], grey[::4, ::4], ratio=4)
    yield Row("DecodeJpeg", [flat_jpeg(3, 2, 100, 128, 178)], flat(3, 2, 170, 64, 100))
    yield Row("DecodeJpeg", [flat_jpeg(3, 2, 100, 128, 178)], flat(3, 2, 100), channels=1)
    yield Row("DecodeJpeg", [flat_jpeg(2, 2, 255, 51, 0, 51)], flat(2, 2, 0, 163, 204))
    yield Row("DecodeJpeg", [flat_jpeg(2, 2, 255, 51, 0, 51, adobe=0)], flat(2, 2, 51, 10, 0))
    yield Row("DecodeJpeg", [squares], Error("1 or 3 channels"), channels=4)
    yield Row("DecodeJpeg", [squares], Error("ratio"), ratio=3)
    yield Row("DecodeJpeg", [squares[:-4]], Error("ends too early"))
    yield Row("DecodeJpeg", [squares[:40]], Error("contains no image"), try_recover_truncated=True)
    yield Row("DecodeJpeg", [b"<html>"], Error('not a JPEG, PNG, GIF or BMP file: it starts with "<html>"'))
    yield Row("DecodeJpeg", [b""], Error("empty"))
    yield Row("DecodeJpeg", [[squares]], Error("rank 0"))
    yield Row("DecodePng", [squares], grey.astype(np.uint16) * 256, dtype=tf.uint16)
    yield Row("DecodeGif", [squares], grey.repeat(3, 2)[None])
    yield Row("DecodeImage", [squares], grey / 255, dtype=tf.float32)

    for channels in [0, 1]:
        yield Row("DecodeAndCropJpeg", [squares, [6, 9, 5, 3]], grey[6:11, 9:12], channels=channels)
    yield Row("DecodeAndCropJpeg", [squares, [6, 9, 5, 5]], Error("does not lie within its 16 x 13 pixels"))
    yield Row("DecodeAndCropJpeg", [png(grey), [0, 0, 1, 1]], Error("only a JPEG"))
    yield Row("ExtractJpegShape", [squares], [16, 13, 1])
    yield Row("ExtractJpegShape", [flat_jpeg(2, 3, 0, 0, 0, 0)], np.int64([2, 3, 4]), output_type=tf.int64)
    yield Row("ExtractJpegShape", [png(grey)], Error("Not a JPEG"))


def png_rows():
    rgba, deep, indices = pixels(9, 10, 4), pixels(2, 3, 3, limit=65536), pixels(3, 5, 1, limit=4)
    for channels in range(1, 5):
        yield Row("DecodePng", [png(rgba[..., :channels], interlaced=channels > 2)], rgba[..., :channels])
    yield Row("DecodePng", [png(rgba)], rgba[..., :3], channels=3)
    yield Row("DecodePng", [png(rgba[..., :1])], np.dstack([rgba[..., [0, 0, 0]], flat(9, 10, 255)]), channels=4)
    yield Row("DecodePng", [png(flat(1, 1, 200, 0, 0))], flat(1, 1, 59), channels=1)
    yield Row("DecodePng", [png(rgba, interlaced=True)], rgba.astype(np.uint16) * 257, dtype=tf.uint16)
    yield Row("DecodePng", [png(deep, 16)], deep, dtype=tf.uint16)
    yield Row("DecodePng", [png(deep, 16)], np.uint8(deep >> 8))
    yield Row("DecodePng", [png(indices, 2)], indices * 85)
    colours = PALETTE[indices[..., 0]]
    yield Row("DecodePng", [png(indices, 2, palette=PALETTE[:4])], colours)
    alpha = np.uint8([9, 0, 255, 255])[indices]
    yield Row("DecodePng", [png(indices, 4, palette=PALETTE[:4], transparency=b"\x09\0")], np.dstack([colours, alpha]))
    yield Row("DecodePng", [png(rgba)[:-30]], Error("ends too early"))
    yield Row("DecodePng", [png(rgba).replace(b"IDAT", b"IDAT\0")], Error("cannot decode the PNG file: IDAT"))
    yield Row("DecodePng", [png(rgba, size=(20_000, 20_000))], Error("bytes cannot fill"))
    yield Row("DecodePng", [png(rgba)], Error("0, 1, 3 or 4"), channels=2)
    yield Row("DecodeJpeg", [png(rgba)], rgba)
    yield Row("DecodeImage", [png(deep, 16)], deep / 65535, dtype=tf.float32)


def other_rows():
    first = pixels(9, 4, limit=128)
    second = first.copy()
    second[8, 2] = 7
    moving = gif(PALETTE, gif_frame(first, interlaced=True), gif_frame([[5, 7], [1, 1]], 8, 1, transparent=5))
    yield Row("DecodeGif", [moving], PALETTE[[first, second]])
    yield Row("DecodeGif", [moving[:-1]], PALETTE[[first, second]])
    yield Row("DecodeGif", [gif(PALETTE, gif_frame(first, palette=PALETTE[::-1]))], PALETTE[::-1][first][None])
    yield Row("DecodeGif", [moving[:-5]], Error("ends too early"), unlike_tf="it gives memory that it never wrote")
    yield Row("DecodeGif", [gif(PALETTE)], Error("no frame"))
    yield Row("DecodeImage", [moving], PALETTE[[first, second]])
    yield Row("DecodeImage", [moving], PALETTE[first], expand_animations=False)
    yield Row("DecodeJpeg", [gif(PALETTE, gif_frame(first))], PALETTE[first])
    yield Row("DecodeJpeg", [moving], Error("has 2 frames"))

    rgba = pixels(2, 3, 4)
    for channels in [1, 3, 4]:
        yield Row("DecodeBmp", [bmp(rgba[..., :channels], top_down=channels == 3)], rgba[..., :channels])
    yield Row("DecodeBmp", [bmp(rgba[..., :1])], np.dstack([rgba[..., [0, 0, 0]], flat(2, 3, 255)]), channels=4)
    yield Row("DecodeImage", [bmp(rgba)], rgba[..., :3], channels=3)
    yield Row("DecodeBmp", [bmp(rgba)[:-1]], Error("calls for 78 bytes, but the file has 77"))
    yield Row("DecodeBmp", [png(rgba)], Error("does not take a PNG file"))
    yield Row("DecodePng", [bmp(rgba)], Error("does not take a BMP file"))


def rows():
    yield from jpeg_rows()
    yield from png_rows()
    yield from other_rows()
    yield Row("EncodeJpeg", [rand(2, 2, 4, dtype=np.uint8)], Error("1 or 3"))
    yield Row("EncodeJpeg", [rand(2, 2, 1, dtype=np.uint8)], Error("does not suit"), format="rgb")
    yield Row("EncodeJpegVariableQuality", [rand(2, 2, 3, dtype=np.uint8), 101], Error("from 0 to 100"))
    yield Row("EncodePng", [rand(0, 2, 2, 3, dtype=np.uint8)], np.empty(0, object))
    yield Row("EncodePng", [rand(2, 2, 5, dtype=np.uint8)], Error("1 to 4"))
    yield Row("EncodePng", [rand(2, 2, 3, dtype=np.uint8)], Error("from -1 to 9"), compression=10)
