"""Each thread's default graphs and sessions."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from headrace._graph import Graph
    from headrace._session import Session

_T = TypeVar("_T")


class _Stacks(threading.local):
    def __init__(self) -> None:
        self.graphs: list[Graph] = []
        self.sessions: list[Session] = []


stacks = _Stacks()


@contextlib.contextmanager
def pushed(stack: list[_T], item: _T) -> Iterator[_T]:
    """An interactive session leaves its stack whenever it is closed, so the item need not be on top by then."""
    stack.append(item)
    try:
        yield item
    finally:
        del stack[max(place for place, other in enumerate(stack) if other is item)]


def get_default_session() -> Session | None:
    """The session of this thread's innermost `with` block or interactive session."""
    return stacks.sessions[-1] if stacks.sessions else None


def session_for(graph: Graph, session: Session | None) -> Session:
    session = get_default_session() if session is None else session
    if session is None:
        raise ValueError("There is no default session. Use `with session.as_default():`, or pass session=")
    if session.graph is not graph:
        raise ValueError("The session runs another graph than the one that this belongs to")
    return session
