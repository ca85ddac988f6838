"""Assertions. One that is sure to fail raises at once. The others return an operation, which checks when it is run."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from headrace import _dtypes, errors
from headrace._arrays import shapes
from headrace._arrays.arguments import alike, either
from headrace._basics import no_op, with_dependencies
from headrace._build import convert_to_tensor, get_static_value, is_tensor, node, op
from headrace._dtypes import DType, as_dtype
from headrace._graph import get_default_graph
from headrace._scopes import control_dependencies, name_scope
from headrace._tensor import Operation, Tensor, TensorLike

# What a failed assertion shows.
Data = Sequence[TensorLike] | None


def Assert(
    condition: TensorLike, data: Iterable[TensorLike], summarize: int | None = None, name: str | None = None
) -> Operation:
    with name_scope(name, "Assert", [condition, data]):
        return node("Assert", condition, list(data), summarize=summarize)


def _everywhere(condition: Tensor) -> Tensor:
    return op("All", shapes.reshape(condition, [-1]), 0)


def _text(message: str | None, complaint: str) -> str:
    return f"{message}. {complaint}" if message else complaint


def _require(
    holds: Tensor, known: Any, claim: str, operands: dict[str, Tensor], data: Data, summarize: int | None, message: Any
) -> Operation:
    """`known` is the value of `holds`, or None."""
    complaint = _text(message, f"Condition {claim} did not hold element-wise:")
    if known is not None and not np.all(known):
        values = [f"{name} = {get_static_value(x)}" for name, x in operands.items()]
        raise errors.InvalidArgumentError(None, None, " ".join([complaint, *values]))
    if data is None:
        data = [complaint, *(item for name, x in operands.items() for item in (f"{name} ({x.name}) =", x))]
    return Assert(_everywhere(holds), data, summarize)


_COMPARISONS = {
    "==": ("Equal", operator.eq),
    "!=": ("NotEqual", operator.ne),
    "<": ("Less", operator.lt),
    "<=": ("LessEqual", operator.le),
    ">": ("Greater", operator.gt),
    ">=": ("GreaterEqual", operator.ge),
}


def _compare(symbol: str, x: Tensor, y: Tensor) -> tuple[Tensor, Any]:
    """The comparison, and its value if that is known."""
    op_type, function = _COMPARISONS[symbol]
    holds, a, b = op(op_type, x, y), get_static_value(x), get_static_value(y)
    return holds, None if a is None or b is None else function(a, b)


def _binary(default_name: str, symbol: str) -> Callable[..., Operation]:
    def assertion(
        x: TensorLike,
        y: TensorLike,
        data: Data = None,
        summarize: int | None = None,
        message: str | None = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, default_name, [x, y, data]):
            x, y = alike(x, y)
            return _require(*_compare(symbol, x, y), f"x {symbol} y", {"x": x, "y": y}, data, summarize, message)

    assertion.__name__ = assertion.__qualname__ = default_name
    return assertion


def _sign(default_name: str, symbol: str) -> Callable[..., Operation]:
    def assertion(
        x: TensorLike,
        data: Data = None,
        summarize: int | None = None,
        message: str | None = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, default_name, [x, data]):
            x, zero = alike(x, 0)
            return _require(*_compare(symbol, x, zero), f"x {symbol} 0", {"x": x}, data, summarize, message)

    assertion.__name__ = assertion.__qualname__ = default_name
    return assertion


assert_equal = _binary("assert_equal", "==")
assert_none_equal = _binary("assert_none_equal", "!=")
assert_less = _binary("assert_less", "<")
assert_less_equal = _binary("assert_less_equal", "<=")
assert_greater = _binary("assert_greater", ">")
assert_greater_equal = _binary("assert_greater_equal", ">=")
assert_negative = _sign("assert_negative", "<")
assert_non_positive = _sign("assert_non_positive", "<=")
assert_positive = _sign("assert_positive", ">")
assert_non_negative = _sign("assert_non_negative", ">=")


def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike = None,
    atol: TensorLike = None,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Both tolerances are 10 epsilons unless given. It is checked only when it is run."""
    with name_scope(name, "assert_near", [x, y, rtol, atol, data]):
        x, y = alike(x, y)
        default = 10 * np.finfo(x.dtype.real_dtype.as_numpy_dtype).eps
        holds = abs(x - y) <= abs(y) * (default if rtol is None else rtol) + (default if atol is None else atol)
        return _require(holds, None, "|x - y| <= atol + rtol * |y|", {"x": x, "y": y}, data, summarize, message)


