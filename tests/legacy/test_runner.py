"""`python -m headrace`, and `install_as_tensorflow`."""

import textwrap

import pytest

from tests.legacy.running import output_of, python


def write(folder, name, source):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(textwrap.dedent(source))


SAYS_WHERE_IT_IS = """
    import atexit, os, sys
    import tensorflow as tf
    print(__name__, __package__, *map(os.path.relpath, [__file__, sys.path[0], sys.argv[0]]), *sys.argv[1:], tf.VERSION)
    atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals()))
"""


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["tool/__main__.py"], "None tool/__main__.py tool tool/__main__.py"),
        (["tool"], " tool/__main__.py tool tool"),
        (["-m", "tool"], "tool tool/__main__.py . tool/__main__.py"),
    ],
)
def test_a_program_is_run_as_python_would(tmp_path, arguments, expected):
    write(tmp_path, "tool/__main__.py", SAYS_WHERE_IT_IS)
    assert output_of(*arguments, "-m", "--help", cwd=tmp_path) == f"__main__ {expected} -m --help 1.15.5\nTrue\n"


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        ([], 2, "usage: python -m headrace SCRIPT"),
        (["absent.py"], 2, "headrace: there is no file 'absent.py'"),
        (["-m", "absent.part"], 2, "headrace: there is no module 'absent.part'"),
        (["exits.py"], 7, ""),
        (["fails.py"], 1, 'Traceback (most recent call last):\n  File "{}/fails.py", line 1'),
    ],
)
def test_failures(tmp_path, arguments, status, complaint):
    write(tmp_path, "exits.py", "raise SystemExit(7)")
    write(tmp_path, "fails.py", "import tensorflow.keras")
    done = python("-m", "headrace", *arguments, cwd=tmp_path)
    assert done.returncode == status
    assert done.stderr.startswith(complaint.format(tmp_path))


def test_each_way_to_import(tmp_path):
    source = """
        import importlib.util, headrace
        import tensorflow as tf
        import tensorflow.compat.v1 as v1
        import tensorflow.contrib.slim as slim
        import tensorflow.contrib.layers.python.layers.utils as utils
        import tensorflow.python.platform
        from tensorflow import app, contrib, nn
        from tensorflow.compat.v1.train import AdamOptimizer
        from tensorflow.contrib.layers import *
        from tensorflow.contrib.layers.python.layers import batch_norm as bn, initializers
        from tensorflow.core.framework import graph_pb2, types_pb2
        from tensorflow.python.client import device_lib
        from tensorflow.python.framework.ops import *
        from tensorflow.python.ops import gen_nn_ops, init_ops, math_ops
        from tensorflow.python.platform import flags
        from tensorflow.python.util import nest

        assert tf is v1 is headrace and nn is tf.nn and AdamOptimizer is tf.train.AdamOptimizer
        assert headrace.nn.__spec__.name == "headrace.nn" and importlib.util.find_spec("tensorflow")
        assert slim is contrib.slim and bn is batch_norm is slim.batch_norm and name_scope is tf.name_scope
        assert initializers.xavier_initializer is xavier_initializer and utils.two_element_tuple(3) == (3, 3)
        assert graph_pb2.GraphDef is tf.GraphDef and types_pb2.DT_INT32 == tf.int32.as_datatype_enum
        assert flags.FLAGS is app.flags.FLAGS and init_ops.Zeros is tf.zeros_initializer and nest.is_sequence([])
        assert device_lib.list_local_devices()[0].device_type == "CPU"
        assert tf.Session().run(gen_nn_ops.relu_grad([3.0, 4.0], math_ops.sign([-1.0, 1.0]))).tolist() == [0, 4]

        for module, name in [(tf, "concat_v2"), (tf, "keras"), (contrib, "tpu"), (slim, "nets"), (math_ops, "mul_v9")]:
            assert name not in dir(module) and not hasattr(module, name)
        assert {"contrib", "flags"} <= set(dir(tf)) and "sign" in dir(math_ops) and "FLAGS" in dir(tf.flags)
        for name in ["keras", "_session", "legacy", "python.ops.absent", "contrib.tpu.python", "compat.v2"]:
            try:
                importlib.import_module("tensorflow." + name)
            except ModuleNotFoundError as error:
                print(error)
    """
    write(tmp_path, "imports.py", source)
    assert output_of("imports.py", cwd=tmp_path).count("Headrace does not have it\n") == 6


