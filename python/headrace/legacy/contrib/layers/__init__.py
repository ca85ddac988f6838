"""`tf.contrib.layers`."""

from headrace.legacy.contrib.layers import utils
from headrace.legacy.contrib.layers._convolution import *
from headrace.legacy.contrib.layers._core import *
from headrace.legacy.contrib.layers._normalization import *
from headrace.legacy.contrib.layers._optimizing import *
from headrace.legacy.contrib.layers._pooling import *
from headrace.legacy.contrib.layers._weights import *
