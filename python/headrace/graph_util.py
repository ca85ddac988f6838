"""Freezing GraphDefs, and cutting them down."""

from headrace import _missing
from headrace._files.freezing import convert_variables_to_constants
from headrace._files.graph_defs import extract_sub_graph, remove_training_nodes, tensor_shape_from_node_def_name
from headrace._importer import import_graph_def

__all__ = [
    "convert_variables_to_constants", "extract_sub_graph", "import_graph_def", "remove_training_nodes",
    "tensor_shape_from_node_def_name",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
