"""Activations, initializers and regularizers, which layers also take by their names."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from headrace._build import op
from headrace._math.reductions import reduce_sum
from headrace._nn.activations import softmax, swish
from headrace._variables import initializers

_OPS = ["Elu", "Relu", "Selu", "Sigmoid", "Softplus", "Softsign", "Tanh"]
_ACTIVATIONS: dict[str, Any] = {
    **{name.lower(): functools.partial(op, name) for name in _OPS},
    "exponential": functools.partial(op, "Exp"),
    "linear": lambda x: x,
    "softmax": softmax,
    "swish": swish,
}

_INITIALIZERS: dict[str, Callable[[], Any]] = {
    "glorot_normal": initializers.GlorotNormal,
    "glorot_uniform": initializers.GlorotUniform,
    "he_normal": initializers.he_normal,
    "he_uniform": initializers.he_uniform,
    "identity": initializers.Identity,
    "lecun_normal": initializers.lecun_normal,
    "lecun_uniform": initializers.lecun_uniform,
    "ones": initializers.Ones,
    "orthogonal": initializers.Orthogonal,
    "random_normal": functools.partial(initializers.RandomNormal, 0.0, 0.05),
    "random_uniform": functools.partial(initializers.RandomUniform, -0.05, 0.05),
    "truncated_normal": functools.partial(initializers.TruncatedNormal, 0.0, 0.05),
    "variance_scaling": initializers.VarianceScaling,
    "zeros": initializers.Zeros,
}

_REGULARIZERS: dict[str, Any] = {
    "l1": lambda x: 0.01 * reduce_sum(op("Abs", x)),
    "l2": lambda x: 0.01 * reduce_sum(op("Square", x)),
}


def _find(kind: str, table: Mapping[str, Any], value: Any) -> Any:
    if value is None or callable(value):
        return value
    if not isinstance(value, str) or value not in table:
        raise ValueError(f"Unknown {kind}: {value!r}. Pass a function, or one of {', '.join(sorted(table))}.")
    return table[value]


def activation(value: Any) -> Any:
    return _find("activation", _ACTIVATIONS, value)


def initializer(value: Any) -> Any:
    found = _find("initializer", _INITIALIZERS, value)
    return found() if isinstance(value, str) else found


def regularizer(value: Any) -> Any:
    return _find("regularizer", _REGULARIZERS, value)
