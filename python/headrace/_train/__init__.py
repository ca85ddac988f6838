"""What `tf.train` and `tf.summary` offer, but for checkpoints."""
