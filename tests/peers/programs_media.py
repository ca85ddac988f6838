"""Image files, boxes, sound and signals: their values, types and static shapes."""

import numpy as np


def _data(*shape, dtype=np.float32):
    return np.random.default_rng(shape).uniform(0, 256 if dtype is np.uint8 else 1, shape).astype(dtype)


def _described(tf, tensors):
    flat = tf.nest.flatten(tensors)
    return [f"{x.dtype.name} {x.shape.as_list() if x.shape else None}" for x in flat], tf.Session().run(flat)


def _batch(tf, *shape):
    return tf.placeholder_with_default(_data(*shape, dtype=np.float64), [None, *shape[1:]])


def image_files(tf):
    im, pixels = tf.image, _data(9, 14, 3, dtype=np.uint8)
    jpeg, png = im.encode_jpeg(pixels, quality=80, progressive=True), tf.io.encode_png(pixels, 1)
    made = [jpeg, im.decode_jpeg(jpeg), im.decode_jpeg(jpeg, 1, 2), im.decode_and_crop_jpeg(jpeg, [1, 2, 3, 4], 3)]
    made += [im.decode_png(png, 4, tf.uint16), im.decode_gif(png), im.extract_jpeg_shape(jpeg), im.is_jpeg(png)]
    made += [im.decode_image(file, dtype=dtype) for file in [jpeg, png] for dtype in [tf.uint8, tf.float32, tf.int32]]
    made += [im.decode_image(png, 3, expand_animations=False), tf.io.is_jpeg(jpeg)]
    made += [im.adjust_jpeg_quality(pixels / np.float32(255), 30), im.random_jpeg_quality(pixels, 10, 90, seed=1)]
    return _described(tf, made)


def boxes(tf):
    im, corners, scores = tf.image, _data(2, 20, 2), _data(2, 20, 3)
    batch = tf.constant(np.concatenate([corners, corners + 0.4], -1))
    one = (batch[0], scores[0, :, 0], 12)
    made = [im.non_max_suppression(*one), im.non_max_suppression(*one, 0.2, 0.3)]
    made += [im.non_max_suppression_with_scores(*one, soft_nms_sigma=0.5)]
    made += [im.non_max_suppression_overlaps(_data(20, 20), *one[1:], 0.8)]
    made += [im.combined_non_max_suppression(batch[:, :, None], scores, 3, 7).nmsed_boxes]
    padded = [im.non_max_suppression_padded(*one, 0.2, pad_to_max_output_size=pad) for pad in (False, True)]
    padded += [im.non_max_suppression_padded(batch, scores[..., 0], 4, 0.2, pad_to_max_output_size=True)]
    return [_described(tf, made), tf.Session().run(padded)]


def morphology(tf):
    x, kernel = tf.constant(_data(2, 6, 5, 2)), tf.constant(_data(2, 3, 2))
    made = [f(x, kernel, [1, 2, 1, 1], [1, 1, 2, 1], "SAME") for f in (tf.nn.dilation2d, tf.nn.erosion2d)]
    return _described(tf, [made, tf.gradients(made, [x, kernel])])


def sound(tf):
    file = tf.audio.encode_wav(_data(50, 2) - 0.5, 8000)
    decoded = tf.audio.decode_wav(file, 1, 64)
    return _described(tf, [file, decoded.audio, decoded.sample_rate, tuple(tf.audio.decode_wav(file))])


