"""Another home of some array functions."""

from headrace import _missing
from headrace._arrays import batch_to_space_nd, gather_nd, reshape, reverse, roll, scatter_nd, space_to_batch_nd, tile

__all__ = ["batch_to_space_nd", "gather_nd", "reshape", "reverse", "roll", "scatter_nd", "space_to_batch_nd", "tile"]
__getattr__ = _missing.explain(__name__)
