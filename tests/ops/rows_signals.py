"""Fourier transforms and the audio ops."""

import numpy as np

import headrace as tf
from tests.media_files import riff_chunk, wav
from tests.ops.table import Error, Row, rand, wide


def fourier_rows():
    # Lengths of 1, powers of two, smooth ones, and odd and even ones with large prime factors.
    shapes = [(1, [1]), (1, [2]), (1, [3, 16]), (1, [2, 1, 45]), (1, [7]), (1, [2, 202]), (1, [4099])]
    for axes, shape in [*shapes, (2, [2, 7, 4]), (2, [4, 5]), (3, [2, 3, 2, 6])]:
        suffix, last = "" if axes == 1 else f"{axes}D", tuple(range(-axes, 0))
        for real, complex_ in [(np.float32, np.complex64), (np.float64, np.complex128)]:
            x, z = rand(*shape, dtype=real), rand(*shape, dtype=complex_)
            yield Row(f"FFT{suffix}", [z], np.fft.fftn(wide(z), axes=last), sums=True)
            yield Row(f"IFFT{suffix}", [z], np.fft.ifftn(wide(z), axes=last), sums=True)
            for lengths in [shape[-axes:], [max(size - 1, 1) for size in shape[-axes:]]]:
                spectrum, signal = np.fft.rfftn(wide(x), lengths, last), np.fft.irfftn(wide(z), lengths, last)
                yield Row(
                    f"RFFT{suffix}", [x, lengths], spectrum, like=complex_, sums=True, Tcomplex=tf.as_dtype(complex_)
                )
                yield Row(f"IRFFT{suffix}", [z, lengths], signal, like=real, sums=True, Treal=tf.as_dtype(real))
    yield Row("FFT", [rand(0, 4, dtype=np.complex64)], rand(0, 4, dtype=np.complex64))
    unwritten = {"unlike_tf": "it gives memory that it never wrote", "no_gradient_check": "there is no input"}
    yield Row("IRFFT", [rand(2, 0, dtype=np.complex64), [3]], np.zeros((2, 3)), like=np.float32, **unwritten)
    yield Row("FFT2D", [rand(4, dtype=np.complex64)], Error("rank 2 or more"))
    yield Row("RFFT", [rand(2, 4), [5]], Error("too short"))
    yield Row("RFFT", [rand(2, 4), [-1]], Error("negative"))
    yield Row("RFFT", [rand(2, 4, dtype=np.float64), [4]], Error("from float64 to complex64"))
    yield Row("IRFFT", [rand(2, 4, dtype=np.complex64), [8]], Error("too short"))
    yield Row("IRFFT2D", [rand(2, 4, dtype=np.complex64), [2]], Error("2 sizes"))


def wav_rows():
    samples = np.int16([[0, 1], [-32768, 32767], [16384, -3]])
    audio, file = samples / 32768, wav(samples, 8000)
    yield Row("DecodeWav", [file], (audio, 8000))
    yield Row("DecodeWav", [file], (audio[:2, :1], 8000), desired_samples=2, desired_channels=1)
    longer = np.pad(audio[:, [0, 1, 1]], [[0, 2], [0, 0]])
    yield Row("DecodeWav", [file], (longer, 8000), desired_samples=5, desired_channels=3)
    extras = {"before": riff_chunk(b"JUNK", bytes(6)), "between": riff_chunk(b"LIST", b"INFO")}
    yield Row("DecodeWav", [wav(samples, **extras)], (audio, 16000))
    yield Row("DecodeWav", [file[:-1]], Error("ends within its chunk 'data'"))
    yield Row("DecodeWav", [file[:36]], Error("no chunk 'data'"))
    yield Row("DecodeWav", [wav(samples, bits=8)], Error("must hold 16-bit PCM, but this one has 8 bits"))
    yield Row("DecodeWav", [b"OggS and more"], Error("not a WAV file"))
    yield Row("EncodeWav", [np.float32(audio), 8000], file)
    yield Row("EncodeWav", [[[2.0], [-2], [1.6 / 32768]], 5], wav([[32767], [-32768], [2]], 5))
    yield Row("EncodeWav", [rand(2, 1), 0], Error("must be positive"))


def cepstra(power, rate, lowest, highest, filters, kept):
    hertz = np.linspace(0, rate / 2, power.shape[-1])
    edges = np.linspace(np.log1p(lowest / 700), np.log1p(highest / 700), filters + 2)
    bank = np.stack([np.interp(np.log1p(hertz / 700), edges[i : i + 3], [0, 1, 0]) for i in range(filters)], 1)
    bank[hertz <= lowest + hertz[1] / 2] = 0
    cosines = np.cos(np.pi * np.outer(np.arange(filters) + 0.5, np.arange(kept)) / filters) * np.sqrt(2 / filters)
    return np.log(np.maximum(np.sqrt(wide(power)) @ bank, 1e-12)) @ cosines


def spectrum_rows():
    audio, hann = rand(20, 2), np.sin(np.pi * np.arange(6) / 6) ** 2
    magnitudes = np.abs(np.fft.rfft(np.lib.stride_tricks.sliding_window_view(wide(audio.T), 6, 1)[:, ::4] * hann, 8))
    yield Row("AudioSpectrogram", [audio], magnitudes, window_size=6, stride=4)
    yield Row("AudioSpectrogram", [audio], magnitudes**2, window_size=6, stride=4, magnitude_squared=True)
    yield Row("AudioSpectrogram", [audio], rand(2, 0, 17), window_size=21, stride=4)
    yield Row("AudioSpectrogram", [audio], Error("window_size"), window_size=1, stride=4)

    power = rand(2, 3, 65) ** 2
    yield Row("Mfcc", [power, 16000], cepstra(power, 16000, 20, 4000, 40, 13), sums=True)
    attrs = {"lower_frequency_limit": 100.0, "upper_frequency_limit": 3000.0, "filterbank_channel_count": 5}
    yield Row("Mfcc", [power, 6000], cepstra(power, 6000, 100, 3000, 5, 4), sums=True, dct_coefficient_count=4, **attrs)
    yield Row("Mfcc", [power, 6000], np.zeros((2, 3, 13)))
    yield Row("Mfcc", [power, 6000], Error("cannot take 13 coefficients of 5"), **attrs)
    yield Row("Mfcc", [power, 0], Error("must be positive"))


def rows():
    yield from fourier_rows()
    yield from wav_rows()
    yield from spectrum_rows()
