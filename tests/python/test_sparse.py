import numpy as np
import pytest

import headrace as tf

VALUE = tf.SparseTensorValue([[0, 1], [0, 2], [2, 0]], [1.0, 2.0, 3.0], [3, 4])


def listed(value):
    return [part.tolist() for part in value]


def test_sparse_tensors_are_fed_and_fetched_whole():
    x = tf.sparse_placeholder(tf.float32, [None, 4], name="x")
    assert (x.shape.as_list(), x.indices.name, x.dtype) == ([None, 4], "x/indices:0", tf.float32)
    with tf.Session() as session:
        _, doubled, same, count = session.run(
            [tf.no_op(), x.with_values(x.values * 2), x, tf.size(x.values)], {x: VALUE}
        )
        assert isinstance(doubled, tf.SparseTensorValue)
        assert (listed(doubled), listed(same), count) == ([VALUE[0], [2, 4, 6], [3, 4]], list(VALUE), 3)
        assert listed(session.make_callable(x, [x])(tuple(VALUE))) == list(VALUE)
        with pytest.raises(TypeError, match="it takes \\(indices, values, dense_shape\\)"):
            x.eval({x: np.eye(3)})


def test_the_parts_of_a_sparse_tensor_must_agree():
    assert tf.SparseTensor.from_value(VALUE).shape == [3, 4]
    with pytest.raises(ValueError, match="compatible"):
        tf.SparseTensor([[0, 1]], [1, 2], [3, 4])
    with pytest.raises(ValueError, match="compatible"):
        tf.SparseTensor([[0, 1]], [1], [3])
