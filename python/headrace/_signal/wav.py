"""WAV files of 16-bit samples, as scalar strings. Audio is float32 [samples, channels], from -1 to 1."""

from typing import NamedTuple

from headrace._build import node, op
from headrace._tensor import Tensor, TensorLike


class DecodeWav(NamedTuple):
    audio: Tensor
    sample_rate: Tensor


def decode_wav(
    contents: TensorLike, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> DecodeWav:
    """Desired channels that the file lacks repeat its last one, and desired samples that it lacks are 0."""
    decoded = node("DecodeWav", contents, desired_channels=desired_channels, desired_samples=desired_samples, name=name)
    return DecodeWav(*decoded.outputs)


def encode_wav(audio: TensorLike, sample_rate: TensorLike, name: str | None = None) -> Tensor:
    return op("EncodeWav", audio, sample_rate, name=name)
