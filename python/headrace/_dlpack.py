"""Arrays that cross to and from other libraries without a copy, by DLPack."""

from typing import Any

import numpy as np
import numpy.typing as npt

from headrace import _engine, errors
from headrace._dtypes import DType, as_dtype

_VERSION = (1, 0)
_HOST = (1, 0)
_CUDA_TYPES = (2, 13)  # plain and managed memory
_LEGACY_DEFAULT_STREAM = 1


class DeviceArray:
    """A result that lies where it was computed: see `Session.make_callable`.

    It can be fed, or handed to another library's `from_dlpack`. It owns its memory, and outlives its session.
    """

    def __init__(self, native: _engine.Array) -> None:
        self._native = native

    @property
    def shape(self) -> tuple[int, ...]:
        return self._native.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = np.dtype(DType(self._native.dtype).as_numpy_dtype)
        return dtype

    @property
    def device(self) -> str:
        """A GPU has the machine's number, whatever the session called it."""
        return "/device:CPU:0" if self._native.device == _HOST else f"/device:GPU:{self._native.device[1]}"

    def numpy(self) -> Any:
        """What `Session.run` would have given. It is a copy, unless the array lies on the host."""
        return self._native.numpy()

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if copy is False and self._native.device != _HOST:
            raise ValueError(f"{self!r} cannot reach the host without a copy")
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._native.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The elements are complete, so no `stream` has to wait for them."""
        target = self._native.device if dl_device is None else tuple(dl_device)
        copies = bool(copy) or target != self._native.device
        if copies and (copy is False or target != _HOST):
            raise BufferError(f"{self!r} can be shared where it lies, or else copied to the host")
        native = self._native.copy_on_host() if copies else self._native
        return native.to_capsule(max_version is not None and max_version[0] >= _VERSION[0], copies)

    def __repr__(self) -> str:
        return f"<DeviceArray {self.dtype}{list(self.shape)} on {self.device}>"


def borrow(value: Any, dtype: np.dtype[Any] | None, name: str) -> _engine.Array:
    """The memory of an object that has `__dlpack__`, as a feed for the tensor `name`."""
    try:
        array = _engine.Array.from_capsule(_capsule_of(value))
    except (errors.OpError, BufferError, RuntimeError) as error:
        raise ValueError(f"Cannot feed this {type(value).__name__} to '{name}': {error}") from None
    if dtype is not None and array.dtype != as_dtype(dtype).as_datatype_enum:
        raise TypeError(
            f"Cannot feed this {type(value).__name__} to '{name}', which has type {as_dtype(dtype).name}: "
            f"it has type {DType(array.dtype).name}. Convert it first"
        )
    return array


def _capsule_of(value: Any) -> Any:
    """The producer has its pending work on the array come before the stream that is named, which the engine awaits."""
    stream = _LEGACY_DEFAULT_STREAM if value.__dlpack_device__()[0] in _CUDA_TYPES else None
    try:
        return value.__dlpack__(stream=stream, max_version=_VERSION)
    except TypeError:  # a producer from before DLPack had versions
        return value.__dlpack__(stream=stream)
