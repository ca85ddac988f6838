"""Array, random, assertion and image functions: their values, types, static shapes and names."""

import numpy as np


def _data(*shape, dtype=np.float32):
    values = np.random.default_rng(sum(shape)).random(shape)
    return (values * (256 if np.dtype(dtype).kind in "iu" else 1)).astype(dtype)


def _fed(tf, feeds, value, shape="batch"):
    x = tf.placeholder(value.dtype, [None, *value.shape[1:]] if shape == "batch" else shape)
    feeds[x] = value
    return x


def _described(tf, tensors, feeds=None):
    tensors = tf.nest.flatten(tensors)
    values = tf.Session().run(tensors, feeds)
    return [
        [str(x.shape.as_list() if x.shape else None), x.dtype.name, v] for x, v in zip(tensors, values, strict=True)
    ]


def _outcome(function):
    try:
        function()
    except Exception as error:
        return type(error).__name__
    return "fine"


def generators(tf):
    feeds = {}
    x, n = _fed(tf, feeds, _data(2, 3)), _fed(tf, feeds, np.int32(4), [])
    made = [
        tf.zeros([2, 3]), tf.zeros(3, tf.int64), tf.zeros([], tf.string), tf.ones((50, 50), tf.bool), tf.ones([n, 2]),
        tf.zeros(tf.shape(x)), tf.zeros([x.shape[1], 2]), tf.ones(x.shape[1:]), tf.zeros(np.array([1, 2]), np.float64),
        tf.zeros_like(x), tf.ones_like(x, tf.int32), tf.zeros_like([b"a"]), tf.fill([n, 2], 7), tf.fill([], 1.5),
        tf.range(5), tf.range(n), tf.range(1, 2.0, 0.25), tf.range(3, dtype=tf.float32), tf.range(n, dtype=tf.int64),
        tf.range(np.int64(3), 0, -1), tf.range(x.shape[1]), tf.linspace(0.0, 1.0, 5), tf.linspace(0, 2, 3),
        tf.linspace([0.0, 1.0], 4.0, 3, axis=-1), tf.one_hot([0, 2, -1], 3), tf.one_hot([[1]], n, 5, 2, axis=0),
        tf.one_hot([1], 2, dtype=tf.int32), tf.one_hot([1], 2, True, False), tf.one_hot([0], 2, 1, dtype=tf.float64),
        tf.sequence_mask([1, 3]), tf.sequence_mask([[1], [0]], n, tf.float32), tf.meshgrid([1, 2, 3], [4, 5]),
        tf.meshgrid([1, 2], [3], [4, 5, 6], indexing="ij"), tf.eye(2), tf.eye(2, 3, [2], tf.int32), tf.eye(n),
        tf.shape(x), tf.size(x), tf.rank(x), tf.shape_n([x, x]), tf.size([[1, 2]], out_type=tf.int64),
        tf.zeros([6 / 2]),
    ]  # fmt: skip
    return _described(tf, made, feeds)


def rearranging(tf):
    feeds = {}
    x, anything = _fed(tf, feeds, _data(2, 3, 4)), _fed(tf, feeds, _data(2, 3, 4), None)
    n, image = tf.shape(x)[0], _fed(tf, feeds, _data(1, 4, 4, 4))
    made = [
        tf.reshape(x, [-1, 12]), tf.reshape(x, [n, 2, 6]), tf.reshape(x, tf.concat([tf.shape(x)[:1], [12]], 0)),
        tf.reshape([7], []), tf.expand_dims(x, dim=-1), tf.squeeze(x[:, :1], squeeze_dims=[1]), tf.squeeze([[1]], 0),
        tf.transpose(x), tf.transpose(anything), tf.matrix_transpose(x), tf.matrix_transpose(anything),
        tf.transpose([[1j, 2]], conjugate=True), tf.concat([x, x], -1), tf.concat([[n], [2]], 0), tf.concat(x, 0),
        tf.concat([x.shape[1:], [n]], 0), tf.stack([n, 3]), tf.stack([x, x], -1), tf.stack([[1, 2], [3, 4]], 1),
        tf.unstack(x, axis=1), tf.unstack(x, 2), tf.split(x, 2, 2), tf.split(x, [1, -1], 1), tf.tile(x, [1, 2, 1]),
        tf.tile([[1, 2]], [n, 2]), tf.repeat([1, 2], 2), tf.repeat(x, 2, 1), tf.repeat([[1, 2], [3, 4]], [0, 3], -1),
        tf.repeat([1, 2], [n, 1]), tf.pad(x, [[0, 0], [1, 2], [0, 1]]), tf.pad([1], [[1, 1]], constant_values=5),
        tf.pad(x, [[0, 0], [1, 2], [0, 1]], "reflect"), tf.reverse(x, [-1]), tf.roll(x, 1, 2),
        tf.reverse_sequence(x, [2, 3], seq_dim=1), tf.space_to_depth(image, 2), tf.depth_to_space(image, 2),
        tf.space_to_batch(image, [[1, 1], [0, 2]], 2), tf.pad(x, [[0, 0], [1, 2], [0, n]]),
        tf.required_space_to_batch_paddings([5, 7], [2, 3], [[1, 1]] * 2),
        tf.broadcast_to([1, 2], [n, 2]), tf.broadcast_dynamic_shape([1, 3], [2, 1]), tf.bitcast(x, tf.int32),
        tf.extract_image_patches(image, [1, 3, 3, 1], [1, 2, 2, 1], [1, 1, 1, 1], "SAME"),
    ]  # fmt: skip
    return _described(tf, made, feeds)


