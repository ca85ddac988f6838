"""Which variable scope a thread is in, and which kind of variable is the default."""

from __future__ import annotations

import collections
import threading
from typing import TYPE_CHECKING

from headrace._graph import get_default_graph

if TYPE_CHECKING:
    from headrace._variables.scope import VariableScope

_resources_by_default = False


class ScopeState(threading.local):
    def __init__(self) -> None:
        self.current: VariableScope | None = None  # None until the root scope is asked for
        self.opened: collections.Counter[str] = collections.Counter()  # default names are numbered by this


def scope_state() -> ScopeState:
    """That of the default graph."""
    attachments = get_default_graph()._attachments
    state: ScopeState = attachments.get("variable_scopes") or attachments.setdefault("variable_scopes", ScopeState())
    return state


def enable_resource_variables() -> None:
    """Makes `use_resource=True` the default, in all graphs."""
    global _resources_by_default  # noqa: PLW0603
    _resources_by_default = True


def disable_resource_variables() -> None:
    global _resources_by_default  # noqa: PLW0603
    _resources_by_default = False


def resource_variables_enabled() -> bool:
    return _resources_by_default


def wants_resource(use_resource: bool | None) -> bool:
    """The caller's choice, or else the variable scope's, or else the default."""
    if use_resource is None and (scope := scope_state().current) is not None:
        use_resource = scope.use_resource
    return _resources_by_default if use_resource is None else use_resource
