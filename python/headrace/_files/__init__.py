"""Checkpoints, MetaGraphs, SavedModels and frozen graphs."""

from headrace.proto.meta_graph_pb2 import TensorInfo

__all__ = ["TensorInfo"]
