"""TensorFlow 1's arrays and stacks, and the lists and optionals of TensorFlow 2, through their raw ops."""

import numpy as np

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def _run(tf, fetches):
    with tf.Session() as session:
        return session.run(fetches)


def array_gradients(tf):
    ops, x = tf.raw_ops, tf.constant(X)
    handle, flow = ops.TensorArrayV3(size=0, dtype=tf.float32, dynamic_size=True, clear_after_read=False)
    flow = ops.TensorArrayScatterV3(handle=handle, indices=[2, 0, 1], value=x * x, flow_in=flow)
    flow = ops.TensorArrayWriteV3(handle=handle, index=3, value=x[0] * 3, flow_in=flow)
    flow = ops.TensorArrayWriteV3(handle=handle, index=4, value=x[1], flow_in=flow)
    one = ops.TensorArrayReadV3(handle=handle, index=2, flow_in=flow, dtype=tf.float32)
    some = ops.TensorArrayGatherV3(handle=handle, indices=[3, 2, 0], flow_in=flow, dtype=tf.float32)
    size = ops.TensorArraySizeV3(handle=handle, flow_in=flow)
    return _run(tf, [one, some, size, tf.gradients([one * one, some], x), tf.gradients(some * some, x)])


def uneven_items(tf):
    ops, x = tf.raw_ops, tf.constant(X)
    handle, flow = ops.TensorArrayV3(size=3, dtype=tf.float32)
    flow = ops.TensorArraySplitV3(handle=handle, value=x, lengths=[1, 0, 2], flow_in=flow)
    joined, lengths = ops.TensorArrayConcatV3(handle=handle, flow_in=flow, dtype=tf.float32)
    return _run(tf, [joined, lengths, tf.gradients(joined * joined, x)])


def gradients_with_more_axes(tf):
    ops = tf.raw_ops
    handle, flow = ops.TensorArrayV3(size=2, dtype=tf.float32)
    flow = ops.TensorArrayWriteV3(handle=handle, index=1, value=X[0], flow_in=flow)
    grads, flow = ops.TensorArrayGradWithShape(handle=handle, flow_in=flow, shape_to_prepend=[2], source="a")
    return _run(tf, ops.TensorArrayReadV3(handle=grads, index=1, flow_in=flow, dtype=tf.float32))


def scattered_lists(tf):
    ops, x = tf.raw_ops, tf.constant(X)
    sized = ops.TensorListScatterV2(tensor=x, indices=[3, 0, 1], element_shape=[4], num_elements=5)
    stacked = ops.TensorListStack(input_handle=sized, element_shape=[4], element_dtype=tf.float32)
    grown = ops.TensorListScatter(tensor=x, indices=[2, 0, 1], element_shape=-1)
    joined, lengths = ops.TensorListConcat(input_handle=grown, element_dtype=tf.float32)
    return _run(tf, [stacked, joined, lengths, tf.gradients([stacked * stacked, joined * X.ravel()], x)])


def optionals(tf):
    ops, x = tf.raw_ops, tf.constant(X)
    some = ops.OptionalFromValue(components=[x * x, x[0]])
    layout = {"output_types": [tf.float32] * 2, "output_shapes": [[3, 4], [4]]}
    first, second = (ops.OptionalGetValue(optional=some, **layout) for _ in range(2))
    flags = [ops.OptionalHasValue(optional=optional) for optional in (some, ops.OptionalNone())]
    return _run(tf, [flags, list(first), tf.gradients([first[0] + first[1], second[0] * second[1]], x)])
