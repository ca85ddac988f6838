"""The base class of optimizers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, ValuesView
from typing import Any

from headrace import _basics, _dtypes, _engine
from headrace._basics import group, identity
from headrace._build import building, convert_to_tensor
from headrace._dtypes import DType
from headrace._gradients import gradients
from headrace._graph import Graph, get_default_graph
from headrace._scopes import (
    GraphKeys,
    colocate_with,
    control_dependencies,
    graph_of,
    init_scope,
    name_scope,
    on_task_of,
)
from headrace._shapes import ShapeLike
from headrace._tensor import IndexedSlices, Operation, Tensor, TensorLike
from headrace._train.slots import create_filled_slot, create_slot
from headrace._variables.partitioned import parts_of
from headrace._variables.updates import assign_add, is_resource
from headrace._variables.variable import Variable

# What an update gives: anything that a node can wait for.
Update = Operation | Tensor


def _sum_duplicates(rows: Tensor, indices: Tensor) -> list[Tensor]:
    with building(rows.graph):
        return [rows.graph._tensor(part) for part in _engine.sum_duplicates(rows._handle, indices._handle)]


def as_gradient(grad: Any, variable: Variable) -> Tensor | IndexedSlices:
    if not isinstance(variable, Variable):
        raise NotImplementedError(f"Only a Variable can be updated, not {variable!r}")
    with variable.graph.as_default():
        if not isinstance(grad, IndexedSlices):
            return convert_to_tensor(grad, dtype_hint=variable.dtype)
        rows = convert_to_tensor(grad.values, dtype_hint=variable.dtype)
        return IndexedSlices(rows, convert_to_tensor(grad.indices), grad.dense_shape)


def _gate(grads: Iterable[Tensor | IndexedSlices]) -> Operation:
    """What the updates wait for: if TensorFlow runs the graph, an update changes what other gradients have yet to read.

    It waits for copies, so that a gradient that is fed need not be computed. They stay in the gradients' tasks.
    """
    copies = []
    for grad in grads:
        with on_task_of(grad.device):
            copies.append(identity(grad.values if isinstance(grad, IndexedSlices) else grad))
    return group(copies, name="gate")


class Optimizer:
    """A subclass overrides `_apply_dense`, and as it needs `_create_slots`, `_prepare`, `_apply_sparse`, `_finish` and,
    for resource variables, `_resource_apply_dense` and `_resource_apply_sparse`.
    """

    GATE_NONE = 0
    GATE_OP = 1
    GATE_GRAPH = 2

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("Must specify the optimizer name")
        self._use_locking, self._name = use_locking, name
        self._slots: dict[str, dict[Operation, Variable]] = {}  # by name, then by the variable's node
        self._non_slot_dict: dict[tuple[str, Graph | None], Variable] = {}

    def get_name(self) -> str:
        return self._name

    def minimize(
        self,
        loss: TensorLike,
        global_step: Variable | None = None,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: TensorLike = None,
        *,
        recompute: bool = False,
    ) -> Operation:
        """`compute_gradients`, then `apply_gradients`."""
        pairs = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
            **({"recompute": True} if recompute else {}),  # a subclass may take only TensorFlow's arguments
        )
        return self.apply_gradients(pairs, global_step=global_step, name=name)

    def compute_gradients(
        self,
        loss: TensorLike,
        var_list: Any = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: int | None = None,  # noqa: ARG002 - gradients are always summed in one fused pass
        colocate_gradients_with_ops: bool = False,
        grad_loss: TensorLike = None,
        *,
        recompute: bool = False,
    ) -> list[tuple[Any, Variable]]:
        """Pairs each variable, by default each trainable one, with its gradient: a Tensor, IndexedSlices or None.

        `recompute` saves memory at a cost in time, as in `gradients`.
        """
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError(f"gate_gradients must be GATE_NONE, GATE_OP or GATE_GRAPH, not {gate_gradients!r}")
        loss = convert_to_tensor(loss() if callable(loss) else loss)
        self._assert_valid_dtypes([loss])
        if var_list is None:
            keys = [GraphKeys.TRAINABLE_VARIABLES, GraphKeys.TRAINABLE_RESOURCE_VARIABLES]
            var_list = [loss.graph.get_collection(key) for key in keys]
        variables = parts_of(list(var_list) if isinstance(var_list, ValuesView) else var_list)
        if not variables:
            raise ValueError("No variables to optimize.")
        grads = gradients(
            loss, variables, grad_loss, colocate_gradients_with_ops=colocate_gradients_with_ops, recompute=recompute
        )
        if gate_gradients == self.GATE_GRAPH:
            grads = _basics.tuple(grads)
        pairs = list(zip(grads, variables, strict=True))
        self._assert_valid_dtypes([variable for grad, variable in pairs if grad is not None])
        return pairs

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[Any, Variable]],
        global_step: Variable | None = None,
        name: str | None = None,
    ) -> Operation:
        """An operation that updates each variable that has a gradient, and then adds one to `global_step`."""
        given = list(grads_and_vars)
        if not given:
            raise ValueError("No variables provided.")
        pairs = [(as_gradient(grad, variable), variable) for grad, variable in given if grad is not None]
        if not pairs:
            raise ValueError(
                f"No gradients provided for any variable: {[variable.name for _, variable in given]}. Check that the "
                "loss depends on them, and not only through ops that have no gradient, such as argmax."
            )
        with graph_of(pairs[0]).as_default() as graph:
            with init_scope():
                self._create_slots([variable for _, variable in pairs])
            with name_scope(name, self._name) as scope:
                self._prepare()
                with control_dependencies([_gate(grad for grad, _ in pairs)]):
                    updates = [self._update(grad, variable) for grad, variable in pairs]
                done = self._finish(updates, scope if global_step is None else "update")
                if global_step is not None:
                    with control_dependencies([done]), colocate_with(global_step):
                        done = assign_add(global_step, 1, name=scope)
        step = done.op if isinstance(done, Tensor) else done
        if step not in graph.get_collection_ref(GraphKeys.TRAIN_OP):
            graph.add_to_collection(GraphKeys.TRAIN_OP, step)
        return step

    def _update(self, grad: Tensor | IndexedSlices, variable: Variable) -> Update:
        with name_scope("update_" + variable.op.name), colocate_with(variable):
            if isinstance(grad, IndexedSlices):
                if variable.constraint is not None:
                    raise RuntimeError(f"Cannot use a constraint function on a sparse variable: '{variable.name}'")
                if is_resource(variable):
                    return self._resource_apply_sparse_duplicate_indices(grad.values, variable, grad.indices)
                return self._apply_sparse_duplicate_indices(grad, variable)
            done = (self._resource_apply_dense if is_resource(variable) else self._apply_dense)(grad, variable)
            if variable.constraint is not None:
                with control_dependencies([done]):
                    done = variable.assign(variable.constraint(variable))
            return done

    def get_slot(self, var: Variable, name: str) -> Any:
        """The slot of this name that accompanies `var`, or None."""
        return self._slots.get(name, {}).get(var.op)

    def get_slot_names(self) -> list[str]:
        return sorted(self._slots)

    def variables(self) -> list[Variable]:
        """All that this optimizer has added to the default graph, in the order of their names."""
        made = [*self._non_slot_variables(), *(slot for slots in self._slots.values() for slot in slots.values())]
        return sorted((variable for variable in made if variable.graph is get_default_graph()), key=lambda v: v.name)

    # For subclasses to override.

    def _create_slots(self, var_list: list[Variable]) -> None:
        """Called outside all loops, branches and control dependencies."""

    def _prepare(self) -> None:
        """Builds what the updates of one step share."""

    def _apply_dense(self, grad: Tensor, var: Variable) -> Update:
        raise NotImplementedError(f"{type(self).__name__} has no _apply_dense")

    def _resource_apply_dense(self, grad: Tensor, handle: Variable) -> Update:
        raise NotImplementedError(f"{type(self).__name__} has no _resource_apply_dense")

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Update:
        """No index occurs twice."""
        raise NotImplementedError(f"{type(self).__name__} has no _apply_sparse")

    def _resource_apply_sparse(self, grad: Tensor, handle: Variable, indices: Tensor) -> Update:
        raise NotImplementedError(f"{type(self).__name__} has no _resource_apply_sparse")

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Update:
        rows, indices = _sum_duplicates(grad.values, grad.indices)
        return self._apply_sparse(IndexedSlices(rows, indices, grad.dense_shape), var)

    def _resource_apply_sparse_duplicate_indices(self, grad: Tensor, handle: Variable, indices: Tensor) -> Update:
        rows, unique = _sum_duplicates(grad, indices)
        return self._resource_apply_sparse(rows, handle, unique)

    def _finish(self, update_ops: list[Update], name_scope: str) -> Update:
        """What ends a step. It must wait for all the updates."""
        return group(update_ops, name=name_scope)

    def _valid_dtypes(self) -> set[DType]:
        return {_dtypes.float16, _dtypes.bfloat16, _dtypes.float32, _dtypes.float64}

    # For subclasses to call. A slot is made once, and its variable is named "variable/op_name".

    def _zeros_slot(self, var: Variable, slot_name: str, op_name: str) -> Variable:
        return self._slot(var, slot_name, lambda: create_filled_slot(var, 0, op_name))

    def _get_or_make_slot(self, var: Variable, val: Tensor, slot_name: str, op_name: str) -> Variable:
        return self._slot(var, slot_name, lambda: create_slot(var, val, op_name))

    def _get_or_make_slot_with_initializer(
        self, var: Variable, initializer: Any, shape: ShapeLike, dtype: Any, slot_name: str, op_name: str
    ) -> Variable:
        return self._slot(var, slot_name, lambda: create_slot(var, initializer, op_name, shape, dtype))

    def _slot(self, var: Variable, slot_name: str, make: Callable[[], Variable]) -> Variable:
        slots = self._slot_dict(slot_name)
        if var.op not in slots:
            slots[var.op] = make()
        return slots[var.op]

    def _slot_dict(self, slot_name: str) -> dict[Operation, Variable]:
        return self._slots.setdefault(slot_name, {})

    def _create_non_slot_variable(self, initial_value: TensorLike, name: str, colocate_with: Variable) -> Variable:
        """A variable of the optimizer as a whole. It is made once in each graph."""
        graph, resource = colocate_with.graph, is_resource(colocate_with)
        if (name, graph) not in self._non_slot_dict:
            with graph.as_default(), graph.colocate_with(colocate_with):
                self._non_slot_dict[name, graph] = Variable(initial_value, False, name=name, use_resource=resource)
        return self._non_slot_dict[name, graph]

    def _get_non_slot_variable(self, name: str, graph: Graph | None = None) -> Any:
        return self._non_slot_dict.get((name, graph or get_default_graph()))

    def _non_slot_variables(self) -> Iterable[Variable]:
        return self._non_slot_dict.values()

    def _assert_valid_dtypes(self, tensors: Iterable[Any]) -> None:
        for tensor in tensors:
            if tensor.dtype not in self._valid_dtypes():
                valid = ", ".join(sorted(dtype.name for dtype in self._valid_dtypes()))
                raise ValueError(f"Invalid type {tensor.dtype.name} for {tensor.name}, expected one of: {valid}")

    def _call_if_callable(self, param: Any) -> Any:
        return param() if callable(param) else param
