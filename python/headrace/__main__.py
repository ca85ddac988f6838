"""`python -m headrace SCRIPT ARGS` runs a TensorFlow 1 program as it is."""

import sys

from headrace.legacy.runner import main

sys.exit(main(sys.argv[1:]))
