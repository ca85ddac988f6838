"""Writing and reading the event files of TensorBoard."""

from __future__ import annotations

import os
import threading
import time
import warnings
from collections.abc import Iterator
from typing import Any, ClassVar

from headrace import _engine
from headrace._files.paths import PathLike
from headrace._graph import Graph, get_default_graph
from headrace._writing import if_writing
from headrace.proto.event_pb2 import Event, SessionLog, Summary, TaggedRunMetadata
from headrace.proto.graph_pb2 import GraphDef


class FileWriter:
    """Starts a new event file in `logdir`. Thread-safe.

    Each event goes to the operating system at once, so none is lost if the program ends without `close`.
    """

    def __init__(
        self,
        logdir: PathLike,
        graph: Graph | GraphDef | None = None,
        max_queue: int = 10,  # noqa: ARG002 - nothing is queued
        flush_secs: float = 120,  # noqa: ARG002
        graph_def: GraphDef | None = None,
        filename_suffix: str | None = None,
        session: Any = None,  # noqa: ARG002 - a writer needs none
    ) -> None:
        self._logdir, self._suffix = os.fsdecode(logdir), filename_suffix or ""
        self._run_tags: set[str] = set()
        self._file: _engine.SummaryWriter | None = None
        self.reopen()
        if graph is not None or graph_def is not None:
            self.add_graph(graph, graph_def=graph_def)

    def __enter__(self) -> FileWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def get_logdir(self) -> str:
        return self._logdir

    def add_summary(self, summary: Summary | bytes, global_step: Any = None) -> None:
        """Takes a Summary, or what a session gives for a summary tensor."""
        if not isinstance(summary, bytes) and not hasattr(summary, "SerializeToString"):
            raise TypeError(f"add_summary takes a Summary or the bytes of one, not {summary!r}. Run it in a session.")
        serialized = summary if isinstance(summary, bytes) else summary.SerializeToString()
        self._add(global_step, summary=Summary.FromString(serialized))

    def add_graph(
        self, graph: Graph | GraphDef | None, global_step: Any = None, graph_def: Graph | GraphDef | None = None
    ) -> None:
        if graph is not None and graph_def is not None:
            raise ValueError("Pass either graph or graph_def, not both")
        given = graph_def if graph is None else graph
        if not isinstance(given, Graph | GraphDef):
            raise TypeError(f"The graph must be a Graph or a GraphDef, not {given!r}")
        proto = given.as_graph_def(add_shapes=True) if isinstance(given, Graph) else given
        self._add(global_step, graph_def=proto.SerializeToString())

    def add_meta_graph(self, meta_graph_def: Any, global_step: Any = None) -> None:
        self._add(global_step, meta_graph_def=meta_graph_def.SerializeToString())

    def add_session_log(self, session_log: SessionLog, global_step: Any = None) -> None:
        self._add(global_step, session_log=session_log)

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        if tag in self._run_tags:
            raise ValueError(f"The tag '{tag}' was already used for run metadata")
        self._run_tags.add(tag)
        tagged = TaggedRunMetadata(tag=tag, run_metadata=run_metadata.SerializeToString())
        self._add(global_step, tagged_run_metadata=tagged)

    @if_writing
    def add_event(self, event: Event) -> None:
        """Writes it as it is. A closed writer drops it, with a warning."""
        if (file := self._file) is None:
            warnings.warn(f"The FileWriter for '{self._logdir}' is closed. Call reopen() to go on.", stacklevel=2)
        else:
            file.add_event(event.SerializeToString())

    def _add(self, step: Any, **what: Any) -> None:
        self.add_event(Event(wall_time=time.time(), step=0 if step is None else int(step), **what))

    def flush(self) -> None:
        """There is never anything to flush."""

    def close(self) -> None:
        self._file = None

    @if_writing
    def reopen(self) -> None:
        """After `close`, starts another file."""
        if self._file is None:
            self._file = _engine.SummaryWriter.create(os.fsencode(self._logdir or "."), os.fsencode(self._suffix))


class FileWriterCache:
    """One writer for each folder."""

    _writers: ClassVar[dict[str, FileWriter]] = {}
    _lock = threading.Lock()

    @classmethod
    def get(cls, logdir: PathLike) -> FileWriter:
        """A new writer starts with the default graph."""
        folder = os.fsdecode(logdir)
        with cls._lock:
            if folder not in cls._writers:
                cls._writers[folder] = FileWriter(folder, get_default_graph())
            return cls._writers[folder]

    @classmethod
    def clear(cls) -> None:
        """Closes them all."""
        with cls._lock:
            while cls._writers:
                cls._writers.popitem()[1].close()


class _Events(Iterator[Event]):
    def __init__(self, path: PathLike) -> None:
        self._records = _engine.RecordReader.open(os.fsencode(path))

    def __next__(self) -> Event:
        if (record := self._records.next()) is None:
            raise StopIteration
        return Event.FromString(record)


def summary_iterator(path: PathLike) -> Iterator[Event]:
    """The events of a file. It goes on after its end if the file has grown. Damage raises DataLossError."""
    return _Events(path)
