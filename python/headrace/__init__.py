"""Headrace runs TensorFlow 1 programs, under the names of `tf.compat.v1`: `import headrace as tf`."""

import builtins as _builtins
import sys as _sys
import typing as _typing

from headrace import _namespaces, _operators, compat, errors, raw_ops, version
from headrace._arrays import *
from headrace._basics import *
from headrace._build import *
from headrace._control_flow import *
from headrace._defaults import get_default_session
from headrace._devices import DeviceSpec
from headrace._dlpack import DeviceArray
from headrace._dtypes import *
from headrace._functional import *
from headrace._gradients import *
from headrace._graph import Graph, get_default_graph, reset_default_graph
from headrace._importer import import_graph_def
from headrace._legacy_names import install_as_tensorflow
from headrace._logging import get_logger
from headrace._math import *
from headrace._model import *
from headrace._printing import Print, print
from headrace._process import *
from headrace._py_func import *
from headrace._quantization import *
from headrace._scopes import *
from headrace._session import InteractiveSession, Session
from headrace._shapes import Dimension, TensorShape, dimension_at_index, dimension_value
from headrace._signal import *
from headrace._sparse import *
from headrace._sparse_tensor import *
from headrace._tensor import IndexedSlices, Operation, Tensor
from headrace._tensor_array import TensorArray
from headrace._text import *
from headrace._values import make_ndarray, make_tensor_proto
from headrace._variables import *
from headrace.errors import OpError
from headrace.proto.config_pb2 import ConfigProto, GPUOptions, GraphOptions, OptimizerOptions, RunMetadata, RunOptions
from headrace.proto.event_pb2 import Event, HistogramProto, LogMessage, SessionLog, Summary, SummaryMetadata
from headrace.proto.graph_pb2 import AttrValue, GraphDef, NameAttrList, NodeDef
from headrace.proto.meta_graph_pb2 import MetaGraphDef, TensorInfo

if _typing.TYPE_CHECKING:
    from headrace import (
        app,
        audio,
        bitwise,
        config,
        data,
        debug,
        debugging,
        device_lib,
        distribute,
        distributions,
        dtypes,
        flags,
        gfile,
        graph_util,
        image,
        initializers,
        io,
        layers,
        linalg,
        logging,
        lookup,
        losses,
        manip,
        math,
        metrics,
        moving_averages,
        nest,
        nn,
        python_io,
        quantization,
        random,
        saved_model,
        sets,
        signal,
        sparse,
        spectral,
        strings,
        summary,
        test,
        timeline,
        train,
    )

__version__ = VERSION = version.VERSION
__getattr__ = _namespaces.find
__dir__ = _namespaces.listing

# `from headrace import *` leaves Python's own `range`, `print` and `math` alone.
_TAKEN = {*dir(_builtins), *_sys.stdlib_module_names, "contrib", "proto"} - {"bool"}
__all__ = [name for name in _namespaces.listing() if not name.startswith("_") and name not in _TAKEN]
