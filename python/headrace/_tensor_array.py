"""Arrays of tensors, which loops fill and read one item at a time."""

from __future__ import annotations

import copy
from typing import Any

from headrace import _dtypes
from headrace._build import convert_to_tensor, get_static_value, op
from headrace._dtypes import DType, as_dtype
from headrace._scopes import name_scope
from headrace._shapes import ShapeLike, TensorShape, to_sizes
from headrace._tensor import Operation, Tensor, TensorLike


class TensorArray:
    """Each change gives a new array and leaves this one as it is. An item that was never written reads as zeros."""

    def __init__(
        self,
        dtype: Any,
        size: TensorLike = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,  # noqa: ARG002 - an item is freed once nothing can read it
        tensor_array_name: str | None = None,  # noqa: ARG002
        handle: None = None,  # noqa: ARG002 - the flow is all there is
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: ShapeLike = None,
        colocate_with_first_write_call: bool = True,  # noqa: ARG002
        name: str | None = None,
    ) -> None:
        if (size is None) == (flow is None):
            raise ValueError("A TensorArray needs either a size or a flow")
        self._dtype, self._dynamic_size, self._infer_shape = as_dtype(dtype), bool(dynamic_size), infer_shape
        # Shared with the arrays made from this one, so that what a loop's body learns holds for its result.
        self._element_shape = [TensorShape(element_shape)]
        with name_scope(name, "TensorArray", [size]) as scope:
            self._length = None if dynamic_size or size is None else get_static_value(_int32(size))
            if flow is None:
                flow = op("TensorListReserve", -1, _int32(size), element_dtype=self._dtype, name=scope)
        self._flow = flow

    @property
    def flow(self) -> Tensor:
        return self._flow

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def element_shape(self) -> TensorShape:
        return self._element_shape[0]

    @property
    def dynamic_size(self) -> bool:
        return self._dynamic_size

    def identity(self) -> TensorArray:
        return self._with_flow(op("Identity", self._flow))

    def size(self, name: str | None = None) -> Tensor:
        return op("TensorListLength", self._flow, name=name or "TensorArraySize")

    def read(self, index: TensorLike, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayRead", [self._flow]) as scope:
            return self._items("TensorListGetItem", _int32(index), name=scope)

    def write(self, index: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayWrite", [self._flow]) as scope:
            value = convert_to_tensor(value, self._dtype, "value")
            self._learn(value.shape)
            grows = {"resize_if_index_out_of_bounds": self._dynamic_size or None}
            return self._with_flow(op("TensorListSetItem", self._flow, _int32(index), value, name=scope, **grows))

    def stack(self, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayStack", [self._flow]) as scope:
            length = -1 if self._length is None else int(self._length)
            return self._items("TensorListStack", num_elements=length, name=scope)

    def unstack(self, value: TensorLike, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayUnstack", [self._flow]) as scope:
            value = convert_to_tensor(value, self._dtype, "value")
            return self.scatter(op("Range", 0, op("Shape", value)[0], 1), value, scope)

    def gather(self, indices: TensorLike, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayGather", [self._flow]) as scope:
            return self._items("TensorListGather", _int32(indices), name=scope)

    def scatter(self, indices: TensorLike, value: TensorLike, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArrayScatter", [self._flow]) as scope:
            value = convert_to_tensor(value, self._dtype, "value")
            self._learn(value.shape[1:])
            return self._with_flow(
                op("TensorListScatterIntoExistingList", self._flow, value, _int32(indices), name=scope)
            )

    def concat(self, name: str | None = None) -> Tensor:
        with name_scope(name, "TensorArrayConcat", [self._flow]) as scope:
            sizes = to_sizes(TensorShape([None]).concatenate(self.element_shape[1:])) or -1
            no_lengths = convert_to_tensor([], _dtypes.int64)
            return op("TensorListConcatV2", self._flow, sizes, no_lengths, element_dtype=self._dtype, name=scope)

    def split(self, value: TensorLike, lengths: TensorLike, name: str | None = None) -> TensorArray:
        with name_scope(name, "TensorArraySplit", [self._flow]) as scope:
            value = convert_to_tensor(value, self._dtype, "value")
            self._learn(TensorShape([None]).concatenate(value.shape[1:]))
            lengths = op("Cast", lengths, DstT=_dtypes.int64)
            return self._with_flow(op("TensorListSplit", value, -1, lengths, name=scope))

    def close(self, name: str | None = None) -> Operation:
        return op("Identity", self._flow, name=name or "TensorArrayClose").op

    def _items(self, kind: str, *places: Tensor, **attrs: Any) -> Tensor:
        """The op takes the items' shape as a tensor, which cannot hold the names of dimensions."""
        item, sizes = self.element_shape, to_sizes(self.element_shape)
        shape = convert_to_tensor(-1 if sizes is None else sizes, _dtypes.int32, "element_shape")
        result = op(kind, self._flow, *places, shape, element_dtype=self._dtype, **attrs)
        if item and any(dim.name for dim in item):
            result.set_shape(result.shape[: len(result.shape) - len(item)].concatenate(item))
        return result

    def _learn(self, shape: TensorShape) -> None:
        if not self.element_shape.is_compatible_with(shape):
            raise ValueError(
                f"Inconsistent shapes: the TensorArray holds {self.element_shape}, and is given {shape}. "
                "To let shapes differ, pass infer_shape=False."
            )
        if self._infer_shape:
            self._element_shape[0] = self.element_shape.merge_with(shape)

    def _with_flow(self, flow: Tensor) -> TensorArray:
        changed = copy.copy(self)
        changed._flow = flow
        return changed


def _int32(value: TensorLike) -> Tensor:
    tensor = convert_to_tensor(value, dtype_hint=_dtypes.int32)
    return op("Cast", tensor, DstT=_dtypes.int32) if tensor.dtype == _dtypes.int64 else tensor