def _require_rank(
    x: TensorLike, ranks: Iterable[TensorLike], at_least: bool, data: Data, summarize: int | None, message: str | None
) -> Operation:
    x, wanted = convert_to_tensor(x), [convert_to_tensor(rank, name="rank") for rank in ranks]
    for rank in wanted:
        assert_type(rank, _dtypes.int32)
        if rank.shape.rank:
            raise ValueError("Rank must be a scalar.")
    known = [get_static_value(rank) for rank in wanted]
    spelled = " or ".join(rank.name if value is None else str(value) for rank, value in zip(wanted, known, strict=True))
    complaint = _text(message, f"Tensor {x.name} must have rank {'at least ' * at_least}{spelled}.")
    test = operator.ge if at_least else operator.eq
    if x.shape.rank is not None and all(value is not None for value in known):
        if not any(test(x.shape.rank, value) for value in known):
            raise ValueError(f"{complaint} Received rank {x.shape.rank}, shape {x.shape}")
        return no_op("static_checks_determined_all_ok")
    holds = op("Any", op("GreaterEqual" if at_least else "Equal", shapes.rank(x), wanted), 0)
    return Assert(holds, [complaint, "Received shape:", shapes.shape(x)] if data is None else data, summarize)


def assert_rank(
    x: TensorLike,
    rank: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    with name_scope(name, "assert_rank", [x, rank, data]):
        return _require_rank(x, [rank], False, data, summarize, message)


def assert_rank_at_least(
    x: TensorLike,
    rank: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    with name_scope(name, "assert_rank_at_least", [x, rank, data]):
        return _require_rank(x, [rank], True, data, summarize, message)


def assert_rank_in(
    x: TensorLike,
    ranks: Iterable[TensorLike],
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    with name_scope(name, "assert_rank_in", [x, data]):
        return _require_rank(x, ranks, False, data, summarize, message)


def assert_scalar(tensor: TensorLike, name: str | None = None, message: str | None = None) -> Tensor:
    with name_scope(name, "assert_scalar", [tensor]) as scope:
        x = convert_to_tensor(tensor, name=scope)
        if x.shape.rank != 0:
            raise ValueError(_text(message, f"Expected scalar shape for {x.name}, saw shape: {x.shape}."))
        return x


def assert_type(tensor: TensorLike, tf_type: Any, message: str | None = None, name: str | None = None) -> Operation:
    with name_scope(name, "assert_type", [tensor]):
        x = convert_to_tensor(tensor, name="tensor")
        if x.dtype != as_dtype(tf_type):
            raise TypeError(_text(message, f"{x.name} must be of type {as_dtype(tf_type)!r}; got {x.dtype!r}"))
        return no_op("statically_determined_correct_type")


def assert_integer(x: TensorLike, message: str | None = None, name: str | None = None) -> Operation:
    with name_scope(name, "assert_integer", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_integer:
            raise TypeError(_text(message, f"{x.name} must be of an integer type; got {x.dtype!r}"))
        return no_op("statically_determined_was_integer")


def assert_same_float_dtype(tensors: Iterable[Any] | None = None, dtype: Any = None) -> DType:
    """The one floating type that these have, which is float32 if nothing says."""
    found = {as_dtype(x.dtype) for x in tensors or () if x is not None} | (
        set() if dtype is None else {as_dtype(dtype)}
    )
    if len(found) > 1 or not all(kind.is_floating for kind in found):
        raise ValueError(f"Expected one floating point type, got {', '.join(sorted(kind.name for kind in found))}")
    return found.pop() if found else _dtypes.float32


def assert_proper_iterable(values: Any) -> None:
    if is_tensor(values) or isinstance(values, np.ndarray | str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"Expected a collection such as a list, not {type(values).__name__}")


def is_numeric_tensor(tensor: Any) -> bool:
    return isinstance(tensor, Tensor) and (tensor.dtype.is_integer or tensor.dtype.real_dtype.is_floating)


def check_numerics(tensor: TensorLike, message: str, name: str | None = None) -> Tensor:
    """The same tensor, or an error if it holds NaN or an infinity. Its gradient is checked too."""
    return op("CheckNumerics", tensor, message=message, name=name)


def verify_tensor_all_finite(
    t: TensorLike = None,
    msg: str | None = None,
    name: str | None = None,
    x: TensorLike = None,
    message: str | None = None,
) -> Tensor:
    x = either(x=x, t=t)
    with name_scope(name, "VerifyFinite", [x]):
        x = convert_to_tensor(x, name="x")
        checked: Tensor = with_dependencies([check_numerics(x, either(message=message, msg=msg))], x)
        return checked


def add_check_numerics_ops() -> Operation:
    """Checks each float tensor of the default graph, in the order in which they were made."""
    graph = get_default_graph()
    checks: list[Tensor] = []
    for x in [x for operation in graph.get_operations() for x in operation.outputs if x.dtype.is_floating]:
        if not graph.is_fetchable(x):
            raise ValueError("add_check_numerics_ops cannot look inside tf.cond or tf.while_loop")
        with control_dependencies(checks):
            checks = [check_numerics(x, x.name)]
    with control_dependencies(checks):
        return no_op("group_deps")
