"""`tf.contrib`: the parts that most programs use, with the variable names of TensorFlow 1.15."""

from headrace import distributions, signal
from headrace.legacy.contrib import (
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
    training,
    util,
)
