"""Placeholders, and the nodes that only pass tensors on or order them."""

import builtins
from collections.abc import Iterable
from typing import Any

from headrace import _nest
from headrace._build import convert_to_tensor, node, op
from headrace._scopes import control_dependencies, name_scope
from headrace._shapes import ShapeLike
from headrace._tensor import IndexedSlices, Operation, Tensor, TensorLike

__all__ = [
    "ensure_shape", "group", "identity", "identity_n", "no_op", "placeholder", "placeholder_with_default",
    "stop_gradient", "tuple",
]  # fmt: skip


def placeholder(dtype: Any, shape: ShapeLike = None, name: str | None = None) -> Tensor:
    if isinstance(shape, builtins.tuple | list):
        shape = [None if isinstance(size, int) and size == -1 else size for size in shape]
    return op("Placeholder", dtype=dtype, shape=shape, name=name)


def placeholder_with_default(input: TensorLike, shape: ShapeLike, name: str | None = None) -> Tensor:
    return op("PlaceholderWithDefault", input, shape=shape, name=name)


def identity(input: TensorLike, name: str | None = None) -> Tensor:
    return op("Identity", input, name=name)


def identity_n(input: Iterable[TensorLike], name: str | None = None) -> list[Tensor]:
    return node("IdentityN", list(input), name=name).outputs


def stop_gradient(input: TensorLike, name: str | None = None) -> Tensor:
    return op("StopGradient", input, name=name)


def ensure_shape(x: TensorLike, shape: ShapeLike, name: str | None = None) -> Tensor:
    return op("EnsureShape", x, shape=shape, name=name)


def no_op(name: str | None = None) -> Operation:
    return node("NoOp", name=name)


def group(*inputs: Any, name: str | None = None) -> Operation:
    """An operation that is done when all of these are. They may be nested."""
    with name_scope(name, "group_deps", inputs) as scope, control_dependencies(_nest.leaves_of(inputs)):
        return no_op(scope)


def with_dependencies(dependencies: Iterable[Any], output_tensor: Any, name: str | None = None) -> Any:
    with name_scope(name, "control_dependency", [output_tensor]) as scope, control_dependencies(dependencies):
        if isinstance(output_tensor, Operation):
            return group(output_tensor, name=scope)
        if isinstance(output_tensor, IndexedSlices):
            return IndexedSlices(
                identity(output_tensor.values, scope), output_tensor.indices, output_tensor.dense_shape
            )
        return identity(output_tensor, scope)


def tuple(tensors: Iterable[Any], name: str | None = None, control_inputs: Iterable[Any] | None = None) -> list[Any]:
    """The same tensors, none of which is ready until all are. None stays None."""
    items = list(tensors)
    with name_scope(name, "tuple", items):
        items = [x if x is None or isinstance(x, Operation | IndexedSlices) else convert_to_tensor(x) for x in items]
        gate = group([item for item in items if item is not None], list(control_inputs or ()))
        return [None if item is None else with_dependencies([gate], item) for item in items]
