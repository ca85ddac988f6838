"""Structures of lists, tuples, named tuples and mappings."""

from headrace import _missing
from headrace._nest import assert_same_structure, is_nested, map_structure, pack_sequence_as
from headrace._nest import leaves_of as flatten

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]
__getattr__ = _missing.explain(__name__)
