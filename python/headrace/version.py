"""The release of TensorFlow whose names these are, for the programs that check it."""

from headrace import _missing

__all__ = ["VERSION"]
__getattr__ = _missing.explain(__name__)

VERSION = "1.15.5"
