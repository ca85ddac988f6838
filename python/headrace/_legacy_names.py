"""The package's two doors to `headrace.legacy`, which is imported only when a program goes through one."""

import importlib
import sys
from types import ModuleType

from headrace import _missing


def install_as_tensorflow() -> None:
    """From now on `import tensorflow` gives Headrace, in this process and in its `multiprocessing` children.

    It also brings back the aliases that Python and NumPy have dropped, such as `np.float`.
    """
    importlib.import_module("headrace.legacy.installing").install()


def __getattr__(name: str) -> ModuleType:
    if name != "contrib":
        _missing.explain("headrace")(name)
    return importlib.import_module("headrace.legacy.contrib")


def __dir__() -> list[str]:
    return sorted({*vars(sys.modules["headrace"]), "contrib"})
