"""`run_programs.py FILE RESULTS` runs the programs of a file in TensorFlow, and pickles what they return.

A program is a public function whose one parameter is `tf`. It gets a fresh default graph, and returns arrays, numbers,
strings and None, nested in lists, tuples and dicts.
"""

import importlib.util
import inspect
import pickle
import sys
import traceback
from pathlib import Path


def programs_in(path):
    spec = importlib.util.spec_from_file_location(Path(path).stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    functions = inspect.getmembers(module, inspect.isfunction)
    return {name: f for name, f in functions if name[0] != "_" and list(inspect.signature(f).parameters) == ["tf"]}


def run(program, tf):
    with tf.Graph().as_default():
        return program(tf)


if __name__ == "__main__":
    import tensorflow.compat.v1 as tf

    tf.disable_v2_behavior()
    results = {}
    for name, program in programs_in(sys.argv[1]).items():
        try:
            results[name] = run(program, tf)
        except Exception:
            results[name] = RuntimeError(f"In TensorFlow: {traceback.format_exc()}")
    Path(sys.argv[2]).write_bytes(pickle.dumps(results))
