"""Image files, as scalar strings. The JPEG, PNG and GIF decoders each take all three formats."""

from typing import Any

from headrace import _dtypes
from headrace._arrays.random import random_uniform
from headrace._build import convert_to_tensor, op
from headrace._dtypes import as_dtype
from headrace._image.colors import convert_image_dtype
from headrace._math.pointwise import equal
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


def decode_jpeg(
    contents: TensorLike,
    channels: int | None = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    options = _jpeg_options(ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method)
    return op("DecodeJpeg", contents, channels=channels, name=name, **options)


def decode_and_crop_jpeg(
    contents: TensorLike,
    crop_window: TensorLike,
    channels: int | None = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """`crop_window` is [top, left, height, width]. Little else of the image is decoded."""
    options = _jpeg_options(ratio, fancy_upscaling, try_recover_truncated, acceptable_fraction, dct_method)
    return op("DecodeAndCropJpeg", contents, crop_window, channels=channels, name=name, **options)


def _jpeg_options(*values: Any) -> dict[str, Any]:
    names = ["ratio", "fancy_upscaling", "try_recover_truncated", "acceptable_fraction", "dct_method"]
    return dict(zip(names, values, strict=True))


def decode_png(
    contents: TensorLike, channels: int | None = 0, dtype: Any = _dtypes.uint8, name: str | None = None
) -> Tensor:
    return op("DecodePng", contents, channels=channels, dtype=dtype, name=name)


def decode_gif(contents: TensorLike, name: str | None = None) -> Tensor:
    """[frames, height, width, 3]."""
    return op("DecodeGif", contents, name=name)


def decode_bmp(contents: TensorLike, channels: int | None = 0, name: str | None = None) -> Tensor:
    return op("DecodeBmp", contents, channels=channels, name=name)


def decode_image(
    contents: TensorLike,
    channels: int | None = None,
    dtype: Any = _dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """Takes all four formats. With `expand_animations` a GIF has an axis of frames, so the rank is unknown."""
    with name_scope(name, "decode_image", [contents]):
        direct = as_dtype(dtype) in (_dtypes.uint8, _dtypes.uint16, _dtypes.float32)
        decoded = dtype if direct else _dtypes.uint16
        image = op("DecodeImage", contents, channels=channels, dtype=decoded, expand_animations=expand_animations)
        return image if direct else convert_image_dtype(image, dtype)


def extract_jpeg_shape(contents: TensorLike, output_type: Any = _dtypes.int32, name: str | None = None) -> Tensor:
    return op("ExtractJpegShape", contents, output_type=output_type, name=name)


def is_jpeg(contents: TensorLike, name: str | None = None) -> Tensor:
    with name_scope(name, "is_jpeg", [contents]):
        return equal(op("Substr", contents, 0, 3), b"\xff\xd8\xff", name)


def encode_jpeg(
    image: TensorLike,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Tensor:
    return op(
        "EncodeJpeg",
        image,
        format=format,
        quality=quality,
        progressive=progressive,
        optimize_size=optimize_size,
        chroma_downsampling=chroma_downsampling,
        density_unit=density_unit,
        x_density=x_density,
        y_density=y_density,
        xmp_metadata=xmp_metadata,
        name=name,
    )


def encode_png(image: TensorLike, compression: int = -1, name: str | None = None) -> Tensor:
    """A batch of images gives a file for each."""
    return op("EncodePng", image, compression=compression, name=name)


def adjust_jpeg_quality(
    image: TensorLike, jpeg_quality: TensorLike, dct_method: str = "", name: str | None = None
) -> Tensor:
    """Gives one image the artefacts of a JPEG file of this quality."""
    with name_scope(name, "adjust_jpeg_quality", [image]):
        x = convert_to_tensor(image, name="image")
        file = op("EncodeJpegVariableQuality", convert_image_dtype(x, _dtypes.uint8, saturate=True), jpeg_quality)
        decoded = decode_jpeg(file, x.shape.with_rank(3).as_list()[-1], dct_method=dct_method)
        return convert_image_dtype(decoded, x.dtype, saturate=True)


def random_jpeg_quality(
    image: TensorLike, min_jpeg_quality: int, max_jpeg_quality: int, seed: int | None = None
) -> Tensor:
    if not 0 <= min_jpeg_quality < max_jpeg_quality <= 100:
        raise ValueError(f"The qualities must rise within [0, 100], but are {min_jpeg_quality} and {max_jpeg_quality}")
    return adjust_jpeg_quality(image, random_uniform([], min_jpeg_quality, max_jpeg_quality, _dtypes.int32, seed))