def test_names_that_other_libraries_have_dropped(tmp_path):
    source = """
        from collections import Iterable
        import inspect, time
        import numpy as np, tensorflow as tf
        from scipy.sparse.linalg.eigen.arpack import eigsh

        x = tf.Variable(np.ones(2, np.float))
        total = np.sum([x[0], x[1], np.prod([tf.cast(tf.shape(x)[0], x.dtype), 3])])
        print(tf.Session().run(total, {x: [1, 2]}), isinstance([], Iterable), np.product([2, 3]), time.clock() > 0)
        print(inspect.getargspec(lambda a, b=1, **c: 0)[:3], np.asscalar(eigsh(np.diag([1.0, 2, 5]), 1)[0].round()))
    """
    write(tmp_path, "old.py", source)
    assert output_of("old.py", cwd=tmp_path) == "9.0 True 6 True\n(['a', 'b'], None, 'c') 5.0\n"


def test_a_result_of_one_element_is_still_a_number(tmp_path):
    source = """
        import pickle, numpy as np, tensorflow as tf
        x = tf.constant([[2.0]])
        one, more = tf.Session().run([x, {"row": x[0]}])
        kept = np.zeros(1)
        kept[0] = more["row"]
        print("%.1f %d" % (np.sqrt(one * 8), one[0]), kept, repr(one), repr(one.sum()))
        print(type(one + [1, 2]) is type(pickle.loads(pickle.dumps(one))) is np.ndarray)
    """
    write(tmp_path, "old.py", source)
    assert output_of("old.py", cwd=tmp_path) == "4.0 2 [2.] array([[2.]], dtype=float32) np.float32(2.0)\nTrue\n"


def test_children_get_headrace_too(tmp_path):
    source = """
        import multiprocessing, subprocess, sys
        import tensorflow.contrib.layers as layers
        import tensorflow as tf

        def double(x):
            return tf.Session().run(layers.flatten([[[x]]]) * 2).item()

        if __name__ == "__main__":
            for method in ["fork", "spawn", "forkserver"]:
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply_async(double, [double(1)]).get(120), flush=True)
            subprocess.run([sys.executable, "-Bc", "import tensorflow.nn as nn; print(nn.__name__)"], check=True)
    """
    write(tmp_path, "parent.py", source)
    assert output_of("parent.py", cwd=tmp_path) == "4\n4\n4\nheadrace.nn\n"


def test_an_installed_tensorflow_is_left_alone_until_asked(tmp_path):
    write(tmp_path, "tensorflow/__init__.py", "VERSION = 'installed'")
    source = """
        import sys, numpy as np, headrace
        assert not [name for name in sys.modules if name.startswith(("headrace.legacy", "absl", "scipy", "tensorflow"))]
        assert headrace.contrib.slim.conv2d and "float" not in vars(np)
        import tensorflow
        print(tensorflow.VERSION)
        try:
            headrace.install_as_tensorflow()
        except RuntimeError as error:
            print(error)
        del sys.modules["tensorflow"]
        headrace.install_as_tensorflow()
        headrace.install_as_tensorflow()
        import tensorflow
        print(tensorflow.VERSION)
    """
    write(tmp_path, "notebook.py", source)
    done = python("notebook.py", cwd=tmp_path)
    refusal = "TensorFlow has already been imported. Call install_as_tensorflow() before that."
    assert done.stdout.splitlines() == ["installed", refusal, "1.15.5"], done.stderr
