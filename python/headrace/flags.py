"""`tf.flags`: all of `absl.flags`, which is imported at the first use of a name.

`FLAGS` shares Abseil's values, but parses `sys.argv` when a flag is first read, so a program needs no `app.run`.
"""

from typing import Any as _Any

from headrace import _flag_values, _missing


def __dir__() -> list[str]:
    return sorted(_flag_values.names())


def __getattr__(name: str) -> _Any:
    if name == "__all__":
        return __dir__()
    try:
        names = {} if name.startswith("_") else _flag_values.names()
    except ModuleNotFoundError as error:  # pickle and others look for names in every module
        raise AttributeError(str(error)) from error
    if name not in names:
        _missing.explain(__name__)(name)
    return globals().setdefault(name, names[name])
