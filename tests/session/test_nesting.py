import functools
import sys

import pytest

import headrace as tf


@pytest.mark.unsanitized("frames are larger")
@pytest.mark.parametrize("kind", ["cond", "while_loop"])
def test_nesting_works_up_to_its_limit_and_is_refused_past_it(session, kind, request):
    request.addfinalizer(functools.partial(sys.setrecursionlimit, sys.getrecursionlimit()))
    sys.setrecursionlimit(100_000)
    x = tf.placeholder(tf.float32, [])

    def nested(depth):
        if depth == 0:
            return x + 1
        if kind == "cond":
            return tf.cond(x > 0, lambda: nested(depth - 1), lambda: x)
        return tf.while_loop(lambda y: y < 2, lambda _: nested(depth - 1), [x])

    assert session.run(nested(2000), {x: 1}) == 2
    with pytest.raises(ValueError, match="nested more than 2000 levels deep"):
        nested(50_000)


def repeated(wrap, first, times):
    """A tensor that is computed after `wrap` has been applied so many times."""
    count, last = tf.while_loop(lambda i, _: i < times, lambda i, inner: (i + 1, wrap(inner)), [0, first])
    with tf.control_dependencies([tf.identity(last)]):
        return tf.identity(count)


def test_lists_within_lists_have_a_limit(session):
    empty = tf.raw_ops.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=tf.variant)
    times = tf.placeholder(tf.int32, [])
    count = repeated(lambda inner: tf.raw_ops.TensorListPushBack(input_handle=empty, tensor=inner), empty, times)
    assert session.run(count, {times: 100}) == 100
    with pytest.raises(tf.errors.InvalidArgumentError, match="nested more than 100 levels"):
        session.run(count, {times: 101})


def test_a_long_chain_of_handles_is_freed(session):
    def stack_of(inner):
        stack = tf.raw_ops.StackV2(max_size=-1, elem_type=tf.resource)
        with tf.control_dependencies([tf.raw_ops.StackPushV2(handle=stack, elem=inner)]):
            return tf.identity(stack)

    assert session.run(repeated(stack_of, tf.raw_ops.StackV2(max_size=-1, elem_type=tf.resource), 200_000)) == 200_000


def test_an_argument_too_large_for_a_function_is_named():
    with pytest.raises(tf.errors.ResourceExhaustedError, match=r"argument': out of memory"):
        tf.data.Dataset.from_tensors([[1]]).padded_batch(2, [2**62, None]).map(tf.shape)
