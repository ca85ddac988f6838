"""Which cell of a regular grid a number falls in."""

from typing import Any

from headrace import _dtypes
from headrace._arrays.arguments import as_type
from headrace._basics import with_dependencies
from headrace._build import convert_to_tensor, node, op
from headrace._scopes import name_scope
from headrace._tensor import Tensor, TensorLike


def histogram_fixed_width_bins(
    values: TensorLike,
    value_range: TensorLike,
    nbins: TensorLike = 100,
    dtype: Any = _dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """The bin of each value. Values outside the range go to the first or the last bin."""
    with name_scope(name, "histogram_fixed_width_bins", [values, value_range, nbins]) as scope:
        numbers, limits, count = (as_type(convert_to_tensor(x), _dtypes.float64) for x in (values, value_range, nbins))
        low, high = node("Unpack", limits, num=2).outputs
        problem = ["value_range must increase and nbins must be positive, but they are", limits, count]
        width = with_dependencies([node("Assert", (low < high) & (count > 0), problem)], high - low)
        place = op("Floor", (numbers - low) * count / width)
        return op("Cast", op("Minimum", op("Maximum", place, 0), count - 1), DstT=dtype, name=scope)


def histogram_fixed_width(
    values: TensorLike,
    value_range: TensorLike,
    nbins: TensorLike = 100,
    dtype: Any = _dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """How many values each bin has."""
    with name_scope(name, "histogram_fixed_width", [values, value_range, nbins]) as scope:
        bins = histogram_fixed_width_bins(values, value_range, nbins)
        return op("UnsortedSegmentSum", as_type(op("OnesLike", bins), dtype), bins, nbins, name=scope)


def unravel_index(indices: TensorLike, dims: TensorLike, name: str | None = None) -> Tensor:
    """The coordinates of places in a flattened array of shape `dims`, with a row for each axis."""
    with name_scope(name, "UnravelIndex", [indices, dims]) as scope:
        places = convert_to_tensor(indices)
        sizes = as_type(dims, places.dtype)
        outside = op("Any", op("Reshape", (places < 0) | (places >= op("Prod", sizes, 0)), [-1]), 0)
        sizes = with_dependencies([node("Assert", ~outside, ["An index is out of bounds for the shape", sizes])], sizes)
        strides = op("Cumprod", sizes, 0, exclusive=True, reverse=True)
        coordinates = places[..., None] // strides % sizes
        return op("Einsum", [coordinates], equation="...i->i...", name=scope)
