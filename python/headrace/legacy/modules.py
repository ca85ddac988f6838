"""Which of Headrace's names each of TensorFlow's modules stands for."""

import functools
import importlib
from types import ModuleType
from typing import Any

import headrace

_INTERNALS = "legacy.internals"
_GENERATED = "legacy.generated"
_LAYERS, _FRAMEWORK, _RNN = "contrib.layers", "contrib.framework", "contrib.rnn"

# Under `tensorflow`: a package, its modules, and the namespaces of Headrace in which they find names, in that order.
# As a module, "" is the package itself. As a namespace, it is Headrace's top level.
_TABLE: dict[str, dict[str, tuple[str, ...]]] = {
    "python": {
        "debug": ("debug",),
        "pywrap_tensorflow": ("train",),
    },
    "python.client": {
        "device_lib": ("device_lib",),
        "session": ("",),
        "timeline": ("timeline",),
    },
    "python.data": {"": ("data",), "ops.dataset_ops ops.iterator_ops ops.readers": ("data",)},
    "python.eager": {"context": ("",)},
    "python.framework": {
        "constant_op device dtypes importer ops random_seed smart_cond sparse_tensor tensor_shape tensor_util": (
            _INTERNALS, "",
        ),
        "errors errors_impl": ("errors",),
        "function": ("legacy.function",),
        "graph_io meta_graph": ("train",),
        "graph_util graph_util_impl": ("graph_util",),
    },
    "python.layers": {
        "base convolutional core layers normalization pooling": ("layers",),
        "utils": (_INTERNALS,),
    },
    "python.lib.io": {"file_io": ("legacy.file_io",), "python_io tf_record": ("python_io",)},
    "python.ops": {
        "array_ops check_ops clip_ops control_flow_ops custom_gradient functional_ops gradients gradients_impl io_ops "
        "logging_ops map_fn parsing_ops partitioned_variables random_ops script_ops sparse_ops special_math_ops "
        "standard_ops state_ops string_ops template tensor_array_ops variable_scope variables": ("", _INTERNALS),
        "candidate_sampling_ops ctc_ops embedding_ops nn nn_impl nn_ops rnn": ("nn", _INTERNALS),
        "gen_array_ops gen_image_ops gen_math_ops gen_nn_ops gen_random_ops gen_state_ops": (_GENERATED,),
        "image_ops image_ops_impl": ("image",),
        "init_ops": ("legacy.init_ops",),
        "linalg_ops": ("", "linalg"),
        "lookup_ops": ("contrib.lookup",),
        "losses losses.losses": ("losses",),
        "math_ops": ("", "math", _INTERNALS, _GENERATED),
        "metrics": ("metrics",),
        "resource_variable_ops": (_INTERNALS, _GENERATED),
        "rnn_cell rnn_cell_impl rnn.rnn_cell_impl": ("nn.rnn_cell", _INTERNALS),
    },
    "python.platform": {
        "app": ("app",),
        "flags": ("flags",),
        "gfile": ("gfile",),
        "test": ("test",),
        "tf_logging": ("logging",),
    },
    "python.saved_model": {
        name: (f"saved_model.{name}",)
        for name in ("builder", "constants", "loader", "signature_constants", "signature_def_utils", "tag_constants",
                     "utils")
    },
    "python.summary": {"summary writer.writer": ("summary",), "summary_iterator": ("train",)},
    "python.tools": {"freeze_graph inspect_checkpoint": ("legacy.tools",)},
    "python.training": {
        "adadelta adagrad adam basic_session_run_hooks checkpoint_management checkpoint_utils coordinator "
        "device_setter ftrl gradient_descent learning_rate_decay momentum monitored_session optimizer rmsprop saver "
        "server_lib session_manager session_run_hook supervisor sync_replicas_optimizer training "
        "training_util": ("train",),
        "moving_averages": ("moving_averages",),
        "training_ops": (_GENERATED,),
    },
    "python.util": {"compat": ("compat",), "deprecation": (_INTERNALS,), "nest": ("contrib.framework.nest",)},
    "core.example": {"example_pb2 feature_pb2": ("proto.example_pb2",)},
    "core.framework": {
        "attr_value_pb2 function_pb2 graph_pb2 node_def_pb2 op_def_pb2 versions_pb2": ("proto.graph_pb2",),
        "step_stats_pb2": ("proto.config_pb2",),
        "summary_pb2": ("proto.event_pb2",),
        "tensor_pb2 tensor_shape_pb2 types_pb2": ("proto.tensor_pb2",),
        "variable_pb2": ("proto.meta_graph_pb2",),
    },
    "core.protobuf": {
        "config_pb2 rewriter_config_pb2": ("proto.config_pb2",),
        "meta_graph_pb2 saver_pb2": ("proto.meta_graph_pb2",),
        "saved_model_pb2": ("proto.saved_model_pb2",),
    },
    "core.util": {"event_pb2": ("proto.event_pb2",)},
    "examples.tutorials.mnist": {"input_data": ("legacy.mnist",)},
    # Programs also import contrib's names from the files that define them.
    "contrib.framework.python.framework": {"checkpoint_utils": (_FRAMEWORK,)},
    "contrib.framework.python.ops": {"": (_FRAMEWORK,), "variables": (_FRAMEWORK,)},
    "contrib.layers.python.layers": {
        "": (_LAYERS,),
        "initializers layers normalization optimizers regularizers": (_LAYERS,),
        "utils": ("contrib.layers.utils",),
    },
    "contrib.learn.python.learn": {
        "": ("contrib.learn",),
        "datasets.base datasets.mnist": ("legacy.mnist",),
        "preprocessing": ("contrib.learn.preprocessing",),
    },
    "contrib.legacy_seq2seq.python.ops": {"seq2seq": ("contrib.legacy_seq2seq",)},
    "contrib.opt.python.training": {"external_optimizer": ("contrib.opt",)},
    "contrib.rnn.python.ops": {"core_rnn core_rnn_cell core_rnn_cell_impl rnn rnn_cell": (_RNN, _INTERNALS)},
    "contrib.slim.python.slim": {"": ("contrib.slim",)},
    "contrib.training.python.training": {"hparam": ("contrib.training",)},
}  # fmt: skip

