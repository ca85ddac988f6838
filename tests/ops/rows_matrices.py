import itertools

import numpy as np

from tests.ops.table import Error, Row, rand, words


def packed(x, low, high, align, padding):
    """The diagonals of a batch of matrices, as the V2 and V3 ops hold them."""
    diagonals = {k: np.diagonal(x, k, -2, -1) for k in range(high, low - 1, -1)}
    longest = max(d.shape[-1] for d in diagonals.values())
    lines = []
    for k, d in diagonals.items():
        gap = np.full((*d.shape[:-1], longest - d.shape[-1]), padding, x.dtype)
        lines.append(np.concatenate([d, gap] if align.split("_")[k < 0] == "LEFT" else [gap, d], -1))
    return np.stack(lines, -2) if high > low else lines[0]


def band(x, low, high, outside):
    rows, columns = np.indices(x.shape[-2:])
    return np.where((columns - rows >= low) & (columns - rows <= high), x, outside).astype(x.dtype)


def banded_rows():
    x, y = rand(2, 3, 4), rand(2, 3, 4)
    versions = [("V2", {}), ("V3", {"align": "RIGHT_LEFT"}), ("V3", {"align": "LEFT_RIGHT"})]
    for (version, attrs), (low, high) in itertools.product(versions, [(-1, 2), (2, 2)]):
        k, lines = [low, high] if low < high else low, packed(x, low, high, attrs.get("align", "LEFT_LEFT"), 7)
        yield Row("MatrixDiagPart" + version, [x, k, 7.0], lines, **attrs)
        yield Row("MatrixDiag" + version, [lines, k, 3, 4, 5.0], band(x, low, high, 5), **attrs)
        yield Row("MatrixSetDiag" + version, [y, lines, k], band(x, low, high, y), **attrs)
    yield Row("MatrixDiagV3", [[1, 2], -1, -1, -1, 0], np.diag(np.int32([1, 2]), -1))
    yield Row("MatrixDiagV3", [[1, 2], 0, 3, 3, 0], Error("do not fit"))
    yield Row("MatrixDiagV3", [[[1, 2]], [0, 1], -1, -1, 0], Error("does not hold 2 diagonals"))
    yield Row("MatrixDiagPartV3", [x, 4, 0.0], Error("do not have the diagonals"))
    yield Row("MatrixDiagPartV3", [x, [1, 0], 0.0], Error("lower diagonal first"))


def rows():
    yield from banded_rows()
    for dtype in [np.float32, np.complex128, np.int32]:
        x, d = rand(2, 3, 4, dtype=dtype), rand(2, 3, dtype=dtype)
        yield Row("MatrixDiag", [d], d[..., None] * np.eye(3, dtype=dtype))
        yield Row("MatrixDiagPart", [x], np.diagonal(x, 0, 1, 2))
        yield Row("MatrixSetDiag", [x, d], band(np.broadcast_to(d[..., None], x.shape), 0, 0, x))
        yield Row("MatrixBandPart", [x, np.int64(-1), np.int64(0)], np.tril(x))
        yield Row("MatrixBandPart", [x, 1, 2], band(x, -1, 2, 0))
        yield Row("Diag", [d], np.diag(d.ravel()).reshape(2, 3, 2, 3))
        yield Row("DiagPart", [np.diag(d.ravel()).reshape(2, 3, 2, 3)], d)
    yield Row("MatrixBandPart", [np.ones((4, 2), bool), 0, -1], np.triu(np.ones((4, 2), bool)))
    yield Row("MatrixDiagPart", [words(2, 2)], words(2, 2).diagonal())
    yield Row("MatrixDiag", [rand(2, 0)], rand(2, 0, 0))
    yield Row("MatrixSetDiag", [rand(3, 4), rand(4)], Error(r"must have shape \[3\]"))
    yield Row("MatrixBandPart", [rand(3), 0, 0], Error("rank 2 or more"))
    yield Row("DiagPart", [rand(2, 3)], Error("two equal halves"))
