"""Functions that concern the whole process."""

import os

from headrace import _engine

__all__ = [
    "disable_control_flow_v2", "disable_eager_execution", "disable_v2_behavior", "disable_v2_tensorshape",
    "enable_control_flow_v2", "executing_eagerly", "load_op_library",
]  # fmt: skip


def disable_v2_behavior() -> None:
    """Does nothing: Headrace has only the behaviour of TensorFlow 1."""


disable_eager_execution = disable_v2_tensorshape = disable_v2_behavior
disable_control_flow_v2 = enable_control_flow_v2 = disable_v2_behavior


def executing_eagerly() -> bool:
    return False


def load_op_library(library_filename: str | os.PathLike[str]) -> None:
    """Loads a plugin, so that graphs can use its ops."""
    _engine.load_plugin(os.fspath(library_filename))
