from headrace import _missing
from headrace._variables._rnn_names import *
from headrace.nn import rnn_cell as rnn_cell

__getattr__ = _missing.explain(__name__)
