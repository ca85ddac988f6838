"""Builds the gradients of a row's op, and judges them by finite differences.

A gradient is a function of the op's inputs and of the seeds that weigh its outputs. So the check of the second order is
that of the first, applied to this function.
"""

import dataclasses

import numpy as np

import headrace as tf
from tests.graphs import Builder
from tests.ops.table import TOLERANCES, Error, wide

# For the narrowest type in play: the step, and the error allowed. Few ops lack float64.
STEPS = {"float64": (1e-6, 1e-6), "float32": (2e-3, 3e-3)}
REFUSES = {"PreventGradient"}  # that is its job
MOST_ELEMENTS = 20_000  # with more, some element is likely to lie within a step of a kink


def inexact(x):
    return x.dtype.name in TOLERANCES


def is_checked(row):
    """Whether the row has floats on both sides, and a point at which differences make sense."""
    if isinstance(row.expected, Error) or row.no_gradient_check:
        return False
    inputs, outputs = ([x for x in side if inexact(x)] for side in (row.gradient_at or row.inputs, row.expected))
    judged = inputs if row.gradient_at else inputs + outputs
    small = all(x.size <= MOST_ELEMENTS for x in inputs)
    return bool(inputs and outputs) and small and all(np.isfinite(wide(x)).all() for x in judged)


def noise(like, random):
    values = random.standard_normal(like.shape)
    return np.asarray(
        values + 1j * random.standard_normal(like.shape) if like.dtype.kind == "c" else values, like.dtype
    )


def point_of(row):
    """The chosen inputs; or else the row's own, moved off any tie or zero. Signs stay."""
    if row.gradient_at:
        return row.gradient_at
    random = np.random.default_rng(0)
    return [
        np.asarray(np.where(x == 0, 0.1, wide(x)) * (1 + 0.02 * random.uniform(-1, 1, x.shape)))
        if place in varied_inputs(row)
        else x
        for place, x in enumerate(row.inputs)
    ]


def varied_inputs(row):
    return row.gradient_of or [place for place, x in enumerate(row.inputs) if inexact(x)]


def retyped(dtype, bits):
    dtype = tf.as_dtype(dtype)
    if bits is None or not (dtype.is_floating or dtype.is_complex):
        return dtype
    return tf.as_dtype(f"complex{2 * bits}" if dtype.is_complex else f"float{bits}")


@dataclasses.dataclass
class Function:
    """Tensors `ys` as a function of the placeholders `xs`, whose values are among `feeds`."""

    session: tf.Session
    xs: list
    ys: list
    feeds: dict
    known: str
    order: int = 0  # how often the op has been differentiated

    @classmethod
    def of(cls, row, known="shapes", bits=None, at=None):
        """`known` is "shapes", "ranks" (sizes are open) or "nothing" (ranks are open, and the other inputs are fed).

        Floats get `bits` bits, or keep the row's types. `at` gives other inputs than the usual ones.
        """
        b, names, values, varied = Builder(), [], {}, varied_inputs(row)
        for place, (original, x) in enumerate(zip(row.inputs, at or point_of(row), strict=True)):
            value = x.astype(retyped(original.dtype, bits).as_numpy_dtype)
            if place in varied or known == "nothing":
                names.append(
                    b.placeholder(f"in{place}", value.dtype, visible(value, known if place in varied else "shapes"))
                )
                values[names[-1]] = value
            else:
                names.append(b.constant(value))
        attrs = {
            key: retyped(value, bits) if isinstance(value, tf.DType) else value for key, value in row.attrs.items()
        }
        first = names[0]
        if row.symmetric:
            turned = b.op("Einsum", first, equation="...ij->...ji")
            first = b.op("AddV2", first, b.op("Conj", turned) if row.inputs[0].dtype.kind == "c" else turned)
        b.op(row.op, first, *names[1:], name="it", **attrs)
        outputs = [f"it:{place}" for place, y in enumerate(row.expected) if inexact(y)]
        outputs = [b.op("Square", name) if place in row.any_sign else name for place, name in enumerate(outputs)]
        session = b.session(intra_op_parallelism_threads=1)
        find = session.graph.get_tensor_by_name
        xs, feeds = [find(names[place]) for place in varied], {find(name): x for name, x in values.items()}
        return cls(session, xs, list(map(find, outputs)), feeds, known)

    def values(self, moved=None):
        return [np.asarray(y) for y in self.session.run(self.ys, self.feeds | (moved or {}))]

    def gradient(self):
        """The gradients of all `xs`, under random seeds; None if the op is declared to have no gradient."""
        random = np.random.default_rng(len(self.xs))
        with self.session.graph.as_default():
            weights = [noise(y, random) for y in self.values()]
            seeds = [tf.placeholder(w.dtype, visible(w, self.known)) for w in weights]
            grads = tf.gradients(self.ys, self.xs, seeds, unconnected_gradients="zero" if self.order else "none")
            if all(grad is None for grad in grads):
                return None
            pairs = zip(self.xs, grads, strict=True)
            grads = [tf.zeros_like(x) if grad is None else tf.convert_to_tensor(grad) for x, grad in pairs]
        feeds = self.feeds | dict(zip(seeds, weights, strict=True))
        return Function(self.session, self.xs + seeds, grads, feeds, self.known, self.order + 1)


def visible(value, known):
    return {"shapes": value.shape, "ranks": [None] * value.ndim, "nothing": None}[known]


def widest(row):
    """The row's function in float64 if the op allows that, and how many bits its floats got."""
    try:
        function = Function.of(row, bits=64)
        function.values()
    except (ValueError, TypeError, tf.errors.InvalidArgumentError):
        return Function.of(row, bits=32), 32
    return function, 64


def check_by_differences(function, gradient, narrowest, directions=2):
    step, tolerance = STEPS[narrowest]
    random = np.random.default_rng(1)
    weights = [gradient.feeds[seed] for seed in gradient.xs[len(function.xs) :]]

    def weighed(ys):
        return np.concatenate([(wide(w).conj() * wide(y)).real.ravel() for w, y in zip(weights, ys, strict=True)])

    rounding = 4 * np.finfo(narrowest).eps * np.linalg.norm(weighed(function.values())) / step
    for x, grad in zip(function.xs, gradient.values(), strict=True):
        at = function.feeds[x]
        assert (grad.dtype, grad.shape) == (at.dtype, at.shape), x.name
        for _ in range(directions):
            shift = step * noise(at, random)
            ahead, behind = (weighed(function.values({x: at + sign * shift})) for sign in (1, -1))
            measured = (ahead - behind) / (2 * step)
            claimed = (wide(grad).conj() * shift / step).real.ravel()
            allowed = tolerance * (np.linalg.norm(measured) + np.linalg.norm(claimed) + 1e-2) + rounding
            assert abs(measured.sum() - claimed.sum()) <= allowed < np.inf, (
                f"along {x.name}: {claimed.sum()} for {measured.sum()}"
            )


def check_alike(actual, expected, tolerance, equal_nan=False):
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        floor = tolerance * max(np.abs(wide(theirs)).max(initial=0, where=np.isfinite(wide(theirs))), 1)
        np.testing.assert_allclose(wide(ours), wide(theirs), rtol=0, atol=floor, equal_nan=equal_nan)
