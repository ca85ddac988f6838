"""The functions of TensorFlow's `gen_*_ops` and `training_ops`: `tf.raw_ops` in lower case, as in `apply_adam`."""

import functools
import re
from typing import Any

import headrace as tf


@functools.cache
def _by_spelling() -> dict[str, str]:
    """MaxPool3DGrad is max_pool3d_grad."""
    return {re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", op).lower(): op for op in dir(tf.raw_ops)}


def __dir__() -> list[str]:
    return sorted(_by_spelling())


def __getattr__(name: str) -> Any:
    op_type = _by_spelling().get(name.removeprefix("_"))  # older releases hid some of them so
    if op_type is None:
        raise AttributeError(f"Headrace has no op for {name}")
    return getattr(tf.raw_ops, op_type)
