import numpy as np
import pytest

import headrace as tf

SIGNAL = np.random.default_rng(0).standard_normal((2, 50))


@pytest.fixture(params=[SIGNAL.shape, [None, None], None], ids=["known", "open sizes", "open rank"])
def check(request, session):
    """Compares a function of SIGNAL with what it should give."""
    x = tf.placeholder(tf.float64, request.param)

    def compare(function, expected):
        y = function(x)
        np.testing.assert_allclose(session.run(y, {x: SIGNAL}), expected, atol=1e-11, strict=True)
        assert y.shape.is_compatible_with(expected.shape)
        assert y.shape.is_fully_defined() or not x.shape.is_fully_defined()

    return compare


def test_real_transforms_cut_or_pad(check):
    check(tf.signal.rfft, np.fft.rfft(SIGNAL))
    check(lambda x: tf.signal.rfft2d(x, [3, 13]), np.fft.rfft2(SIGNAL, [3, 13]))
    check(lambda x: tf.signal.irfft(tf.signal.rfft(x)), SIGNAL)
    check(lambda x: tf.spectral.irfft(tf.signal.rfft(x), [77]), np.fft.irfft(np.fft.rfft(SIGNAL), 77))
    check(lambda x: tf.signal.fftshift(x[:, 1:], -1), np.fft.fftshift(SIGNAL[:, 1:], -1))


def test_cosine_transforms(check):
    n, k = np.ogrid[:50, :50]
    check(lambda x: tf.signal.dct(x, 1), SIGNAL @ (np.cos(np.pi * n * k / 49) * np.where(n % 49, 2, 1)))
    check(tf.signal.dct, SIGNAL @ (2 * np.cos(np.pi * (n + 0.5) * k / 50)))
    check(lambda x: tf.signal.dct(x, 4), SIGNAL @ (2 * np.cos(np.pi * (n + 0.5) * (k + 0.5) / 50)))
    check(lambda x: tf.signal.idct(tf.signal.dct(x)), 100 * SIGNAL)
    check(lambda x: tf.signal.idct(tf.signal.dct(x, norm="ortho"), norm="ortho"), SIGNAL)


def test_frames(check):
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(SIGNAL, [[0, 0], [0, 10]], constant_values=7), 12, 1)
    check(lambda x: tf.signal.frame(x, 12, 8), frames[:, :39:8])
    check(lambda x: tf.signal.frame(x, 12, 8, pad_end=True, pad_value=7), frames[:, ::8])
    check(lambda x: tf.signal.overlap_and_add(x, 49), np.r_[SIGNAL[0], np.zeros(49)] + np.r_[np.zeros(49), SIGNAL[1]])
    check(lambda x: tf.signal.stft(x, 12, 8), np.fft.rfft(frames[:, :39:8] * np.hanning(13)[:-1], 16))


def test_short_time_transforms_can_be_undone(check):
    window = tf.signal.inverse_stft_window_fn(3)
    check(lambda x: tf.signal.inverse_stft(tf.signal.stft(x, 12, 3), 12, 3, window_fn=window)[:, 9:39], SIGNAL[:, 9:39])
    for window in [tf.signal.vorbis_window, tf.signal.kaiser_bessel_derived_window, None]:
        check(lambda x, w=window: tf.signal.inverse_mdct(tf.signal.mdct(x, 8, w), w)[:, 4:44], SIGNAL[:, 4:44])


@pytest.mark.parametrize("length", [1, 2, 9, 16])
def test_windows(session, length):
    fed = tf.placeholder_with_default(length, [])
    for window, expected in [
        (tf.signal.hann_window(fed, False, tf.float64), np.hanning(length)),
        (tf.signal.hamming_window(length, False, tf.float64), np.hamming(length)),
        (tf.signal.kaiser_window(fed, 100.0, tf.float64), np.kaiser(length, 100)),
    ]:
        np.testing.assert_allclose(session.run(window), expected, atol=1e-13, strict=True)


def test_mel_filters_are_triangles_on_the_mel_scale(session):
    mels, edges = np.log1p(np.linspace(0, 4000, 65) / 700), np.linspace(np.log1p(1 / 7), np.log1p(5), 8)
    triangles = np.stack([np.interp(mels, edges[i : i + 3], [0, 1, 0]) for i in range(6)], 1)
    np.testing.assert_allclose(
        session.run(tf.signal.linear_to_mel_weight_matrix(6, 65, 8000, 100, 3500)), triangles, atol=1e-7
    )


def test_wav_round_trip(session):
    audio = np.float32(SIGNAL.T / 4)
    decoded = session.run(tf.audio.decode_wav(tf.audio.encode_wav(audio, 44100)))
    np.testing.assert_allclose(decoded.audio, audio, atol=0.5 / 32768, strict=True)
    assert decoded.sample_rate == 44100
