"""Image files, images, boxes, sound and Fourier transforms."""

import struct

import numpy as np

from tests import media_files
from tests.peers.differential import draws, exactly, in_float32, known

_DILATIONS = "Dilation2D Dilation2DBackpropInput Dilation2DBackpropFilter"
_REAL_TRANSFORMS = "RFFT RFFT2D RFFT3D IRFFT IRFFT2D IRFFT3D"


def _noise(d, *shape, limit=256):
    return d.random.integers(0, limit, shape)


def _jpeg(d):
    """The file, and its height and width."""
    size = d.ints(2, 1, 50)
    if d.chance(0.3):
        image = np.uint8(_noise(d, *size, d.pick([1, 3])))
        with d.tf.Graph().as_default(), d.tf.Session() as session:
            return session.run(d.tf.image.encode_jpeg(image, quality=d.int(20, 100), progressive=d.chance())), size
    luma = d.pick([(1, 1), (2, 1), (2, 2), (2, 2), (4, 1)])
    sampling = d.pick([[(1, 1)], [luma, (1, 1), (1, 1)], [luma, (1, 1), (1, 1)], [luma, (1, 1), (1, 1), (1, 1)]])
    adobe = d.pick([None, 0, len(sampling) // 2])
    return media_files.jpeg(*size, sampling, lambda _: [d.int(-99, 99), *d.ints(d.int(0, 20), -5, 5)], adobe), size


def _png(d):
    channels, size = d.int(1, 4), d.ints(2, 1, 12)
    options = {"interlaced": d.chance(0.3)}
    if d.chance(0.3):
        bits = d.pick([1, 2, 4, 8])
        options |= {"palette": _noise(d, 2**bits, 3), "transparency": d.pick([None, b"\x40\0"])}
        return media_files.png(_noise(d, *size, 1, limit=2**bits), bits, **options)
    bits = d.pick([1, 2, 4, 8, 16] if channels == 1 else [8, 16])
    samples = _noise(d, *size, channels, limit=2**bits)
    if channels % 2 and d.chance(0.3):
        options["transparency"] = samples[0, 0].astype(">u2").tobytes()
    if d.chance(0.2):
        options["chunks"] = media_files.png_chunk(b"gAMA", struct.pack(">I", 45455))
    return media_files.png(samples, bits, **options)


def _gif(d):
    def frame():
        options = {"transparent": d.pick([None, 1]), "palette": _noise(d, 128, 3) if d.chance(0.3) else None}
        corner = d.ints(2, 0, 3) if d.chance() else [0, 0]
        return media_files.gif_frame(
            _noise(d, *d.ints(2, 1, 12), limit=5), *corner, interlaced=d.chance(0.3), **options
        )

    return media_files.gif(_noise(d, 128, 3), *(frame() for _ in range(d.pick([1, 1, 2, 4]))))


def _bmp(d):
    return media_files.bmp(_noise(d, *d.ints(2, 1, 6), d.pick([1, 3, 4])), d.chance())


_FILES = {"DecodeJpeg": lambda d: _jpeg(d)[0], "DecodePng": _png, "DecodeGif": _gif, "DecodeBmp": _bmp}


@draws("DecodeImage DecodeJpeg DecodePng DecodeGif DecodeBmp", compare=exactly)
def decode(d):
    file = _FILES[d.name if d.name in _FILES and d.chance(0.7) else d.pick(list(_FILES))](d)
    attrs = {} if d.name == "DecodeGif" else {"channels": d.pick([0, 0, 1, 3, 3, 4])}
    if d.name == "DecodeJpeg":
        attrs |= {"ratio": d.pick([1, 1, 2, 4, 8]), "dct_method": d.pick(["", "INTEGER_FAST", "INTEGER_ACCURATE"])}
    return d.op(d.name, file, **attrs)


@draws("DecodeJpeg", compare=exactly)
def truncated_jpeg(d):
    file = _jpeg(d)[0]
    return d.op(d.name, file[: d.int(len(file) // 2, len(file))], acceptable_fraction=d.pick([0.0, 0.4, 1.0]))


@draws("DecodeAndCropJpeg", compare=exactly)
def cropped_jpeg(d):
    (file, size), ratio = _jpeg(d), d.pick([1, 1, 2])
    size = [-(-length // ratio) for length in size]
    corner = [d.int(0, length - 1) for length in size]
    window = corner + [d.int(1, length - start) for length, start in zip(size, corner, strict=True)]
    return d.op(d.name, file, window, ratio=ratio, channels=d.pick([0, 1, 3]))


@draws("ExtractJpegShape")
def jpeg_shape(d):
    return d.op(d.name, _jpeg(d)[0])


@draws("EncodeJpeg EncodeJpegVariableQuality", compare=exactly)
def encode_jpeg(d):
    image, quality = np.uint8(_noise(d, *d.ints(2, 1, 40), d.pick([1, 3]))), d.int(0, 100)
    if d.name != "EncodeJpeg":
        return d.op(d.name, image, quality)
    attrs = {"x_density": d.int(1, 600), "xmp_metadata": d.pick(["", "<x/>"])}
    return d.op(d.name, image, quality=quality, format=d.pick(["", "", "rgb", "grayscale"]), **attrs)


@draws("EncodePng", compare=exactly)
def encode_png(d):
    """The bytes depend on the build of zlib, so the pixels are compared."""
    dtype, batch = d.dtype(), d.ints(d.int(0, 2), 1, 2)
    image = d.tensor(dtype, [*batch, *d.ints(2, 1, 9), d.int(1, 4)], 0, np.iinfo(dtype).max)
    files = d.op(d.name, image, compression=d.int(-1, 9))
    return d.op("Shape", files), d.op("DecodePng", d.op("Gather", d.op("Reshape", files, [-1]), 0), dtype=dtype)


@draws("RGBToHSV HSVToRGB")
def convert_colours(d):
    shape = [*d.shape(max_rank=3), 3]
    return d.op(
        d.name, d.tensor(d.dtype(), shape, 0, 1) if d.chance(0.7) else np.float32(_noise(d, *shape, limit=3) / 2)
    )


@draws("AdjustContrastv2 AdjustHue AdjustSaturation")
def adjust_colours(d):
    shape = [*d.shape(min_rank=2, max_rank=4), d.size() if d.name == "AdjustContrastv2" else 3]
    images = d.tensor(d.dtype(), shape, *d.pick([(0, 1), (0, 255), (-1, 1)]))
    return d.op(d.name, images, d.float(-1, 1) if d.name == "AdjustHue" else d.float(-0.5, 3))


def _images(d, dtype):
    return d.tensor(dtype, d.shape(4, empty=False), 0, 100)


@draws("CropAndResize CropAndResizeGradImage CropAndResizeGradBoxes", compare=in_float32())
def crop(d):
    images, count, size = _images(d, d.dtype()), d.size(), d.ints(2, 1, 7)
    boxes = d.tensor("float32", [count, 4], -0.3, 1.3) if d.chance() else np.float32(_noise(d, count, 4, limit=5) / 4)
    owners, grads = (
        d.indices([count], len(images), "int32"),
        d.tensor("float32", [count, *size, images.shape[3]], -1, 1),
    )
    if d.name == "CropAndResize":
        return d.op(d.name, images, boxes, owners, size, extrapolation_value=d.float(-1, 1))
    if d.name == "CropAndResizeGradImage":
        return d.op(d.name, grads, boxes, owners, list(images.shape), T=images.dtype.name)
    return d.op(d.name, grads, images, boxes, owners)


@draws("ScaleAndTranslate ScaleAndTranslateGrad")
def scale(d):
    images, size = _images(d, d.dtype()), d.ints(2, 1, 12)
    scaling = [np.float32(size) / np.float32(images.shape[1:3]), np.float32([0, 0])]
    if d.chance():
        scaling = [d.tensor("float32", [2], 0.2, 3), d.tensor("float32", [2], -3, 3)]
    kernel = d.pick(["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"])
    if d.name == "ScaleAndTranslate":
        return d.op(d.name, images, size, *scaling, kernel_type=kernel)
    grads = d.tensor("float32", [len(images), *size, images.shape[3]], -1, 1)
    return d.op(d.name, grads, images, *scaling, kernel_type=kernel)


@draws("ImageProjectiveTransformV2 ImageProjectiveTransformV3", compare=in_float32())
def warp(d):
    images = _images(d, d.dtype("dtype"))
    spread = [1, 1, 12, 1, 1, 12, 0.05, 0.05] * d.tensor("float32", [d.pick([1, len(images)]), 8], -1, 1)
    transforms = np.float32(np.eye(3).flat[:8] + (spread if d.chance(0.7) else np.round(2 * spread) / 2))
    attrs = {"interpolation": d.pick(["NEAREST", "BILINEAR"])}
    attrs["fill_mode"] = d.pick(["CONSTANT", "REFLECT", "WRAP", "NEAREST"])
    return d.op(d.name, images, transforms, d.ints(2, 1, 9), *[d.float(0, 9)] * d.name.endswith("3"), **attrs)


@draws(_DILATIONS)
def dilate(d):
    dtype, taps, channels = d.dtype(), d.ints(2, 1, 3), d.size()
    images = d.tensor(dtype, [d.int(0, 2), *d.ints(2, 5, 9), channels], 0, 9)
    kernel = d.tensor(dtype, [*taps, channels], 0, 9)
    strides, rates, padding = d.ints(2, 1, 3), d.ints(2, 1, 2), d.pick(["SAME", "VALID"])
    spans = np.subtract(images.shape[1:3], 0 if padding == "SAME" else np.multiply(np.subtract(taps, 1), rates))
    grads = [] if d.name == "Dilation2D" else [d.tensor(dtype, [len(images), *-(-spans // strides), channels], 0, 2)]
    return d.op(d.name, images, kernel, *grads, strides=[1, *strides, 1], rates=[1, *rates, 1], padding=padding)


def _boxes(d, dtype, *shape):
    return d.tensor(dtype, [*shape, 4], -0.2, 1.2) if d.chance() else _noise(d, *shape, 4, limit=4).astype(dtype)


@draws("NonMaxSuppression NonMaxSuppressionWithOverlaps " + " ".join(f"NonMaxSuppressionV{v}" for v in range(2, 6)))
def suppress(d):
    count, version = d.int(0, 40), d.name.removeprefix("NonMaxSuppression")
    dtype = d.dtype() if version.startswith("V") else "float32"
    scores = d.tensor(dtype, [count], -0.2, 1) if d.chance() else _noise(d, count, limit=4).astype(dtype)
    inputs = [_boxes(d, dtype, count), scores, d.int(0, 20)]
    limits = [d.pick([0, 0.25, 0.5, 1, d.float(0, 1)]), d.pick([-np.inf, 0, 0.3]), d.pick([0, 0.1, 0.5])]
    if not version:
        return d.op(d.name, *inputs, iou_threshold=float(limits[0]))
    if version == "WithOverlaps":
        inputs[0] = d.tensor(dtype, [count, count], 0, 0.6)
    return d.op(d.name, *inputs, *np.array(limits, dtype)[: {"V2": 1, "V5": 3}.get(version, 2)])


@draws("CombinedNonMaxSuppression")
def suppress_by_class(d):
    batch, count, classes = d.int(0, 3), d.int(0, 20), d.int(1, 4)
    boxes = _boxes(d, "float32", batch, count, d.pick([1, classes]))
    scores = d.tensor("float32", [batch, count, classes], 0, 1)
    return d.op(d.name, boxes, scores, d.int(1, 6), d.int(1, 12), d.float(0, 1), d.pick([-np.inf, 0.5]))


@draws(f"FFT FFT2D FFT3D IFFT IFFT2D IFFT3D {_REAL_TRANSFORMS}")
def fourier(d):
    axes = int(d.name[-2]) if d.name.endswith("D") else 1
    shape = [*d.shape(max_rank=1), d.int(1, 300)] if axes == 1 else d.shape(min_rank=axes, max_rank=4)
    real, complex_ = d.pick([("float32", "complex64"), ("float64", "complex128")])
    lengths = [d.int(min(size, 1), size) for size in shape[-axes:]]
    if d.name.startswith("R"):
        return d.op(d.name, d.tensor(real, shape, -1, 1), lengths, Tcomplex=complex_)
    if d.name.startswith("IR"):
        lengths[-1] = max(2 * lengths[-1] - d.int(1, 2), 1)
        return d.op(d.name, d.tensor(complex_, shape, -1, 1), lengths, Treal=real)
    return d.op(d.name, d.tensor(complex_, shape, -1, 1))


@draws("DecodeWav", compare=exactly)
def decode_wav(d):
    chunks = {key: d.pick([b"", media_files.riff_chunk(b"JUNK", bytes(d.int(0, 9)))]) for key in ["before", "between"]}
    file = media_files.wav(d.tensor("int16", [d.size(), d.int(1, 3)], -32768, 32767), d.int(1, 48000), **chunks)
    return d.op(d.name, file, desired_channels=d.int(-1, 3), desired_samples=d.pick([-1, d.size()]))


@draws("EncodeWav", compare=exactly)
def encode_wav(d):
    return d.op(d.name, d.tensor("float32", d.shape(2), -1.2, 1.2), d.int(1, 48000))


@draws("AudioSpectrogram")
def spectrogram(d):
    audio = d.tensor("float32", [d.int(0, 300), d.int(1, 3)], -1, 1)
    return d.op(d.name, audio, window_size=d.int(2, 70), stride=d.int(1, 80))


@draws("Mfcc")
def mfcc(d):
    power, filters = d.tensor("float32", [*d.shape(2), d.pick([2, 17, 100, 257])], 0, 9), d.int(1, 50)
    attrs = {"lower_frequency_limit": d.pick([0.0, 20.0, 300.0]), "upper_frequency_limit": d.pick([4000.0, 7600.0])}
    attrs |= {"filterbank_channel_count": filters, "dct_coefficient_count": d.int(1, filters)}
    return d.op(d.name, power, d.pick([8000, 16000, 44100]), **attrs)


def _file(case):
    return case["contents"].item()


known(
    "DecodeImage",
    "TensorFlow crashes on a BMP file unless the type is uint8",
    theirs="died",
    when=lambda case: _file(case)[:2] == b"BM",
)
known(
    "DecodeJpeg",
    "TensorFlow can hang or crash on a truncated file",
    theirs="died",
    when=lambda case: case["try_recover_truncated"],
)
known(
    "DecodeJpeg",
    "libjpeg-turbo 2 and 3 smooth the unfinished blocks of a progressive file differently",
    when=lambda case: case["try_recover_truncated"] and b"\xff\xc2" in _file(case) and _file(case)[-2:] != b"\xff\xd9",
)
known(_DILATIONS, "TensorFlow does not check the rates", ours="attr 'rates'")
known(
    "Dilation2DBackpropInput Dilation2DBackpropFilter",
    "TensorFlow rounds each sum to the half type, which makes ties",
    when=lambda case: case["input"].dtype.name.endswith("float16"),
)
known(
    "NonMaxSuppressionV5",
    "TensorFlow rounds each lowered score to float16, which makes ties",
    when=lambda case: case["scores"].dtype == np.float16 and np.any(case["soft_nms_sigma"] > 0),
)
known("ScaleAndTranslateGrad", "TensorFlow does not check the batch and the channels", ours="cannot resize images")
known(_REAL_TRANSFORMS, "TensorFlow aborts on a length of 0", theirs="died", when=lambda case: 0 in case["fft_length"])
known(
    _REAL_TRANSFORMS,
    "TensorFlow leaves the result unwritten if the input is empty along a transformed axis",
    when=lambda case: 0 in case["input"].shape[-case["fft_length"].size :] and 0 not in case["fft_length"],
)
