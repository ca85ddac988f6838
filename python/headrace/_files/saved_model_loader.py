"""Loading SavedModels into a session."""

import os
from collections.abc import Iterable
from typing import Any

from headrace._files import saved_model_names as names
from headrace._files.meta_import import import_scoped
from headrace._files.paths import PathLike
from headrace._files.reader import CheckpointReader
from headrace._files.stored import needs_of, read_as, whole_meta
from headrace._session import Session
from headrace.proto.meta_graph_pb2 import MetaGraphDef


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
    stored = read_as("SavedModel", export_dir, tags, originals=True)
    meta = whole_meta(stored)
    with sess.graph.as_default():
        saver, prefix = import_scoped(stored.meta, stored.constants, import_scope, **saver_kwargs)
    needs_of(sess.graph).assets.extend(sess.graph.get_tensor_by_name(prefix + name) for name in stored.assets)
    if saver is not None:
        CheckpointReader(stored.checkpoint)  # its errors say more than the saver's
        saver.restore(sess, stored.checkpoint)
    if stored.init_op:
        sess.run(prefix + stored.init_op)
    return meta
