"""Functions that concern the whole process."""

import os

from headrace import _engine

__all__ = ["disable_v2_behavior", "load_op_library"]


def disable_v2_behavior() -> None:
    """Does nothing: Headrace has only the behaviour of TensorFlow 1."""


def load_op_library(library_filename: str | os.PathLike[str]) -> None:
    """Loads a plugin, so that graphs can use its ops."""
    _engine.load_plugin(os.fspath(library_filename))
