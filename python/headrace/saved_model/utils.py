"""Naming tensors in signatures."""

from headrace import _missing
from headrace._files.signatures import build_tensor_info, get_tensor_from_tensor_info

__all__ = ["build_tensor_info", "get_tensor_from_tensor_info"]

__getattr__ = _missing.explain(__name__)
