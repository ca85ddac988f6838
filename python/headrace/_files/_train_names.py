"""What tf.train has for checkpoints and MetaGraphs."""

from headrace._files.meta_export import export_meta_graph
from headrace._files.meta_import import import_meta_graph
from headrace._files.paths import write_graph
from headrace._files.reader import CheckpointReader as NewCheckpointReader
from headrace._files.reader import list_variables, load_checkpoint, load_variable
from headrace._files.saver import Saver
from headrace._files.state import (
    checkpoint_exists,
    checkpoints_iterator,
    generate_checkpoint_state_proto,
    get_checkpoint_mtimes,
    get_checkpoint_state,
    latest_checkpoint,
    remove_checkpoint,
    update_checkpoint_state,
)
from headrace._files.warm_start import init_from_checkpoint
from headrace.proto.meta_graph_pb2 import SaverDef

__all__ = [
    "NewCheckpointReader", "Saver", "SaverDef", "checkpoint_exists", "checkpoints_iterator", "export_meta_graph",
    "generate_checkpoint_state_proto", "get_checkpoint_mtimes", "get_checkpoint_state", "import_meta_graph",
    "init_from_checkpoint", "latest_checkpoint", "list_variables", "load_checkpoint", "load_variable",
    "remove_checkpoint", "update_checkpoint_state", "write_graph",
]  # fmt: skip