def indexing(tf):
    feeds = {}
    x, picks = _fed(tf, feeds, _data(2, 3, 4)), _fed(tf, feeds, np.int32([[0], [2]]))
    made = [
        tf.slice(x, [0, 1, 0], [-1, 2, -1]), tf.slice(x, [tf.shape(x)[0] - 1, 0, 0], [1, 2, 3]),
        tf.slice(x, [0, 0, 0], [tf.shape(x)[0], 2, 3]), tf.strided_slice(x, [0, 1], [2, 3]), tf.gather(x, [1, 1]),
        tf.gather(x, 2, axis=-1), tf.gather(x, picks, batch_dims=1), tf.batch_gather(x, [[0], [2]]),
        tf.gather_nd(x, [[0, 1]]), tf.gather_nd(x, [[[0, 1]], [[2, 3]]], batch_dims=1), tf.where(x > 0.5),
        tf.where([True, False], x, -x), tf.where_v2(x > 0.5, x, 0), tf.boolean_mask(x, [False, True]),
        tf.boolean_mask(x, x[..., 0] > 0.5), tf.boolean_mask(x, [True, False, True], axis=1),
        tf.scatter_nd([[1], [1]], [2.0, 3.0], [3]), tf.tensor_scatter_nd_update([1, 2], [[0]], [5]),
        tf.sparse_to_dense([[0, 1]], [2, 2], 1.0), tf.dynamic_partition(x, tf.range(tf.shape(x)[0]), 2),
        tf.dynamic_stitch([[1], [0]], [[1.0], [2.0]]), tf.diag([1, 2]), tf.diag_part([[1, 2], [3, 4]]),
        tf.matrix_band_part(x, -1, 0), tf.matrix_diag(x), tf.matrix_diag([1.0], k=1, padding_value=3),
        tf.matrix_diag_part(x), tf.matrix_diag_part(x, k=(-1, 1)), tf.matrix_set_diag(x, x[..., 0]),
    ]  # fmt: skip
    return _described(tf, made, feeds)


def names(tf):
    x = tf.placeholder(tf.float32, [None, 4])
    made = [
        tf.zeros([2]), tf.zeros([2000]), tf.ones([2]), tf.zeros_like(x), tf.ones_like(x), tf.shape(x), tf.size(x),
        tf.rank(x), tf.reshape(x, [-1]), tf.transpose(x), tf.concat([x, x], 0), tf.stack([x, x]), tf.stack([x, x], 1),
        tf.split(x, 2, 1)[1], tf.split(x, [1, 3], 1)[0], tf.unstack(x, axis=1)[2], tf.gather(x, 0), tf.range(3),
        tf.where(x > 0, x, x), tf.one_hot([1], 2), tf.pad(x, [[0, 0], [1, 1]]), tf.tile(x, [1, 1]), tf.fill([1], 1),
        tf.expand_dims(x, 0), tf.squeeze(x), tf.slice(x, [0, 0], [1, 1]), tf.random_normal([1]), tf.random_uniform([1]),
        tf.random_uniform([1], -1, 1), tf.truncated_normal([1], name="w"), tf.multinomial(x, 1), tf.random_shuffle(x),
        tf.random.categorical(x, 1), tf.image.resize_images(tf.zeros([1, 2, 2, 1]), [3, 3]), tf.reverse(x, [0]),
    ]  # fmt: skip
    return [tensor.name for tensor in made]


