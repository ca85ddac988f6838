"""A loaded model within one of the user's graphs."""

from collections.abc import Mapping, Sequence
from typing import Any

from headrace._basics import group
from headrace._build import constant, node, op
from headrace._files.saved_gradients import register_gradients
from headrace._files.stored import needs_of
from headrace._graph import Graph
from headrace._model.blueprint import Blueprint, Weight
from headrace._scopes import GraphKeys, init_scope
from headrace._session import Session
from headrace._tensor import Operation, Tensor
from headrace._variables.variable import Variable


class Instance:
    """The variables, tables and assets that all the model's calls in that graph share."""

    def __init__(self, blueprint: Blueprint, graph: Graph) -> None:
        self._blueprint, self._graph = blueprint, graph
        with graph.as_default(), init_scope(), graph.name_scope(None):
            self.variables = [self._declare(weight) for weight in blueprint.weights]
            self._shared = {f"{w.name}:0": v._as_ref() for w, v in zip(blueprint.weights, self.variables, strict=True)}
            with graph.name_scope("model_state") as self._prefix:
                self._init_op = self._import_state()
        register_gradients(graph, blueprint.graph_def, blueprint.constants)

    def _declare(self, weight: Weight) -> Variable:
        def saved_value() -> Tensor:
            key, slice_spec, given = weight.source
            if not key:
                return constant(given, weight.dtype)
            value = op("RestoreV2", self._blueprint.checkpoint, [key], [slice_spec], dtypes=[weight.dtype])
            value.set_shape(weight.shape)
            return value

        return Variable(
            saved_value,
            weight.trainable,
            name=weight.name,
            validate_shape=weight.shape.is_fully_defined(),
            use_resource=weight.is_resource,
            shape=weight.shape,
        )

    def _import_state(self) -> Operation | None:
        blueprint, graph = self._blueprint, self._graph
        names = [*blueprint.state, *blueprint.assets]
        if not names and not blueprint.init_ops:
            return None
        made: list[Any] = blueprint.excerpts.copy(names + blueprint.init_ops, self._shared, self._prefix, self._prefix)
        self._shared |= dict(zip(names, made, strict=False))
        # As constants, so that an export does not depend on the old checkpoint.
        fillings = [node(each.op_type, self._shared[each.table], *each.values) for each in blueprint.fillings]
        init_op = group(fillings + made[len(names) :], name="init")
        graph.add_to_collection(GraphKeys.TABLE_INITIALIZERS, init_op)
        needs_of(graph).init_ops.append(init_op)
        needs_of(graph).assets.extend(self._shared[name] for name in blueprint.assets)
        return init_op

    def start(self, session: Session, weights: Sequence[Any]) -> None:
        """Gives a session the tables, and these weights, or without them the saved ones."""
        initializers = [variable.initializer for variable in self.variables]
        session.run(initializers, {each.inputs[1]: value for each, value in zip(initializers, weights, strict=False)})
        if self._init_op is not None:
            session.run(self._init_op)

    def missing(self, outputs: list[str], inputs: Mapping[str, Tensor]) -> set[str]:
        """The placeholders that the outputs would still need."""
        nodes = self._blueprint.excerpts.needed(outputs, {*self._shared, *inputs})
        return {f"{each.name}:0" for each in nodes if each.op in ("Placeholder", "PlaceholderV2")}

    def apply(self, outputs: list[str], inputs: Mapping[str, Tensor], scope: str) -> list[Tensor | Operation]:
        return self._blueprint.excerpts.copy(outputs, {**self._shared, **inputs}, scope, self._prefix)
