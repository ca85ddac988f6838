"""The engine's model, and how its weights follow the sessions that train them."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Sequence
from typing import Any

from headrace import _engine
from headrace._basics import placeholder
from headrace._build import node
from headrace._call import Call
from headrace._defaults import get_default_session
from headrace._files.saver_ops import REF_OPS
from headrace._files.stored import read_stored
from headrace._graph import Graph
from headrace._model.blueprint import Blueprint
from headrace._model.instance import Instance
from headrace._session import Resident, Session, residents_of
from headrace._tensor import Operation, Tensor


class Loaded:
    """The model has a graph and a session of its own, which serve the calls with arrays. Thread-safe."""

    def __init__(self, native: _engine.Model, file: bytes | None, tags: list[str]) -> None:
        """There is no `file` if the model is not trusted."""
        self.native, self._file, self._tags = native, file, tags
        self.graph = Graph()
        self.graph._native = native.graph()
        self._lock = threading.RLock()
        self._latest: Session | None = None  # until it is closed

    def element(self, name: str) -> Tensor | Operation:
        """What a signature means by a name. Some name a training step."""
        if ":" not in name and not self.graph.get_operation_by_name(name).outputs:
            return self.graph.get_operation_by_name(name)
        return self.graph.get_tensor_by_name(name if ":" in name else f"{name}:0")

    def instance_in(self, graph: Graph) -> Instance:
        with self._lock:
            resident = self._resident_in(graph)
            if resident is None:
                resident = _Resident(self, Instance(self._blueprint, graph))
                residents_of(graph).append(resident)
            return resident.instance

    def catch_up(self, session: Session | None = None) -> None:
        """Takes the weights of that session, or else of the default one, or else of the last one to start."""
        if session is not None and self._resident_in(session.graph) is None:
            raise ValueError("The session's graph does not have this model's variables")
        for candidate in (session, get_default_session(), self._latest):
            resident = None if candidate is None or candidate._closed else self._resident_in(candidate.graph)
            if candidate is not None and resident is not None:
                self._assign.run(candidate.run(resident.instance.variables), 0)
                return

    def _resident_in(self, graph: Graph) -> _Resident | None:
        return next((r for r in residents_of(graph) if isinstance(r, _Resident) and r.owner() is self), None)

    def _run(self, fetches: Sequence[Any], feeds: dict[Any, Any]) -> list[Any]:
        return Call(self.graph, self.native.session(), fetches, list(feeds)).run(feeds.values(), 0)

    @functools.cached_property
    def _blueprint(self) -> Blueprint:
        if self._file is None:
            raise ValueError(
                "A model that is not trusted takes only arrays and shows no variables, since in your graph its ops "
                "could reach any file. To fine-tune it, load it with trusted=True."
            )
        outputs = [spec[0] for _, specs in self.native.signatures().values() for spec in specs.values()]
        return Blueprint(read_stored(self._file, self._tags), self.graph, list(map(self.element, outputs)), self._run)

    @functools.cached_property
    def _assign(self) -> Call:
        """Takes a value for each weight."""
        with self.graph.as_default():
            variables = [weight.node for weight in self._blueprint.weights]
            values = [placeholder(variable.get_attr("dtype")) for variable in variables]
            assignments = [
                node("Assign" if v.type in REF_OPS else "AssignVariableOp", v.outputs[0], value, validate_shape=False)
                for v, value in zip(variables, values, strict=True)
            ]
        return Call(self.graph, self.native.session(), assignments, values)


class _Resident(Resident):
    """A graph that outlives the model does not keep the model's own weights in memory."""

    def __init__(self, owner: Loaded, instance: Instance) -> None:
        self.owner, self.instance = weakref.ref(owner), instance

    def start(self, session: Session) -> None:
        self.instance.start(session)
        if owner := self.owner():
            owner._latest = session

    def finish(self, session: Session) -> None:
        if (owner := self.owner()) and owner._latest in (session, None):
            owner._latest = None
            owner.catch_up(session)
