"""The package's two doors to `headrace.legacy`, which is imported only when a program goes through one."""

import importlib
from types import ModuleType


def install_as_tensorflow() -> None:
    """From now on `import tensorflow` gives Headrace, in this process and in its `multiprocessing` children.

    It also brings back the aliases that Python and NumPy have dropped, such as `np.float`.
    """
    importlib.import_module("headrace.legacy.installing").install()


def contrib() -> ModuleType:
    return importlib.import_module("headrace.legacy.contrib")
