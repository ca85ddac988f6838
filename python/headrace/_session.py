"""Sessions."""

import abc
import contextlib
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from headrace import _defaults, _engine, _nest, errors
from headrace._call import Call
from headrace._devices import DeviceSpec
from headrace._graph import Graph, get_default_graph
from headrace._session_options import DeviceAttributes, Precision, described, session_options
from headrace._step_stats import fill_step_stats
from headrace._tensor import Operation, Tensor
from headrace.proto.config_pb2 import ConfigProto, RunMetadata, RunOptions
from headrace.proto.graph_pb2 import GraphDef

_MOST_CALLS = 256
_LEAVES = frozenset([Tensor, Operation, str])  # the commonest fetches: walking one takes longer than a small run


class Resident(abc.ABC):
    """A part of a graph that brings its own state into each session, as a loaded model does."""

    @abc.abstractmethod
    def start(self, session: "Session") -> None:
        """Called before the session runs anything else that could use that part."""

    @abc.abstractmethod
    def finish(self, session: "Session") -> None:
        """Called before a session that was started is closed."""


def residents_of(graph: Graph) -> list[Resident]:
    residents: list[Resident] = graph._attachments.setdefault("residents", [])
    return residents


def _run(call: Call, values: Iterable[Any], options: RunOptions, metadata: RunMetadata | None) -> list[Any]:
    if metadata is None or options.trace_level == RunOptions.NO_TRACE:
        return call.run(values, options.timeout_in_ms)
    profile = _engine.Profile()
    results = call.run(values, options.timeout_in_ms, profile)
    fill_step_stats(profile, metadata.step_stats)
    return results


