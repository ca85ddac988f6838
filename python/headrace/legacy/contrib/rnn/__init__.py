"""`tf.contrib.rnn`."""

import headrace as _tf
from headrace.legacy.contrib.rnn._cells import *
from headrace.legacy.contrib.rnn._stacks import *
from headrace.legacy.internals import LayerRNNCell
from headrace.nn.rnn_cell import *

static_rnn, static_bidirectional_rnn = _tf.nn.static_rnn, _tf.nn.static_bidirectional_rnn
