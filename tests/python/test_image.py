import colorsys

import numpy as np
import pytest

import headrace as tf

IMAGE = np.random.default_rng(0).random((4, 6, 3)).astype(np.float32)


@pytest.mark.parametrize("shape", [IMAGE.shape, [None, None, 3]])
def test_geometry(session, shape):
    x, turns = tf.placeholder(tf.float32, shape), tf.placeholder(tf.int32, [])
    for y, expected in [
        (tf.image.flip_left_right(x[None]), IMAGE[None, :, ::-1]),
        (tf.image.rot90(x), np.rot90(IMAGE)),
        (tf.image.rot90(x, turns), np.rot90(IMAGE, -1)),
        (tf.image.central_crop(x, 0.5), IMAGE[1:3, 1:5]),
        (tf.image.resize_image_with_crop_or_pad(x, 7, 3), np.pad(IMAGE[:, 1:4], [[1, 2], [0, 0], [0, 0]])),
        (tf.image.resize(x, [8, 6], tf.image.ResizeMethod.NEAREST_NEIGHBOR), IMAGE.repeat(2, 0)),
        (tf.image.resize(x, [2, 9], "area", preserve_aspect_ratio=True), IMAGE.reshape(2, 2, 3, 2, 3).mean((1, 3))),
        (tf.image.resize_image_with_pad(x, 4, 3), np.pad(IMAGE[::2, ::2], [[1, 1], [0, 0], [0, 0]])),
        (tf.image.crop_and_resize(x[None], [[0, 1, 1, 0]], [0], [2, 2]), IMAGE[None, ::3, ::-5]),
    ]:
        np.testing.assert_allclose(session.run(y, {x: IMAGE, turns: -1}), expected, rtol=1e-6, strict=True)


def test_a_box_that_does_not_fit(session):
    with pytest.raises(ValueError, match="does not fit"):
        tf.image.crop_to_bounding_box(IMAGE, 1, 0, 4, 4)
    x = tf.placeholder(tf.float32, [None, None, 3])
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not fit"):
        session.run(tf.image.crop_to_bounding_box(x, 1, 0, 4, 4), {x: IMAGE})


def test_each_image_of_a_batch_is_flipped_by_itself(session):
    flipped = session.run(tf.image.random_flip_up_down(np.stack([IMAGE] * 40), seed=1))
    assert {image.tobytes() for image in flipped} == {IMAGE.tobytes(), IMAGE[::-1].tobytes()}


def test_colours(session):
    pixels = np.float32([*IMAGE.reshape(-1, 3), [0, 0, 0], [0.5, 0.5, 0.5]])
    hsv = tf.image.rgb_to_hsv(pixels)
    np.testing.assert_allclose(session.run(hsv), [colorsys.rgb_to_hsv(*pixel) for pixel in pixels], atol=1e-6)
    np.testing.assert_allclose(session.run(tf.image.hsv_to_rgb(hsv)), pixels, atol=1e-6)
    np.testing.assert_allclose(session.run(tf.image.adjust_hue(pixels, 1 / 3)), np.roll(pixels, 1, -1), atol=2e-6)
    assert session.run(tf.image.adjust_brightness(np.uint8([0, 250]), 0.2)).tolist() == [51, 255]
    assert session.run(tf.image.convert_image_dtype(np.uint8([1, 255]), tf.uint16)).tolist() == [256, 65280]


def test_standardization(session):
    results = session.run(tf.image.per_image_standardization([IMAGE, np.ones_like(IMAGE)]))
    np.testing.assert_allclose(results, [(IMAGE - IMAGE.mean()) / IMAGE.std(), 0 * IMAGE], atol=1e-6)


def test_measures(session):
    assert session.run(tf.image.psnr(IMAGE, IMAGE + 0.1, 1)) == pytest.approx(20, rel=1e-5)
    assert session.run(tf.image.total_variation([[[1], [3]], [[4], [3]]])) == 6
    grey = np.full((12, 12, 1), 0.5, np.float32)
    # Flat images differ only in luminance. Their variances are rounding errors beside a constant of 0.0009.
    assert session.run(tf.image.ssim(grey, grey / 2, 1)) == pytest.approx(0.2501 / 0.3126, rel=1e-3)


def test_non_max_suppression(session):
    boxes, scores = np.float32([[0, 0, 1, 1], [0, 0.1, 1, 1.1], [0, 2, 1, 3]]), np.float32([0.5, 0.9, 0.1])
    assert session.run(tf.image.non_max_suppression(boxes, scores, 3)).tolist() == [1, 2]
    batch = tf.image.non_max_suppression_padded([boxes] * 2, [scores, -scores], 3, 0.5, -0.2, True)
    assert [part.tolist() for part in session.run(batch)] == [[[1, 2, 0], [2, 0, 0]], [2, 1]]
    found = session.run(tf.image.combined_non_max_suppression(boxes[None, :, None], scores[None, :, None], 3, 3))
    np.testing.assert_array_equal(found.nmsed_scores, [[scores[1], scores[2], 0]])


def test_morphology(session):
    line, window = np.float32([3, 1, 4, 1, 5]).reshape(1, 1, 5, 1), (np.zeros((1, 2, 1)), [1] * 4, [1] * 4, "VALID")
    assert session.run(tf.nn.dilation2d(line, *window)).ravel().tolist() == [3, 4, 4, 5]
    assert session.run(tf.nn.erosion2d(line, np.float32(window[0]), *window[1:])).ravel().tolist() == [1, 1, 1, 1]
