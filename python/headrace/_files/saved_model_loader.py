"""Loading SavedModels into a session."""

import os
from collections.abc import Iterable
from typing import Any

from headrace._files import saved_model_names as names
from headrace._files.meta_import import import_scoped
from headrace._files.paths import PathLike
from headrace._files.reader import CheckpointReader
from headrace._files.stored import as_tags, needs_of, read_as
from headrace._session import Session
from headrace.proto.meta_graph_pb2 import MetaGraphDef

_WORTH_READING_AGAIN = 2**20  # bytes


def contains_saved_model(export_dir: PathLike) -> bool:
    """Whether the folder has the file of one. It does not look inside."""
    files = (names.SAVED_MODEL_FILENAME_PB, names.SAVED_MODEL_FILENAME_PBTXT)
    return any(os.path.isfile(os.path.join(os.fsdecode(export_dir), name)) for name in files)


def load(
    sess: Session, tags: Iterable[str], export_dir: PathLike, import_scope: str | None = None, **saver_kwargs: Any
) -> MetaGraphDef:
    """Imports the MetaGraph that has just these tags into the session's graph, restores it, and runs its main op.

    The other keywords are those of `import_meta_graph`. The result is the whole MetaGraph, with the signatures.
    """
    # A message owns its bytes, so the result holds a copy of the constants. That takes two while it is made, which is
    # why it is made first, and the graph's own are read afterwards.
    tags = as_tags(tags)
    stored = read_as("SavedModel", export_dir, tags, whole=True)
    meta = stored.meta
    if stored.constant_bytes >= _WORTH_READING_AGAIN:
        stored = read_as("SavedModel", export_dir, tags)
    with sess.graph.as_default():
        saver, prefix = import_scoped(stored.meta, stored.constants, import_scope, **saver_kwargs)
    needs_of(sess.graph).assets.extend(sess.graph.get_tensor_by_name(prefix + name) for name in stored.assets)
    if saver is not None:
        CheckpointReader(stored.checkpoint)  # its errors say more than the saver's
        saver.restore(sess, stored.checkpoint)
    if stored.init_op:
        sess.run(prefix + stored.init_op)
    return meta
