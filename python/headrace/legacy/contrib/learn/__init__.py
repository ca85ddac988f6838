"""`tf.contrib.learn`: the vocabulary of its text examples."""

from headrace.legacy.contrib.learn import preprocessing
