"""What Python's operators build."""

import functools
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from headrace import _dtypes
from headrace._build import convert_to_tensor, op
from headrace._math import arithmetic
from headrace._scopes import name_scope
from headrace._shapes import Dimension
from headrace._tensor import OPERATORS, Symbolic, Tensor, TensorLike


def _matmul(x: TensorLike, y: TensorLike) -> Tensor:
    with name_scope(None, "matmul", [x, y]) as scope:
        dtype = (x if isinstance(x, Symbolic) else y).dtype
        x, y = convert_to_tensor(x, dtype_hint=dtype), convert_to_tensor(y, dtype_hint=dtype)
        return op("MatMul" if x.shape.rank == y.shape.rank == 2 else "BatchMatMulV2", x, y, name=scope)


def _logical(on_bools: str, on_integers: str, name: str) -> Callable[..., Tensor]:
    def build(*operands: TensorLike) -> Tensor:
        dtype = next(operand for operand in operands if isinstance(operand, Symbolic)).dtype
        return op(on_bools if dtype.is_bool else on_integers, *operands, name=name)

    return build


def _check_index(index: Any) -> Any:
    if isinstance(index, numbers.Integral | Dimension) and not isinstance(index, bool):
        return index
    is_integer = hasattr(index, "dtype") and _dtypes.as_dtype(index.dtype).is_integer
    if not is_integer or (index.shape.rank if isinstance(index, Symbolic) else np.ndim(index)):
        raise TypeError(
            f"Only integers, slices, `...`, None and scalar integer tensors are valid indices, not {index!r}. "
            "To pick by a list of indices, use tf.gather."
        )
    return index


def slice_spec(key: Any) -> tuple[list[Tensor], dict[str, int]]:
    """The inputs `begin`, `end` and `strides` and the masks of the StridedSlice op, for a NumPy index."""
    rows = []
    masks = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
    for place, item in enumerate(key if isinstance(key, tuple | list) else [key]):
        if isinstance(item, slice):
            given = zip([item.start, item.stop, item.step], [0, 0, 1], strict=True)
            rows.append([default if part is None else _check_index(part) for part, default in given])
            masks["begin_mask"] |= (item.start is None) << place
            masks["end_mask"] |= (item.stop is None) << place
        elif item is None or item is Ellipsis:
            rows.append([0, 0, 1])
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= 1 << place
        else:
            rows.append([_check_index(item), item + 1, 1])
            masks["shrink_axis_mask"] |= 1 << place
    parts = [part for row in rows for part in row]
    wide = any(part.dtype == _dtypes.int64 if isinstance(part, Symbolic) else abs(int(part)) >= 2**31 for part in parts)
    dtype = _dtypes.int64 if wide else _dtypes.int32
    parts = [op("Cast", p, DstT=dtype) if isinstance(p, Symbolic) and p.dtype != dtype else p for p in parts]
    return [
        convert_to_tensor(parts[i::3], dtype, name) for i, name in enumerate(["stack", "stack_1", "stack_2"])
    ], masks


def _get_item(x: Symbolic, key: Any) -> Tensor:
    with name_scope(None, "strided_slice", [x]) as scope:
        if isinstance(key, bool) or (hasattr(key, "dtype") and _dtypes.as_dtype(key.dtype).is_bool):
            return op("GatherNd", x, op("Where", key), name=scope)
        bounds, masks = slice_spec(key)
        return op("StridedSlice", x, *bounds, name=scope, **masks)


_PLAIN = {"add": "AddV2", "sub": "Sub", "mul": "Mul", "floordiv": "FloorDiv", "mod": "FloorMod", "pow": "Pow"}
_NAMED_BY_OP = {"lt": "Less", "le": "LessEqual", "gt": "Greater", "ge": "GreaterEqual", "neg": "Neg"}

OPERATORS.update(
    {name: functools.partial(op, op_type, name=name) for name, op_type in _PLAIN.items()},
    **{name: functools.partial(op, op_type) for name, op_type in _NAMED_BY_OP.items()},
    **{"and": _logical("LogicalAnd", "BitwiseAnd", "and"), "or": _logical("LogicalOr", "BitwiseOr", "or")},
    xor=_logical("NotEqual", "BitwiseXor", "xor"),
    invert=_logical("LogicalNot", "Invert", "LogicalNot"),
    truediv=arithmetic.truediv,
    matmul=_matmul,
    abs=arithmetic.abs,
    getitem=_get_item,
)
