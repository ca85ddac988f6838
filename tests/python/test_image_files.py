import itertools
import struct

import numpy as np
import pytest

import headrace as tf
from tests.media_files import bmp, gif, gif_frame, jpeg, png

RANDOM = np.random.default_rng(0)
ROWS, COLUMNS = np.mgrid[:40, :56]
PHOTO = np.uint8(np.dstack([4 * ROWS, 3 * COLUMNS, 200 - ROWS - COLUMNS]))
PALETTE = RANDOM.integers(0, 256, (128, 3))


@pytest.mark.parametrize(("dtype", "channels"), list(itertools.product([np.uint8, np.uint16], [1, 2, 3, 4])))
def test_png_loses_nothing(session, dtype, channels):
    images = RANDOM.integers(0, np.iinfo(dtype).max, (2, 5, 7, channels), dtype, endpoint=True)
    decoded = tf.io.decode_png(tf.io.encode_png(images)[1], dtype=dtype)
    np.testing.assert_array_equal(session.run(decoded), images[1], strict=True)


def test_jpeg_loses_little(session):
    options = [{}, {"progressive": True}, {"optimize_size": True}, {"chroma_downsampling": False}, {"quality": 20}]
    files = session.run([tf.io.encode_jpeg(PHOTO, **some) for some in options])
    errors = [np.abs(session.run(tf.io.decode_jpeg(file)) - np.int32(PHOTO)).mean() for file in files]
    assert errors[3] < errors[0] == errors[1] == errors[2] < 1.5 < errors[4] < 6
    assert len(files[4]) < len(files[0]) > len(files[2])
    assert (
        session.run(tf.image.adjust_jpeg_quality(PHOTO, 20)).tolist()
        == session.run(tf.io.decode_jpeg(files[4])).tolist()
    )


def test_jpeg_metadata(session):
    file = session.run(tf.io.encode_jpeg(PHOTO[..., :1], density_unit="cm", x_density=7, xmp_metadata="<note/>"))
    assert struct.unpack(">BHH", file[13:18]) == (2, 7, 300)
    assert b"/xap/1.0/\0<note/>" in file
    assert session.run([tf.io.is_jpeg(file), tf.io.is_jpeg(b"BM")]) == [True, False]


@pytest.mark.parametrize("recover", [False, True])
def test_the_start_of_a_truncated_jpeg_can_be_had(session, recover):
    file = session.run(tf.io.encode_jpeg(PHOTO[..., :1]))
    options = {"try_recover_truncated": True} if recover else {"acceptable_fraction": 0.5}
    whole, part = session.run([tf.io.decode_jpeg(file), tf.io.decode_jpeg(file[:-40], **options)])
    np.testing.assert_array_equal(part[:24], whole[:24])
    assert part[32:].any() == recover
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"ends too early, after \d+ of 40 rows"):
        session.run(tf.io.decode_jpeg(file[:-40]))


def test_a_jpeg_of_endless_scans_is_refused(session):
    file = session.run(tf.io.encode_jpeg(PHOTO, progressive=True))
    with pytest.raises(tf.errors.InvalidArgumentError, match="more than 500 scans"):
        session.run(tf.io.decode_jpeg(file[:-2] + file[file.rindex(b"\xff\xda") : -2] * 600 + file[-2:]))


def test_a_short_file_cannot_claim_a_huge_image(session):
    small = np.zeros((8, 8, 1), np.uint8)
    files = [
        jpeg(8, 8, [(1, 1)], lambda _: [0]).replace(struct.pack(">BHH", 8, 8, 8) + b"\1", b"\x08\x4e\x20\x4e\x20\1"),
        png(small, size=(20_000, 20_000)),
        gif(PALETTE, gif_frame(small[..., 0])).replace(struct.pack("<HH", 8, 8), b"\x20\x4e\x20\x4e"),
        bmp(small).replace(struct.pack("<ii", 8, 8), struct.pack("<ii", 20_000, 20_000)),
    ]
    for file in files:
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"20000, 20000, \d\], which \d+ bytes cannot fill"):
            session.run(tf.io.decode_image(file))


@pytest.mark.parametrize("encode", [tf.io.encode_png, lambda x: tf.io.encode_jpeg(x, progressive=True)])
def test_a_large_blank_image_fits_in_its_small_file(session, encode):
    blank = tf.zeros([4100, 4100, 1], tf.uint8)
    assert session.run(tf.shape(tf.io.decode_image(encode(blank)))).tolist() == [4100, 4100, 1]


def damaged(file):
    yield from (file[:length] for length in range(0, len(file), 3))
    yield from (file[:length] + b"\xff" * 3 for length in range(0, len(file), 7))
    for _ in range(300):
        changed = np.frombuffer(file, np.uint8).copy()
        changed[RANDOM.integers(len(file), size=2)] = RANDOM.choice([0, 1, 127, 255, RANDOM.integers(256)], 2)
        yield changed.tobytes()


def test_a_damaged_file_gives_pixels_or_an_error(session):
    small, file = PHOTO[:18, :9], tf.placeholder(tf.string, [])
    files = session.run([tf.io.encode_jpeg(small), tf.io.encode_jpeg(small, progressive=True), tf.io.encode_png(small)])
    files += [jpeg(20, 20, [(2, 2), (1, 1), (1, 1), (1, 1)], lambda _: [9, 1, -2], 2), bmp(small[:2])]
    files += [gif(PALETTE, gif_frame(small[..., 0], interlaced=True), gif_frame(small[..., 1], 1, 2, transparent=0))]
    decoders = [tf.io.decode_and_crop_jpeg(file, [17, 1, 1, 7], try_recover_truncated=on) for on in (False, True)]
    decoders += [tf.io.decode_image(file), tf.io.decode_jpeg(file, try_recover_truncated=True)]
    outcomes = set()
    for contents, decoder in itertools.product(itertools.chain(*map(damaged, files)), decoders):
        try:
            outcomes.add(session.run(decoder, {file: contents}).dtype.name)
        except tf.errors.InvalidArgumentError:
            outcomes.add("refused")
    assert outcomes == {"uint8", "refused"}
