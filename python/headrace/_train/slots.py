"""Slots: variables that accompany another variable or a tensor, and are named after it."""

from typing import Any

from headrace._build import constant, op
from headrace._scopes import colocate_with
from headrace._shapes import ShapeLike, TensorShape
from headrace._tensor import Tensor
from headrace._variables.initializers import Constant
from headrace._variables.scope import get_variable, variable_scope
from headrace._variables.slices import set_slice, slice_of
from headrace._variables.updates import is_resource
from headrace._variables.variable import Variable
from headrace.proto.meta_graph_pb2 import SaveSliceInfoDef


def create_slot(
    primary: Variable | Tensor, initializer: Any, name: str, shape: ShapeLike = None, dtype: Any = None
) -> Variable:
    """`initializer` is a value, or else a function of `shape` and `dtype`. The slot's name is "primary/name", within
    the present variable scope.
    """
    known = TensorShape(shape if callable(initializer) else initializer.shape).is_fully_defined()
    with variable_scope(None, f"{primary.op.name}/{name}", [primary]) as scope, colocate_with(primary):
        scope.set_partitioner(None)
        slot: Variable = get_variable(
            "",
            shape if callable(initializer) else None,
            dtype,
            initializer,
            trainable=False,
            validate_shape=known,
            use_resource=is_resource(primary) if isinstance(primary, Variable) else None,
        )
    if isinstance(primary, Variable):
        _follow_slice(slot, primary)
    return slot


def _follow_slice(slot: Variable, primary: Variable) -> None:
    """The slots of a variable's parts are the parts of the slot that the whole would have.

    That takes a slot with its primary's leading axes, the cut one among them. Any other is saved by itself.
    """
    if (part := slice_of(primary)) is None or not slot.shape.rank:
        return
    rank, sizes = slot.shape.rank, list(part.var_shape)
    if slot.shape.as_list() == sizes[:rank] and sizes[rank:] == list(part.full_shape[rank:]):
        before, _, after = slot.op.name.rpartition(primary.op.name)
        box = SaveSliceInfoDef(
            full_shape=part.full_shape[:rank], var_offset=part.var_offset[:rank], var_shape=sizes[:rank]
        )
        set_slice(slot, box, before + part.full_name + after)


def create_filled_slot(primary: Variable | Tensor, start: float, name: str) -> Variable:
    """A slot of the primary's shape and type."""
    if primary.shape.is_fully_defined():
        return create_slot(primary, Constant(start), name, primary.shape, primary.dtype)
    with primary.graph.as_default():
        like = primary.initialized_value() if isinstance(primary, Variable) else primary
        return create_slot(primary, op("Fill", op("Shape", like), constant(start, primary.dtype)), name)
