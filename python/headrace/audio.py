"""`tf.audio`."""

from headrace import _missing
from headrace._signal.wav import decode_wav, encode_wav

__all__ = [
    "decode_wav", "encode_wav",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
