"""tf.train.Scaffold."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

from headrace._basics import group
from headrace._files.saver import Saver
from headrace._graph import get_default_graph
from headrace._scopes import GraphKeys
from headrace._session import Session
from headrace._tensor import Operation
from headrace._train.summaries import merge_all
from headrace._variables import standard


class Scaffold:
    """The operations that bring a model up, check it and save it. `finalize` supplies those that were not given."""

    def __init__(
        self,
        init_op: Any = None,
        init_feed_dict: Mapping[Any, Any] | None = None,
        init_fn: Callable[[Scaffold, Session], object] | None = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        local_init_op: Any = None,
        summary_op: Any = None,
        saver: Saver | None = None,
        copy_from_scaffold: Scaffold | None = None,
        local_init_feed_dict: Mapping[Any, Any] | None = None,
    ) -> None:
        """`init_fn` is called after `init_op`, and like it only if there is no checkpoint to restore."""
        if not isinstance(copy_from_scaffold, Scaffold | None):
            raise TypeError(f"copy_from_scaffold must be a Scaffold, not {copy_from_scaffold!r}")

        def given_or_copied(given: Any, attribute: str) -> Any:
            return getattr(copy_from_scaffold, attribute) if given is None and copy_from_scaffold else given

        self._init_op = given_or_copied(init_op, "init_op")
        self._init_feed_dict = given_or_copied(init_feed_dict, "init_feed_dict")
        self._given_init_fn = given_or_copied(init_fn, "_given_init_fn")
        self._ready_op = given_or_copied(ready_op, "ready_op")
        self._ready_for_local_init_op = given_or_copied(ready_for_local_init_op, "ready_for_local_init_op")
        self._local_init_op = given_or_copied(local_init_op, "local_init_op")
        self._local_init_feed_dict = given_or_copied(local_init_feed_dict, "local_init_feed_dict")
        self._summary_op = given_or_copied(summary_op, "summary_op")
        self._saver: Saver | None = given_or_copied(saver, "saver")

    def finalize(self) -> Self:
        """Takes each missing piece from its collection or else builds it, and then finalizes the default graph."""
        defaults: list[tuple[str, str, Callable[[], Any]]] = [
            ("init_op", GraphKeys.INIT_OP, standard.global_variables_initializer),
            ("ready_op", GraphKeys.READY_OP, standard.report_uninitialized_variables),
            ("ready_for_local_init_op", GraphKeys.READY_FOR_LOCAL_INIT_OP, _report_uninitialized_globals),
            ("local_init_op", GraphKeys.LOCAL_INIT_OP, Scaffold.default_local_init_op),
            ("summary_op", GraphKeys.SUMMARY_OP, merge_all),
            ("saver", GraphKeys.SAVERS, lambda: Saver(sharded=True, allow_empty=True)),
        ]
        for name, key, build in defaults:
            if getattr(self, f"_{name}") is None:
                setattr(self, f"_{name}", Scaffold.get_or_default(name, key, build))
        assert self._saver is not None
        self._saver.build()
        get_default_graph().finalize()
        return self

    @staticmethod
    def get_or_default(arg_name: str, collection_key: str, default_constructor: Callable[[], Any]) -> Any:
        """The one item of the collection. If it is empty, builds that item and adds it."""
        graph = get_default_graph()
        found = graph.get_collection(collection_key)
        if len(found) > 1:
            raise RuntimeError(
                f"The collection '{collection_key}' has {len(found)} items. Choose one with Scaffold({arg_name}=...)."
            )
        if found:
            return found[0]
        if (built := default_constructor()) is not None:
            graph.add_to_collection(collection_key, built)
        return built

    @staticmethod
    def default_local_init_op() -> Operation:
        """Initialises what no checkpoint holds: the local variables and the tables."""
        return group(standard.local_variables_initializer(), standard.tables_initializer())

    @property
    def init_fn(self) -> Callable[[Session], object] | None:
        """It takes the session alone."""
        return None if self._given_init_fn is None else functools.partial(self._given_init_fn, self)

    @property
    def init_op(self) -> Any:
        return self._init_op

    @property
    def init_feed_dict(self) -> Any:
        return self._init_feed_dict

    @property
    def ready_op(self) -> Any:
        return self._ready_op

    @property
    def ready_for_local_init_op(self) -> Any:
        return self._ready_for_local_init_op

    @property
    def local_init_op(self) -> Any:
        return self._local_init_op

    @property
    def local_init_feed_dict(self) -> Any:
        return self._local_init_feed_dict

    @property
    def summary_op(self) -> Any:
        return self._summary_op

    @property
    def saver(self) -> Saver | None:
        return self._saver


def _report_uninitialized_globals() -> Any:
    return standard.report_uninitialized_variables(standard.global_variables())
