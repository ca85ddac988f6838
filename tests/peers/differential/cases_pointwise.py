"""Pointwise ops."""

from tests.peers.differential import draws


@draws("Abs Neg")
def unary(d):
    return d.op(d.name, d.tensor(d.dtype(), d.shape()))
