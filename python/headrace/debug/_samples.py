"""Values for tensors while their graph is being built."""

import contextlib
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from headrace import _engine, errors
from headrace._graph import Graph, get_default_graph
from headrace._scopes import GraphKeys
from headrace._session import Session
from headrace._tensor import Operation, Tensor


def sample_feeds(feed_dict: Mapping[Any, Any]) -> contextlib.AbstractContextManager[object]:
    """From now on, printing a tensor or a variable of the graph also shows its value for these feeds.

    A key may be the name of a placeholder that is yet to be declared. Later calls add to the feeds, and a `with` block
    takes them back at its end. No session of yours is touched.
    """
    if not isinstance(feed_dict, Mapping):
        raise TypeError(f"sample_feeds takes a dict, as Session.run does, and not {type(feed_dict).__name__}")
    graph = next((key.graph for key in feed_dict if hasattr(key, "graph")), get_default_graph())
    return _Samples(graph, feed_dict)


class _Samples:
    """Each value is computed in a new session, so that no print changes another. Random draws are kept and fed, so that
    all the values belong together, the initial ones of variables too."""

    def __init__(self, graph: Graph, feed_dict: Mapping[Any, Any]) -> None:
        self._graph = graph
        self._outer: _Samples | None = graph._attachments.get("samples")
        self._feeds: dict[Any, Any] = {**(self._outer._feeds if self._outer else {}), **feed_dict}
        self._draws: dict[Tensor, Any] = {}
        self._is_busy = False
        graph._attachments["samples"] = self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._graph._attachments["samples"] = self._outer

    def shown(self, item: Any) -> str:
        """What follows a tensor or a variable when it is printed."""
        if self._is_busy:  # an error's message may print one
            return ""
        self._is_busy = True
        try:
            text = np.array2string(np.asarray(self._value(item)), threshold=100, separator=", ")
            return f" =\n{text}" if "\n" in text else f" = {text}"
        except (errors.OpError, TypeError, ValueError) as error:
            return f" has no sample: {error}"
        finally:
            self._is_busy = False

    def _value(self, item: Any) -> Any:
        tensor, feeds = self._graph.as_graph_element(item), {}
        assert isinstance(tensor, Tensor)
        if tensor.op._node.nested:
            raise ValueError("it is inside a loop or a branch")
        for key, value in self._feeds.items():
            with contextlib.suppress(KeyError):  # it is not declared yet
                feeds[self._tensor_named(key) if isinstance(key, str) else key] = value
        with contextlib.closing(Session(graph=self._graph, device="cpu")) as session:
            return self._run(session, tensor, feeds, set())

    def _tensor_named(self, name: str) -> Tensor:
        return self._graph.get_tensor_by_name(name if ":" in name else name + ":0")

    def _run(self, session: Session, wanted: Tensor | Operation, feeds: dict[Any, Any], started: set[Operation]) -> Any:
        """First runs the initializers of the variables and tables that it needs."""
        needed = self._needed(wanted, {**self._draws, **feeds})
        for initializer in self._initializers(set(needed)):
            if initializer not in started and initializer not in needed:
                started.add(initializer)
                self._run(session, initializer, feeds, started)
        for op in needed:
            if op._node.is_draw and op.outputs[0] not in self._draws:
                with contextlib.suppress(errors.OpError):  # such as in an imported branch that is not taken
                    self._draws.update(zip(op.outputs, session.run(op.outputs, {**self._draws, **feeds}), strict=True))
        return session.run(wanted, {**self._draws, **feeds})

    def _needed(self, wanted: Tensor | Operation, feeds: dict[Any, Any]) -> list[Operation]:
        fed = [key._handle for key in feeds if isinstance(key, Tensor)]
        request = ([wanted._handle], []) if isinstance(wanted, Tensor) else ([], [wanted._node])
        return list(map(self._graph._operation, _engine.needed_nodes(fed, *request)))

    def _initializers(self, needed: set[Operation]) -> list[Operation]:
        collected = self._graph.get_collection
        variables = collected(GraphKeys.GLOBAL_VARIABLES) + collected(GraphKeys.LOCAL_VARIABLES)
        tables = [getattr(each, "op", each) for each in collected(GraphKeys.TABLE_INITIALIZERS)]
        return [variable.initializer for variable in variables if variable.op in needed] + [
            table for table in tables if not table.inputs or table.inputs[0].op in needed
        ]
