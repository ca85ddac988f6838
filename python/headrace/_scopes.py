"""The scopes and collections of the default graph."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from headrace._devices import task_of
from headrace._graph import Device, Graph, get_default_graph
from headrace._tensor import IndexedSlices, Operation, Symbolic

__all__ = [
    "GraphKeys", "add_to_collection", "add_to_collections", "colocate_with", "control_dependencies", "device",
    "get_collection", "get_collection_ref", "init_scope", "name_scope", "op_scope",
]  # fmt: skip


class GraphKeys:
    """The names of the standard collections."""

    GLOBAL_VARIABLES = VARIABLES = "variables"
    LOCAL_VARIABLES = "local_variables"
    METRIC_VARIABLES = "metric_variables"
    MODEL_VARIABLES = "model_variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    TRAINABLE_RESOURCE_VARIABLES = "trainable_resource_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
    CONCATENATED_VARIABLES = "concatenated_variables"
    SAVEABLE_OBJECTS = "saveable_objects"
    SUMMARIES = "summaries"
    QUEUE_RUNNERS = "queue_runners"
    TABLE_INITIALIZERS = "table_initializer"
    ASSET_FILEPATHS = "asset_filepaths"
    REGULARIZATION_LOSSES = "regularization_losses"
    SAVERS = "savers"
    WEIGHTS = "weights"
    BIASES = "biases"
    ACTIVATIONS = "activations"
    UPDATE_OPS = "update_ops"
    LOSSES = "losses"
    RESOURCES = "resources"
    LOCAL_RESOURCES = "local_resources"
    INIT_OP = "init_op"
    LOCAL_INIT_OP = "local_init_op"
    READY_OP = "ready_op"
    READY_FOR_LOCAL_INIT_OP = "ready_for_local_init_op"
    SUMMARY_OP = "summary_op"
    GLOBAL_STEP = "global_step"
    EVAL_STEP = "eval_step"
    TRAIN_OP = "train_op"
    COND_CONTEXT = "cond_context"
    WHILE_CONTEXT = "while_context"


def graph_of(values: Iterable[Any]) -> Graph:
    """The graph of the first tensor among `values`, which may be nested in lists; otherwise the default graph."""
    return _find_graph(values) or get_default_graph()


def _find_graph(values: Iterable[Any]) -> Graph | None:
    for value in values:
        if isinstance(value, Symbolic):
            return value._as_ref().graph
        if isinstance(value, Operation | IndexedSlices):
            return value.graph
        if isinstance(value, list | tuple) and (graph := _find_graph(value)):
            return graph
    return None


@contextlib.contextmanager
def name_scope(name: str | None, default_name: str | None = None, values: Iterable[Any] | None = None) -> Iterator[str]:
    """Puts a prefix before the names of new nodes, and gives it. The graph of `values` becomes the default graph."""
    if not isinstance(default_name, str | None):
        raise TypeError(f"default_name must be a string, not {type(default_name).__name__}; did you mean values=?")
    graph = graph_of(values or ())
    with graph.as_default(), graph.name_scope(default_name if name is None else name) as prefix:
        yield prefix


def op_scope(
    values: Iterable[Any], name: str | None, default_name: str | None = None
) -> contextlib.AbstractContextManager[str]:
    return name_scope(name, default_name, values)


def device(device_name_or_function: Device) -> contextlib.AbstractContextManager[None]:
    return get_default_graph().device(device_name_or_function)


@contextlib.contextmanager
def on_task_of(device_name: str) -> Iterator[None]:
    """If the name has a job or a task, new nodes ask for that, in place of what the `device` scopes around say."""
    if not (task := task_of(device_name)):
        yield
        return
    with device(None), device(task):
        yield


def colocate_with(op: Any, ignore_existing: bool = False) -> contextlib.AbstractContextManager[None]:
    return get_default_graph().colocate_with(op, ignore_existing)


def control_dependencies(control_inputs: Iterable[Any] | None) -> contextlib.AbstractContextManager[None]:
    return get_default_graph().control_dependencies(control_inputs)


def init_scope() -> contextlib.AbstractContextManager[None]:
    """Leaves all loops, branches and control dependencies, as whatever makes a variable must."""
    return control_dependencies(None)


def add_to_collection(name: Any, value: Any) -> None:
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: str | Iterable[Any], value: Any) -> None:
    get_default_graph().add_to_collections(names, value)


def get_collection(key: Any, scope: str | None = None) -> list[Any]:
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: Any) -> list[Any]:
    return get_default_graph().get_collection_ref(key)
