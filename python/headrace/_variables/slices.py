"""Which variables are parts of a larger one, and where they lie in it."""

from collections.abc import Sequence
from typing import NamedTuple

from headrace._tensor import Symbolic, Tensor
from headrace.proto.meta_graph_pb2 import SaveSliceInfoDef


class PartitionInfo(NamedTuple):
    """What an initializer is told about a part."""

    full_shape: list[int]
    var_offset: list[int]

    def single_slice_dim(self, shape: Sequence[int]) -> int | None:
        """The axis that was cut to give a part of this shape, if any."""
        pairs = enumerate(zip(shape, self.full_shape, strict=True))
        return next((axis for axis, (size, whole) in pairs if size != whole), None)

    def single_offset(self, shape: Sequence[int]) -> int:
        """Where the part starts along that axis."""
        axis = self.single_slice_dim(shape)
        return 0 if axis is None else self.var_offset[axis]


def slice_of(variable: Symbolic) -> SaveSliceInfoDef | None:
    """Takes a variable, or its ref or handle."""
    return _slices(variable).get(variable._as_ref())


def set_slice(variable: Symbolic, part: SaveSliceInfoDef, full_name: str) -> None:
    """Records a copy, under that name."""
    copy = _slices(variable)[variable._as_ref()] = SaveSliceInfoDef()
    copy.CopyFrom(part)
    copy.full_name = full_name


def _slices(variable: Symbolic) -> dict[Tensor, SaveSliceInfoDef]:
    slices: dict[Tensor, SaveSliceInfoDef] = variable._as_ref().graph._attachments.setdefault("slices", {})
    return slices
