"""Packages that only some programs need."""

import importlib
from typing import Any


def require(module: str, package: str, user: str) -> Any:
    """Imports a module of that package, or says that `user` needs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name not in (module, module.partition(".")[0]):
            raise
        raise ModuleNotFoundError(f"{user} needs the package {package}: pip install {package}", name=module) from None
