"""Has Headrace's own tensors and results behave as they did under the NumPy of the period."""

import functools
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt

import headrace as tf


def _as_one_object(tensor: object, *_: object, **__: object) -> npt.NDArray[np.object_]:
    """NumPy before 1.20 kept a tensor as an object, so `np.sum(losses)` added tensors. Now it passes on a refusal."""
    held = np.empty((), object)
    held[()] = tensor
    return held


class _OneElement(np.ndarray[Any, Any]):
    """NumPy no longer takes an array with axes for a number, but programs print a variable of shape [1] with "%f"."""

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __array_wrap__(self, array: Any, _context: Any = None, return_scalar: bool = False, /) -> Any:
        return np.asarray(array)[()] if return_scalar else _marked(np.asarray(array))

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


def _marked(result: Any) -> Any:
    kind = type(result)
    if kind is np.ndarray:
        return result.view(_OneElement) if result.size == 1 and result.ndim else result
    if kind is list or kind is tuple:
        return kind(map(_marked, result))
    return {key: _marked(item) for key, item in result.items()} if kind is dict else result


@functools.cache
def adopt() -> None:
    """For the rest of the process's life."""
    run = tf.Session.run

    @functools.wraps(run)
    def run_and_mark(*args: Any, **kwargs: Any) -> Any:
        return _marked(run(*args, **kwargs))

    changes = [
        (tf.Session, "run", run_and_mark),
        *((kind, "__array__", _as_one_object) for kind in (tf.Tensor, tf.Variable)),
    ]
    for owner, name, method in changes:
        setattr(owner, name, method)
