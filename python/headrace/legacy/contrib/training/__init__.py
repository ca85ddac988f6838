"""`tf.contrib.training`."""

import headrace as _tf
from headrace.legacy.contrib.training._hparams import HParams
from headrace.legacy.contrib.training._steps import clip_gradient_norms, create_train_op, multiply_gradients

checkpoints_iterator = _tf.train.checkpoints_iterator

__all__ = ["HParams", "checkpoints_iterator", "clip_gradient_norms", "create_train_op", "multiply_gradients"]
