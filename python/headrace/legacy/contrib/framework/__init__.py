"""`tf.contrib.framework`."""

import headrace as _tf
from headrace.legacy.contrib.framework import nest
from headrace.legacy.contrib.framework._arg_scope import *
from headrace.legacy.contrib.framework._restoring import *
from headrace.legacy.contrib.framework._variables import *
from headrace.legacy.internals import deprecated, deprecated_args, get_name_scope, smart_cond, smart_constant_value

argsort, sort, is_tensor = _tf.argsort, _tf.sort, _tf.is_tensor
create_global_step, get_global_step = _tf.train.create_global_step, _tf.train.get_global_step
get_or_create_global_step, assert_global_step = _tf.train.get_or_create_global_step, _tf.train.assert_global_step
init_from_checkpoint, list_variables = _tf.train.init_from_checkpoint, _tf.train.list_variables
load_checkpoint, load_variable = _tf.train.load_checkpoint, _tf.train.load_variable