def seeded_numbers(tf):
    tf.set_random_seed(7)
    floats = [tf.float32, tf.float64, tf.float16]
    made = [f([301], dtype=t, seed=3) for f in (tf.random_uniform, tf.random_normal) for t in floats[:2]]
    made += [tf.truncated_normal([301], dtype=t, seed=0) for t in floats[:2]]
    made += [tf.random_uniform([301], -5, 1000, t, seed=4) for t in (tf.int32, tf.int64, tf.float32)]
    made += [tf.random_uniform([9], dtype=floats[2], seed=1), tf.random_shuffle(tf.range(50), seed=5)]
    made += [tf.multinomial(_data(1, 5), 9, seed=6), tf.random_crop(_data(9, 9), [2, 3], seed=2)]
    made += tf.random.log_uniform_candidate_sampler([[1], [7]], 1, 20, True, 100, seed=8)
    made += [tf.image.random_flip_left_right(_data(*shape), seed=9) for shape in [(2, 2, 1), (8, 2, 2, 1)]]
    session = tf.Session()
    return [session.run(made) for _ in range(3)]


def gradient_kinds(tf):
    table, ids = tf.placeholder(tf.float32, [10, 4]), tf.placeholder(tf.int32, [None, 3])
    ys = [tf.gather(table, ids), tf.gather(table, ids, axis=1), tf.gather_nd(table, [[1]]), table[1:]]
    ys += [tf.gather(tf.concat([table, table], 1), ids), tf.zeros_like(table), tf.random_normal(tf.shape(table))]
    return [type(tf.gradients(y, table)[0]).__name__.removeprefix("Symbolic") for y in ys]


def assertions(tf):
    x, anything = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32)
    session, feeds = tf.Session(), {x: [1, 2], anything: [[np.inf]]}
    makers = [
        lambda: tf.assert_equal(x, [1.0, 2]), lambda: tf.assert_equal(x, 1.0), lambda: tf.assert_equal(1, 2),
        lambda: tf.assert_none_equal(x, 3.0), lambda: tf.assert_less(x, 2.0), lambda: tf.assert_less_equal(x, 2.0),
        lambda: tf.assert_greater([1, 2], 1), lambda: tf.assert_greater_equal(x, 1.0), lambda: tf.assert_positive(-x),
        lambda: tf.assert_positive(0), lambda: tf.assert_non_negative(x - 1), lambda: tf.assert_negative(-x),
        lambda: tf.assert_non_positive(x), lambda: tf.assert_near(x, x + 1e-7), lambda: tf.assert_near(x, x + 1e-3),
        lambda: tf.assert_rank(x, 2), lambda: tf.assert_rank(anything, 1), lambda: tf.assert_rank(anything, 2),
        lambda: tf.assert_rank_at_least(anything, 3), lambda: tf.assert_rank_in(x, [0, 1]), lambda: tf.assert_scalar(x),
        lambda: tf.assert_rank_in(anything, [0, 1]), lambda: tf.assert_integer(x), lambda: tf.assert_type(x, tf.int32),
        lambda: tf.Assert(x[0] > 5, ["x is", x]), lambda: tf.check_numerics(anything, "m"),
        lambda: tf.verify_tensor_all_finite(anything, "m"), lambda: tf.debugging.assert_all_finite(x, "m"),
    ]  # fmt: skip
    return [[_outcome(make), _outcome(lambda make=make: session.run(make(), feeds))] for make in makers]


