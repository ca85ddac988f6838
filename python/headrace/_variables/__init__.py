"""Variables, their scopes and their initializers."""

from headrace._variables.initializers import Constant as constant_initializer
from headrace._variables.initializers import GlorotNormal as glorot_normal_initializer
from headrace._variables.initializers import GlorotUniform as glorot_uniform_initializer
from headrace._variables.initializers import Ones as ones_initializer
from headrace._variables.initializers import Orthogonal as orthogonal_initializer
from headrace._variables.initializers import RandomNormal as random_normal_initializer
from headrace._variables.initializers import RandomUniform as random_uniform_initializer
from headrace._variables.initializers import TruncatedNormal as truncated_normal_initializer
from headrace._variables.initializers import UniformUnitScaling as uniform_unit_scaling_initializer
from headrace._variables.initializers import VarianceScaling as variance_scaling_initializer
from headrace._variables.initializers import Zeros as zeros_initializer
from headrace._variables.partitioners import (
    fixed_size_partitioner,
    min_max_variable_partitioner,
    variable_axis_size_partitioner,
)
from headrace._variables.scope import (
    VariableScope,
    get_local_variable,
    get_variable,
    get_variable_scope,
    no_regularizer,
    variable_op_scope,
    variable_scope,
)
from headrace._variables.scope_state import (
    disable_resource_variables,
    enable_resource_variables,
    resource_variables_enabled,
)
from headrace._variables.standard import (
    all_variables,
    assert_variables_initialized,
    global_variables,
    global_variables_initializer,
    initialize_all_tables,
    initialize_all_variables,
    initialize_local_variables,
    initialize_variables,
    local_variables,
    local_variables_initializer,
    model_variables,
    moving_average_variables,
    report_uninitialized_variables,
    tables_initializer,
    trainable_variables,
    variables_initializer,
)
from headrace._variables.store import AUTO_REUSE
from headrace._variables.template import make_template
from headrace._variables.updates import (
    assign,
    assign_add,
    assign_sub,
    is_variable_initialized,
    scatter_add,
    scatter_div,
    scatter_max,
    scatter_min,
    scatter_mul,
    scatter_nd_add,
    scatter_nd_sub,
    scatter_nd_update,
    scatter_sub,
    scatter_update,
)
from headrace._variables.variable import Variable, VariableAggregation, VariableSynchronization

__all__ = [
    "AUTO_REUSE", "Variable", "VariableAggregation", "VariableScope", "VariableSynchronization", "all_variables",
    "assert_variables_initialized", "assign", "assign_add", "assign_sub", "constant_initializer",
    "disable_resource_variables", "enable_resource_variables", "fixed_size_partitioner", "get_local_variable",
    "get_variable", "get_variable_scope", "global_variables", "global_variables_initializer",
    "glorot_normal_initializer", "glorot_uniform_initializer", "initialize_all_tables", "initialize_all_variables",
    "initialize_local_variables", "initialize_variables", "is_variable_initialized", "local_variables",
    "local_variables_initializer", "make_template", "min_max_variable_partitioner", "model_variables",
    "moving_average_variables", "no_regularizer", "ones_initializer", "orthogonal_initializer",
    "random_normal_initializer", "random_uniform_initializer", "report_uninitialized_variables",
    "resource_variables_enabled", "scatter_add", "scatter_div", "scatter_max", "scatter_min", "scatter_mul",
    "scatter_nd_add", "scatter_nd_sub", "scatter_nd_update", "scatter_sub", "scatter_update", "tables_initializer",
    "trainable_variables", "truncated_normal_initializer", "uniform_unit_scaling_initializer",
    "variable_axis_size_partitioner", "variable_op_scope", "variable_scope", "variables_initializer",
    "variance_scaling_initializer", "zeros_initializer",
]  # fmt: skip
