"""The functions of datasets. Python's function is called once, and what it builds is kept by the dataset's node."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from headrace import _engine
from headrace._control_flow import building_regions
from headrace._data import structure
from headrace._graph import Graph, get_default_graph
from headrace._scopes import name_scope
from headrace._shapes import to_sizes
from headrace._tensor import Operation, Tensor


class Traced(NamedTuple):
    closure: "_engine.Closure"
    captures: list[Tensor]
    result_specs: Any


@contextlib.contextmanager
def _own_collections(graph: Graph) -> Iterator[None]:
    """What a function collects of its own nodes, such as summaries, is of no use outside it."""
    lengths = {key: len(graph.get_collection_ref(key)) for key in graph.collections}
    yield
    for key in graph.collections:
        items, old = graph.get_collection_ref(key), lengths.get(key, 0)
        items[old:] = [x for x in items[old:] if not isinstance(x, Tensor | Operation) or graph.is_fetchable(x)]


def trace(function: Callable[..., Any], specs: Any, name: str) -> Traced:
    """An element that is a plain tuple gives the function several arguments."""
    if not callable(function):
        raise TypeError(f"{name} takes a function, not {function!r}")
    graph = get_default_graph()
    result_specs = None

    def build(handles: list[tuple[_engine.Node, int]]) -> list[tuple[_engine.Node, int]]:
        nonlocal result_specs
        element = structure.decode(specs, map(graph._tensor, handles))
        result = structure.as_element(function(*element) if type(element) is tuple else function(element))
        try:
            result = structure.normalized(result)
        except (TypeError, ValueError) as error:
            raise TypeError(f"The function given to {name} cannot return {result!r}: {error}") from None
        result_specs = structure.specs_of(result)
        return [carrier._handle for carrier in structure.encode(result)]

    carriers = [spec._carrier() for spec in structure.leaves(specs)]
    args = [(dtype.as_datatype_enum, to_sizes(shape)) for dtype, shape in carriers]
    with name_scope(name) as scope, building_regions(), _own_collections(graph):
        closure = _engine.enclose(graph._native, scope[:-1], args, build)
    return Traced(closure, list(map(graph._tensor, closure.captures)), result_specs)
