"""The variables that `get_variable` has made in a graph, by their whole names."""

import enum
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from headrace import _dtypes, _values
from headrace._dtypes import DType, as_dtype
from headrace._graph import get_default_graph
from headrace._scopes import GraphKeys, add_to_collection, colocate_with, init_scope, name_scope
from headrace._shapes import ShapeLike, TensorShape
from headrace._tensor import Symbolic
from headrace._variables import initializers
from headrace._variables.variable import Variable, VariableAggregation, VariableSynchronization


class _ReuseMode(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _ReuseMode.AUTO_REUSE


def accepts(function: Callable[..., Any], keyword: str) -> bool:
    """Whether it names this parameter, or takes any keyword."""
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(p.kind == p.VAR_KEYWORD for p in parameters.values())


def check_initial_type(initializer: Any, dtype: Any) -> None:
    if dtype is None or initializer is None or callable(initializer):
        return
    found = getattr(initializer, "dtype", None)
    if found is None and not (
        isinstance(initializer, list | tuple) and any(isinstance(x, Symbolic) for x in initializer)
    ):
        found = _values.to_array(initializer).dtype
    if found is not None and as_dtype(found) != as_dtype(dtype):
        raise ValueError(f"Initializer type '{as_dtype(found)}' and explicit dtype '{as_dtype(dtype)}' don't match.")


def get(custom_getter: Callable[..., Any] | None, **arguments: Any) -> Variable:
    """Takes the arguments of `_find_or_make`, which a custom getter is given as `getter`."""
    if custom_getter is None:
        return _find_or_make(**arguments)
    if not callable(custom_getter):
        raise ValueError(f"custom_getter must be a function, not {custom_getter!r}")
    if not accepts(custom_getter, "constraint"):
        del arguments["constraint"]
    variable: Variable = custom_getter(_find_or_make, **arguments)
    return variable


def _find_or_make(
    name: str,
    shape: ShapeLike = None,
    dtype: Any = _dtypes.float32,
    initializer: Any = None,
    regularizer: Any = None,
    reuse: Any = None,
    trainable: bool | None = None,
    collections: Iterable[str] | None = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    constraint: Any = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Variable:
    if partitioner is not None:
        raise NotImplementedError(f"Variable {name}: Headrace does not partition variables. Leave out the partitioner.")
    is_value = initializer is not None and not callable(initializer)
    if is_value and shape is not None:
        raise ValueError("If initializer is a constant, do not specify shape.")
    dtype, shape = as_dtype(dtype), TensorShape(shape)
    known: dict[str, Variable] = get_default_graph()._attachments.setdefault("variables", {})
    if name in known:
        return _shared(known[name], name, shape, dtype, reuse)
    if reuse and reuse is not AUTO_REUSE:
        raise ValueError(
            f"Variable {name} does not exist, or was not created with tf.get_variable(). "
            "Did you mean to set reuse=tf.AUTO_REUSE in VarScope?"
        )
    variable = known[name] = Variable(
        initializer if is_value else _initial_function(name, initializer, shape, dtype),
        trainable,
        collections,
        validate_shape,
        caching_device,
        name,
        dtype=dtype if shape.is_fully_defined() else None,
        expected_shape=shape,
        constraint=constraint,
        use_resource=use_resource,
        synchronization=synchronization,
        aggregation=aggregation,
    )
    if regularizer:
        with init_scope(), colocate_with(variable), name_scope(name + "/Regularizer/"):
            if (loss := regularizer(variable)) is not None:
                add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return variable


def _shared(found: Variable, name: str, shape: TensorShape, dtype: DType, reuse: Any) -> Variable:
    if reuse is False:
        raise ValueError(
            f"Variable {name} already exists, disallowed. "
            "Did you mean to set reuse=True or reuse=tf.AUTO_REUSE in VarScope?"
        )
    if not shape.is_compatible_with(found.shape):
        raise ValueError(f"Trying to share variable {name}, but specified shape {shape} and found shape {found.shape}.")
    if dtype != found.dtype:
        raise ValueError(
            f"Trying to share variable {name}, but specified dtype {dtype.name} and found dtype {found.dtype.name}."
        )
    return found


def _initial_function(name: str, initializer: Any, shape: TensorShape, dtype: DType) -> Any:
    if initializer is None:
        if dtype.is_complex:
            raise ValueError(f"An initializer for variable {name} of {dtype} is required")
        initializer = initializers.GlorotUniform if dtype.is_floating else initializers.Zeros
    if inspect.isclass(initializer):
        initializer = initializer()
    parameters = inspect.signature(initializer).parameters
    if shape.is_fully_defined():
        extra = {"partition_info": None} if "partition_info" in parameters else {}
        return functools.partial(initializer, shape.as_list(), dtype=dtype, **extra)
    if any(p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) for p in parameters.values()):
        raise ValueError(f"Shape of a new variable ({name}) must be fully defined, but instead was {shape}.")
    return initializer
