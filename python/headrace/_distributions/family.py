"""What Headrace's own distributions share: parameters that broadcast to a batch, and their checks."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

from headrace import _dtypes
from headrace._arrays.checks import Assert
from headrace._arrays.indexing import where_v2
from headrace._arrays.joining import concat
from headrace._arrays.shapes import broadcast_dynamic_shape, broadcast_static_shape, broadcast_to, shape
from headrace._basics import with_dependencies
from headrace._build import convert_to_tensor, is_tensor
from headrace._distributions.base import FULLY_REPARAMETERIZED, Distribution
from headrace._dtypes import as_dtype
from headrace._math.reductions import reduce_all
from headrace._scopes import name_scope
from headrace._shapes import TensorShape
from headrace._tensor import Tensor, TensorLike


def floats(**values: TensorLike) -> list[Tensor]:
    """Tensors of one floating type: that of the first that has a type of its own, or else float32."""
    typed = sorted((x for x in values.values() if hasattr(x, "dtype")), key=lambda x: not is_tensor(x))
    dtype = as_dtype(typed[0].dtype).base_dtype if typed else _dtypes.float32
    for name, value in values.items():
        if not dtype.is_floating or (is_tensor(value) and value.dtype.base_dtype != dtype):
            raise TypeError(f"{', '.join(values)} must be of one floating type, but {name} is {value!r}")
    return [convert_to_tensor(value, dtype, name) for name, value in values.items()]


def another_seed(seed: int | None) -> int | None:
    """For the second random op of a sample, which must not repeat the numbers of the first."""
    return None if seed is None else seed ^ 0x2545F491


def _required(x: Tensor, holds: Tensor, claim: str) -> Tensor:
    checked: Tensor = with_dependencies([Assert(reduce_all(holds), [claim])], x)
    return checked


class Family(Distribution):
    """Each of `_parts` has the axes of the batch, or ones that broadcast to them."""

    _parts: list[Tensor]
    _KIND = FULLY_REPARAMETERIZED

    @contextlib.contextmanager
    def _making(self, arguments: dict[str, Any], dtype: Any = None) -> Iterator[None]:
        """The block sets `_parts`. `arguments` are the constructor's, and `dtype` is the samples', if it differs."""
        arguments = dict(arguments)
        self._validate_args = arguments["validate_args"]
        with name_scope(arguments["name"], type(self).__name__, arguments.values()) as scope:
            yield
        self._batch = functools.reduce(broadcast_static_shape, [part.shape for part in self._parts])
        dtype, allow_nan = self._parts[0].dtype if dtype is None else as_dtype(dtype), arguments["allow_nan_stats"]
        super().__init__(dtype, self._KIND, self._validate_args, allow_nan, arguments, self._parts, scope)

    def _batch_shape(self) -> TensorShape:
        return self._batch

    def _batch_shape_tensor(self) -> Tensor:
        return functools.reduce(broadcast_dynamic_shape, [shape(part) for part in self._parts])

    def _event_shape(self) -> TensorShape:
        return TensorShape([])

    def _sample_sizes(self, n: Tensor) -> Tensor:
        return concat([[n], self.batch_shape_tensor()], 0)

    def _for_each(self, x: TensorLike) -> Tensor:
        """`x` for each distribution of the batch."""
        spread = broadcast_to(x, self.batch_shape_tensor())
        spread.set_shape(self._batch)
        return spread

    def _checked(self, x: Tensor, holds: Callable[[Tensor], Tensor], claim: str) -> Tensor:
        return _required(x, holds(x), claim) if self._validate_args else x

    def _positive(self, x: Tensor, what: str) -> Tensor:
        return self._checked(x, lambda x: x > 0, f"{what} must be positive")

    def _only_where(self, defined: Tensor, statistic: Tensor, claim: str) -> Tensor:
        if self.allow_nan_stats:
            return where_v2(defined, statistic, math.nan)
        return _required(statistic, defined, claim)


class VectorFamily(Family):
    """Its events have one axis, which is the last of `_vectors`."""

    _vectors: Tensor

    def _event_shape(self) -> TensorShape:
        return self._vectors.shape[-1:] if self._vectors.shape.rank else TensorShape([None])

    def _event_shape_tensor(self) -> Tensor:
        return shape(self._vectors)[-1:]


def parameter(attribute: str) -> Any:
    """A property that only reads this attribute."""
    return property(lambda self: getattr(self, attribute))
