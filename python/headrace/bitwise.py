"""`tf.bitwise`."""

from headrace import _missing
from headrace._math.pointwise import bitwise_and, bitwise_or, bitwise_xor, invert, left_shift, right_shift

__all__ = [
    "bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift", "right_shift",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
