"""`tf.initializers`."""

from headrace import _missing
from headrace._variables.initializers import Constant as constant
from headrace._variables.initializers import GlorotNormal as glorot_normal
from headrace._variables.initializers import GlorotUniform as glorot_uniform
from headrace._variables.initializers import Identity as identity
from headrace._variables.initializers import Initializer, he_normal, he_uniform, lecun_normal, lecun_uniform
from headrace._variables.initializers import Ones as ones
from headrace._variables.initializers import Orthogonal as orthogonal
from headrace._variables.initializers import RandomNormal as random_normal
from headrace._variables.initializers import RandomUniform as random_uniform
from headrace._variables.initializers import TruncatedNormal as truncated_normal
from headrace._variables.initializers import UniformUnitScaling as uniform_unit_scaling
from headrace._variables.initializers import VarianceScaling as variance_scaling
from headrace._variables.initializers import Zeros as zeros
from headrace._variables.standard import global_variables_initializer as global_variables
from headrace._variables.standard import local_variables_initializer as local_variables
from headrace._variables.standard import tables_initializer
from headrace._variables.standard import variables_initializer as variables

__all__ = [
    "Initializer", "constant", "global_variables", "glorot_normal", "glorot_uniform", "he_normal", "he_uniform",
    "identity", "lecun_normal", "lecun_uniform", "local_variables", "ones", "orthogonal", "random_normal",
    "random_uniform", "tables_initializer", "truncated_normal", "uniform_unit_scaling", "variables", "variance_scaling",
    "zeros",
]  # fmt: skip

__getattr__ = _missing.explain(__name__)
