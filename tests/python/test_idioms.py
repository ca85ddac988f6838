"""Small things that tutorials and published models rely on."""

import numpy as np
import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("session")


def test_what_print_shows():
    with tf.device("/cpu:0"):
        anything = tf.placeholder(tf.int32, name="i")
    x = tf.placeholder(tf.float32, [None, 2], "x")
    assert str(x) == 'Tensor("x:0", shape=(?, 2), dtype=float32)'
    assert str(anything) == 'Tensor("i:0", dtype=int32, device=/device:CPU:0)'
    assert str(tf.no_op("n")) == 'name: "n"\nop: "NoOp"\n'


def test_old_spellings(session):
    x = tf.zeros([2, 3])
    before = session.graph.version
    with tf.op_scope([x], None, "noise") as name:
        assert tf.manip.roll(x, 1, 0, name=name).name == "noise:0"
    assert session.graph.version > before
    assert tf.compat.dimension_at_index(x.shape, -1).value == 3
    assert [device.device_type for device in session.list_devices()] == ["CPU"]
    assert session.list_devices() == [("/job:localhost/replica:0/task:0/device:CPU:0", "CPU")]


def test_an_operation_names_its_arguments():
    definition = tf.matmul([[1.0]], [[1.0]]).op.op_def
    assert definition.name == "MatMul"
    assert [arg.name for arg in definition.input_arg + definition.output_arg] == ["a", "b", "product"]


def test_histograms():
    values = [[-np.inf, 0, 1.5], [2, 5, 15]]
    assert tf.histogram_fixed_width_bins(values, [0.0, 5.0], 5).eval().tolist() == [[0, 0, 1], [2, 4, 4]]
    assert tf.histogram_fixed_width(values, [0.0, 5.0], 5).eval().tolist() == [2, 1, 1, 0, 2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="value_range must increase"):
        tf.histogram_fixed_width(values, [1.0, 1.0]).eval()


def test_unravel_index():
    for places in (17, [0, 5, 23]):
        np.testing.assert_array_equal(tf.unravel_index(places, [2, 3, 4]).eval(), np.unravel_index(places, [2, 3, 4]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="out of bounds"):
        tf.unravel_index([24], [2, 3, 4]).eval()


def test_a_lower_triangular_operator():
    operator = tf.linalg.LinearOperatorLowerTriangular([[2.0, 9.0], [1.0, -4.0]])
    assert operator.to_dense().eval().tolist() == [[2, 0], [1, -4]]
    assert operator.matmul([[1.0], [1.0]], adjoint=True).eval().tolist() == [[3], [-4]]
    assert operator.solve([[2.0, -3.0]], adjoint_arg=True).eval().tolist() == [[1], [1]]
    assert operator.determinant().eval() == -8
    assert operator.log_abs_determinant().eval() == pytest.approx(np.log(8))
