"""Optimizers, learning-rate schedules, moving averages and checkpoints."""

from headrace import _missing
from headrace._data.queue_runners import *
from headrace._files._train_names import *
from headrace._sparse._train_names import *
from headrace._train._monitored_names import *
from headrace._train._train_names import *
from headrace._train.server import *

__getattr__ = _missing.explain(__name__)
