"""The ops that ranks run together. A cluster of one gets ordinary ops in their place."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from headrace import _dtypes
from headrace._arrays import zeros
from headrace._basics import group, identity
from headrace._build import convert_to_tensor, node
from headrace._gradients import custom_gradient
from headrace._math import cast
from headrace._scopes import GraphKeys, control_dependencies, graph_of, name_scope
from headrace._shapes import TensorShape
from headrace._tensor import IndexedSlices, Operation, Tensor, TensorLike
from headrace._variables.partitioned import parts_of
from headrace._variables.variable import Variable
from headrace.distribute._ranks import rank, size

BUCKET_BYTES = 16 << 20
_FIRST_BUCKET_BYTES = 1 << 20
_HALVES = (_dtypes.float16, _dtypes.bfloat16)
_FLOATS = (*_HALVES, _dtypes.float32, _dtypes.float64)
_TYPES = {"mean": _FLOATS} | dict.fromkeys(["sum", "min", "max"], (*_FLOATS, _dtypes.int32, _dtypes.int64))

Reducible = Tensor | IndexedSlices


class Started(NamedTuple):
    op: Operation
    finish: Callable[[], list[Any]]  # adds the nodes that wait for the results


def _start(kind: str, title: str, labels: Sequence[str], tensors: Sequence[Tensor]) -> Started:
    start = node("StartCollective", tensors, kind=kind, title=title, labels=labels, name="start")
    shapes = [TensorShape([None]).concatenate(x.shape[1:]) if kind == "gather" else x.shape for x in tensors]
    attrs: dict[str, Any] = {"Tout": [x.dtype for x in tensors], "output_shapes": shapes}
    return Started(start, lambda: node("AwaitCollective", start.outputs[0], name="await", **attrs).outputs)


def start_reduction(reduction: str, title: str, labels: Sequence[str], values: Sequence[Reducible]) -> Started:
    """Takes tensors of one type, or a single IndexedSlices, whose rows are gathered. MPI cannot add half floats."""
    if isinstance(sparse := values[0], IndexedSlices):
        rows = sparse.values / size() if reduction == "mean" else sparse.values
        gather = _start("gather", title, [labels[0], labels[0] + " indices"], [rows, sparse.indices])

        def join() -> list[IndexedSlices]:
            all_rows, indices = gather.finish()
            return [IndexedSlices(all_rows, indices, sparse.dense_shape)]

        return Started(gather.op, join)
    dtype = sparse.dtype
    wide = _dtypes.float32 if dtype in _HALVES else dtype
    started = _start(reduction, title, labels, [cast(value, wide) for value in values])
    return Started(started.op, lambda: [cast(result, dtype) for result in started.finish()])


def in_buckets(pairs: Sequence[tuple[Reducible, Variable]], most_bytes: int) -> list[list[int]]:
    """Groups the places of values of one type, by the sizes of their variables. Each sparse one stays alone.

    The buckets are listed as they fill. The first are small, so that the network has work early.
    """
    full: list[list[int]] = []
    filling: dict[_dtypes.DType, tuple[list[int], int]] = {}
    limit = min(_FIRST_BUCKET_BYTES, most_bytes)
    for place, (value, variable) in enumerate(pairs):
        if isinstance(value, IndexedSlices):
            full.append([place])
            continue
        places, taken = filling.pop(value.dtype, ([], 0))
        places.append(place)
        taken += (variable.shape.num_elements() or 0) * value.dtype.size
        if taken < limit:
            filling[value.dtype] = places, taken
        else:
            full.append(places)
            limit = min(2 * limit, most_bytes)
    return full + [places for places, _ in filling.values()]


def all_reduce(tensor: TensorLike, reduction: str = "sum", name: str | None = None) -> Any:
    """Each element's "sum", "mean", "min" or "max" over the ranks, all of which must run it.

    The sum or mean of IndexedSlices is IndexedSlices. That of a Tensor has a gradient, which is the same reduction.
    """
    if reduction not in _TYPES:
        raise ValueError(f"reduction must be 'sum', 'mean', 'min' or 'max', not {reduction!r}")
    linear = reduction in ("sum", "mean")
    with graph_of([tensor]).as_default(), name_scope(name, "all_reduce") as scope:
        value = tensor if isinstance(tensor, IndexedSlices) and linear else convert_to_tensor(tensor)
        if value.dtype not in _TYPES[reduction]:
            names = ", ".join(dtype.name for dtype in _TYPES[reduction])
            raise TypeError(f"The {reduction} over ranks takes {names}, and not {value.dtype.name}")

        def reduce(x: Reducible) -> Any:
            return start_reduction(reduction, scope[:-1], ["tensor"], [x]).finish()[0] if size() > 1 else x

        if isinstance(value, IndexedSlices):
            return reduce(value)
        if not linear:
            return node("StopGradient", reduce(value), name=scope).outputs[0]

        @custom_gradient
        def differentiable(x: Tensor) -> tuple[Tensor, Callable[[Tensor], Any]]:
            return reduce(x), lambda dy: all_reduce(dy, reduction)

        return identity(differentiable(value) if size() > 1 else value, name=scope)


def broadcast_variables(variables: Iterable[Variable] | None = None, name: str | None = None) -> Operation:
    """An op that gives the variables, by default all global ones so far, the values that they have on rank 0.

    On the other ranks they need not have been initialised, unless their shapes are unknown.
    """
    listed = None if variables is None else parts_of(list(variables))
    with graph_of(listed or []).as_default() as graph, name_scope(name, "broadcast_variables") as scope:
        listed = graph.get_collection(GraphKeys.GLOBAL_VARIABLES) if listed is None else listed
        for variable in listed:
            if not isinstance(variable, Variable):
                raise TypeError(f"Only a Variable can be broadcast, not {variable!r}")
            if variable.dtype == _dtypes.string:
                raise TypeError(
                    f"'{variable.name}' holds strings, which cannot be broadcast. List the other variables."
                )
        pairs = [(_offered(variable), variable) for variable in listed] if size() > 1 else []
        assigned: list[Tensor] = []
        before: list[Operation] = []
        for number, places in enumerate(in_buckets(pairs, BUCKET_BYTES)):
            values, targets = zip(*(pairs[place] for place in places), strict=True)
            with control_dependencies(before):
                started = _start("broadcast", f"variables {number}", [v.op.name for v in targets], values)
            assigned += [v.assign(value) for v, value in zip(targets, started.finish(), strict=True)]
            before = [started.op]
        return group(assigned, name=scope)


def _offered(variable: Variable) -> Tensor:
    if rank() != 0 and variable.shape.is_fully_defined():
        return zeros(variable.shape, variable.dtype.base_dtype)
    return convert_to_tensor(variable)
