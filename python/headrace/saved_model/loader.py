"""Loading SavedModels."""

from headrace import _missing
from headrace._files.saved_model_loader import contains_saved_model as maybe_saved_model_directory
from headrace._files.saved_model_loader import load

__all__ = ["load", "maybe_saved_model_directory"]

__getattr__ = _missing.explain(__name__)
