"""Adding nodes to graphs. All that is known about an op comes from the engine's registry."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from headrace import _attrs, _dtypes, _engine, _values, errors
from headrace._dtypes import DType, as_dtype
from headrace._graph import Graph, get_default_graph
from headrace._scopes import graph_of, name_scope
from headrace._shapes import ShapeLike, TensorShape, from_sizes
from headrace._tensor import IndexedSlices, Operation, Symbolic, Tensor, TensorLike

__all__ = ["constant", "convert_to_tensor", "get_static_value", "is_tensor", "register_tensor_conversion_function"]


class Arg(NamedTuple):
    name: str
    dtype: int  # 0 unless it is fixed
    type_attr: str
    count_attr: str
    type_list: bool
    is_ref: bool

    @property
    def is_list(self) -> bool:
        return self.type_list or bool(self.count_attr)


class AttrDef(NamedTuple):
    name: str
    kind: str
    has_default: bool
    default_type: int
    allowed_types: list[int]


class OpDef(NamedTuple):
    inputs: list[Arg]
    outputs: list[Arg]
    attrs: dict[str, AttrDef]


@functools.cache
def op_def(op_type: str) -> OpDef:
    described = _engine.describe_op(op_type)
    if described is None:
        raise NotImplementedError(f"Headrace does not have the op {op_type}")
    inputs, outputs, attrs = described
    return OpDef([Arg(*arg) for arg in inputs], [Arg(*arg) for arg in outputs], {a[0]: AttrDef(*a) for a in attrs})


def op(op_type: str, /, *inputs: TensorLike, name: str | None = None, **attrs: Any) -> Tensor:
    """Adds a node as `node` does, and returns its first output."""
    return node(op_type, *inputs, name=name, **attrs)._output(0)


def node(op_type: str, /, *inputs: TensorLike, name: str | None = None, **attrs: Any) -> Operation:
    """Adds a node to the graph of its inputs, under that graph's scopes.

    There is one input for each of the op's arguments, which is a list for a list argument. What is not a tensor is
    converted to the type that the op wants. An attr that is None is left out, but for a shape, where it means any.
    A name that ends in "/", as name_scope gives it, is taken as it is. A wrong type raises TypeError, and any other
    mistake ValueError.
    """
    definition = op_def(op_type)
    graph = graph_of(inputs)
    given = {key: value for key, value in attrs.items() if value is not None or _kind(definition, key) == "shape"}
    with graph.as_default(), graph.name_scope(name or op_type) as prefix:
        label = f"{op_type} '{prefix[:-1]}'"
        tensors = _convert_inputs(definition, inputs, given, label)
        native = {}
        for key, value in given.items():
            try:
                native[key] = _attrs.to_native(_kind(definition, key), value)
            except TypeError as error:
                raise TypeError(f"{label}: attr '{key}': {error}") from None
        return graph._add(op_type, tensors, native, prefix[:-1])


@contextlib.contextmanager
def building(graph: Graph) -> Iterator[None]:
    """For a call that has the engine add nodes to the graph."""
    graph._check_not_finalized()
    try:
        with graph._building():
            yield
    except errors.InvalidArgumentError as error:
        raise ValueError(error.message) from None


def _kind(definition: OpDef, attr: str) -> str:
    if attr.startswith("_"):
        return "string"
    if attr not in definition.attrs:
        raise TypeError(f"the op has no such attr as '{attr}'")
    return definition.attrs[attr].kind


def _convert_inputs(definition: OpDef, inputs: Sequence[Any], attrs: dict[str, Any], label: str) -> list[Tensor]:
    items: list[tuple[Arg, str, Any]] = []
    for arg, value in zip(definition.inputs, inputs, strict=True):
        if not arg.is_list:
            items.append((arg, arg.name, value))
        elif isinstance(value, Symbolic):
            raise TypeError(f"{label}: input '{arg.name}' must be a list of tensors, not {value!r}")
        else:
            items += [(arg, f"{arg.name}_{place}", item) for place, item in enumerate(value)]

    # Tensors settle the types, and other values follow them.
    types = {arg.type_attr: as_dtype(attrs[arg.type_attr]) for arg, _, _ in items if _has_type(arg, attrs)}
    for arg, _, value in items:
        if arg.type_attr and not arg.type_list and (dtype := _find_dtype(value)) is not None:
            types.setdefault(arg.type_attr, dtype)

    tensors = []
    for arg, name, value in items:
        wanted = DType(arg.dtype) if arg.dtype else types.get(arg.type_attr)
        if isinstance(value, Symbolic):
            tensor = value._as_ref() if arg.is_ref or wanted == _dtypes.resource else value._as_tensor()
        else:
            hint = _preferred(definition.attrs[arg.type_attr], value) if wanted is None else None
            tensor = convert_to_tensor(value, wanted if _find_dtype(value) is None else None, name, hint)
        if wanted is not None and tensor.dtype != wanted and tensor.dtype.as_datatype_enum:
            raise TypeError(
                f"{label}: input '{arg.name}' must be {wanted.name}, but '{tensor.name}' is {tensor.dtype.name}"
            )
        if arg.type_attr and not arg.type_list:
            types[arg.type_attr] = tensor.dtype
            allowed = definition.attrs[arg.type_attr].allowed_types
            if tensor.dtype.as_datatype_enum not in [0, *allowed]:
                names = ", ".join(DType(number).name for number in allowed)
                raise TypeError(f"{label}: input '{arg.name}' is {tensor.dtype.name}, but must be one of {names}")
        tensors.append(tensor)
    _give_lengths(definition, items, tensors, attrs)
    return tensors


def _give_lengths(
    definition: OpDef, items: list[tuple[Arg, str, Any]], tensors: list[Tensor], attrs: dict[str, Any]
) -> None:
    """The engine gets one flat list of inputs, which it can split among several lists only by their attrs."""
    lists = [arg for arg in definition.inputs if arg.is_list]
    for arg in lists if len(lists) > 1 else []:
        dtypes = [tensor.dtype for (owner, _, _), tensor in zip(items, tensors, strict=True) if owner is arg]
        attrs.setdefault(arg.count_attr or arg.type_attr, dtypes if arg.type_list else len(dtypes))


def _has_type(arg: Arg, attrs: dict[str, Any]) -> bool:
    return arg.type_attr in attrs and not arg.type_list


def _preferred(attr: AttrDef, value: Any) -> DType | None:
    """The type for a value that no tensor settles, if the op does not take the value's own."""
    if _find_dtype(value) is not None or isinstance(value, tuple(_conversions)):
        return None
    if as_dtype(_values.to_array(value).dtype).as_datatype_enum in attr.allowed_types:
        return None
    return DType(attr.default_type or attr.allowed_types[0])


