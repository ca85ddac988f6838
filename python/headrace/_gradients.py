"""Gradients. The engine builds them; this passes it those that were written in Python."""

from __future__ import annotations

import contextlib
import functools
import inspect
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from headrace import _basics, _dtypes, _engine, _nest, errors
from headrace._build import convert_to_tensor, node, op
from headrace._control_flow import while_loop
from headrace._graph import Graph, get_default_graph
from headrace._scopes import GraphKeys, name_scope
from headrace._tensor import IndexedSlices, Operation, Symbolic, Tensor, TensorLike
from headrace._tensor_array import TensorArray

__all__ = [
    "AggregationMethod", "NoGradient", "NotDifferentiable", "RegisterGradient", "UnconnectedGradients",
    "custom_gradient", "gradients", "hessians",
]  # fmt: skip

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Parts = list[tuple[_engine.Node, int]]

_registered: dict[str, Callable[..., Any] | None] = {}


class AggregationMethod:
    """Accepted and ignored: gradients are always summed in one fused pass."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


class UnconnectedGradients:
    NONE = "none"
    ZERO = "zero"


class RegisterGradient:
    """Decorates `f(op, *gradients_of_outputs)`, as the gradient of an op type or a name in `gradient_override_map`."""

    def __init__(self, op_type: str) -> None:
        self._op_type = op_type

    def __call__(self, f: _Function) -> _Function:
        if self._op_type in _registered:
            raise KeyError(f"There is already a gradient named '{self._op_type}'")
        _registered[self._op_type] = f
        return f


def NoGradient(op_type: str) -> None:
    """Has the outputs of an op type count as constants."""
    _registered[op_type] = None


NotDifferentiable = NoGradient


def custom_gradients_of(graph: Graph) -> dict[str, Callable[..., Any] | None]:
    """The gradient functions that only this graph's nodes name."""
    functions: dict[str, Callable[..., Any] | None] = graph._attachments.setdefault("custom_gradients", {})
    return functions


def to_parts(grad: Any) -> _Parts:
    """A gradient as the engine takes it."""
    if isinstance(grad, IndexedSlices):
        if grad.dense_shape is None:
            raise ValueError(f"{grad!r} needs a dense_shape to serve as a gradient")
        return [convert_to_tensor(part)._handle for part in (grad.values, grad.indices, grad.dense_shape)]
    return [] if grad is None else [convert_to_tensor(grad)._handle]


def from_parts(graph: Graph, parts: _Parts) -> Tensor | IndexedSlices | None:
    tensors = [graph._tensor(part) for part in parts]
    return None if not tensors else tensors[0] if len(tensors) == 1 else IndexedSlices(*tensors)


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _source(x: TensorLike) -> Tensor:
    return x._as_ref() if isinstance(x, Symbolic) else convert_to_tensor(x)


def _written_in_python(
    graph: Graph, colocate: bool, handle: _engine.Node, name: str
) -> Callable[[list[_Parts]], list[_Parts]] | None:
    functions = _registered if name in _registered else custom_gradients_of(graph)
    if name not in functions:
        return None

    def differentiate(arrived: list[_Parts]) -> list[_Parts]:
        operation, function = graph._operation(handle), functions[name]
        if function is None:
            return []
        beside = graph.colocate_with(operation) if colocate else contextlib.nullcontext()
        with graph.name_scope(operation.name + "_grad"), beside:
            dys = [from_parts(graph, parts) for parts in arrived]
            for place, output in enumerate(operation.outputs):
                if dys[place] is None and (output.dtype.is_floating or output.dtype.is_complex):
                    dys[place] = op("ZerosLike", output)
            grads = _as_list(function(operation, *dys))
            if len(grads) != len(operation.inputs):
                raise ValueError(f"'{operation.name}' has {len(operation.inputs)} inputs, but {len(grads)} gradients")
            return [to_parts(grad) for grad in grads]

    return differentiate


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str | None = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,  # noqa: ARG001
    stop_gradients: Any = None,
    unconnected_gradients: str = UnconnectedGradients.NONE,
    *,
    recompute: bool = False,
) -> list[Any]:
    """The gradient of the sum of `ys` with respect to each of `xs`: a Tensor, IndexedSlices, or None.

    An op on the way that has no gradient raises LookupError. With `recompute`, the same gradients take less memory and
    more time: most activations are not kept, but computed again when the backward pass reaches them. With
    `colocate_gradients_with_ops`, each new node asks for the device of the node that it differentiates.
    """
    if unconnected_gradients not in (UnconnectedGradients.NONE, UnconnectedGradients.ZERO):
        raise ValueError(f"unconnected_gradients must be 'none' or 'zero', not {unconnected_gradients!r}")
    ys, xs = _as_list(ys), _as_list(xs)
    seeds = [None] * len(ys) if grad_ys is None else _as_list(grad_ys)
    if len(seeds) != len(ys):
        raise ValueError(f"There are {len(seeds)} grad_ys for {len(ys)} ys")
    with name_scope(name, "gradients", ys + xs):
        graph = get_default_graph()
        graph._check_not_finalized()
        ys = [convert_to_tensor(y) for y in ys]
        for place, (y, seed) in enumerate(zip(ys, seeds, strict=True)):
            if seed is not None and not isinstance(seed, IndexedSlices):
                seeds[place] = _seed_for(y, seed)
        stops = [] if stop_gradients is None else [convert_to_tensor(x)._handle for x in _as_list(stop_gradients)]
        sources, colocate = [_source(x)._handle for x in xs], bool(colocate_gradients_with_ops)
        custom = functools.partial(_written_in_python, graph, colocate)
        try:
            with graph._building():
                targets, given = [y._handle for y in ys], list(map(to_parts, seeds))
                found = _engine.gradients(targets, sources, given, stops, custom, bool(recompute), colocate)
        except errors.NotFoundError as error:
            raise LookupError(error.message) from None
        except (errors.InvalidArgumentError, errors.UnimplementedError) as error:
            raise ValueError(error.message) from None
        grads = [from_parts(graph, parts) for parts in found]
        if gate_gradients:  # it matters only to TensorFlow, whose updates can change what another node is reading
            grads = _basics.tuple(grads)
        if unconnected_gradients == UnconnectedGradients.ZERO:
            return [op("ZerosLike", x) if grad is None else grad for x, grad in zip(xs, grads, strict=True)]
        return grads


