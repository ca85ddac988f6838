"""The namespaces that are imported at their first use, which takes a third off the time of `import headrace`."""

import importlib
import sys
from types import ModuleType

from headrace import _legacy_names, _missing

# For type checkers, the package also imports these.
NAMES = (
    "app", "audio", "bitwise", "config", "data", "debug", "debugging", "device_lib", "distribute", "distributions",
    "dtypes", "flags", "gfile", "graph_util", "image", "initializers", "io", "layers", "linalg", "logging", "lookup",
    "losses", "manip", "math", "metrics", "moving_averages", "nest", "nn", "python_io", "quantization", "random",
    "saved_model", "sets", "signal", "sparse", "spectral", "strings", "summary", "test", "timeline", "train",
)  # fmt: skip


def find(name: str) -> ModuleType:
    if name == "contrib":
        return _legacy_names.contrib()
    if name not in NAMES:
        _missing.explain("headrace")(name)
    return importlib.import_module(f"headrace.{name}")


def listing() -> list[str]:
    return sorted({*vars(sys.modules["headrace"]), *NAMES, "contrib"})
