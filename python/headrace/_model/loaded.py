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
from headrace._model.blueprint import Blueprint, make_blueprint, read_of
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
        self.latest: Session | None = None  # the last session to start with the weights, until it is closed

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

    def catch_up(self) -> None:
        """Takes the weights of the default session, or else of the last one to start."""
        if not self.take_from(get_default_session()):
            self.take_from(self.latest)

    def take_from(self, session: Session | None) -> bool:
        """False unless the session is open, and its graph has the model's variables."""
        resident = None if session is None or session._closed else self._resident_in(session.graph)
        if session is None or resident is None:
            return False
        self._assign.run(session.run(resident.instance.variables), 0)
        return True

    def weights(self) -> list[Any]:
        return self._read.run((), 0)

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
        return make_blueprint(
            read_stored(self._file, self._tags), self.graph, list(map(self.element, outputs)), self._run
        )

    def _variables(self) -> list[Operation]:
        return [self.graph.get_operation_by_name(weight.name) for weight in self._blueprint.weights]

    @functools.cached_property
    def _read(self) -> Call:
        return Call(self.graph, self.native.session(), list(map(read_of, self._variables())), [])

    @functools.cached_property
    def _assign(self) -> Call:
        """Takes a value for each weight."""
        with self.graph.as_default():
            variables = self._variables()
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
        owner = self.owner()
        if owner is None:
            self.instance.start(session, ())
            return
        owner.take_from(owner.latest)
        self.instance.start(session, owner.weights())
        owner.latest = session

    def finish(self, session: Session) -> None:
        if (owner := self.owner()) and owner.latest in (session, None):
            owner.latest = None
            owner.take_from(session)
