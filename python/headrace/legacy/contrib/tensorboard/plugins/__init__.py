"""`tf.contrib.tensorboard.plugins`."""

from headrace.legacy.contrib.tensorboard.plugins import projector
