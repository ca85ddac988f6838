"""Functions that concern the whole process."""

import os
import threading
import types

from headrace import _engine, raw_ops
from headrace._spelling import snake_case

__all__ = [
    "disable_control_flow_v2", "disable_eager_execution", "disable_v2_behavior", "disable_v2_tensorshape",
    "enable_control_flow_v2", "executing_eagerly", "load_op_library",
]  # fmt: skip

_op_libraries: dict[str, types.ModuleType] = {}  # by path, since only the first load registers anything
_loading = threading.Lock()


def disable_v2_behavior() -> None:
    """Does nothing: Headrace has only the behaviour of TensorFlow 1."""


disable_eager_execution = disable_v2_tensorshape = disable_v2_behavior
disable_control_flow_v2 = enable_control_flow_v2 = disable_v2_behavior


def executing_eagerly() -> bool:
    return False


def load_op_library(library_filename: str | os.PathLike[str]) -> types.ModuleType:
    """Loads a plugin, so that graphs can use its ops. In the module, `zero_out` and `ZeroOut` add a ZeroOut."""
    path = os.path.realpath(library_filename)
    with _loading:
        known = set(dir(raw_ops))
        _engine.load_plugin(os.fspath(library_filename))
        library = _op_libraries.setdefault(path, types.ModuleType(os.path.basename(path)))
        for op_type in set(dir(raw_ops)) - known:
            for name in (op_type, snake_case(op_type)):
                setattr(library, name, getattr(raw_ops, op_type))
    return library
