import numpy as np
import pytest

import headrace as tf


def test_operations_and_tensors_describe_the_graph(b):
    x = b.placeholder("x", shape=[None, 4])
    b.op("Split", 1, x, "^x", name="split", num_split=2, device="/cpu:0")
    graph = b.session().graph
    op = graph.get_operation_by_name("split")
    assert (op.type, op.device, op.graph) == ("Split", "/cpu:0", graph)
    assert op.inputs[1] is graph.get_tensor_by_name(x)
    assert op.control_inputs == [op.inputs[1].op]
    assert repr(op.outputs[1]) == "<tf.Tensor 'split:1' shape=(?, 2) dtype=float32>"
    with pytest.raises(KeyError, match="Did you mean 'split'"):
        graph.get_operation_by_name("spilt")
    with pytest.raises(ValueError, match="not an element of this graph"):
        b.session().run(op)


def test_shapes():
    shape = tf.TensorShape([None, 3])
    assert (shape.as_list(), shape.ndims, shape[-1].value, int(shape[1]), shape[1:]) == ([None, 3], 2, 3, 3, [3])
    assert shape.is_compatible_with([5, 3])
    assert not shape.is_compatible_with([3])
    assert not shape.is_fully_defined()
    with pytest.raises(ValueError, match="unknown"):
        tf.TensorShape(None).as_list()


def test_dtypes():
    assert [tf.as_dtype(x) for x in [np.float32, "float", 1, float, np.dtype("f4")]] == [tf.float32] * 5
    assert (tf.as_dtype(bytes), tf.int8.as_numpy_dtype, tf.half.name) == (tf.string, np.int8, "float16")
    assert tf.float32 != "nonsense"
    with pytest.raises(TypeError, match="nonsense"):
        tf.as_dtype("nonsense")


@pytest.mark.usefixtures("session")
def test_partly_known_sizes_pass_through_slices_and_casts():
    z, n = tf.placeholder(tf.float32, [None, 5, 3]), tf.placeholder(tf.int32, [])
    assert tf.slice(z, [0, n, 0], [-1, 1, -1]).shape.as_list() == [None, 1, 3]
    assert tf.slice(z, [0, n, 1], [-1, -1, -1]).shape.as_list() == [None, None, 2]
    assert tf.zeros(tf.to_int64(tf.shape(z))).shape.as_list() == [None, 5, 3]


def test_a_star_import_leaves_pythons_own_names_alone():
    names = {}
    exec("from headrace import *", names)
    assert {"Session", "float32", "bool", "matmul"} <= set(names)
    assert not {"range", "print", "tuple", "abs", "math", "random"} & set(names)


def test_a_missing_name_says_so():
    with pytest.raises(AttributeError, match=r"Headrace does not have tf\.nn\.nothing"):
        tf.nn.nothing  # noqa: B018
    assert tf.compat.v1 is tf