def _find_dtype(value: Any) -> DType | None:
    """The type of the first tensor in `value`, which may be nested in lists."""
    if isinstance(value, Symbolic | IndexedSlices):
        return value.dtype
    if isinstance(value, list | tuple):
        for item in value:
            if not isinstance(item, int | float) and (dtype := _find_dtype(item)) is not None:
                return dtype
    return None


_conversions: dict[type, Callable[..., Any]] = {}


def register_tensor_conversion_function(
    base_type: type,
    conversion_func: Callable[..., Any],
    priority: int = 100,  # noqa: ARG001 - the first type that matches is used
) -> None:
    """Has convert_to_tensor call `conversion_func(value, dtype=, name=, as_ref=)` on the instances of a type."""
    _conversions[base_type] = conversion_func


def convert_to_tensor(
    value: TensorLike, dtype: Any = None, name: str | None = None, preferred_dtype: Any = None, dtype_hint: Any = None
) -> Tensor:
    """`dtype` is a demand. The preferred type is used only for what is not a tensor yet, and only if that suits it."""
    wanted = None if dtype is None else as_dtype(dtype)
    hint = dtype_hint if preferred_dtype is None else preferred_dtype
    convert = next((function for kind, function in _conversions.items() if isinstance(value, kind)), None)
    if isinstance(value, Symbolic):
        tensor = value._as_tensor()
    elif convert is not None:
        tensor = convert(value, dtype=wanted, name=name, as_ref=False)
    elif isinstance(value, IndexedSlices):
        if value.dense_shape is None:
            raise ValueError(f"Cannot convert {value!r} to a Tensor without its dense_shape")
        tensor = op("UnsortedSegmentSum", value.values, value.indices, value.dense_shape[0], name=name)
    elif (found := _find_dtype(value)) is not None:
        with name_scope(name, "packed", value) as scope:
            parts = [convert_to_tensor(item, wanted or found, str(place)) for place, item in enumerate(value)]
            tensor = op("Pack", parts, name=scope)
    else:
        try:
            tensor = constant(value, hint if wanted is None else wanted, name=name)
        except TypeError:
            if wanted is not None or hint is None:
                raise
            tensor = constant(value, name=name)
    if wanted is not None and tensor.dtype != wanted:
        raise ValueError(f"Tensor conversion requested dtype {wanted.name} for {tensor!r}")
    return tensor


def constant(
    value: Any, dtype: Any = None, shape: ShapeLike = None, name: str | None = "Const", verify_shape: bool = False
) -> Tensor:
    if _find_dtype(value) is not None:
        raise TypeError(f"A constant is made of numbers, not of tensors such as {value!r}. Use tf.convert_to_tensor.")
    array = _values.to_array(value, None if dtype is None else as_dtype(dtype))
    if shape is not None:
        array = _values.with_shape(array, shape, verify_shape)
    return _add_constant(get_default_graph(), array, name or "Const")


def _add_constant(graph: Graph, array: _values.Array, name: str) -> Tensor:
    attrs = {"dtype": _attrs.to_native("type", array.dtype), "value": ("tensor", array)}
    return graph._add("Const", [], attrs, name[:-1] if name.endswith("/") else graph.unique_name(name))._output(0)


def is_tensor(x: object) -> bool:
    return isinstance(x, Symbolic | IndexedSlices)


def get_static_value(tensor: TensorLike, partial: bool = False) -> Any:  # noqa: ARG001 - all of it or nothing
    """The value of a constant, or of something small that follows from constants and shapes; otherwise None.

    What is not a tensor is returned as it is.
    """
    if not isinstance(tensor, Symbolic):
        return tensor
    known = tensor._as_tensor()
    value = known.op._node.value(known.value_index)
    if value is None and known.op.type == "Const":  # a large one, stored in brief
        return _values.make_ndarray(known.op.get_attr("value"))
    return value


def static_shape(sizes: Tensor) -> TensorShape:
    """The shape that a vector of integers spells, as far as it is known."""
    return from_sizes(sizes.op._node.sizes(sizes.value_index))
