"""TensorFlow 1's arrays and stacks, and optionals. tests/peers/programs_containers.py compares them with TensorFlow."""

import numpy as np
import pytest

import headrace as tf
from tests.graphs import Builder
from tests.peers import programs_containers as programs

ops, X = tf.raw_ops, programs.X


def run(fetches):
    with tf.Session() as session:
        return session.run(fetches)


class Array:
    def __init__(self, size, **attrs):
        self.handle, self.flow = ops.TensorArrayV3(size=size, dtype=tf.float32, **attrs)

    def write(self, index, value):
        self.flow = ops.TensorArrayWriteV3(handle=self.handle, index=index, value=value, flow_in=self.flow)
        return self

    def read(self, index, dtype=tf.float32):
        return ops.TensorArrayReadV3(handle=self.handle, index=index, flow_in=self.flow, dtype=dtype)

    def after(self, node):
        with tf.control_dependencies([node]):
            self.flow = tf.identity(self.flow)
        return self


def test_gradients_of_an_array_add_up_and_each_call_has_its_own():
    one, some, size, (first,), (second,) = programs.array_gradients(tf)
    np.testing.assert_array_equal(one, X[0] ** 2)
    np.testing.assert_array_equal(some, [3 * X[0], X[0] ** 2, X[1] ** 2])
    assert size == 5
    np.testing.assert_array_equal(first, [4 * X[0] ** 3 + 3 + 2 * X[0], 2 * X[1], np.zeros(4)])
    np.testing.assert_array_equal(second, [18 * X[0] + 4 * X[0] ** 3, 4 * X[1] ** 3, np.zeros(4)])


def test_split_and_concat():
    joined, lengths, (gradient,) = programs.uneven_items(tf)
    assert (joined.tolist(), lengths.tolist(), gradient.tolist()) == (X.tolist(), [1, 0, 2], (2 * X).tolist())


def test_unwritten_items_are_zeros():
    assert programs.gradients_with_more_axes(tf).tolist() == [[0] * 4] * 2
    assert run(Array(2**31 - 1, element_shape=[2]).read(7)).tolist() == [0, 0]
    assert run(Array(2, identical_element_shapes=True).write(0, X[0]).read(1)).tolist() == [0] * 4


def test_a_read_has_the_shape_of_what_was_scattered():
    array = Array(3)
    assert array.read(0).shape.rank is None
    rows = tf.placeholder(tf.float32, [3, None, 5])
    flow = ops.TensorArrayScatterV3(handle=array.handle, indices=[0, 1, 2], value=rows, flow_in=array.flow)
    array.flow = tf.identity(flow)
    assert array.read(0).shape.as_list() == [None, 5]


def test_a_loop_writes_an_array_and_is_differentiated():
    x, array = tf.constant(X), Array(3)

    def body(i, flow):
        return i + 1, ops.TensorArrayWriteV3(handle=array.handle, index=i, value=x[i] * x[i], flow_in=flow)

    _, flow = tf.while_loop(lambda i, _: i < 3, body, [0, array.flow])
    y = ops.TensorArrayGatherV3(handle=array.handle, indices=[2, 0], flow_in=flow, dtype=tf.float32)
    with tf.Session() as session:
        for _ in range(2):  # each run makes a new array
            np.testing.assert_array_equal(session.run(tf.gradients(y, x)[0]), 2 * X * [[1], [0], [1]])


def pushed_beyond_the_limit():
    empty = ops.EmptyTensorList(element_shape=-1, max_num_elements=0, element_dtype=tf.int32)
    return ops.TensorListPushBack(input_handle=empty, tensor=1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Array(-1).flow, "cannot have the size -1"),
        (lambda: Array(1).write(1, 1.0).flow, "index 1 is out of range"),
        (lambda: Array(1).write(0, 1.0).write(0, 2.0).flow, "already been written"),
        (lambda: Array(1).write(0, 1).flow, "holds float32, and not int32"),
        (lambda: Array(2, identical_element_shapes=True).write(0, 1.0).write(1, X).flow, "holds items of shape"),
        (lambda: Array(1).read(0), "never written"),
        (lambda: (a := Array(1).write(0, 1.0)).after(a.read(0)).read(0), "cleared"),
        (lambda: (a := Array(1, element_shape=[])).after(a.read(0) + 1).write(0, 1.0).flow + a.read(0), "been read"),
        (lambda: (a := Array(1)).after(ops.TensorArrayCloseV3(handle=a.handle)).read(0), "closed"),
        (lambda: ops.StackPopV2(handle=Array(1).handle, elem_type=tf.float32), "not that of a stack"),
        (lambda: ops.StackPopV2(handle=tf.Variable(1.0, use_resource=True).handle, elem_type=tf.float32), "a stack"),
        (lambda: ops.StackPopV2(handle=ops.StackV2(max_size=1, elem_type=tf.int32), elem_type=tf.int32), "empty"),
        (lambda: ops.TensorListLength(input_handle=pushed_beyond_the_limit()), "the list is full"),
        (lambda: ops.StackPushV2(handle=ops.StackV2(max_size=0, elem_type=tf.int32), elem=1), "full"),
        (
            lambda: ops.OptionalGetValue(optional=ops.OptionalNone(), output_types=[tf.int32], output_shapes=[[]]),
            "no value",
        ),
    ],
)
def test_misuse(build, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        run(build())


def test_a_stack_holds_handles():
    array = Array(1).write(0, 5.0)
    stack = ops.StackV2(max_size=-1, elem_type=tf.resource)
    with tf.control_dependencies([ops.StackPushV2(handle=stack, elem=array.handle)]):
        array.handle = ops.StackPopV2(handle=stack, elem_type=tf.resource)
    assert run(array.read(0)) == 5


@pytest.mark.parametrize("version", ["", "V2"])
def test_ops_whose_handles_are_strings(version):
    b = Builder()
    stack = b.op("Identity", b.op("Stack", elem_type=tf.float32), T=tf.string)
    b.op("StackPush", stack, X[0], name="first")
    b.op("StackPush", stack, X[1], "^first", name="second")
    top = b.op("StackPop", stack, "^second", elem_type=tf.float32)
    array = b.op(f"TensorArray{version}", 1, dtype=tf.float32)
    flow = b.op(f"TensorArrayWrite{version}", array, 0, top, 0.0)
    item = b.op(f"TensorArrayRead{version}", array, 0, flow, dtype=tf.float32)
    np.testing.assert_array_equal(b.session().run(item), X[1])


def test_lists_from_scattered_rows():
    stacked, joined, lengths, (gradient,) = programs.scattered_lists(tf)
    np.testing.assert_array_equal(stacked, [X[1], X[2], np.zeros(4), X[0], np.zeros(4)])
    assert (joined.tolist(), lengths.tolist()) == (X[[1, 2, 0]].ravel().tolist(), [4, 4, 4])
    np.testing.assert_array_equal(gradient, 2 * X + X[[2, 0, 1]])


def test_optionals():
    flags, (squares, row), (gradient,) = programs.optionals(tf)
    assert (flags, squares.tolist(), row.tolist()) == ([True, False], (X * X).tolist(), X[0].tolist())
    expected = 2 * X * (1 + X[0])
    expected[0] += 3 + (X * X).sum(0)
    np.testing.assert_array_equal(gradient, expected)
