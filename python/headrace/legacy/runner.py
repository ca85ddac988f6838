"""Runs a program as `python` would, with Headrace for TensorFlow."""

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from headrace.legacy.installing import FOLDER_FOR_CHILDREN, install

_USAGE = """usage: python -m headrace SCRIPT [ARGS]
       python -m headrace -m MODULE [ARGS]
Runs a TensorFlow 1 program as it is: its `import tensorflow` gives Headrace."""


class _CannotRunError(Exception):
    pass


def main(arguments: list[str]) -> int:
    """The exit status, unless the program itself exits."""
    first = arguments[0] if arguments else "-"
    if first in ("-h", "--help"):
        print(_USAGE)
        return 0
    if first.startswith("-") and (first != "-m" or len(arguments) < 2):
        print(_USAGE, file=sys.stderr)
        return 2
    install()
    # A Python that the program starts, as with os.system, is a part of it.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [FOLDER_FOR_CHILDREN, os.environ.get("PYTHONPATH")]))
    try:
        sys.argv = arguments[first == "-m" :]
        _run(_module(arguments[1]) if first == "-m" else _script(first))
    except _CannotRunError as error:
        print(f"headrace: {error}", file=sys.stderr)
        return 2
    except Exception as error:
        trace = error.__traceback__
        while trace is not None and trace.tb_frame.f_globals is globals():
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return 1
    return 0


def _script(path: str) -> ModuleType:
    """A file, or a folder with a `__main__.py`."""
    whole = os.path.abspath(path)
    is_folder = os.path.isdir(whole)
    if not sys.flags.safe_path:  # in place of the current folder
        sys.path[0] = whole if is_folder else os.path.dirname(os.path.realpath(whole))
    if is_folder:
        return _main_module(PathFinder.find_spec("__main__", [whole]), f"there is no __main__.py in '{path}'")
    if not os.access(whole, os.R_OK):
        raise _CannotRunError(f"cannot read '{path}'" if os.path.exists(whole) else f"there is no file '{path}'")
    module = ModuleType("__main__")
    module.__file__, module.__loader__ = whole, SourceFileLoader("__main__", whole)
    return module


def _module(name: str) -> ModuleType:
    try:
        spec = importlib.util.find_spec(name)
        if spec is not None and spec.submodule_search_locations is not None:
            name += ".__main__"
            spec = importlib.util.find_spec(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # a package of the program's imports something absent
            raise
        spec = None
    module = _main_module(spec, f"there is no module '{name}'")
    sys.argv[0] = str(module.__file__)
    return module


def _main_module(spec: ModuleSpec | None, complaint: str) -> ModuleType:
    if spec is None or not spec.has_location:
        raise _CannotRunError(complaint)
    module = importlib.util.module_from_spec(spec)
    module.__name__ = "__main__"
    return module


def _run(module: Any) -> None:
    """The module stays `__main__` afterwards, as it would not with runpy, for the program's threads and pickles."""
    source = module.__loader__.get_data(module.__file__)
    code = compile(source, module.__file__, "exec", dont_inherit=True)
    sys.modules["__main__"] = module
    exec(code, vars(module))
