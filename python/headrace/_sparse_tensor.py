"""Sparse tensors: three dense ones that are fed and fetched together."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from headrace import _defaults, _dtypes
from headrace._basics import placeholder, placeholder_with_default
from headrace._build import constant, convert_to_tensor, op, static_shape
from headrace._dtypes import DType
from headrace._graph import Graph
from headrace._scopes import name_scope
from headrace._shapes import ShapeLike, TensorShape
from headrace._tensor import Operation, Tensor, TensorLike

if TYPE_CHECKING:
    from headrace._session import Session

__all__ = ["SparseTensor", "SparseTensorValue", "convert_to_tensor_or_sparse_tensor", "sparse_placeholder"]


class SparseTensorValue(NamedTuple):
    indices: Any
    values: Any
    dense_shape: Any


class SparseTensor:
    """`values[i]` stands at `indices[i]` in a tensor of shape `dense_shape`, whose other elements are zero."""

    __array_ufunc__ = None

    def __init__(self, indices: TensorLike, values: TensorLike, dense_shape: TensorLike) -> None:
        with name_scope(None, "SparseTensor", [indices, values, dense_shape]):
            self._indices = convert_to_tensor(indices, _dtypes.int64, "indices")
            self._values = convert_to_tensor(values, name="values")
            self._dense_shape = convert_to_tensor(dense_shape, _dtypes.int64, "dense_shape")
        count, rank = self._indices.shape.with_rank(2).as_list()
        self._values.shape.assert_is_compatible_with([count])
        self._dense_shape.shape.assert_is_compatible_with([rank])
        self._shape = static_shape(self._dense_shape)

    @classmethod
    def from_value(cls, sparse_tensor_value: SparseTensor | SparseTensorValue) -> SparseTensor:
        value = sparse_tensor_value
        if not isinstance(value, SparseTensor | SparseTensorValue):
            raise TypeError(f"Expected a SparseTensor or a SparseTensorValue, not {value!r}")
        return SparseTensor(value.indices, value.values, value.dense_shape)

    @property
    def indices(self) -> Tensor:
        return self._indices

    @property
    def values(self) -> Tensor:
        return self._values

    @property
    def dense_shape(self) -> Tensor:
        return self._dense_shape

    @property
    def op(self) -> Operation:
        return self._values.op

    @property
    def graph(self) -> Graph:
        return self._values.graph

    @property
    def dtype(self) -> DType:
        return self._values.dtype

    @property
    def shape(self) -> TensorShape:
        return self._shape

    def get_shape(self) -> TensorShape:
        return self._shape

    def set_shape(self, shape: ShapeLike) -> None:
        """Adds to what `shape` says. No run checks it."""
        self._shape = self._shape.merge_with(shape)

    def with_values(self, new_values: TensorLike) -> SparseTensor:
        result = SparseTensor(self._indices, new_values, self._dense_shape)
        result.set_shape(self._shape)
        return result

    def eval(self, feed_dict: Mapping[Any, Any] | None = None, session: Session | None = None) -> Any:
        return _defaults.session_for(self.graph, session).run(self, feed_dict)

    def _parts(self) -> tuple[Tensor, Tensor, Tensor]:
        return self._indices, self._values, self._dense_shape

    def __mul__(self, dense: TensorLike) -> SparseTensor:
        return self.with_values(op("SparseDenseCwiseMul", *self._parts(), dense, name="mul"))

    def __truediv__(self, dense: TensorLike) -> SparseTensor:
        values, divisor = self._values, convert_to_tensor(dense, self.dtype, "y")
        if self.dtype.is_integer:
            wide = _dtypes.float32 if self.dtype.size <= 2 else _dtypes.float64
            values, divisor = op("Cast", values, DstT=wide), op("Cast", divisor, DstT=wide)
        return self.with_values(
            op("SparseDenseCwiseDiv", self._indices, values, self._dense_shape, divisor, name="truediv")
        )

    def __repr__(self) -> str:
        return f"SparseTensor(indices={self._indices}, values={self._values}, dense_shape={self._dense_shape})"


SparseLike = SparseTensor | SparseTensorValue


def as_sparse(value: object) -> SparseTensor:
    """The argument of a function that takes only sparse tensors."""
    if isinstance(value, SparseTensorValue):
        return SparseTensor.from_value(value)
    if not isinstance(value, SparseTensor):
        raise TypeError(f"Input must be a SparseTensor, not {value!r}")
    return value


def convert_to_tensor_or_sparse_tensor(value: Any, dtype: Any = None, name: str | None = None) -> Tensor | SparseTensor:
    if not isinstance(value, SparseLike):
        return convert_to_tensor(value, dtype, name)
    sparse = as_sparse(value)
    if dtype is not None and sparse.dtype != _dtypes.as_dtype(dtype):
        raise RuntimeError(f"Sparse dtype mismatch: {_dtypes.as_dtype(dtype).name} is wanted of {sparse!r}")
    return sparse


def sparse_placeholder(dtype: Any, shape: ShapeLike = None, name: str | None = None) -> SparseTensor:
    """Feed it a SparseTensorValue, or the triple (indices, values, dense_shape)."""

    def named(part: str) -> str | None:
        return None if name is None else f"{name}/{part}"

    if isinstance(shape, Tensor):
        known = static_shape(shape)
    elif shape is None or isinstance(shape, TensorShape):
        known = TensorShape(shape)
    else:
        known = TensorShape([None if size == -1 else size for size in shape])
    if known.rank is None:
        dense_shape = placeholder(_dtypes.int64, [None], named("shape"))
    else:
        sizes = constant([-1 if size is None else size for size in known.as_list()], _dtypes.int64)
        dense_shape = placeholder_with_default(sizes, [known.rank], named("shape"))
    values = placeholder(dtype, [None], named("values"))
    result = SparseTensor(placeholder(_dtypes.int64, [None, known.rank], named("indices")), values, dense_shape)
    result._shape = known
    return result
