"""The logger of `tf.logging`. It has TensorFlow's name, by which programs configure it."""

import collections
import functools
import logging
import sys
from collections.abc import Callable
from typing import Any

DEBUG, INFO, WARN, ERROR, FATAL = logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.FATAL

_calls: collections.Counter[tuple[str, int]] = collections.Counter()


@functools.cache
def get_logger() -> logging.Logger:
    """It writes to stderr, unless the program has set up handlers by the time of its first use."""
    logger = logging.getLogger("tensorflow")
    if not logger.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
        logger.addHandler(handler)
    return logger


def set_verbosity(v: int | str) -> None:
    get_logger().setLevel(v)


def get_verbosity() -> int:
    return get_logger().getEffectiveLevel()


def flush() -> None:
    for handler in get_logger().handlers:
        handler.flush()


def log(level: int, msg: object, *args: object, **kwargs: Any) -> None:
    get_logger().log(level, msg, *args, **{"stacklevel": 2, **kwargs})


def _at(level: int) -> Callable[..., None]:
    return functools.partial(log, level)


vlog = log
debug, info, warning, error, fatal = map(_at, (DEBUG, INFO, WARN, ERROR, FATAL))
warn = warning


def _earlier_calls() -> int:
    """How often the line that called our caller has come here before."""
    frame = sys._getframe(2)
    place = frame.f_code.co_filename, frame.f_lineno
    _calls[place] += 1
    return _calls[place] - 1


def log_if(level: int, msg: object, condition: object, *args: object) -> None:
    if condition:
        log(level, msg, *args, stacklevel=3)


def log_every_n(level: int, msg: object, n: int, *args: object) -> None:
    if _earlier_calls() % n == 0:
        log(level, msg, *args, stacklevel=3)


def log_first_n(level: int, msg: object, n: int, *args: object) -> None:
    if _earlier_calls() < n:
        log(level, msg, *args, stacklevel=3)
