"""Loading SavedModels."""

import os
from collections.abc import Iterable
from typing import Any

from headrace._files import saved_model_names as names
from headrace._files.meta_import import import_scoped
from headrace._files.paths import PathLike, read_message
from headrace._session import Session
from headrace.proto.meta_graph_pb2 import AssetFileDef, MetaGraphDef
from headrace.proto.saved_model_pb2 import SavedModel


def _model_file(export_dir: PathLike) -> str | None:
    files = (names.SAVED_MODEL_FILENAME_PB, names.SAVED_MODEL_FILENAME_PBTXT)
    return next(filter(os.path.isfile, (os.path.join(os.fsdecode(export_dir), name) for name in files)), None)


def contains_saved_model(export_dir: PathLike) -> bool:
    """Whether the folder has the file of one. It does not look inside."""
    return _model_file(export_dir) is not None


def load(
    sess: Session, tags: Iterable[str], export_dir: PathLike, import_scope: str | None = None, **saver_kwargs: Any
) -> MetaGraphDef:
    """Imports the MetaGraph that has just these tags into the session's graph, restores it, and runs its main op.

    The other keywords are those of `import_meta_graph`. The result holds the signatures.
    """
    folder, path = os.fsdecode(export_dir), _model_file(export_dir)
    if path is None:
        raise OSError(f"SavedModel file does not exist at: {folder}/{{saved_model.pbtxt|saved_model.pb}}")
    model = SavedModel()
    read_message(path, model, "meta_graphs")
    wanted = {tags} if isinstance(tags, str) else set(tags)
    meta = next((meta for meta in model.meta_graphs if set(meta.meta_info_def.tags) == wanted), None)
    if meta is None:
        available = [sorted(meta.meta_info_def.tags) for meta in model.meta_graphs]
        raise RuntimeError(
            f"MetaGraphDef associated with tags {sorted(wanted)} could not be found in {path}, which has {available}"
        )

    assets = _assets(meta, folder)
    with sess.graph.as_default():
        saver, prefix = import_scoped(meta, import_scope, **saver_kwargs)
    if saver is not None:
        saver.restore(sess, os.path.join(folder, names.VARIABLES_DIRECTORY, names.VARIABLES_FILENAME))
    if main_op := _main_op(meta):
        sess.run(prefix + main_op, {prefix + name: path for name, path in assets.items()})
    return meta


def _assets(meta: MetaGraphDef, folder: str) -> dict[str, bytes]:
    """What to feed in place of the constants that hold the author's paths."""
    assets = list(meta.asset_file_def)
    if not assets and names.ASSETS_KEY in meta.collection_def:
        assets = [AssetFileDef.FromString(item.value) for item in meta.collection_def[names.ASSETS_KEY].any_list.value]
    return {a.tensor_info.name: os.fsencode(os.path.join(folder, names.ASSETS_DIRECTORY, a.filename)) for a in assets}


def _main_op(meta: MetaGraphDef) -> str | None:
    if names.INIT_OP_SIGNATURE_KEY in meta.signature_def:
        return meta.signature_def[names.INIT_OP_SIGNATURE_KEY].outputs[names.INIT_OP_SIGNATURE_KEY].name
    for key in (names.MAIN_OP_KEY, names.LEGACY_INIT_OP_KEY):
        if key in meta.collection_def:
            found = list(meta.collection_def[key].node_list.value)
            if len(found) != 1:
                raise RuntimeError(f"Expected exactly one SavedModel init op, but {key} holds {found}")
            return found[0]
    return None
