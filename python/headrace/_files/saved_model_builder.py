"""Writing SavedModels."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from headrace._basics import group
from headrace._build import get_static_value
from headrace._dtypes import string
from headrace._files import saved_model_names as names
from headrace._files.paths import PathLike, replace_file, write_message
from headrace._files.saver import Saver
from headrace._files.signatures import predict_signature_def
from headrace._files.stored import needs_of
from headrace._graph import get_default_graph
from headrace._scopes import GraphKeys, control_dependencies
from headrace._session import Session
from headrace._tensor import Operation, Tensor
from headrace._variables.standard import global_variables_initializer, local_variables_initializer, tables_initializer
from headrace._writing import if_writing
from headrace.proto.meta_graph_pb2 import AssetFileDef, MetaGraphDef, SignatureDef, TensorInfo
from headrace.proto.saved_model_pb2 import SavedModel

_MAIN_OP_KEYS = (names.MAIN_OP_KEY, names.LEGACY_INIT_OP_KEY)


class SavedModelBuilder:
    """Call `add_meta_graph_and_variables` once, `add_meta_graph` for any further graphs, and then `save`.

    The folder must be new or empty. It is not a SavedModel until `save` has returned, and then it is a whole one.
    The assets and init ops of the models that `headrace.load` has added to the graph are taken along.
    """

    @if_writing
    def __init__(self, export_dir: PathLike) -> None:
        self._folder = os.fsdecode(export_dir)
        if os.path.exists(self._folder) and os.listdir(self._folder):
            raise AssertionError(f"Export directory {self._folder} already exists, and isn't empty. Choose another.")
        os.makedirs(self._folder, exist_ok=True)
        self._model = SavedModel(saved_model_schema_version=names.SAVED_MODEL_SCHEMA_VERSION)

    @if_writing
    def add_meta_graph_and_variables(
        self,
        sess: Session,
        tags: Iterable[str],
        signature_def_map: Mapping[str, SignatureDef] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,  # noqa: ARG002 - a node has only the attrs that it was given
        saver: Saver | None = None,
    ) -> None:
        """Adds the session's graph and the values of its variables. The main op is run when the model is loaded."""
        if self._model.meta_graphs:
            raise AssertionError("The variables have already been saved. Call `add_meta_graph()` instead.")
        with sess.graph.as_default():
            saver = saver or Saver(sharded=True, allow_empty=True)
            meta = self._export(saver, tags, signature_def_map, main_op or legacy_init_op, clear_devices)
        folder = os.path.join(self._folder, names.VARIABLES_DIRECTORY)
        os.makedirs(folder, exist_ok=True)
        saver.save(sess, os.path.join(folder, names.VARIABLES_FILENAME), write_meta_graph=False, write_state=False)
        self._add(meta, [*(assets_collection or ()), *needs_of(sess.graph).assets])

    @if_writing
    def add_meta_graph(
        self,
        tags: Iterable[str],
        signature_def_map: Mapping[str, SignatureDef] | None = None,
        assets_collection: Iterable[Tensor] | None = None,
        legacy_init_op: Operation | None = None,
        clear_devices: bool = False,
        main_op: Operation | None = None,
        strip_default_attrs: bool = False,  # noqa: ARG002
        saver: Saver | None = None,
    ) -> None:
        """Adds the default graph, which will share the variables that were saved."""
        if not self._model.meta_graphs:
            raise AssertionError("The variables have not been saved yet. Call `add_meta_graph_and_variables()` first.")
        saver = saver or Saver(sharded=True, allow_empty=True)
        meta = self._export(saver, tags, signature_def_map, main_op or legacy_init_op, clear_devices)
        self._add(meta, [*(assets_collection or ()), *needs_of(get_default_graph()).assets])

    @if_writing
    def save(self, as_text: bool = False) -> bytes:
        """Returns the path of the file that it wrote."""
        path = os.path.join(
            self._folder, names.SAVED_MODEL_FILENAME_PBTXT if as_text else names.SAVED_MODEL_FILENAME_PB
        )
        write_message(self._model, path, as_text)
        return os.fsencode(path)

    @staticmethod
    def _export(
        saver: Saver,
        tags: Iterable[str],
        signatures: Mapping[str, SignatureDef] | None,
        main_op: Operation | None,
        clear_devices: bool,
    ) -> MetaGraphDef:
        if isinstance(tags, str):
            raise TypeError(f"tags must be a list, such as [{tags!r}]")
        if not isinstance(main_op, Operation | None):
            raise TypeError(f"main_op must be an Operation, not {main_op!r}")
        graph = get_default_graph()
        listed = [op for key in _MAIN_OP_KEYS for op in graph.get_collection(key)]
        if main_op is not None and listed:
            raise ValueError(f"The graph already has a main op, '{listed[0].name}', in one of {_MAIN_OP_KEYS}")
        if init_ops := needs_of(graph).init_ops:
            main_op = group([*init_ops, *listed, *([main_op] if main_op else [])], name="main_op")
        meta = saver.export_meta_graph(clear_devices=clear_devices)
        meta.meta_info_def.tags.extend(tags)
        for key, signature in (signatures or {}).items():
            if key in (names.INIT_OP_SIGNATURE_KEY, names.TRAIN_OP_SIGNATURE_KEY):
                raise KeyError(f"The signature key '{key}' is reserved")
            for name, info in (*signature.inputs.items(), *signature.outputs.items()):
                if info.WhichOneof("encoding") is None or not info.dtype:
                    raise AssertionError(f"'{name}' in signature '{key}' must have a name and a dtype")
            meta.signature_def[key].CopyFrom(signature)
        if main_op is not None:
            for key in _MAIN_OP_KEYS:
                meta.collection_def.pop(key, None)
            meta.collection_def[names.MAIN_OP_KEY].node_list.value.append(main_op.name)
        return meta

    def _add(self, meta: MetaGraphDef, assets: list[Tensor]) -> None:
        if assets:
            meta.collection_def.pop(names.ASSETS_KEY, None)  # those of a model that was loaded
        for tensor in dict.fromkeys(assets):
            asset = AssetFileDef(filename=self._copy_asset(tensor), tensor_info=TensorInfo(name=tensor.name))
            meta.collection_def[names.ASSETS_KEY].any_list.value.add(
                type_url="type.googleapis.com/tensorflow.AssetFileDef", value=asset.SerializeToString()
            )
        self._model.meta_graphs.append(meta)

    def _copy_asset(self, tensor: Tensor) -> str:
        """Returns its name among the assets, which has a suffix if another file has its own."""
        if not isinstance(tensor, Tensor) or (tensor.op.type, tensor.dtype, tensor.shape.rank) != ("Const", string, 0):
            raise TypeError(f"An asset must be a constant that holds one path, not {tensor!r}")
        source = Path(os.fsdecode(get_static_value(tensor)))
        content = source.read_bytes()
        target, number = Path(self._folder, names.ASSETS_DIRECTORY, source.name), 0
        while target.exists() and target.read_bytes() != content:
            number += 1
            target = target.with_name(f"{source.name}_{number}")
        replace_file(target, content)
        return target.name


def simple_save(
    session: Session,
    export_dir: PathLike,
    inputs: Mapping[str, Tensor],
    outputs: Mapping[str, Tensor],
    legacy_init_op: Operation | None = None,
) -> None:
    """Writes a SavedModel with the tag "serve" and one signature, "serving_default"."""
    signatures = {names.DEFAULT_SERVING_SIGNATURE_DEF_KEY: predict_signature_def(inputs, outputs)}
    assets = session.graph.get_collection(GraphKeys.ASSET_FILEPATHS)
    builder = SavedModelBuilder(export_dir)
    builder.add_meta_graph_and_variables(session, [names.SERVING], signatures, assets, legacy_init_op, True)
    builder.save()


def main_op() -> Operation:
    """Initialises all variables and tables. As a model's main op, it undoes the restoring of the global variables."""
    return group(global_variables_initializer(), local_variables_initializer(), tables_initializer())


def main_op_with_restore(restore_op_name: Operation) -> Operation:
    with control_dependencies([main_op()]):
        return group(restore_op_name)