def transforms(tf):
    sg, x = tf.signal, _batch(tf, 2, 3, 4, 7)
    z, made = tf.complex(x, x[:, ::-1]), []
    made += [f(z) for f in [tf.fft, tf.ifft, tf.fft2d, tf.spectral.ifft2d, sg.fft3d, sg.ifft3d]]
    for lengths in [[4], [10], [5, 6], [2, 6, 9]]:
        suffix = ["", "2d", "3d"][len(lengths) - 1]
        forward, inverse = getattr(sg, f"rfft{suffix}"), getattr(tf.spectral, f"irfft{suffix}")
        made += [forward(x), forward(x, lengths), inverse(z), inverse(z, lengths)]
    made += [f(x, axes) for f in [sg.fftshift, sg.ifftshift] for axes in [None, -1, [1, 3]]]
    made += [f(x, kind, n) for f in [sg.dct, sg.idct] for kind in [1, 2, 3, 4] for n in [None, 4, 9]]
    made += [sg.dct(x, kind, norm="ortho") for kind in [2, 3, 4]]
    made += tf.gradients([tf.imag(sg.rfft(x, [10])), sg.irfft(z, [12]) ** 2], x)
    return _described(tf, made)


def windows(tf):
    sg = tf.signal
    made = [
        f(n, periodic) for f in [sg.hann_window, sg.hamming_window] for n in [1, 2, 7, 8] for periodic in [True, False]
    ]
    made += [f(n) for f in [sg.vorbis_window, sg.kaiser_window, sg.kaiser_bessel_derived_window] for n in [2, 9, 16]]
    made += [sg.kaiser_window(5, 3.0, tf.float64), sg.linear_to_mel_weight_matrix(dtype=tf.float64)]
    return _described(tf, [*made, sg.linear_to_mel_weight_matrix(5, 33, 16000, 0, 8000, tf.float64)])


def _framed(tf, x, length, step):
    sg = tf.signal
    spectra, folded = sg.stft(x, length, step), sg.mdct(x, length, pad_end=True)
    return [
        sg.frame(x, length, step), sg.frame(x, length, step, True, 7), sg.frame(x, 2, 1, True, axis=0),
        sg.frame(x, 99, step), sg.overlap_and_add(sg.frame(x, length, 2), step), spectra,
        sg.stft(x, length, step, 10, None, True), sg.inverse_stft(spectra, length, step),
        sg.inverse_stft(spectra, length, step, window_fn=sg.inverse_stft_window_fn(step)), folded,
        sg.mdct(x, length, None, norm="ortho"), sg.mfccs_from_log_mel_spectrograms(x),
        tf.convert_to_tensor(tf.gradients(tf.abs(spectra), x)[0]),
    ]  # fmt: skip


def frames(tf):
    x = _batch(tf, 3, 41)
    folded = tf.reshape(x[:, :36], [3, 6, 6])
    made = [*_framed(tf, x, 12, 5), tf.signal.inverse_mdct(folded), tf.signal.inverse_mdct(folded, None, "ortho")]
    return _described(tf, made)


def frames_of_unknown_sizes(tf):
    x, length, step = (
        tf.placeholder_with_default(v, [None] * np.ndim(v)) for v in [_data(3, 41, dtype=np.float64), 12, 5]
    )
    return tf.Session().run(_framed(tf, x, length, step))


def mistakes(tf):
    sg, x = tf.signal, tf.zeros([2, 8])
    attempts = [
        lambda: sg.rfft(tf.zeros([4], tf.int32)), lambda: sg.irfft(x), lambda: sg.rfft3d(x), lambda: sg.fft(x),
        lambda: sg.dct(x, 5), lambda: sg.dct(x, 1, norm="ortho"), lambda: sg.dct(x, axis=0), lambda: sg.mdct(x, 6),
        lambda: sg.hann_window(4, dtype=tf.int32), lambda: sg.frame(1.0, 1, 1), lambda: sg.frame(x, [2], 1),
        lambda: sg.linear_to_mel_weight_matrix(upper_edge_hertz=5000.0), lambda: sg.overlap_and_add(x[0], 1),
        lambda: tf.image.non_max_suppression(x, [1.0, 2.0], 1), lambda: tf.image.decode_png([b"", b""]),
    ]  # fmt: skip
    raised = {}
    for place, attempt in enumerate(attempts):
        try:
            attempt()
        except (TypeError, ValueError, NotImplementedError) as error:
            raised[place] = type(error).__name__
    return raised
