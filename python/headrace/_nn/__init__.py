"""The functions of `tf.nn` and `tf.losses`."""