_SOURCES = {
    f"tensorflow.{package}.{name}".rstrip("."): sources
    for package, entries in _TABLE.items()
    for names, sources in entries.items()
    for name in names.split(" ")
}


@functools.cache
def _children(name: str) -> set[str]:
    return {other.removeprefix(name + ".").partition(".")[0] for other in _SOURCES if other.startswith(name + ".")}


def _namespace(path: str) -> ModuleType:
    package = "headrace.legacy" if path.startswith("contrib") else "headrace"
    return importlib.import_module(f"{package}.{path}".rstrip("."))


class _View(ModuleType):
    """A module that TensorFlow has and Headrace does not: it shows its submodules, and the names of its sources."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__path__: list[str] = []

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [name for name in self.__dir__() if not isinstance(getattr(self, name), ModuleType)]
        if name in _children(self.__name__):
            return find(f"{self.__name__}.{name}")
        for source in () if name.startswith("__") else _SOURCES.get(self.__name__, ()):
            if hasattr(namespace := _namespace(source), name):
                return getattr(namespace, name)
        raise AttributeError(f"module '{self.__name__}' has no attribute '{name}': Headrace does not have it")

    def __dir__(self) -> list[str]:
        namespaces = map(_namespace, _SOURCES.get(self.__name__, ()))
        names = {name for each in namespaces for name in getattr(each, "__all__", dir(each))}
        return sorted(name for name in names | _children(self.__name__) if not name.startswith("_"))


@functools.cache
def find(name: str) -> ModuleType | None:
    """The module for a name such as "tensorflow.python.ops.nn", or None."""
    parent, _, last = name.rpartition(".")
    if not parent:
        return headrace if name == "tensorflow" else None
    if name in _SOURCES:
        return _View(name)
    outer = find(parent)
    is_private = last.startswith("_") or last in ("legacy", "proto")
    asks_us = isinstance(outer, _View) and last in _children(parent)
    if not is_private and not asks_us and isinstance(found := getattr(outer, last, None), ModuleType):
        return found
    return _View(name) if _children(name) else None
