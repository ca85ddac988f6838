"""Fourier transforms over the last axes. The inverse ones divide by the number of points."""

from collections.abc import Sequence
from typing import Any, Protocol

from headrace import _dtypes
from headrace._arrays.generators import range as range_of
from headrace._arrays.indexing import gather
from headrace._arrays.reordering import roll
from headrace._arrays.shapes import rank, shape
from headrace._arrays.sizes import at_least, size_along
from headrace._build import convert_to_tensor, op, static_shape
from headrace._scopes import name_scope
from headrace._signal.axes import extended
from headrace._tensor import Tensor, TensorLike


class ComplexTransform(Protocol):
    def __call__(self, input: TensorLike, name: str | None = None) -> Tensor: ...


class RealTransform(Protocol):
    def __call__(self, input_tensor: TensorLike, fft_length: TensorLike = None, name: str | None = None) -> Tensor: ...


def _complex(op_type: str) -> ComplexTransform:
    def transform(input: TensorLike, name: str | None = None) -> Tensor:
        return op(op_type, input, name=name)

    transform.__name__ = transform.__qualname__ = op_type.lower()
    return transform


def _lengths(fft_length: TensorLike, count: int) -> list[Any]:
    lengths = convert_to_tensor(fft_length, _dtypes.int32, "fft_length")
    lengths.shape.assert_is_compatible_with([count])
    known = static_shape(lengths).with_rank(count).as_list()
    return [lengths[i] if size is None else size for i, size in enumerate(known)]


def _real(op_type: str, count: int) -> RealTransform:
    inverse = op_type.startswith("I")
    pairs = [(_dtypes.float32, _dtypes.complex64), (_dtypes.float64, _dtypes.complex128)]
    results = dict(pair[::-1] if inverse else pair for pair in pairs)

    def transform(input_tensor: TensorLike, fft_length: TensorLike = None, name: str | None = None) -> Tensor:
        """`fft_length` has the sizes of the real signal. The input is cut or padded with zeros to suit them."""
        with name_scope(name, op_type.lower(), [input_tensor, fft_length]) as scope:
            x = convert_to_tensor(input_tensor, preferred_dtype=next(iter(results)))
            if x.dtype not in results:
                raise ValueError(f"{op_type} takes {' or '.join(t.name for t in results)}, but was given {x!r}")
            x.shape.with_rank_at_least(count)
            if fft_length is None:
                lengths = [size_along(x, axis) for axis in range(-count, 0)]
                lengths[-1] = at_least(2 * lengths[-1] - 2, 0) if inverse else lengths[-1]
            else:
                lengths = _lengths(fft_length, count)
                for axis, length in enumerate(lengths, -count):
                    x = extended(x, length // 2 + 1 if inverse and axis == -1 else length, axis)
            return op(op_type, x, lengths, name=scope, **{"Treal" if inverse else "Tcomplex": results[x.dtype]})

    transform.__name__ = transform.__qualname__ = op_type.lower()
    return transform


fft, fft2d, fft3d = _complex("FFT"), _complex("FFT2D"), _complex("FFT3D")
ifft, ifft2d, ifft3d = _complex("IFFT"), _complex("IFFT2D"), _complex("IFFT3D")
rfft, rfft2d, rfft3d = _real("RFFT", 1), _real("RFFT2D", 2), _real("RFFT3D", 3)
irfft, irfft2d, irfft3d = _real("IRFFT", 1), _real("IRFFT2D", 2), _real("IRFFT3D", 3)


def _roll_by_half(x: TensorLike, axes: int | Sequence[int] | None, direction: int, scope: str) -> Tensor:
    x = convert_to_tensor(x)
    chosen = range_of(rank(x)) if axes is None else convert_to_tensor(axes, _dtypes.int32) % rank(x)
    return roll(x, direction * (gather(shape(x), chosen) // 2), chosen, scope)


def fftshift(x: TensorLike, axes: int | Sequence[int] | None = None, name: str | None = None) -> Tensor:
    """Moves the zero frequency to the middle of these axes, or of all."""
    with name_scope(name, "fftshift", [x]) as scope:
        return _roll_by_half(x, axes, 1, scope)


def ifftshift(x: TensorLike, axes: int | Sequence[int] | None = None, name: str | None = None) -> Tensor:
    with name_scope(name, "ifftshift", [x]) as scope:
        return _roll_by_half(x, axes, -1, scope)
