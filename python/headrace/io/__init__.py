"""Files."""

from headrace import _missing
from headrace._files.paths import write_graph
from headrace.io import gfile

__all__ = ["gfile", "write_graph"]
__getattr__ = _missing.explain(__name__)
