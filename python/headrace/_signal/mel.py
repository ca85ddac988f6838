"""The mel scale, as HTK defines it."""

from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import as_type
from headrace._arrays.sizes import size_along
from headrace._build import convert_to_tensor, get_static_value
from headrace._dtypes import as_dtype
from headrace._math.pointwise import log1p, maximum, rsqrt
from headrace._scopes import name_scope
from headrace._signal.axes import as_double, as_length, places
from headrace._signal.cosine import dct
from headrace._tensor import Tensor, TensorLike


def linear_to_mel_weight_matrix(
    num_mel_bins: int = 20,
    num_spectrogram_bins: TensorLike = 129,
    sample_rate: TensorLike = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: Any = _dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """[num_spectrogram_bins, num_mel_bins]: triangles of height 1, at even steps of the mel scale."""
    known_rate = get_static_value(sample_rate)
    if num_mel_bins <= 0 or not as_dtype(dtype).is_floating:
        raise ValueError(f"There cannot be {num_mel_bins} mel bins of type {dtype}")
    if not 0 <= lower_edge_hertz < upper_edge_hertz or (known_rate is not None and upper_edge_hertz > known_rate / 2):
        raise ValueError(
            f"The edges must rise from 0 or more to half the sample rate at most, but are {lower_edge_hertz} and "
            f"{upper_edge_hertz}"
        )
    with name_scope(name, "linear_to_mel_weight_matrix", [num_spectrogram_bins, sample_rate]):
        count = as_length(num_spectrogram_bins)
        hertz = places(count) * as_double(sample_rate) / (2 * maximum(as_double(count - 1), 1))
        lowest, highest, mels = (log1p(as_double(x) / 700) for x in (lower_edge_hertz, upper_edge_hertz, hertz))
        steps = (mels - lowest) / (highest - lowest) * (num_mel_bins + 1)
        return as_type(maximum(1 - abs(steps[:, None] - 1 - places(num_mel_bins)), 0), dtype)


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: TensorLike, name: str | None = None) -> Tensor:
    """As many cepstral coefficients as there are mel bins along the last axis."""
    with name_scope(name, "mfccs_from_log_mel_spectrograms", [log_mel_spectrograms]):
        x = convert_to_tensor(log_mel_spectrograms)
        return dct(x) * rsqrt(as_type(2 * size_along(x, -1), x.dtype))
