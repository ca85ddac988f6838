"""Products of matrices and tensors."""

import math
import numbers
import string
from typing import Any

import numpy as np

from headrace._arrays.arguments import alike
from headrace._build import convert_to_tensor, get_static_value, is_tensor, op
from headrace._math.casts import conj
from headrace._math.reductions import all_axes, reduce_prod, reduce_sum
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


def matmul(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,  # noqa: ARG001 - only a hint
    b_is_sparse: bool = False,  # noqa: ARG001
    output_type: Any = None,
    name: str | None = None,
) -> Tensor:
    """Any axes before the last two are batch axes, and are broadcast."""
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("An operand cannot be both transposed and adjoint")
    with name_scope(name, "MatMul", [a, b]) as scope:
        a, b = alike(a, b, "ab")
        flip_a, flip_b = bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b)
        typed = output_type is not None and not a.dtype == b.dtype == output_type
        if not typed and all(x.shape.rank is not None and x.shape.rank <= 2 for x in (a, b)):
            a, b = conj(a) if adjoint_a else a, conj(b) if adjoint_b else b
            return op("MatMul", a, b, transpose_a=flip_a, transpose_b=flip_b, name=scope)
        # The flags of these ops also conjugate.
        a, b = conj(a) if transpose_a else a, conj(b) if transpose_b else b
        if typed:
            return op("BatchMatMulV3", a, b, Tout=output_type, adj_x=flip_a, adj_y=flip_b, name=scope)
        return op("BatchMatMulV2", a, b, adj_x=flip_a, adj_y=flip_b, name=scope)


def matvec(
    a: TensorLike,
    b: TensorLike,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,  # noqa: ARG001 - only a hint
    b_is_sparse: bool = False,  # noqa: ARG001
    name: str | None = None,
) -> Tensor:
    with name_scope(name, "MatVec", [a, b]):
        a, b = alike(a, b, "ab")
        return op("Squeeze", matmul(a, op("ExpandDims", b, -1), transpose_a, adjoint_a=adjoint_a), squeeze_dims=[-1])


def cross(a: TensorLike, b: TensorLike, name: str | None = None) -> Tensor:
    return op("Cross", a, b, name=name)


def trace(x: TensorLike, name: str | None = None) -> Tensor:
    """Of each matrix in the last two axes."""
    with name_scope(name, "Trace", [x]) as scope:
        return reduce_sum(op("MatrixDiagPart", x), -1, name=scope)


def _as_matrix(x: Tensor, axes: TensorLike, summed_first: bool) -> tuple[Tensor, Tensor]:
    """`x` with its summed axes made into one and its free axes into another, and the sizes of the free ones."""
    known, rank = get_static_value(axes), x.shape.rank
    summed: TensorLike
    free: TensorLike
    if known is not None and rank is not None:
        summed = np.array(known, np.int32).reshape(-1)
        if np.any((summed < -rank) | (summed >= rank)):
            raise ValueError(f"The axes {summed.tolist()} are out of range for shape {x.shape}")
        summed %= max(rank, 1)
        free = np.setdiff1d(np.arange(rank, dtype=np.int32), summed)
    else:
        summed = op("Reshape", convert_to_tensor(axes, dtype_hint=np.int32), [-1]) % op("Rank", x)
        free = op("ListDiff", all_axes(x), summed)

    def count(group: TensorLike) -> TensorLike:
        sizes = [x.shape[int(axis)].value for axis in group] if isinstance(group, np.ndarray) else [None]
        return reduce_prod(op("GatherV2", shape, group, 0)) if None in sizes else math.prod(s or 0 for s in sizes)

    shape, groups = op("Shape", x), [summed, free] if summed_first else [free, summed]
    turned = op("Transpose", x, op("ConcatV2", groups, 0))
    return op("Reshape", turned, list(map(count, groups))), op("GatherV2", shape, free, 0)


def tensordot(a: TensorLike, b: TensorLike, axes: Any, name: str | None = None) -> Tensor:
    """`axes` is a pair that lists the summed axes of each, or a number: the last of `a` and the first of `b`."""
    with name_scope(name, "Tensordot", [a, b]) as scope:
        a, b = alike(a, b, "ab")
        if isinstance(axes, numbers.Integral):
            if int(axes) < 0:
                raise ValueError(f"'axes' must not be negative, but is {axes}")
            axes = np.arange(-int(axes), 0, dtype=np.int32), np.arange(int(axes), dtype=np.int32)
        elif isinstance(axes, list | tuple) and len(axes) != 2:
            raise ValueError(f"'axes' must be an integer or a pair, not {axes!r}")
        lists = [get_static_value(axes[i]) for i in range(2)]
        if lists[0] is not None and lists[1] is not None and np.size(lists[0]) != np.size(lists[1]):
            raise ValueError(f"The two lists in 'axes' must have one length: {axes!r}")
        (left, rows), (right, columns) = _as_matrix(a, axes[0], False), _as_matrix(b, axes[1], True)
        return op("Reshape", matmul(left, right), op("ConcatV2", [rows, columns], 0), name=scope)


def einsum(equation: str, *inputs: TensorLike, name: str | None = None, optimize: str = "greedy") -> Tensor:  # noqa: ARG001
    """Sums products as the equation says, such as "ij,jk->ik".

    Of several operands, the two with the smallest product go first, whatever `optimize` says.
    """
    left, arrow, output = "".join(equation.split()).partition("->")
    terms = left.split(",")
    if len(terms) != len(inputs):
        raise ValueError(f"The equation '{equation}' has {len(terms)} operands, but {len(inputs)} were given")
    if not arrow:
        output = "..." * ("..." in left) + "".join(sorted(c for c in string.ascii_letters if left.count(c) == 1))
    with name_scope(name, "einsum", inputs):
        dtype = next((x.dtype for x in inputs if is_tensor(x)), None)
        operands = [(term, convert_to_tensor(x, dtype_hint=dtype)) for term, x in zip(terms, inputs, strict=True)]
        while len(operands) > 2:
            operands = _contract_one_pair(operands, output)
        return _einsum(operands, output)


def _einsum(operands: list[tuple[str, Tensor]], output: str) -> Tensor:
    return op("Einsum", [x for _, x in operands], equation=f"{','.join(term for term, _ in operands)}->{output}")


def _contract_one_pair(operands: list[tuple[str, Tensor]], output: str) -> list[tuple[str, Tensor]]:
    typical = 100  # for a size that is not known
    sizes: dict[str, int] = {}
    for term, x in operands:
        before, _, after = term.partition("...")
        dims = x.shape.as_list() if x.shape.rank is not None else []
        sizes |= {c: n for c, n in [*zip(before, dims, strict=False), *zip(after[::-1], dims[::-1], strict=False)] if n}

    def plan(i: int, j: int) -> tuple[int, int, int, str]:
        pair = operands[i][0] + operands[j][0]
        needed = output + "".join(term for k, (term, _) in enumerate(operands) if k not in (i, j))
        kept = "".join(c for c in dict.fromkeys(pair) if c != "." and c in needed)
        return math.prod(sizes.get(c, typical) for c in kept), i, j, "..." * ("..." in pair) + kept

    _, i, j, term = min(plan(i, j) for j in range(len(operands)) for i in range(j))
    rest = [operand for k, operand in enumerate(operands) if k not in (i, j)]
    return [(term, _einsum([operands[i], operands[j]], term)), *rest]
