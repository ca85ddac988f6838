"""Assignments. Each takes a variable or its ref, and gives the value after the update."""

from collections.abc import Callable
from typing import Any

from headrace import _dtypes
from headrace._build import convert_to_tensor, node, op
from headrace._scopes import control_dependencies
from headrace._tensor import Symbolic, Tensor, TensorLike

_RESOURCE_OPS = {"Assign": "AssignVariableOp", "AssignAdd": "AssignAddVariableOp", "AssignSub": "AssignSubVariableOp"}


def is_resource(ref: Any) -> bool:
    return isinstance(ref, Symbolic) and ref._as_ref().dtype == _dtypes.resource


def update(
    op_type: str, ref: Any, where: list[TensorLike], value: TensorLike, name: str | None, **attrs: Any
) -> Tensor:
    """Adds an op that updates a ref, or its counterpart for a resource variable."""
    if not isinstance(ref, Symbolic):
        raise TypeError(f"{op_type} needs a variable to update, not {ref!r}")
    if not is_resource(ref):
        return op(op_type, ref, *where, value, name=name, **attrs)
    variable: Any = ref
    op_type = _RESOURCE_OPS.get(op_type, "Resource" + op_type)
    masks = {key: mask for key, mask in attrs.items() if key.endswith("_mask")}
    with variable.graph.as_default():
        done = node(op_type, variable, *where, convert_to_tensor(value, variable.dtype), name=name, **masks)
        with control_dependencies([done]):
            after: Tensor = variable.value()
    return after


def assign(
    ref: Any,
    value: TensorLike,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """With `validate_shape=False`, the variable takes the shape of the value."""
    if isinstance(ref, Tensor) and hasattr(ref, "assign"):  # a slice of a variable
        result: Tensor = ref.assign(value, name)
        return result
    if is_resource(ref) and validate_shape is not False:
        with ref.graph.as_default():
            value = convert_to_tensor(value, ref.dtype)
        if not ref.shape.is_compatible_with(value.shape):
            raise ValueError(f"Cannot assign a value of shape {value.shape} to '{ref.name}', of shape {ref.shape}")
    return update("Assign", ref, [], value, name, validate_shape=validate_shape, use_locking=use_locking)


def assign_add(ref: Any, value: TensorLike, use_locking: bool | None = None, name: str | None = None) -> Tensor:
    return update("AssignAdd", ref, [], value, name, use_locking=use_locking)


def assign_sub(ref: Any, value: TensorLike, use_locking: bool | None = None, name: str | None = None) -> Tensor:
    return update("AssignSub", ref, [], value, name, use_locking=use_locking)


def _scatter(op_type: str) -> Callable[..., Tensor]:
    def scatter(
        ref: Any, indices: TensorLike, updates: TensorLike, use_locking: bool | None = None, name: str | None = None
    ) -> Tensor:
        """Combines `updates` with the parts of `ref` that `indices` pick. Duplicate indices apply in turn."""
        return update(op_type, ref, [indices], updates, name, use_locking=use_locking)

    return scatter


scatter_update = _scatter("ScatterUpdate")
scatter_add = _scatter("ScatterAdd")
scatter_sub = _scatter("ScatterSub")
scatter_mul = _scatter("ScatterMul")
scatter_div = _scatter("ScatterDiv")
scatter_min = _scatter("ScatterMin")
scatter_max = _scatter("ScatterMax")
scatter_nd_update = _scatter("ScatterNdUpdate")
scatter_nd_add = _scatter("ScatterNdAdd")
scatter_nd_sub = _scatter("ScatterNdSub")


def is_variable_initialized(variable: Any, name: str | None = None) -> Tensor:
    return op("VarIsInitializedOp" if is_resource(variable) else "IsVariableInitialized", variable, name=name)
