"""The variables that `get_variable` has made in a graph, by their whole names."""

import enum
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from headrace import _dtypes, _values
from headrace._build import convert_to_tensor, op
from headrace._dtypes import DType, as_dtype
from headrace._graph import get_default_graph
from headrace._scopes import GraphKeys, add_to_collection, colocate_with, init_scope, name_scope
from headrace._shapes import ShapeLike, TensorShape
from headrace._tensor import Symbolic, Tensor
from headrace._variables import initializers
from headrace._variables.partitioned import PartitionedVariable, count_parts, cut
from headrace._variables.slices import PartitionInfo, set_slice
from headrace._variables.variable import Variable, VariableAggregation, VariableSynchronization

_Found = TypeVar("_Found", Variable, PartitionedVariable)


class _ReuseMode(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _ReuseMode.AUTO_REUSE


def stored_variables() -> dict[str, Any]:
    """Those of the default graph."""
    known: dict[str, Any] = get_default_graph()._attachments.setdefault("variables", {})
    return known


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


def get(custom_getter: Callable[..., Any] | None, **arguments: Any) -> Any:
    """Takes the arguments of `_find_or_make`, which a custom getter is given as `getter`."""
    if custom_getter is None:
        return _find_or_make(**arguments)
    if not callable(custom_getter):
        raise ValueError(f"custom_getter must be a function, not {custom_getter!r}")
    if not accepts(custom_getter, "constraint"):
        del arguments["constraint"]
    return custom_getter(_find_or_make, **arguments)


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
) -> Any:
    is_value = initializer is not None and not callable(initializer)
    if is_value and shape is not None and partitioner is None:
        raise ValueError("If initializer is a constant, do not specify shape.")
    dtype, shape = as_dtype(dtype), TensorShape(shape)
    known = stored_variables()
    if name in known:
        found = _shared(known[name], name, shape, dtype, reuse)
        if partitioner is not None and found.shape.rank != 0:
            _check_parts(found, name, count_parts(name, partitioner, found.shape, dtype))
        return found
    if reuse and reuse is not AUTO_REUSE:
        raise ValueError(
            f"Variable {name} does not exist, or was not created with tf.get_variable(). "
            "Did you mean to set reuse=tf.AUTO_REUSE in VarScope?"
        )

    def make(name: str, initial: Any, shape: TensorShape, dtype: DType) -> Variable:
        variable = Variable(
            initial,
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

    if partitioner is not None and is_value:
        with init_scope(), name_scope(name + "/Initializer/"):
            initializer = convert_to_tensor(initializer, name="initial_value")
        dtype, shape = initializer.dtype, shape.merge_with(initializer.shape)
    if partitioner is None or shape.rank == 0:
        initial = initializer if is_value else _initial_function(name, initializer, shape, dtype)
        known[name] = make(name, initial, shape, dtype)
    else:
        known[name] = _partitioned(name, initializer, shape, dtype, partitioner, make)
    return known[name]


def _partitioned(
    name: str, initializer: Any, shape: TensorShape, dtype: DType, partitioner: Any, make: Callable[..., Variable]
) -> PartitionedVariable:
    counts, parts = count_parts(name, partitioner, shape, dtype), []
    for place, part in enumerate(cut(shape, counts)):
        sizes, info = list(part.var_shape), PartitionInfo(list(part.full_shape), list(part.var_offset))
        if isinstance(initializer, Tensor):
            initial: Any = functools.partial(op, "Slice", initializer, info.var_offset, sizes)
        else:
            initial = _initial_function(name, initializer, TensorShape(sizes), dtype, info)
        parts.append(make(f"{name}/part_{place}", initial, TensorShape(sizes), dtype))
        if not parts[-1].shape.is_compatible_with(sizes):
            raise ValueError(f"The initializer of {name} was asked for a part of shape {sizes}: {parts[-1]!r}")
        set_slice(parts[-1], part, name)
    return PartitionedVariable(name, shape, parts, counts)


def _check_parts(found: Variable | PartitionedVariable, name: str, counts: list[int]) -> None:
    if not isinstance(found, PartitionedVariable):
        raise ValueError(f"A partitioner was provided, but an unpartitioned version of the variable was found: {name}")
    if counts != found._counts:
        raise ValueError(
            f"Trying to share variable {name}, but specified partitions {counts} and found partitions {found._counts}."
        )


def _shared(found: _Found, name: str, shape: TensorShape, dtype: DType, reuse: Any) -> _Found:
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


def _initial_function(
    name: str, initializer: Any, shape: TensorShape, dtype: DType, part: PartitionInfo | None = None
) -> Any:
    if initializer is None:
        if dtype.is_complex:
            raise ValueError(f"An initializer for variable {name} of {dtype} is required")
        initializer = initializers.GlorotUniform if dtype.is_floating else initializers.Zeros
    if inspect.isclass(initializer):
        initializer = initializer()
    parameters = inspect.signature(initializer).parameters
    if shape.is_fully_defined():
        extra = (
            {"partition_info": part}
            if "partition_info" in parameters or (part and accepts(initializer, "partition_info"))
            else {}
        )
        return functools.partial(initializer, shape.as_list(), dtype=dtype, **extra)
    if any(p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) for p in parameters.values()):
        raise ValueError(f"Shape of a new variable ({name}) must be fully defined, but instead was {shape}.")
    return initializer
