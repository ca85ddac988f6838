"""A model's files, as the engine finds and reads them."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from headrace import _engine, errors
from headrace._files.graph_defs import all_nodes
from headrace._files.paths import PathLike
from headrace._graph import Graph
from headrace._tensor import Operation, Tensor
from headrace.proto.meta_graph_pb2 import MetaGraphDef


class Stored(NamedTuple):
    """See session/stored_model.h."""

    meta: MetaGraphDef  # its graph is light: see graph/large_constants.h
    constants: _engine.LargeConstants  # what its placeholders stand for
    originals: list[_engine.Original]  # for `whole_meta`; empty unless they were asked for
    format: str  # the message that the file holds
    checkpoint: bytes
    assets: list[str]  # constants, which hold the files' present paths
    init_op: str
    table_initializers: list[str]


def as_tags(tags: str | Iterable[str] | None) -> list[str]:
    return [tags] if isinstance(tags, str) else list(tags or ())


def read_stored(
    path: PathLike, tags: str | Iterable[str] | None = None, keep_devices: bool = False, originals: bool = False
) -> Stored:
    meta, *rest = _engine.read_model(os.fsencode(path), as_tags(tags), keep_devices, originals)
    return Stored(MetaGraphDef.FromString(meta), *rest)  # type: ignore[arg-type]


def read_as(kind: str, path: PathLike, tags: str | Iterable[str] | None = None, originals: bool = False) -> Stored:
    """For TensorFlow's functions, which keep the devices, take one kind of file, and raise Python's own errors."""
    shown = os.fsdecode(path)
    try:
        stored = read_stored(path, tags, keep_devices=True, originals=originals)
    except errors.NotFoundError as error:
        if "has no MetaGraph with the tags" in error.message:
            raise RuntimeError(
                f"MetaGraphDef associated with tags {as_tags(tags)} could not be found: {error}"
            ) from None
        raise FileNotFoundError(f"{kind} file does not exist at {shown}, or is not whole: {error}") from None
    except errors.OpError as error:
        raise OSError(f"Cannot parse file {shown} as a {kind}: {error}") from None
    if stored.format != kind:
        raise OSError(f"Cannot parse file {shown} as a {kind}: it holds a {stored.format}. Use headrace.load.")
    return stored


def whole_meta(stored: Stored) -> MetaGraphDef:
    """The MetaGraph as the file had it. It uses up the originals, which must have been asked for."""
    meta = MetaGraphDef()
    meta.CopyFrom(stored.meta)
    attrs = (attr for node in all_nodes(meta.graph_def) for attr in node.attr.values())
    places = {attr.placeholder: attr for attr in attrs if attr.placeholder}
    # A message copies the bytes that it is given, so the largest go in while there is the most room for both.
    for original in sorted(stored.originals, key=lambda original: -original.content_bytes):
        attr = places[original.placeholder]
        attr.ParseFromString(original.take_attr())
        if original.content_bytes:
            attr.tensor.tensor_content = original.content(stored.constants)
    return meta


class Needs(NamedTuple):
    """What the models in a graph need besides their variables, and so what an export of that graph must take along."""

    init_ops: list[Operation]
    assets: list[Tensor]


def needs_of(graph: Graph) -> Needs:
    needs: Needs = graph._attachments.setdefault("needs", Needs([], []))
    return needs
