"""Conditions on a case, for the `when` of a known difference."""

import numpy as np

from tests.peers.differential.comparing import TOLERANCES


def _floats(case):
    return [x.astype(np.complex128) for x in case.inputs.values() if x.dtype.name in TOLERANCES]


def has_nan(case):
    return any(np.isnan(x).any() for x in _floats(case))


def not_finite(case):
    return not all(np.isfinite(x).all() for x in _floats(case))


def has_empty(case):
    return any(x.size == 0 for x in case.inputs.values())


def spoiled(*names):
    """One of these inputs or attrs was spoiled; or any, if none is named."""
    return lambda case: case.spoiled in names if names else bool(case.spoiled)
