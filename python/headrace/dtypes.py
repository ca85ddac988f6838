"""Element types, and conversions between them."""

from headrace import _dtypes, _missing
from headrace._dtypes import *  # noqa: F403
from headrace._math import cast, complex, saturate_cast

__all__ = ["cast", "complex", "saturate_cast"]
__all__ += _dtypes.__all__
__getattr__ = _missing.explain(__name__)
