"""`tf.app`: starting a program that has flags."""

import sys as _sys
from collections.abc import Callable as _Callable
from typing import Any as _Any
from typing import NoReturn as _NoReturn

from headrace import _missing, flags

__all__ = ["flags", "run"]
__getattr__ = _missing.explain(__name__)


def run(main: _Callable[[list[str]], _Any] | None = None, argv: list[str] | None = None) -> _NoReturn:
    """Parses the flags, calls `main` with the other arguments, and exits with its result.

    By default `main` is that of the main module. `--help` lists the flags, and a bad value exits with status 1.
    """
    main = main or _sys.modules["__main__"].main
    argv = list(_sys.argv if argv is None else argv)
    # Without Abseil there can be no flags, and a program that uses argparse need not have it.
    _sys.exit(main(_parsed(argv) if "absl.flags" in _sys.modules else argv))


def _parsed(argv: list[str]) -> list[str]:
    """`absl.app` is not used, since it defines flags of its own, such as `log_dir`, that programs also define."""
    try:
        rest: list[str] = flags.FLAGS(argv, known_only=True)
    except flags.Error as error:
        _sys.exit(f"{argv[0]}: {error}\nPass --help to list the flags.")
    options = rest[1 : rest.index("--")] if "--" in rest else rest[1:]
    if {"-h", "-help", "--help", "--helpshort", "--helpfull"}.intersection(options):
        usage = _sys.modules["__main__"].__doc__ or f"usage: {argv[0]} [FLAGS]"
        print(f"{usage.strip()}\n\nflags:{flags.FLAGS.get_help(include_special_flags=False)}")
        _sys.exit(0)
    return rest
