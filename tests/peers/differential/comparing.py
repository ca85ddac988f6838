"""Ways to compare results. Each takes the case and the two lists of arrays, and asserts."""

import numpy as np

# Both sides round, and TensorFlow often computes in the narrow type itself.
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 1e-5, "float64": 1e-12}
TOLERANCES |= {"complex64": TOLERANCES["float32"], "complex128": TOLERANCES["float64"]}


def by_shape(_case, ours, theirs):
    """Only types and shapes."""
    ours, theirs = ([f"{x.dtype}{list(x.shape)}" for x in results] for results in (ours, theirs))
    assert ours == theirs, f"we give {ours}, and TensorFlow {theirs}"


def close(times=1, floor=None):
    """Floats may be off by `times` the tolerance of their type, relative to their own size plus `floor`.

    The floor is by default the largest finite result, and at least 1, as befits sums. NaNs and infinities must match,
    but that all complex numbers which are not finite are alike. Other types must be equal.
    """

    def compare(case, ours, theirs):
        by_shape(case, ours, theirs)
        for place, (x, y) in enumerate(zip(ours, theirs, strict=True)):
            if (tolerance := TOLERANCES.get(y.dtype.name)) is None:
                alike = x == y
            else:
                x, y = _wide(x), _wide(y)  # noqa: PLW2901
                least = np.abs(y[np.isfinite(y)]).max(initial=1) if floor is None else floor
                alike = np.isclose(x, y, rtol=times * tolerance, atol=times * tolerance * least, equal_nan=True)
            if not np.all(alike):
                wrong = np.argwhere(~np.asarray(alike))
                first = tuple(wrong[0].tolist())
                raise AssertionError(
                    f"result {place} differs in {len(wrong)} of {y.size} places: "
                    f"at {list(first)} we give {x.item(*first)!r}, and TensorFlow {y.item(*first)!r}"
                )

    return compare


exactly = close(times=0)


def in_float32(times=1):
    """As `close`, for ops that TensorFlow computes at least partly in float32, whatever their type."""

    def compare(case, ours, theirs):
        by_shape(case, ours, theirs)
        narrowed = ([x.astype(np.float32) if x.dtype == np.float64 else x for x in side] for side in (ours, theirs))
        close(times)(case, *narrowed)

    return compare


def by_moments(case, ours, theirs):
    """For random results. Given 200 numbers, the means and the variances must lie within six standard errors."""
    by_shape(case, ours, theirs)
    for place, pair in enumerate(zip(ours, theirs, strict=True)):
        x, y = (_wide(result).ravel() for result in pair)
        assert np.isfinite(x).all() == np.isfinite(y).all(), f"result {place} is finite on one side only"
        if y.size < 200 or not np.isfinite(y).all():
            continue
        for moment, a, b in [("mean", x, y), ("variance", (x - x.mean()) ** 2, (y - y.mean()) ** 2)]:
            slack = 6 * np.sqrt((a.var() + b.var()) / y.size) + TOLERANCES.get(pair[1].dtype.name, 0.01) * abs(b.mean())
            assert abs(a.mean() - b.mean()) <= slack, f"our {moment} is {a.mean()}, and TensorFlow's {b.mean()}"


def _wide(x):
    return np.where(np.isfinite(x), x, np.nan).astype(np.complex128) if x.dtype.kind == "c" else x.astype(np.float64)


def plain(result):
    """A fetched value as an array, with the integers of a quantised type."""
    result = np.array(result, object) if isinstance(result, bytes) else np.asarray(result)
    return result.view(result.dtype[0]) if result.dtype.names else result
