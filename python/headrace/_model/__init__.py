"""Loading a model, calling it by its signatures, and fine-tuning it."""

from headrace._model.model import load

__all__ = ["load"]
