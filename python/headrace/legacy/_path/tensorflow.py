"""A child process inherits this folder on its path, so its `import tensorflow` comes here."""

import sys

import headrace

del sys.modules[__name__]
headrace.install_as_tensorflow()
