"""The base class of layers, which owns a variable scope and the variables in it."""

from __future__ import annotations

import collections
import copy
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from headrace import _dtypes, _nest
from headrace._build import convert_to_tensor, op
from headrace._dtypes import as_dtype
from headrace._graph import get_default_graph
from headrace._layers import by_name
from headrace._layers.input_spec import InputSpec
from headrace._scopes import (
    GraphKeys,
    add_to_collection,
    get_collection_ref,
    graph_of,
    init_scope,
    name_scope,
    on_task_of,
)
from headrace._shapes import ShapeLike, TensorShape
from headrace._spelling import snake_case
from headrace._tensor import Operation, Symbolic, Tensor
from headrace._variables.partitioned import parts_of
from headrace._variables.scope import VariableScope, get_variable, variable_scope
from headrace._variables.variable import Variable, VariableAggregation, VariableSynchronization


class Layer:
    """A function with variables. Subclasses make those in `build`, and compute in `call`.

    The first call fixes the variable scope, and later calls share its variables from wherever they are made.
    """

    def __init__(
        self,
        trainable: bool = True,
        name: str | VariableScope | None = None,
        dtype: Any = None,
        *,
        activity_regularizer: Any = None,
        input_shape: ShapeLike = None,  # noqa: ARG002 - the first call tells it
        _scope: str | VariableScope | None = None,
        _reuse: Any = None,
    ) -> None:
        self.trainable, self.built = trainable, False
        self.activity_regularizer = by_name.regularizer(activity_regularizer)
        self.input_spec: InputSpec | list[InputSpec] | None = None
        self._dtype = None if dtype is None else as_dtype(dtype).name
        self._reuse = _reuse
        self._tracked_weights: list[Variable] = []
        self._losses: list[Tensor] = []
        self._updates: list[Operation] = []
        kind = snake_case(type(self).__name__)
        kind = "private" + kind if kind.startswith("_") else kind
        self._name = name if name and isinstance(name, str) else _numbered(kind)
        self._base_name = name.name if isinstance(name, VariableScope) else name or kind
        self._scope: VariableScope | None = None
        if _scope:
            self._fix_scope(_scope)

    def build(self, input_shape: Any) -> None:  # noqa: ARG002
        """Makes the variables. The first call comes here, with the shapes of its inputs."""
        self.built = True

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:  # noqa: ARG002
        return inputs

    def __call__(self, inputs: Any, *args: Any, scope: str | VariableScope | None = None, **kwargs: Any) -> Any:
        with graph_of(_nest.leaves_of(inputs)).as_default():
            own, reuse = self._fix_scope(scope), self.built or self._reuse
            with (
                variable_scope(own, reuse=reuse, auxiliary_name_scope=False) as scope,
                name_scope(own.original_name_scope),
            ):
                inputs = _as_tensors(inputs)
                self._check_inputs(inputs)
                if not self.built:
                    tensors = [leaf for leaf in _nest.leaves_of(inputs) if hasattr(leaf, "dtype")]
                    self._dtype = self._dtype or next((as_dtype(tensor.dtype).name for tensor in tensors), None)
                    self.build(_nest.map_structure(lambda leaf: getattr(leaf, "shape", None), inputs))
                    self.built = True
                if "scope" in inspect.signature(self.call).parameters:
                    kwargs["scope"] = scope
                outputs = self.call(inputs, *args, **kwargs)
                if self.activity_regularizer is not None:
                    self._regularize_activity(outputs)
                return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return self(inputs, *args, **kwargs)

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        raise NotImplementedError(f"{type(self).__name__} does not define compute_output_shape")

    def add_weight(
        self,
        name: str,
        shape: ShapeLike,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        partitioner: Any = None,
    ) -> Any:
        """`get_variable` in the layer's scope. The regularizer applies only if the variable is new."""
        own, variables = self._fix_scope(None), get_collection_ref(GraphKeys.GLOBAL_VARIABLES)
        count = len(variables)
        if trainable is None:
            trainable = synchronization != VariableSynchronization.ON_READ
        with variable_scope(own, reuse=self.built or self._reuse, auxiliary_name_scope=False):
            variable = get_variable(
                name,
                () if shape is None else shape,
                dtype or self._dtype or _dtypes.float32,
                by_name.initializer(initializer),
                trainable=trainable and self.trainable,
                partitioner=partitioner,
                use_resource=use_resource,
                constraint=constraint,
                synchronization=synchronization,
                aggregation=aggregation,
            )
        for part in parts_of(variable):
            if regularizer and variables[count:]:
                with init_scope(), name_scope(own.original_name_scope), name_scope(f"{name}/Regularizer"):
                    self.add_loss(_penalty(regularizer, part))
        self._track_weight(variable)
        return variable

    add_variable = add_weight

    def add_loss(self, losses: Any, inputs: Any = None) -> None:  # noqa: ARG002
        """Adds tensors to `losses` and to the collection REGULARIZATION_LOSSES."""
        for loss in _resolved(losses):
            self._losses.append(convert_to_tensor(loss))
            add_to_collection(GraphKeys.REGULARIZATION_LOSSES, self._losses[-1])

    def add_update(self, updates: Any, inputs: Any = None) -> None:  # noqa: ARG002
        """Adds operations to `updates` and to the collection UPDATE_OPS, unless the layer is not trainable."""
        for update in _resolved(updates) if self.trainable else ():
            self._updates.append(update if isinstance(update, Operation) else convert_to_tensor(update).op)
            add_to_collection(GraphKeys.UPDATE_OPS, self._updates[-1])

    @property
    def name(self) -> str:
        return self._name

    @property
    def dtype(self) -> str | None:
        """The name of the type of its variables. If none was given, that of its first input."""
        return self._dtype

    @property
    def scope_name(self) -> str:
        if self._scope is None:
            raise ValueError(f"The layer '{self._name}' has no scope until it is first called")
        return self._scope.name

    @property
    def trainable_weights(self) -> list[Variable]:
        return [weight for weight in self._all_weights() if self.trainable and getattr(weight, "trainable", False)]

    @property
    def non_trainable_weights(self) -> list[Variable]:
        trainable = self.trainable_weights
        return [weight for weight in self._all_weights() if weight not in trainable]

    weights = variables = property(lambda self: self.trainable_weights + self.non_trainable_weights)
    trainable_variables = property(lambda self: self.trainable_weights)
    non_trainable_variables = property(lambda self: self.non_trainable_weights)
    losses = property(lambda self: list(self._losses))
    updates = property(lambda self: list(self._updates))

    def get_weights(self) -> list[Any]:
        """The values of `weights` in the default session."""
        return [weight.eval() for weight in self.weights]

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Sets `weights` in the default session: all of them or, if a shape is wrong, none."""
        wanted, given = [tuple(weight.shape.as_list()) for weight in self.weights], list(map(np.shape, weights))
        if wanted != given:
            raise ValueError(f"The layer '{self._name}' has weights of shapes {wanted}, but was given {given}")
        for variable, value in zip(self.weights, weights, strict=True):
            variable.load(value)

    def count_params(self) -> int:
        return sum(weight.shape.num_elements() for weight in self.weights)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Parts of the graph are shared, not copied. A copy made before the first call gets variables of its own."""
        memo[id(self)] = duplicate = copy.copy(self)
        shared = Symbolic | Operation | VariableScope
        memo.update({id(leaf): leaf for leaf in _nest.flatten(vars(self), []) if isinstance(leaf, shared)})
        vars(duplicate).update(copy.deepcopy(vars(self), memo))
        return duplicate

    def _all_weights(self) -> list[Variable]:
        return self._tracked_weights

    def _track_weight(self, variable: Any) -> None:
        self._tracked_weights += [part for part in parts_of(variable) if part not in self._tracked_weights]

    def _fix_scope(self, scope: str | VariableScope | None) -> VariableScope:
        if self._scope is None:
            # To find what it reuses, a layer takes its name as it is rather than a fresh one.
            wanted = self._base_name if scope is None and self._reuse else scope
            with variable_scope(wanted, self._base_name) as self._scope:
                pass
        return self._scope

    def _check_inputs(self, inputs: Any) -> None:
        specs = [] if self.input_spec is None else _nest.leaves_of(self.input_spec)
        for spec, tensor in zip(specs, _nest.leaves_of(inputs), strict=False):
            if spec is not None and (fault := spec._fault_in(tensor)):
                raise ValueError(f"'{tensor.name}' is incompatible with the layer {self._name}: {fault}")

    def _regularize_activity(self, outputs: Any) -> None:
        with name_scope("ActivityRegularizer"):
            for output in _nest.leaves_of(outputs):
                if (loss := self.activity_regularizer(output)) is not None:
                    self.add_loss(loss / op("Cast", op("Shape", output)[0], DstT=loss.dtype))


