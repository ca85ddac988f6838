"""What `tf.layers` offers."""
