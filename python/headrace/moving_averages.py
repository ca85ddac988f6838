"""Stands for `tensorflow.python.training.moving_averages`."""

from headrace import _missing
from headrace._train.moving_averages import ExponentialMovingAverage, assign_moving_average

__all__ = ["ExponentialMovingAverage", "assign_moving_average"]
__getattr__ = _missing.explain(__name__)
