"""`tf.contrib.util`."""

import headrace as _tf

constant_value, make_ndarray, make_tensor_proto = _tf.get_static_value, _tf.make_ndarray, _tf.make_tensor_proto
