"""`tf.sets`: each set lies along the last axis of a dense or a sparse tensor."""

from headrace import _missing
from headrace._sparse.arithmetic import set_difference, set_intersection, set_size, set_union

difference, intersection, size, union = set_difference, set_intersection, set_size, set_union

__all__ = [
    "difference", "intersection", "set_difference", "set_intersection", "set_size", "set_union", "size", "union",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
