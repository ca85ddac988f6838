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
    if name.startswith("__") or name not in _flag_values.names():
        _missing.explain(__name__)(name)
    return globals().setdefault(name, _flag_values.names()[name])
