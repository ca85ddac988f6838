"""`tf.strings`."""

from headrace import _missing
from headrace._math.strings import as_string
from headrace._math.strings import string_join as join

__all__ = [
    "as_string", "join",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
