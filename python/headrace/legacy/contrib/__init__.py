"""`tf.contrib`: the parts that most programs use, with the variable names of TensorFlow 1.15."""

from headrace import signal
from headrace.legacy.contrib import (
    data,
    distributions,
    framework,
    layers,
    learn,
    legacy_seq2seq,
    lookup,
    losses,
    metrics,
    opt,
    rnn,
    seq2seq,
    slim,
    tensorboard,
    training,
    util,
)