def _seed_for(y: Tensor, seed: TensorLike) -> Tensor:
    """A copy, since the engine refines its shape to that of `y`.

    TensorFlow does not check the shape, and programs rely on that: theirs may have spare leading axes of size 1, or
    need broadcasting.
    """
    tensor = convert_to_tensor(seed, dtype_hint=y.dtype)
    if tensor.shape.rank == 0 and y.shape.rank != 0:
        return op("Fill", op("Shape", y), tensor, name="grad_ys")
    if tensor.shape.rank and y.shape.rank is not None:
        sizes, wanted = tensor.shape.as_list(), y.shape.as_list()
        spare = max(len(sizes) - len(wanted), 0)
        pairs = [(size, goal) for size, goal in zip(sizes[::-1], wanted[::-1], strict=False) if size != goal]
        fits = sizes[:spare] == [1] * spare and all(size == 1 or None in (size, goal) for size, goal in pairs)
        if fits and (len(sizes) != len(wanted) or any(size == 1 for size, _ in pairs)):
            tensor = op("Squeeze", tensor, squeeze_dims=list(range(spare))) if spare else tensor
            return op("BroadcastTo", tensor, op("Shape", y), name="grad_ys")
    return op("Identity", tensor, name="grad_ys")


def hessians(
    ys: Any,
    xs: Any,
    name: str | None = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,  # noqa: ARG001
    aggregation_method: int | None = None,  # noqa: ARG001
) -> list[Tensor]:
    """For each x, the second derivatives of the sum of `ys`, with the shape of x twice over."""
    differentiate = functools.partial(
        gradients,
        colocate_gradients_with_ops=colocate_gradients_with_ops,
        unconnected_gradients=UnconnectedGradients.ZERO,
    )

    def hessian(x: TensorLike, gradient: TensorLike) -> Tensor:
        flat, shape = op("Reshape", gradient, [-1]), op("Shape", x)
        count = op("Size", flat)

        def add_row(i: Tensor, rows: TensorArray) -> tuple[Tensor, TensorArray]:
            return i + 1, rows.write(i, differentiate(flat[i], x)[0])

        _, rows = while_loop(lambda i, _: i < count, add_row, [0, TensorArray(flat.dtype, count)])
        return op("Reshape", rows.stack(), op("ConcatV2", [shape, shape], 0))

    with name_scope(name, "hessians", _as_list(ys)):
        firsts = differentiate(ys, xs)
        return list(map(hessian, _as_list(xs), firsts))


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a function that returns its result and `grad(*dys)`, which gives the gradients of its arguments.

    If `f` also uses trainable variables, `grad` must take `variables=` and return theirs as a second list.
    """

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        args = _nest.map_structure(convert_to_tensor, args)
        inputs = _nest.leaves_of(args)
        result, grad = f(*args, **kwargs)
        results = [convert_to_tensor(item) for item in _nest.leaves_of(result)]
        signature = inspect.getfullargspec(grad)
        takes_variables = "variables" in signature.args + signature.kwonlyargs or signature.varkw is not None
        variables = _variables_between(inputs, results)
        if not takes_variables:
            if handles := [v.name for v in variables if v._as_ref().dtype == _dtypes.resource]:
                raise TypeError(f"The gradient function must take variables=, since {f.__name__} uses {handles}")
            variables = []  # as in TensorFlow, ref variables then count as constants

        def differentiate(_: Operation, *dys: Any) -> list[Any]:
            dys = dys[: len(results)]
            of_inputs, of_variables = grad(*dys, variables=variables) if variables else (grad(*dys), [])
            return [None] * len(results) + _nest.leaves_of(of_inputs) + list(of_variables)

        name = f"CustomGradient-{uuid.uuid4().hex}"
        custom_gradients_of(results[0].graph)[name] = differentiate
        outputs = node("IdentityN", results + inputs + variables, _gradient_op_type=name).outputs
        return _nest.pack_sequence_as(result, outputs[: len(results)])

    return decorated


def _variables_between(inputs: Sequence[Tensor], results: Sequence[Tensor]) -> list[Any]:
    seen, stack = set(inputs), list(results)
    while stack:
        if (tensor := stack.pop()) not in seen:
            seen.add(tensor)
            stack += tensor.op.inputs
    return [v for v in results[0].graph.get_collection(GraphKeys.TRAINABLE_VARIABLES) if v._as_ref() in seen]
