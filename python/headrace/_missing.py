"""What a module says about a name that it lacks."""

from collections.abc import Callable
from typing import NoReturn


def explain(module: str) -> Callable[[str], NoReturn]:
    """A `__getattr__` for the public module of this name."""

    def missing(name: str) -> NoReturn:
        spelled = f"tf{module.removeprefix('headrace')}.{name}"
        raise AttributeError(f"module '{module}' has no attribute '{name}': Headrace does not have {spelled}")

    return missing
