"""What a layer demands of an input."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from headrace._dtypes import as_dtype
from headrace._shapes import ShapeLike, TensorShape


@dataclasses.dataclass
class InputSpec:
    """Whatever is None is left open. `axes` gives the sizes of some axes."""

    dtype: Any = None
    shape: ShapeLike = None
    ndim: int | None = None
    max_ndim: int | None = None
    min_ndim: int | None = None
    axes: Mapping[int, Any] | None = None

    def _fault_in(self, tensor: Any) -> str | None:
        shape: TensorShape = tensor.shape
        if self.dtype is not None and tensor.dtype != self.dtype:
            return f"it is {tensor.dtype.name}, but must be {as_dtype(self.dtype).name}"
        if shape.rank is None:
            return None if self.ndim is self.min_ndim is self.max_ndim is None else "its rank must be known"
        if self.ndim not in (None, shape.rank):
            return f"it has shape {shape}, but must have rank {self.ndim}"
        if shape.rank < (self.min_ndim or 0):
            return f"it has shape {shape}, but must have rank {self.min_ndim} or more"
        if self.max_ndim is not None and shape.rank > self.max_ndim:
            return f"it has shape {shape}, but must have rank {self.max_ndim} or less"
        if not shape.is_compatible_with(self.shape):
            return f"it has shape {shape}, but must have shape {TensorShape(self.shape)}"
        for axis, size in (self.axes or {}).items():
            if not shape[axis].is_compatible_with(size):
                return f"it has shape {shape}, but axis {axis} must have size {size}"
        return None


def known_size(shape: ShapeLike, axis: int, layer: str) -> int:
    """The size of an axis of an input, on which the shapes of a layer's variables depend."""
    size = TensorShape(shape)[axis].value
    if size is None:
        raise ValueError(f"The layer {layer} needs to know the size of axis {axis} of its input, of shape {shape}")
    return size