def _numbered(kind: str) -> str:
    counts = get_default_graph()._attachments.setdefault("layer_names", collections.Counter())
    counts[kind] += 1
    return f"{kind}_{counts[kind]}"


def _as_tensors(inputs: Any) -> Any:
    """Lists of plain numbers are one tensor. Otherwise each array is one."""
    if not isinstance(inputs, Symbolic) and all(isinstance(x, int | float) for x in _nest.leaves_of(inputs) or [None]):
        return convert_to_tensor(inputs)
    return _nest.map_structure(lambda leaf: convert_to_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf, inputs)


def _penalty(regularizer: Any, weight: Variable) -> Any:
    with on_task_of(weight.device):
        return by_name.regularizer(regularizer)(weight)


def _resolved(items: Any) -> Iterable[Any]:
    """The leaves that are not None, where a function stands for its result."""
    values = (item() if callable(item) else item for item in _nest.leaves_of(items))
    return [value for value in values if value is not None]


def function_form(layer: type[Layer], name: str, shares: bool = True) -> Callable[..., Tensor]:
    """A function of `inputs`, the arguments of the class and, if it has variables to share, `reuse`."""
    keyword = inspect.Parameter.POSITIONAL_OR_KEYWORD
    own = [parameter for parameter in inspect.signature(layer).parameters.values() if parameter.kind == keyword]
    reuse = [inspect.Parameter("reuse", keyword, default=None)] if shares else []
    signature = inspect.Signature([inspect.Parameter("inputs", keyword), *own, *reuse])

    def function(*args: Any, **kwargs: Any) -> Tensor:
        arguments = signature.bind(*args, **kwargs).arguments
        inputs = arguments.pop("inputs")
        if shares:
            arguments |= {"_scope": arguments.get("name"), "_reuse": arguments.pop("reuse", None)}
        with graph_of([inputs]).as_default():
            output: Tensor = layer(**arguments)(inputs)
        return output

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Makes a {layer.__name__} and applies it to `inputs`."
    function.__signature__ = signature  # type: ignore[attr-defined]
    return function
