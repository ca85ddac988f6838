"""Headrace runs TensorFlow 1 graphs, under the names of `tf.compat.v1`: `import headrace as tf`."""

from headrace import errors
from headrace._dtypes import (
    DType,
    as_dtype,
    bfloat16,
    bool,
    complex64,
    complex128,
    double,
    float16,
    float32,
    float64,
    half,
    int8,
    int16,
    int32,
    int64,
    string,
    uint8,
    uint16,
    uint32,
    uint64,
)
from headrace._graph import Graph, Operation, Tensor, get_default_graph, reset_default_graph
from headrace._importer import import_graph_def
from headrace._process import disable_v2_behavior, load_op_library
from headrace._session import Session
from headrace._shapes import Dimension, TensorShape
from headrace.proto.config_pb2 import ConfigProto, GPUOptions, GraphOptions, OptimizerOptions, RunOptions
from headrace.proto.graph_pb2 import AttrValue, GraphDef, NameAttrList, NodeDef
from headrace.proto.meta_graph_pb2 import MetaGraphDef

__all__ = [
    "AttrValue", "ConfigProto", "DType", "Dimension", "GPUOptions", "Graph", "GraphDef", "GraphOptions", "MetaGraphDef",
    "NameAttrList", "NodeDef", "Operation", "OptimizerOptions", "RunOptions", "Session", "Tensor", "TensorShape",
    "as_dtype", "bfloat16", "bool", "complex64", "complex128", "disable_v2_behavior", "double", "errors", "float16",
    "float32", "float64", "get_default_graph", "half", "import_graph_def", "int8", "int16", "int32", "int64",
    "load_op_library", "reset_default_graph", "string", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip
