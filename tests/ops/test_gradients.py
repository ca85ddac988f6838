"""Checks the gradient of every row of the op table. See Row for how a row has a say in this."""

import itertools

import pytest

import headrace as tf
from headrace._build import op_def
from tests.ops.derivatives import REFUSES, Function, check_alike, check_by_differences, is_checked, widest
from tests.ops.table import all_rows, ops_tested_elsewhere

ROWS = [row for row in all_rows() if is_checked(row)]


def derivatives(function, order):
    """The function, and its gradients up to this order."""
    chain = [function]
    while len(chain) <= order and (gradient := chain[-1].gradient()) is not None:
        chain.append(gradient)
    return chain


@pytest.mark.parametrize("row", [row for row in ROWS if row.op not in REFUSES], ids=str)
def test_gradient(row):
    function, bits = widest(row)
    chain = derivatives(function, row.gradient_order)
    narrowest = min(x.dtype.real_dtype.name for x in function.xs + function.ys)
    for lower, higher in itertools.pairwise(chain):
        check_by_differences(lower, higher, narrowest)
    if len(chain) == 1:
        return  # the op is declared to have no gradient

    expected = [gradient.values() for gradient in chain[1:3]]
    for known in [] if row.gradient_needs_sizes else ["ranks"] if row.gradient_needs_rank else ["ranks", "nothing"]:
        for gradient, values in zip(
            derivatives(Function.of(row, known, bits), len(expected))[1:], expected, strict=False
        ):
            check_alike(gradient.values(), values, 1e-9 if narrowest == "float64" else 1e-4)

    # In the row's own types, other kernels run. The halves are too coarse to be compared.
    own = Function.of(row).gradient()
    results = own.values()
    if all(x.dtype.real_dtype.size >= 4 for x in own.xs):
        check_alike(results, expected[0], 1e-3)


def has_floats(definition, args):
    types = [definition.attrs[arg.type_attr].allowed_types if arg.type_attr else [arg.dtype] for arg in args]
    return any(tf.as_dtype(number).is_floating or tf.as_dtype(number).is_complex for some in types for number in some)


def test_no_gradient_goes_unchecked(engine_ops):
    definitions = {name: op_def(name) for name in engine_ops}
    differentiable = {name for name, d in definitions.items() if has_floats(d, d.inputs) and has_floats(d, d.outputs)}
    assert differentiable - ops_tested_elsewhere() - {row.op for row in ROWS} == set()
