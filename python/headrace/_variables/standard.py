"""The standard collections of variables, and the operations that initialise and check them."""

from collections.abc import Iterable
from typing import Any

from headrace import _dtypes
from headrace._basics import group
from headrace._build import constant, op
from headrace._scopes import GraphKeys, control_dependencies, get_collection, name_scope
from headrace._tensor import Operation, Tensor
from headrace._variables.updates import is_variable_initialized
from headrace._variables.variable import Variable


def global_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.MODEL_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Variable]:
    return get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Variable], name: str = "init") -> Operation:
    return group([variable.initializer for variable in var_list], name=name)


def global_variables_initializer() -> Operation:
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    return variables_initializer(local_variables())


def tables_initializer(name: str = "init_all_tables") -> Operation:
    return group(get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


all_variables = global_variables
initialize_variables = variables_initializer
initialize_all_variables = global_variables_initializer
initialize_local_variables = local_variables_initializer
initialize_all_tables = tables_initializer


def _or_all(var_list: Iterable[Any] | None) -> list[Any]:
    return global_variables() + local_variables() if var_list is None else list(var_list)


def report_uninitialized_variables(
    var_list: Iterable[Variable] | None = None, name: str = "report_uninitialized_variables"
) -> Tensor:
    """A vector of the names of those that have no value. By default it looks at all global and local variables."""
    variables = _or_all(var_list)
    with name_scope(name, values=variables):
        names = constant([variable.op.name for variable in variables], _dtypes.string)
        if not variables:
            return names
        missing = op("LogicalNot", [is_variable_initialized(variable) for variable in variables])
        return op("GatherNd", names, op("Where", missing))


def assert_variables_initialized(var_list: Iterable[Variable] | None = None) -> Tensor | None:
    """A tensor that raises FailedPreconditionError when it is run, if one has no value. None if there are none."""
    variables = _or_all(var_list)
    if not variables:
        return None
    with name_scope(None, "assert_variables_initialized", variables):
        # A rank alone could be known without a read.
        reads = [op("Reshape", variable, [-1]) for variable in variables]
        with control_dependencies(reads):
            return op("Pack", [op("Rank", variable) for variable in variables])
