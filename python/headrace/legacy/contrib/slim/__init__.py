"""`tf.contrib.slim`: the names of `layers` and `framework` together."""

from headrace.legacy.contrib import losses, metrics
from headrace.legacy.contrib.framework import *
from headrace.legacy.contrib.layers import *
from headrace.legacy.contrib.slim import learning, model_analyzer

from headrace.legacy.contrib import layers  # isort: skip - the modules of which slim has the names

initializers = regularizers = layers
