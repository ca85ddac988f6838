"""Products, diagonals and decompositions."""

import numpy as np

from tests.peers.differential import array, by_shape, close, draws, exactly, known


def adjoint(x):
    return np.conj(np.swapaxes(x, -1, -2))


def matrices(d, dtype, batch, rows, columns=None):
    """Finite and well conditioned."""
    x = d.tensor(dtype, [*batch, rows, rows if columns is None else columns], -1, 1)
    return array(x / max(rows, 1) + 2 * np.eye(*x.shape[-2:]) * d.pick([1, -1]), dtype)


def side(d):
    return min(d.size(), 9)


@draws("BatchMatMul BatchMatMulV2 BatchMatMulV3 MatMul", compare=close(2))
def product(d):
    dtype = d.dtype("Tout" if d.name == "BatchMatMulV3" else "T")
    batch = d.shape(max_rank=0 if d.name == "MatMul" else 3)
    rows, depth, columns = (d.pick([d.size(), d.size(), d.int(1, 40)]) for _ in range(3))
    flips = {
        name: d.chance() for name in (["transpose_a", "transpose_b"] if d.name == "MatMul" else ["adj_x", "adj_y"])
    }
    operands = []
    for shape, flip in zip([[rows, depth], [depth, columns]], flips.values(), strict=True):
        lead = batch if d.name == "BatchMatMul" else d.broadcastable(batch)
        operands.append(d.tensor(dtype, lead + shape[:: -1 if flip else 1]))
    return d.op(d.name, *operands, **flips, **({"Tout": dtype} if d.name == "BatchMatMulV3" else {}))


@draws("BatchMatMulV3")
def widening_product(d):
    x, y = (d.tensor(d.pick(["int8", "uint8"]), shape, -128, 127) for shape in ([2, d.size(), 5], [5, d.size()]))
    return d.op("BatchMatMulV3", x, y, Tout="int32", adj_x=False, adj_y=False)


@draws("Einsum", compare=close(8))
def einsum(d):
    dtype, sizes, batch = d.dtype(), {letter: min(d.size(), 5) for letter in "abcdZ"}, d.shape(max_rank=2)
    terms, operands = [], []
    for _ in range(d.pick([1, 2, 2, 2])):
        term = [d.pick(list(sizes)) for _ in range(d.int(0, 3))]
        shape = [sizes[letter] for letter in term]
        if d.chance(0.3):
            term.insert(place := d.int(0, len(term)), "...")
            shape[place:place] = d.broadcastable(batch)
        terms.append(term)
        operands.append(d.tensor(dtype, shape, special=False))
    kept = [item for item in dict.fromkeys(item for term in terms for item in term) if item == "..." or d.chance(0.6)]
    kept += [item for item in kept[:1] if item != "..." and d.chance(0.1)]
    equation = ",".join(map("".join, terms)) + "->" + "".join(d.random.permutation(kept))
    return d.op("Einsum", operands, equation=equation)


@draws("Cross", compare=close(2))
def cross(d):
    dtype, shape = d.dtype(), [*d.shape(max_rank=3), 3]
    return d.op("Cross", d.tensor(dtype, shape), d.tensor(dtype, shape))


@draws("Diag DiagPart", compare=exactly)
def diag(d):
    shape = [min(size, 5) for size in d.shape(min_rank=1, max_rank=2)]
    return d.op(d.name, d.tensor(d.dtype(), shape * (1 if d.name == "Diag" else 2)))


@draws("MatrixBandPart", compare=exactly)
def band_part(d):
    x, dtype = d.tensor(d.dtype(), d.shape(min_rank=2)), d.index_type()
    return d.op(d.name, x, *[array(d.int(-2, size), dtype) for size in x.shape[-2:]])


@draws(
    *[f"Matrix{op}{version}" for op in ("Diag", "DiagPart", "SetDiag") for version in ("", "V2", "V3")], compare=exactly
)
def diagonals(d):
    dtype, (*batch, rows, columns) = d.dtype(), d.shape(min_rank=2, max_rank=4)
    low, high = sorted(d.ints(2, min(1 - rows, 0), max(columns - 1, 0))) if d.name[-1].isdigit() else (0, 0)
    low = high if d.chance(0.4) else low
    length = max(min(rows + min(high, 0), columns - max(low, 0)), 0)
    inputs = d.named(
        input=d.tensor(dtype, [*batch, rows, columns]),
        diagonal=d.tensor(dtype, [*batch, *[high - low + 1] * (low < high), length]),
        k=d.pick([low, [low], [low, low]]) if low == high else [low, high],
        num_rows=d.pick([rows, rows, -1]),
        num_cols=d.pick([columns, columns, -1]),
        padding_value=d.tensor(dtype, []),
    )
    return d.op(d.name, *inputs)


@draws("LogMatrixDeterminant MatrixDeterminant MatrixInverse", compare=close(4))
def of_square(d):
    x = matrices(d, d.dtype(), d.shape(max_rank=3), side(d))
    return d.op(d.name, x[..., ::-1, :].copy() * array(d.chance(0.9), x.dtype.name))  # to be pivoted, or singular


@draws("Cholesky", compare=close(4))
def cholesky(d):
    x = matrices(d, dtype := d.dtype(), d.shape(max_rank=3), side(d))
    return d.op("Cholesky", array(np.tril(x @ adjoint(x)) + np.triu(x, 1), dtype))  # the upper triangle is not read


@draws("MatrixSolve MatrixTriangularSolve", compare=close(4))
def solve(d):
    dtype, batch, size = d.dtype(), d.shape(max_rank=3), side(d)
    left, right = (batch if d.name == "MatrixSolve" else d.broadcastable(batch) for _ in range(2))
    return d.op(d.name, matrices(d, dtype, left, size), d.tensor(dtype, [*right, size, d.size()], special=False))


def same_factors(case, ours, theirs):
    """Vectors are defined only up to a phase, so the factors are multiplied out."""
    if not case.arguments.get("compute_uv", case.arguments.get("compute_v", True)):
        return close(10)(case, ours[:1], theirs[:1])  # the other results are dummies
    by_shape(case, ours, theirs)

    def invariants(results):
        if case.op == "Qr":
            return [results[0] @ results[1], np.abs(results[1]), adjoint(results[0]) @ results[0]]
        values, left, right = *results[:2], results[-1]
        count = values.shape[-1]
        whole = (left[..., :count] * values[..., None, :]) @ adjoint(right[..., :count])
        return [values, whole, adjoint(left) @ left, adjoint(right) @ right]

    return close(10)(case, invariants(ours), invariants(theirs))


@draws("Qr SelfAdjointEigV2 Svd", compare=same_factors)
def decomposition(d):
    columns = None if d.name == "SelfAdjointEigV2" else side(d)
    x = matrices(d, d.dtype(), d.shape(max_rank=2), side(d), columns)
    return d.op(d.name, x.real.astype(x.dtype) + np.tril(x - x.real, -1) if columns is None else x)


known("BatchMatMul MatrixSolve", "we broadcast the batch axes", theirs="must be equal")
known("MatrixBandPart", "a band may be wider than its matrix", theirs="must be negative or less or equal")
