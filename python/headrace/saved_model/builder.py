"""Writing SavedModels."""

from headrace import _missing
from headrace._files.saved_model_builder import SavedModelBuilder

__all__ = ["SavedModelBuilder"]

__getattr__ = _missing.explain(__name__)
