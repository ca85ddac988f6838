"""The rows of the op table. The files beside this one hold them, by family."""

import dataclasses
import functools
import importlib
from pathlib import Path

import ml_dtypes
import numpy as np

import headrace as tf
from tests.graphs import Builder, as_array

NAN, INF = float("nan"), float("inf")
HALF, BFLOAT = np.float16, ml_dtypes.bfloat16
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]

# Relative tolerances: a few units in the last place. Sums are judged against the largest result.
TOLERANCES = {"float16": 2e-3, "bfloat16": 1.6e-2, "float32": 2e-6, "float64": 1e-13}
TOLERANCES |= {"complex64": TOLERANCES["float32"], "complex128": TOLERANCES["float64"]}

_random = np.random.default_rng(0)


def rand(*shape, dtype=np.float32):
    if np.dtype(dtype).kind in "iub":
        return _random.integers(0 if np.dtype(dtype).kind != "i" else -9, 2 if dtype is bool else 10, shape).astype(
            dtype
        )
    values = _random.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * _random.standard_normal(shape)
    return np.asarray(values).astype(dtype)


def words(*shape):
    return np.array([b"word %d" % i * (i % 5) for i in range(int(np.prod(shape)))], object).reshape(shape)


def wide(x):
    """For a reference that is more exact than the engine."""
    x = as_array(x)
    return x.astype(np.complex128 if x.dtype.kind == "c" else x.dtype if x.dtype.kind in "iubO" else np.float64)


@dataclasses.dataclass
class Error:
    """In place of a result: the run must fail with a message that matches this."""

    pattern: str
    kind: type = tf.errors.InvalidArgumentError


class Row:
    """`expected` is an array, a tuple with one for each of the first outputs, or an Error.

    Its floats are rounded to `like`, which is the first input's type unless given. `sums` says that the op adds up
    many terms, or loses digits by subtraction. `unlike_tf` gives the reason why TensorFlow answers otherwise.
    `any_sign` lists the outputs of which only the magnitudes are defined.

    Gradients are checked near the inputs, if these are not very many, and all is finite. `gradient_at` gives
    other inputs, which are taken exactly. `gradient_of` lists the inputs to vary, if not all floats, and
    `gradient_order` is the highest order to check. `no_gradient_check` gives a reason to leave the row out, and
    `gradient_needs_rank` one why unknown ranks or fed parameters may be refused; `gradient_needs_sizes`
    does so for unknown sizes too. `symmetric` says that the first input varies only among symmetric matrices.
    """

    def __init__(self, op, inputs, expected, *, like=None, sums=False, exact=False, unlike_tf=None, **attrs):
        self.gradient_at = [as_array(value) for value in attrs.pop("gradient_at", ())]
        self.gradient_of, self.gradient_order = attrs.pop("gradient_of", None), attrs.pop("gradient_order", 2)
        self.any_sign, self.symmetric = attrs.pop("any_sign", ()), attrs.pop("symmetric", False)
        self.gradient_needs_sizes = attrs.pop("gradient_needs_sizes", None)
        self.no_gradient_check = attrs.pop("no_gradient_check", None)
        self.gradient_needs_rank = attrs.pop("gradient_needs_rank", None)
        self.op, self.attrs, self.sums, self.exact, self.unlike_tf = op, attrs, sums, exact, unlike_tf
        self.inputs = [as_array(value) for value in inputs]
        self.expected = expected
        if not isinstance(expected, Error):
            like = like or next((x.dtype for x in self.inputs if x.dtype.name in TOLERANCES), np.float32)
            with np.errstate(all="ignore"):
                self.expected = [
                    self._round(x, like) for x in (expected if isinstance(expected, tuple) else [expected])
                ]

    @staticmethod
    def _round(value, like):
        value = value if isinstance(value, np.ndarray | np.generic) else as_array(value)
        return np.asarray(value).astype(like) if value.dtype.name in TOLERANCES else np.asarray(value)

    def __str__(self):
        return "-".join([self.op, *(f"{x.dtype}{list(x.shape)}".replace(" ", "") for x in self.inputs[:2])])

    def build(self, inputs):
        """Returns the builder, the fetches and the feeds.

        `inputs` is "constant", "static" (fed, of known shape), "open" (fed, of unknown rank), or "mixed" (the first is
        static and the others are constant, as in a frozen graph).
        """
        b, names, feeds = Builder(), [], {}
        for i, value in enumerate(self.inputs):
            if inputs == "constant" or (inputs == "mixed" and i > 0):
                names.append(b.constant(value))
            else:
                names.append(b.placeholder(f"in{i}", value.dtype, None if inputs == "open" else value.shape))
                feeds[names[-1]] = value
        b.op(self.op, *names, name="it", **self.attrs)
        count = 0 if isinstance(self.expected, Error) else len(self.expected)
        return b, [f"it:{i}" for i in range(count)] or ["it"], feeds

    def check(self, results, leniency=1):
        """`leniency` widens the tolerance for a peer; our own results get none."""
        for place, (result, expected) in enumerate(zip(results, self.expected, strict=False)):
            actual = np.array(result, object) if isinstance(result, bytes) else np.asarray(result)
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if (tolerance := TOLERANCES.get(expected.dtype.name)) is None:
                np.testing.assert_array_equal(actual, expected)
                continue
            tolerance *= 0 if self.exact else leniency
            sizes = np.abs(wide(expected))
            floor = tolerance * sizes[np.isfinite(sizes)].max(initial=0) if self.sums else 1e-37
            judged = np.abs if place in self.any_sign else np.asarray
            np.testing.assert_allclose(judged(wide(actual)), judged(wide(expected)), rtol=tolerance, atol=floor)


def _families():
    files = sorted(Path(__file__).parent.glob("rows_*.py"))
    return [importlib.import_module(f"tests.ops.{file.stem}") for file in files]


@functools.cache
def all_rows():
    global _random  # noqa: PLW0603 - so that a change to one file leaves the numbers of the others as they are
    rows = []
    for family in _families():
        _random = np.random.default_rng(0)
        with np.errstate(all="ignore"):
            rows += getattr(family, "rows", list)()
    return rows


def ops_tested_elsewhere():
    """Those that cannot be rows, being random or stateful. Each file may list some in a set named ELSEWHERE."""
    return {op for family in _families() for op in getattr(family, "ELSEWHERE", ())}
