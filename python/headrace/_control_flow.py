"""Branches and loops. The functions that are passed in are called once, to build the nodes."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from headrace import _dtypes, _engine, _nest
from headrace._basics import with_dependencies
from headrace._build import building, constant, convert_to_tensor, node, op
from headrace._graph import get_default_graph
from headrace._scopes import control_dependencies, name_scope
from headrace._shapes import TensorShape, to_named_sizes
from headrace._tensor import Operation, Tensor, TensorLike
from headrace._tensor_array import TensorArray

__all__ = ["case", "cond", "switch_case", "while_loop"]

_Handles = list[tuple[_engine.Node, int]]


@contextlib.contextmanager
def building_regions() -> Iterator[None]:
    """The node that owns a region waits for the present control dependencies, so the nodes inside it need not."""
    graph = get_default_graph()
    with building(graph), graph._scoped("after", ()):
        yield


def _carrier(value: Any, like: Tensor | None = None) -> Tensor:
    """The tensor that takes a value out of a branch, or into the next iteration."""
    if isinstance(value, TensorArray):
        return value.flow
    if isinstance(value, Operation):
        tensor: Tensor = with_dependencies([value], constant(True))
        return tensor
    return convert_to_tensor(value, dtype_hint=None if like is None else like.dtype)


def _restore(templates: Sequence[Any], tensors: Sequence[Tensor]) -> list[Any]:
    pairs = zip(templates, tensors, strict=True)
    return [like._with_flow(tensor) if isinstance(like, TensorArray) else tensor for like, tensor in pairs]


def _condition(value: TensorLike) -> Tensor:
    tensor = convert_to_tensor(value, name="pred")
    return op("Cast", tensor, DstT=_dtypes.bool) if tensor.dtype.is_integer else tensor


def cond(
    pred: TensorLike,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Callable[[], Any] | None = None,
    fn2: Callable[[], Any] | None = None,
) -> Any:
    """Runs only the nodes that the chosen function makes. Those that were made outside it run in either case."""
    branches = [fn1 if true_fn is None else true_fn, fn2 if false_fn is None else false_fn]
    if not all(map(callable, branches)):
        raise TypeError("true_fn and false_fn must be functions")
    results: list[Any] = []

    def build(function: Any, _: _Handles) -> _Handles:
        result = function()
        if result is None:
            raise ValueError("true_fn and false_fn must return a value")
        if not strict and type(result) in (list, tuple) and len(result) == 1:
            result = result[0]
        results.append(result)
        _nest.assert_same_structure(results[0], result, check_types=False)
        return [_carrier(leaf)._handle for leaf in _nest.leaves_of(result) if leaf is not None]

    with name_scope(name, "cond", [pred]):
        graph, condition = get_default_graph(), _condition(pred)
        with building_regions():
            handles = _engine.cond(condition._handle, *(functools.partial(build, branch) for branch in branches))
        # A node of its own for each result, so that running one as an operation needs no other.
        merged = (op("Identity", graph._tensor(handle), name="Merge") for handle in handles)
        leaves = _nest.leaves_of(results[0])
        outputs = [None if leaf is None else _restore([leaf], [next(merged)])[0] for leaf in leaves]
        return _nest.pack_sequence_as(results[0], outputs)


def case(
    pred_fn_pairs: Mapping[Any, Callable[[], Any]] | Sequence[tuple[Any, Callable[[], Any]]],
    default: Callable[[], Any] | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = "case",
) -> Any:
    """Runs the function of the first true predicate. With `exclusive`, it is an error if two are true."""
    pairs = list(pred_fn_pairs.items() if isinstance(pred_fn_pairs, Mapping) else pred_fn_pairs)
    if not pairs and default is None:
        raise ValueError("case needs a default, or at least one pair of a predicate and a function")
    with name_scope(name, "case", pairs):
        count = op("AddN", [op("Cast", _condition(pred), DstT=_dtypes.int32) for pred, _ in pairs] + [0])
        checks = [node("Assert", count <= 1, ["More than one predicate is true:", count])] if exclusive else []
        if default is None:
            checks.append(node("Assert", count >= 1, ["No predicate is true, and there is no default"]))
            default = pairs.pop()[1]
        for pred, function in reversed(pairs):
            default = functools.partial(cond, pred, function, default, strict)
        with control_dependencies(checks):
            return default()


def switch_case(
    branch_index: TensorLike,
    branch_fns: Mapping[int, Callable[[], Any]] | Sequence[Any],
    default: Callable[[], Any] | None = None,
    name: str | None = "switch_case",
) -> Any:
    """Runs the function with this index. If there is none, it runs `default`, or else the last."""
    items = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    functions = dict(enumerate(items) if all(map(callable, items)) else items)
    if not functions or sorted(functions) != list(range(len(items))):
        raise ValueError(f"The branches must be numbered from 0 without gaps, but are {sorted(functions)}")
    with name_scope(name, "switch_case", [branch_index]) as scope:
        default = functions.pop(len(functions) - 1) if default is None else default
        pairs = [(op("Equal", branch_index, index), functions[index]) for index in sorted(functions)]
        return case(pairs, default, name=scope)


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,  # noqa: ARG001 - iterations run in turn
    back_prop: bool = True,
    swap_memory: bool = False,  # noqa: ARG001
    name: str | None = None,
    maximum_iterations: TensorLike = None,
    return_same_structure: bool = False,
) -> Any:
    """Repeats `loop_vars = body(*loop_vars)` for as long as `cond(*loop_vars)` is true.

    Each variable keeps the shape that it starts with, unless `shape_invariants` leaves some of that open.
    """
    if not callable(cond) or not callable(body):
        raise TypeError("cond and body must be functions")
    if not _nest.is_nested(loop_vars) or not _nest.leaves_of(loop_vars):
        raise ValueError(f"loop_vars must be a list or a tuple with at least one variable, not {loop_vars!r}")
    templates = _nest.leaves_of(loop_vars)
    count = len(templates)

    with name_scope(name, "while", templates):
        graph = get_default_graph()
        initial = [_carrier(template) for template in templates]
        shapes = [tensor.shape for tensor in initial]
        for place, invariant in enumerate(_invariants(loop_vars, shape_invariants)):
            if not isinstance(templates[place], TensorArray):
                shapes[place] = invariant
        if maximum_iterations is not None:
            limit = convert_to_tensor(maximum_iterations, name="maximum_iterations")
            initial.append(constant(0, limit.dtype, name="iteration_counter"))
            shapes.append(TensorShape([]))

        def arguments(handles: _Handles) -> Any:
            return _nest.pack_sequence_as(loop_vars, _restore(templates, list(map(graph._tensor, handles[:count]))))

        def build_condition(handles: _Handles) -> _Handles:
            going = _condition(cond(*arguments(handles)))
            return [(going if maximum_iterations is None else going & (graph._tensor(handles[-1]) < limit))._handle]

        def build_body(handles: _Handles) -> _Handles:
            result = body(*arguments(handles))
            if len(loop_vars) == 1 and not (_nest.is_nested(result) and _same_structure(loop_vars, result)):
                result = [result]
            _nest.assert_same_structure(list(loop_vars), result, check_types=False)
            leaves = _nest.leaves_of(result)
            for place, leaf in enumerate(leaves):
                if isinstance(leaf, TensorArray):
                    templates[place] = leaf
            following = list(map(_carrier, leaves, initial)) + [graph._tensor(h) + 1 for h in handles[count:]]
            return [tensor._handle for tensor in following]

        with building_regions():
            handles = _engine.while_loop(
                build_condition, build_body, [tensor._handle for tensor in initial], list(map(to_named_sizes, shapes))
            )
        exits = [
            op("Identity" if back_prop else "StopGradient", graph._tensor(h), name="Exit") for h in handles[:count]
        ]
        result = _nest.pack_sequence_as(loop_vars, _restore(templates, exits))
        return result[0] if len(loop_vars) == 1 and not return_same_structure and count == 1 else result


def _same_structure(first: Any, second: Any) -> bool:
    try:
        _nest.assert_same_structure(first, second, check_types=False)
    except ValueError:
        return False
    return True


def _invariants(variables: Any, shapes: Any) -> list[TensorShape]:
    """A shape for each leaf of `variables`, or none at all."""

    def shapes_of(variable: Any, shape: Any) -> Iterator[TensorShape]:
        if not _nest.is_nested(variable):
            yield TensorShape(shape)
        elif not _nest.is_nested(shape) or len(shape) != len(variable):
            raise ValueError(f"shape_invariants must have the structure of loop_vars, but has {shape} for {variable}")
        else:
            for key in sorted(variable) if isinstance(variable, Mapping) else range(len(variable)):
                yield from shapes_of(variable[key], shape[key])

    return [] if shapes is None else list(shapes_of(variables, shapes))
