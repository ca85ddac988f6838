"""`tensorflow.python.ops.init_ops`: the initializers, under the names of their classes too."""

import headrace as _tf

Initializer = _tf.initializers.Initializer
Constant = constant_initializer = _tf.constant_initializer
GlorotNormal = glorot_normal_initializer = _tf.glorot_normal_initializer
GlorotUniform = glorot_uniform_initializer = _tf.glorot_uniform_initializer
Identity = identity_initializer = _tf.initializers.identity
Ones = ones_initializer = _tf.ones_initializer
Orthogonal = orthogonal_initializer = _tf.orthogonal_initializer
RandomNormal = random_normal_initializer = _tf.random_normal_initializer
RandomUniform = random_uniform_initializer = _tf.random_uniform_initializer
TruncatedNormal = truncated_normal_initializer = _tf.truncated_normal_initializer
UniformUnitScaling = uniform_unit_scaling_initializer = _tf.uniform_unit_scaling_initializer
VarianceScaling = variance_scaling_initializer = _tf.variance_scaling_initializer
Zeros = zeros_initializer = _tf.zeros_initializer
he_normal, he_uniform = _tf.initializers.he_normal, _tf.initializers.he_uniform
lecun_normal, lecun_uniform = _tf.initializers.lecun_normal, _tf.initializers.lecun_uniform
