"""Writes image and sound files, with the features that the encoding ops never use. It needs only NumPy."""

import itertools
import math
import struct
import zlib

import numpy as np


def _packed(bits):
    return np.packbits(np.array(list(bits), np.uint8)).tobytes()


def png_chunk(name, content):
    return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))


# Each pass of an interlaced file: its first row and column, and its steps.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]


def png(samples, bits=8, *, palette=None, transparency=None, interlaced=False, chunks=b"", size=None):
    """`samples` is [height, width, channels]. `size` is a height and a width for the header to claim."""
    samples = np.asarray(samples)
    kind = 3 if palette is not None else {1: 0, 2: 4, 3: 2, 4: 6}[samples.shape[2]]
    passes = [samples[y::down, x::across] for y, x, down, across in (ADAM7 if interlaced else [(0, 0, 1, 1)])]
    rows = [row.ravel() for part in passes if part.size for row in part]
    data = b"".join(b"\0" + _packed("".join(f"{value:0{bits}b}" for value in row)) for row in rows)
    height, width = size or samples.shape[:2]
    parts = [
        b"\x89PNG\r\n\x1a\n",
        png_chunk(b"IHDR", struct.pack(">II5B", width, height, bits, kind, 0, 0, interlaced)),
    ]
    parts += [chunks] + ([] if palette is None else [png_chunk(b"PLTE", np.uint8(palette).tobytes())])
    parts += [] if transparency is None else [png_chunk(b"tRNS", transparency)]
    return b"".join([*parts, png_chunk(b"IDAT", zlib.compress(data)), png_chunk(b"IEND", b"")])


def bmp(pixels, top_down=False):
    """`pixels` is grey, RGB or RGBA."""
    height, width, channels = pixels.shape
    stored = np.uint8(pixels[..., [2, 1, 0, 3][:channels]] if channels > 1 else pixels)
    data = b"".join(row.tobytes() + bytes(-row.size % 4) for row in (stored if top_down else stored[::-1]))
    header = struct.pack("<IiiHH24x", 40, width, -height if top_down else height, 1, 8 * channels)
    return b"BM" + struct.pack("<I4xI", 54 + len(data), 54) + header + data


def gif_frame(indices, top=0, left=0, *, transparent=None, interlaced=False, palette=None):
    """Indices are below 128. Each code then takes one byte, as long as the table is cleared often enough."""
    indices = np.uint8(indices)
    rows = np.concatenate([indices[0::8], indices[4::8], indices[2::4], indices[1::2]]) if interlaced else indices
    control = b"" if transparent is None else b"\x21\xf9\x04\x01\0\0" + bytes([transparent, 0])
    flags = (0x40 if interlaced else 0) | (0 if palette is None else 0x86)
    header = struct.pack("<cHHHHB", b",", left, top, *indices.shape[::-1], flags)
    blocks = b"".join(bytes([len(run) + 1, 0x80, *run]) for run in itertools.batched(rows.tobytes(), 100))
    return control + header + (b"" if palette is None else np.uint8(palette).tobytes()) + b"\7" + blocks + b"\1\x81\0"


def gif(palette, *frames):
    """`palette` is [128, 3]."""
    return b"GIF89a" + struct.pack("<HHBxx", 64, 64, 0xF6) + np.uint8(palette).tobytes() + b"".join(frames) + b";"


def jpeg(height, width, sampling, block, adobe=None):
    """A baseline file. `sampling` has a pair of factors for each component.

    `block(component)` gives the first coefficients of the next block. The first is the mean of its pixels, less 128.
    `adobe` is the colour transform in Adobe's marker, if there is to be one.
    """

    def segment(code, content):
        return struct.pack(">BBH", 0xFF, code, len(content) + 2) + content

    def coded(number):  # in both tables, the code of a size is that size in 4 bits
        size = abs(number).bit_length()
        return f"{size:04b}" + (f"{number if number > 0 else number + 2**size - 1:0{size}b}" if size else "")

    across, down = np.max(sampling, 0)
    bits, last = "", [0] * len(sampling)
    for _ in range(math.ceil(height / 8 / down) * math.ceil(width / 8 / across)):
        for component, factors in enumerate(sampling):
            for _ in range(math.prod(factors)):
                mean, *rest = block(component)
                bits += coded(mean - last[component]) + "".join(coded(x) for x in rest if x) + coded(0)
                last[component] = mean
    table = bytes([0, 0, 0, 11, *[0] * 12, *range(11)])
    components = b"".join(bytes([i + 1, 16 * h + v, 0]) for i, (h, v) in enumerate(sampling))
    parts = [
        b"" if adobe is None else segment(0xEE, b"Adobe\0\x64\0\0\0\0" + bytes([adobe])),
        segment(0xDB, bytes([0, *[8] * 64])),
        segment(0xC0, struct.pack(">BHHB", 8, height, width, len(sampling)) + components),
        segment(0xC4, b"\x00" + table + b"\x10" + table),
        segment(0xDA, bytes([len(sampling), *(x for i in range(len(sampling)) for x in (i + 1, 0)), 0, 63, 0])),
        _packed(bits + "1" * (-len(bits) % 8)).replace(b"\xff", b"\xff\0"),
    ]
    return b"\xff\xd8" + b"".join(parts) + b"\xff\xd9"


def riff_chunk(name, content):
    return name + struct.pack("<I", len(content)) + content


def wav(samples, rate=16000, *, bits=16, before=b"", between=b""):
    """`samples` is int16 [length, channels]. `before` and `between` are chunks around the format."""
    samples = np.int16(samples)
    frame = samples.shape[1] * bits // 8
    header = riff_chunk(b"fmt ", struct.pack("<HHIIHH", 1, samples.shape[1], rate, rate * frame, frame, bits))
    return riff_chunk(b"RIFF", b"WAVE" + before + header + between + riff_chunk(b"data", samples.tobytes()))
