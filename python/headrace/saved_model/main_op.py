"""Ops to run when a SavedModel is loaded."""

from headrace import _missing
from headrace._files.saved_model_builder import main_op, main_op_with_restore

__all__ = ["main_op", "main_op_with_restore"]

__getattr__ = _missing.explain(__name__)