class Session:
    """Runs parts of a graph. Many threads may use one session at once; the GIL is released while it runs."""

    def __init__(
        self,
        target: str = "",
        graph: Graph | None = None,
        config: ConfigProto | None = None,
        *,
        device: str | DeviceSpec | None = None,
        gpu_precision: Precision | None = None,
    ) -> None:
        """`device` is for the nodes that ask for none; by default it is the first GPU, if there is one.

        `gpu_precision` says to what a GPU may round the operands of products and convolutions.
        """
        if not isinstance(target, str | bytes | None):
            hint = "; pass a graph as graph=" if isinstance(target, Graph) else ""
            raise TypeError(f"target must be a string, not {type(target).__name__}{hint}")
        address = target.decode() if isinstance(target, bytes) else target or ""
        if address and not address.startswith("grpc://"):
            raise errors.NotFoundError(None, None, f"Cannot reach {target!r}: a target is empty, or grpc://HOST:PORT")
        if not isinstance(graph, Graph | None):
            raise TypeError(f"graph must be a Graph, not {type(graph).__name__}")
        self._graph = get_default_graph() if graph is None else graph
        self._native = _engine.Session(self._graph._native, session_options(config, device, gpu_precision), address)
        self._calls: dict[tuple[Any, ...], Call] = {}  # by the fetches, followed by the keys of the feeds
        self._closed = False
        self._started: list[Resident] = []  # the first so many of the graph's
        self._starting = threading.RLock()
        self._is_starting = False
        self._scopes = contextlib.ExitStack()

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def graph_def(self) -> GraphDef:
        return self._graph.as_graph_def()

    def list_devices(self) -> list[DeviceAttributes]:
        return described(self._native.list_devices())

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: RunOptions | None = None,
        run_metadata: RunMetadata | None = None,
    ) -> Any:
        """Computes the fetches, and nothing that they do not need.

        A fetch is a tensor, an operation, the name of either, or a list, tuple or mapping of fetches. The result has
        the same structure, with an array for each tensor and None for each operation. Any tensor may be fed.
        """
        feeds = {} if feed_dict is None else feed_dict
        is_leaf = type(fetches) in _LEAVES
        key = ((fetches,) if is_leaf else tuple(_nest.flatten(fetches, [])), *feeds.keys())
        try:
            call = self._calls[key]
        except (KeyError, TypeError):
            call = None
        if call is None or self._closed:
            call = self._prepare(key[0], key[1:])
            if len(self._calls) >= _MOST_CALLS:
                self._calls.clear()
            self._calls[key] = call
        results = call.run(feeds.values(), 0) if options is None else _run(call, feeds.values(), options, run_metadata)
        return results[0] if is_leaf else _nest.pack(fetches, iter(results))

    def make_callable(
        self,
        fetches: Any,
        feed_list: Sequence[Any] | None = None,
        accept_options: bool = False,
        *,
        on_device: bool = False,
    ) -> Callable[..., Any]:
        """A function that runs `fetches`, given a value for each of `feed_list`. It looks up no names.

        With `on_device`, each result of numbers or bools stays where it was computed, as a DeviceArray.
        """
        if not isinstance(feed_list, list | tuple | None):
            raise TypeError(f"feed_list must be a list or a tuple, not {type(feed_list).__name__}")
        keys = tuple(feed_list or ())
        leaves = _nest.flatten(fetches, [])
        call = self._prepare(leaves, keys, on_device)
        structure = _nest.pack(fetches, iter(leaves))  # the caller may go on to change its own

        def run(*values: Any, options: RunOptions | None = None, run_metadata: RunMetadata | None = None) -> Any:
            self._check_open()
            if len(values) != len(keys):
                raise TypeError(f"The callable takes {len(keys)} feeds, but was given {len(values)}")
            if not accept_options and (options is not None or run_metadata is not None):
                raise TypeError("The callable takes options only if it was made with accept_options=True")
            results = call.run(values, 0) if options is None else _run(call, values, options, run_metadata)
            return _nest.pack(structure, iter(results))

        return run

    def explain(self, fetches: Any, feed_dict: Mapping[Any, Any] | None = None) -> str:
        """Says what `run` would prune, fold and fuse, what it would not and why, where each step would run, and how
        much memory it would take. Nothing runs. The text is for people, and may change."""
        feeds = feed_dict or {}
        return self._prepare(_nest.flatten(fetches, []), list(feeds)).explain(self._native, feeds.values())

    def close(self) -> None:
        """Cancels the runs under way, and frees the session's memory."""
        try:
            for resident in () if self._closed else self._started:
                resident.finish(self)
        finally:
            self._closed = True
            self._native.close()
            self._calls.clear()

    @staticmethod
    def reset(target: str, containers: Sequence[str] | None = None, config: ConfigProto | None = None) -> None:
        """Drops the variables, tables and queues of these containers, by default of all, in the target's cluster.

        Its sessions then raise AbortedError. `config.device_filters` chooses the tasks. Without a target it does
        nothing, since local sessions share no state.
        """
        if isinstance(containers, str | bytes):
            raise TypeError(f"containers must be a list of names, not {containers!r}")
        config = ConfigProto() if config is None else config
        address, *names = (x.decode() if isinstance(x, bytes) else x for x in [target, *(containers or ())])
        if address:
            _engine.reset_cluster(address, names, list(config.device_filters), config.operation_timeout_in_ms)

    def as_default(self) -> contextlib.AbstractContextManager["Session"]:
        """Makes this the session that `eval` and `run` use, within a `with` block."""
        return _defaults.pushed(_defaults.stacks.sessions, self)

    def __enter__(self) -> Self:
        """Makes the session and its graph the default ones until the block ends, and then closes the session."""
        self._scopes.enter_context(self._graph.as_default())
        self._scopes.enter_context(self.as_default())
        return self

    def __exit__(self, *exception: object) -> None:
        self._scopes.close()
        self.close()

    def _prepare(self, fetches: Sequence[Any], keys: Sequence[Any], on_device: bool = False) -> Call:
        self._check_open()
        if len(self._started) < len(residents_of(self._graph)):
            self._start_residents()
        return Call(self._graph, self._native, fetches, keys, on_device)

    def _start_residents(self) -> None:
        """Other threads wait here, and the runs that a resident makes in starting pass."""
        with self._starting:
            if self._is_starting:
                return
            self._is_starting = True
            try:
                for resident in residents_of(self._graph)[len(self._started) :]:
                    resident.start(self)
                    self._started.append(resident)
            finally:
                self._is_starting = False

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("Attempted to use a closed Session.")


class InteractiveSession(Session):
    """A session that is the default one until it is closed."""

    def __init__(
        self,
        target: str = "",
        graph: Graph | None = None,
        config: ConfigProto | None = None,
        *,
        device: str | DeviceSpec | None = None,
        gpu_precision: Precision | None = None,
    ) -> None:
        super().__init__(target, graph, config, device=device, gpu_precision=gpu_precision)
        self._scopes.enter_context(self.as_default())
        if graph is not None:
            self._scopes.enter_context(graph.as_default())

    def close(self) -> None:
        self._scopes.close()
        super().close()
