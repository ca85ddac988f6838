"""What TensorFlow 1 adds to Abseil's flags."""

import functools
import importlib
import operator
import sys
from collections.abc import Callable
from typing import Any

_OLD_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}


def _passed_on(operation: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, *args, **kwargs: operation(_abseil().FLAGS, *args, **kwargs)


class FlagValues:
    """Stands for Abseil's FLAGS. Reading a flag before any parsing parses `sys.argv`, and skips what is unknown."""

    def __getattr__(self, name: str) -> Any:
        values = _abseil().FLAGS
        # Programs list their flags by `FLAGS.__flags`, which Python renames inside a class.
        name = "__flags" if name.endswith("__flags") else name
        if (name in values or name == "__flags") and not values.is_parsed():
            self._parse_flags()
        return getattr(values, name)

    def _parse_flags(self, args: list[str] | None = None) -> list[str]:
        """Returns the arguments that are not flags."""
        rest: list[str] = _abseil().FLAGS(sys.argv if args is None else [sys.argv[0], *args], known_only=True)
        return rest[1:]

    def flag_values_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _abseil().FLAGS}

    __dict__ = property(_passed_on(vars))
    __setattr__, __delattr__ = _passed_on(setattr), _passed_on(delattr)
    __getitem__, __setitem__ = _passed_on(operator.getitem), _passed_on(operator.setitem)
    __contains__, __iter__, __len__ = _passed_on(operator.contains), _passed_on(iter), _passed_on(len)
    __call__, __dir__, __str__ = _passed_on(operator.call), _passed_on(dir), _passed_on(str)


def _abseil() -> Any:
    try:
        return importlib.import_module("absl.flags")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("tf.flags needs the package absl-py: pip install absl-py") from error


def _with_old_keywords(define: Callable[..., Any]) -> Callable[..., Any]:
    """Abseil files a flag under the module that calls it, so this says which module that is."""

    @functools.wraps(define)
    def renaming(*args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__")
        given = {_OLD_KEYWORDS.get(key, key): value for key, value in kwargs.items()}
        return define(*args, **{"module_name": sys.argv[0] if caller == "__main__" else caller} | given)

    return renaming


@functools.cache
def names() -> dict[str, Any]:
    """All that `tf.flags` has."""
    abseil = _abseil()
    found = {name: getattr(abseil, name) for name in abseil.__all__}
    for kind in ("string", "boolean", "bool", "float", "integer"):
        found[f"DEFINE_{kind}"] = _with_old_keywords(found[f"DEFINE_{kind}"])
    return found | {"FLAGS": FlagValues()}
