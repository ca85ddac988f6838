"""Transforms of a signal's windowed frames. A window function takes a length and a `dtype`."""

import math
from collections.abc import Callable
from typing import Any

from headrace import _dtypes
from headrace._arrays.generators import range
from headrace._arrays.indexing import gather
from headrace._arrays.joining import concat, split
from headrace._arrays.sizes import size_along
from headrace._build import convert_to_tensor, is_tensor, op
from headrace._math.casts import cast
from headrace._math.pointwise import ceil, log, multiply
from headrace._scopes import name_scope
from headrace._signal.axes import as_double, as_length, resized
from headrace._signal.cosine import dct
from headrace._signal.fourier import irfft, rfft
from headrace._signal.framing import frame, overlap_and_add
from headrace._signal.windows import hann_window, vorbis_window
from headrace._tensor import Tensor, TensorLike

WindowFunction = Callable[..., TensorLike]


def _fft_length(given: TensorLike, frame_length: Any) -> Any:
    """By default, the least power of two that holds a frame."""
    if given is not None:
        return as_length(given)
    if is_tensor(frame_length):
        return 2 ** cast(ceil(log(as_double(frame_length) - 0.25) / math.log(2)), _dtypes.int32)
    return 1 << (frame_length - 1).bit_length()


def _windowed(frames: Tensor, window_fn: WindowFunction | None, length: Any, flat: float = 1) -> Tensor:
    """`flat` is the height of the window if there is no function."""
    if window_fn is None:
        return frames if flat == 1 else frames * flat
    return multiply(frames, window_fn(convert_to_tensor(length), dtype=frames.dtype))


def stft(
    signals: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    fft_length: TensorLike = None,
    window_fn: WindowFunction | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """[..., samples] gives [..., frames, fft_length // 2 + 1]."""
    with name_scope(name, "stft", [signals, frame_length, frame_step]):
        length = as_length(frame_length)
        frames = _windowed(frame(signals, length, frame_step, pad_end), window_fn, length)
        return rfft(frames, [_fft_length(fft_length, length)])


def inverse_stft(
    stfts: TensorLike,
    frame_length: TensorLike,
    frame_step: TensorLike,
    fft_length: TensorLike = None,
    window_fn: WindowFunction | None = hann_window,
    name: str | None = None,
) -> Tensor:
    """Undoes `stft`, away from the ends, if its window is from `inverse_stft_window_fn`."""
    with name_scope(name, "inverse_stft", [stfts]):
        length = as_length(frame_length)
        frames = resized(irfft(stfts, [_fft_length(fft_length, length)]), length)
        return overlap_and_add(_windowed(frames, window_fn, length), frame_step)


def inverse_stft_window_fn(
    frame_step: TensorLike, forward_window_fn: WindowFunction = hann_window, name: str | None = None
) -> WindowFunction:
    """The forward window, divided by the sum of its squares over all the frames that hold a sample."""

    def window_fn(frame_length: TensorLike, dtype: Any) -> Tensor:
        with name_scope(name, "inverse_stft_window_fn", [frame_length]):
            forward, step = convert_to_tensor(forward_window_fn(frame_length, dtype=dtype)), as_length(frame_step)
            phases = range(as_length(frame_length)) % step
            return forward / gather(op("UnsortedSegmentSum", forward * forward, phases, step), phases)

    return window_fn


def mdct(
    signals: TensorLike,
    frame_length: TensorLike,
    window_fn: WindowFunction | None = vorbis_window,
    pad_end: bool = False,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """[..., samples] gives [..., frames, frame_length // 2], for frames that overlap by half."""
    with name_scope(name, "mdct", [signals, frame_length]):
        length = as_length(frame_length)
        if not is_tensor(length) and length % 4 != 0:
            raise ValueError(f"frame_length must be a multiple of 4, but is {length}")
        frames = _windowed(frame(signals, length, length // 2, pad_end), window_fn, length, math.sqrt(0.5))
        a, b, c, d = split(frames, 4, -1)
        return dct(concat([-(c[..., ::-1] + d), a - b[..., ::-1]], -1), 4, norm=norm)


def inverse_mdct(
    mdcts: TensorLike,
    window_fn: WindowFunction | None = vorbis_window,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Undoes `mdct`, but for half a frame at each end."""
    with name_scope(name, "inverse_mdct", [mdcts]):
        x = convert_to_tensor(mdcts, name="mdcts")
        half = size_along(x, -1)
        folded = dct(x, 4, norm=norm) if norm else dct(x, 4) / cast(2 * half, x.dtype)
        frames = concat([split(folded, 2, -1)[1], -folded[..., ::-1], -split(folded, 2, -1)[0]], -1)
        return overlap_and_add(_windowed(frames, window_fn, 2 * half, math.sqrt(0.5)), half)
