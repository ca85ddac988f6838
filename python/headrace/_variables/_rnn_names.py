"""The names of `tf.nn` that need variables."""

from headrace._rnn.dynamic import bidirectional_dynamic_rnn, dynamic_rnn, raw_rnn
from headrace._rnn.static import static_bidirectional_rnn, static_rnn

__all__ = [
    "bidirectional_dynamic_rnn", "dynamic_rnn", "raw_rnn", "static_bidirectional_rnn", "static_rnn",
]  # fmt: skip
