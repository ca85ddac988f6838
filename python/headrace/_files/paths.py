"""Paths, and protocol buffers in files. A path is always taken literally."""

import os

from google.protobuf import text_format
from google.protobuf.message import Message

from headrace import _engine
from headrace._graph import Graph

PathLike = str | bytes | os.PathLike[str]


def replace_file(path: PathLike, content: bytes) -> None:
    """Atomic and synced. Makes the folder if it is missing."""
    _engine.replace_file(os.fsencode(path), content)


def write_message(message: Message, path: PathLike, as_text: bool) -> None:
    if as_text:
        replace_file(path, text_format.MessageToString(message, as_utf8=False).encode())
    else:
        replace_file(path, message.SerializeToString(deterministic=True))


def parse_text(content: bytes, message: Message) -> None:
    """Skips unknown fields. Raises UnicodeDecodeError or ParseError."""
    text_format.Merge(content.decode("utf-8-sig"), message, allow_unknown_field=True)


def write_graph(graph_or_graph_def: Graph | Message, logdir: PathLike, name: str, as_text: bool = True) -> str:
    """Writes a graph, or any protocol buffer, and returns the file's path."""
    message = graph_or_graph_def.as_graph_def() if isinstance(graph_or_graph_def, Graph) else graph_or_graph_def
    path = os.path.join(os.fsdecode(logdir), name)
    write_message(message, path, as_text)
    return path
