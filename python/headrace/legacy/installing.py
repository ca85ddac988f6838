"""Answering `import tensorflow`."""

import importlib
import importlib.abc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

import headrace
from headrace.legacy import modules, old_numpy, removed

# Whoever has this folder on their path imports Headrace as TensorFlow.
FOLDER_FOR_CHILDREN = str(Path(__file__).parent / "_path")


class _Aliases(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Gives existing modules under other names."""

    def find_spec(self, name: str, _path: Sequence[str] | None, _target: ModuleType | None = None) -> ModuleSpec | None:
        if name in removed.MOVED_MODULES:
            return ModuleSpec(name, self, loader_state=importlib.import_module(removed.MOVED_MODULES[name]))
        if name.partition(".")[0] != "tensorflow":
            return None
        # If this passed, the next finder would look in an installed TensorFlow, or load Headrace's files again.
        if (module := modules.find(name)) is None:
            raise ModuleNotFoundError(f"No module named '{name}': Headrace does not have it", name=name)
        return ModuleSpec(name, self, loader_state=module)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        target = sys.modules[module.__name__] = module.__spec__.loader_state
        vars(target).setdefault("__path__", [])  # only a package can have submodules


_ALIASES = _Aliases()


def install() -> None:
    if sys.modules.get("tensorflow", headrace) is not headrace:
        raise RuntimeError("TensorFlow has already been imported. Call install_as_tensorflow() before that.")
    if _ALIASES not in sys.meta_path:
        sys.meta_path.insert(0, _ALIASES)
    if FOLDER_FOR_CHILDREN not in sys.path:
        sys.path.insert(1, FOLDER_FOR_CHILDREN)
    sys.modules["tensorflow"] = headrace
    removed.restore()
    old_numpy.adopt()
