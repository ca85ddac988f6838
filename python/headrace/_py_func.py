"""Nodes that call Python functions."""

import traceback
import uuid
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from headrace import errors
from headrace._build import node
from headrace._dtypes import DType
from headrace._tensor import TensorLike

__all__ = ["numpy_function", "py_func"]

# By token. The graph that a function was declared in keeps it alive.
_functions: weakref.WeakValueDictionary[str, Callable[..., Any]] = weakref.WeakValueDictionary()

_CODES = {
    (ValueError, TypeError): errors.INVALID_ARGUMENT,
    (StopIteration,): errors.OUT_OF_RANGE,
    (MemoryError,): errors.RESOURCE_EXHAUSTED,
    (NotImplementedError,): errors.UNIMPLEMENTED,
}


def py_func(
    func: Callable[..., Any], inp: Sequence[TensorLike], Tout: Any, stateful: bool = True, name: str | None = None
) -> Any:
    """Calls `func` on NumPy arrays whenever its results are needed. It may itself run the session.

    Gives a tensor for a type, a list for a list of types, and an operation for no types. Their shapes are unknown.
    """
    token = f"pyfunc_{uuid.uuid4().hex}"
    _functions[token] = held = lambda *arguments: func(*arguments)  # noqa: PLW0108 - not every callable can be weakly held
    many = isinstance(Tout, list | tuple)
    dtypes = list(Tout) if many else [] if Tout is None else [Tout]
    operation = node("PyFunc" if stateful else "PyFuncStateless", inp, token=token, Tout=dtypes, name=name)
    operation.graph._attachments[token] = held
    return operation if not dtypes else operation.outputs if many else operation.outputs[0]


def numpy_function(
    func: Callable[..., Any], inp: Sequence[TensorLike], Tout: Any, stateful: bool = True, name: str | None = None
) -> Any:
    return py_func(func, inp, Tout, stateful, name)


def call(token: str, arguments: list[Any], type_numbers: list[int]) -> tuple[int, Any]:
    """What the engine calls. Gives a status code, and either the results or a message."""
    function = _functions.get(token)
    if function is None:
        return errors.NOT_FOUND, "its Python function was declared in another process, or in a graph that is gone"
    try:
        return errors.OK, _to_arrays(function(*arguments), [DType(number) for number in type_numbers])
    except Exception as error:
        code = next((code for kinds, code in _CODES.items() if isinstance(error, kinds)), errors.UNKNOWN)
        text = "".join(traceback.format_exception(error)).encode(errors="backslashreplace").decode()
        return error.error_code if isinstance(error, errors.OpError) else code, text


def _to_arrays(result: Any, dtypes: list[DType]) -> list[Any]:
    if not dtypes:
        return []
    is_many = isinstance(result, list | tuple) and (len(dtypes) > 1 or len(result) == 1)
    results = list(result) if is_many else [] if result is None else [result]
    if len(results) != len(dtypes):
        raise ValueError(f"the function returned {len(results)} values, but Tout lists {len(dtypes)}")
    arrays = []
    for place, (value, dtype) in enumerate(zip(results, dtypes, strict=True)):
        wanted, found = np.dtype(dtype.as_numpy_dtype), np.asarray(value).dtype
        typed = isinstance(value, np.ndarray | np.generic)
        if not (
            found.kind in "OSU" if wanted.kind == "O" else np.can_cast(found, wanted, "equiv" if typed else "same_kind")
        ):
            raise TypeError(f"value {place} that the function returned is {found}, but Tout says {dtype.name}")
        arrays.append(np.array(value, wanted, order="C"))
    return arrays
