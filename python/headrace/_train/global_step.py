"""The global step: the variable that counts the steps of training."""

from typing import Any

from headrace import _dtypes
from headrace._graph import Graph, get_default_graph
from headrace._scopes import GraphKeys
from headrace._session import Session
from headrace._tensor import Tensor
from headrace._variables.initializers import Zeros
from headrace._variables.scope import get_variable
from headrace._variables.variable import Variable


def global_step(sess: Session, global_step_tensor: Any) -> int:
    return int(sess.run(global_step_tensor))


def get_global_step(graph: Graph | None = None) -> Any:
    """The one item of the collection GLOBAL_STEP, or if that is empty the tensor "global_step:0"; otherwise None."""
    graph = graph or get_default_graph()
    try:
        found = graph.get_collection(GraphKeys.GLOBAL_STEP) or [graph.get_tensor_by_name("global_step:0")]
    except KeyError:
        return None
    if len(found) > 1:
        return None
    assert_global_step(found[0])
    return found[0]


def create_global_step(graph: Graph | None = None) -> Variable:
    graph = graph or get_default_graph()
    if get_global_step(graph) is not None:
        raise ValueError('"global_step" already exists.')
    keys = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP]
    with graph.as_default():
        step: Variable = get_variable(
            GraphKeys.GLOBAL_STEP, [], _dtypes.int64, Zeros(), trainable=False, collections=keys
        )
    return step


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    found = get_global_step(graph)
    return create_global_step(graph) if found is None else found


def assert_global_step(global_step_tensor: Any) -> None:
    step = global_step_tensor
    if not isinstance(step, Variable | Tensor) or not step.dtype.is_integer or step.shape.rank not in (0, None):
        raise TypeError(f"The global step must be a scalar integer Variable or Tensor, not {step!r}")