def mistakes(tf):
    x = tf.placeholder(tf.float32, [None, 4])
    makers = [
        lambda: tf.reshape(tf.zeros([3]), [2]), lambda: tf.concat([x, tf.zeros([1, 3])], 0), lambda: tf.unstack(x),
        lambda: tf.split(x, 3, 1), lambda: tf.expand_dims(x), lambda: tf.expand_dims(x, 0, dim=0),
        lambda: tf.where(x, x),
        lambda: tf.pad(x, [[0, 0]] * 2, "wrap"), lambda: tf.random_uniform([1], dtype=tf.int32), lambda: tf.zeros([-1]),
        lambda: tf.boolean_mask(x, True), lambda: tf.one_hot([1], 2, 1, 0.0), lambda: tf.stack([x, x], 4),
        lambda: tf.image.resize_images(x, [2, 2]), lambda: tf.image.central_crop(tf.zeros([2, 2, 1]), 1.5),
        lambda: tf.image.crop_to_bounding_box(tf.zeros([2, 2, 1]), 1, 1, 2, 2), lambda: tf.gather(x, [1.0]),
    ]  # fmt: skip
    return [_outcome(make) for make in makers]


def image_geometry(tf):
    feeds, im = {}, tf.image
    batch, one = _fed(tf, feeds, _data(2, 7, 10, 3)), _fed(tf, feeds, _data(7, 10, 3, dtype=np.uint8), [None, None, 3])
    made = [im.rot90(tf.constant(_data(2, 2, 1)), k) for k in range(-1, 3)]
    for x in [batch, one]:
        made += [im.resize_images(x, size, m, a) for m in range(4) for size, a in [([4, 23], False), ([9, 3], True)]]
        made += [im.flip_left_right(x), im.flip_up_down(x), im.transpose(x), im.crop_to_bounding_box(x, 1, 2, 3, 4)]
        made += [im.pad_to_bounding_box(x, 1, 2, 9, 13), im.resize_image_with_crop_or_pad(x, 4, 15)]
        made += [im.central_crop(x, 0.5), im.resize_image_with_pad(x, 8, 5)]
    made += [im.resize(batch, [5, 5], preserve_aspect_ratio=True), im.resize_bicubic(batch, [9, 4], False, None, True)]
    boxes = [[0, 0, 1, 1], [0.21, 0.93, 1.3, -0.12]]
    made += [im.crop_and_resize(batch, boxes, [1, 0], [4, 5], method, 9) for method in ["bilinear", "nearest"]]
    made += [im.crop_and_resize(batch, boxes, [1, 0], [1, 1])]
    return [_described(tf, made, feeds), tf.Session().run(im.rot90(one, tf.shape(one)[0]), feeds)]


def image_colors(tf):
    feeds, im = {}, tf.image
    x, small = _fed(tf, feeds, _data(2, 4, 5, 3)), tf.constant(_data(4, 5, 3, dtype=np.uint8))
    made = [im.convert_image_dtype(small, t) for t in [tf.float32, tf.uint16, tf.int8, tf.uint8]]
    made += [im.convert_image_dtype(x * 2 - 0.5, tf.uint8, True), im.convert_image_dtype(x, tf.float64)]
    made += [f(x) for f in [im.rgb_to_hsv, im.hsv_to_rgb, im.rgb_to_yiq, im.yiq_to_rgb, im.rgb_to_yuv, im.yuv_to_rgb]]
    for y in [x, small]:
        made += [im.grayscale_to_rgb(im.rgb_to_grayscale(y)), im.adjust_brightness(y, 0.2), im.adjust_contrast(y, 1.7)]
        made += [im.adjust_gamma(y, 0.5, 0.9), im.adjust_hue(y, -0.3), im.adjust_saturation(y, 1.4)]
        made += [im.per_image_standardization(y), im.random_brightness(y, 0.3, 1), im.random_contrast(y, 0.5, 2, 1)]
    return _described(tf, [*made, im.adjust_hue(x - 1, 0.2), im.random_hue(x, 0.2, 1)], feeds)


def image_measures(tf):
    im, a = tf.image, tf.constant(_data(2, 25, 24, 3))
    b = a * 0.8 + 0.2 * _data(2, 25, 24, 3)[::-1]
    made = [im.total_variation(a), im.total_variation(a[0]), im.image_gradients(a), im.sobel_edges(a), im.psnr(a, b, 1)]
    made += [im.ssim(a, b, 1), im.ssim(a[0], b[0], 1, filter_size=4), im.ssim_multiscale(a, b, 1, [0.4, 0.6])]
    made += [im.psnr(tf.cast(a * 255, tf.uint8), tf.cast(b * 255, tf.uint8), 255)]
    return _described(tf, made)
