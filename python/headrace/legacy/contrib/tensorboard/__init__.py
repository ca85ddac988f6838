"""`tf.contrib.tensorboard`."""

from headrace.legacy.contrib.tensorboard import plugins
