"""The standard tags of MetaGraphs."""

from headrace import _missing
from headrace._files.saved_model_names import GPU, SERVING, TPU, TRAINING

__all__ = ["GPU", "SERVING", "TPU", "TRAINING"]

__getattr__ = _missing.explain(__name__)
