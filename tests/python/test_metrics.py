import numpy as np
import pytest

import headrace as tf


def test_a_metric_accumulates_until_its_variables_are_initialized_again(session):
    labels = tf.placeholder(tf.int32, [None])
    value, update = tf.metrics.accuracy(labels, tf.ones_like(labels), None, ["values"], ["updates"], "hits")
    assert [variable.name for variable in tf.local_variables()] == ["hits/total:0", "hits/count:0"]
    assert (tf.get_collection("values"), tf.get_collection("updates"), tf.global_variables()) == ([value], [update], [])
    with pytest.raises(tf.errors.FailedPreconditionError, match="hits/"):
        session.run(value)
    session.run(tf.local_variables_initializer())
    assert [session.run(update, {labels: batch}) for batch in ([], [1], [0, 0, 0])] == [0, 1, 0.25]
    assert session.run(value) == 0.25
    session.run(tf.local_variables_initializer())
    assert session.run(value) == 0


LABELS, SCORES = [1, 1, 1, 0, 0], [0.9, 0.6, 0.2, 0.7, 0.1]


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("mean", ([1, 2, 6], [1, 0, 3]), 19 / 4),
        ("root_mean_squared_error", ([1.0, 1.0], [[2.0], [8.0]]), 5),
        ("precision", (LABELS, [1, 0, 0, 1, 0]), 1 / 2),
        ("recall", (LABELS, [1, 0, 0, 1, 0]), 1 / 3),
        ("true_positives_at_thresholds", (LABELS, SCORES, [0.1, 0.5, 0.95]), [3, 2, 0]),
        ("auc", (LABELS, SCORES), 4 / 6),  # the share of pairs in which the yes scores higher
        ("mean_iou", ([0, 0, 1], [0, 1, 1], 3), 1 / 2),
        ("mean_per_class_accuracy", ([0, 0, 1], [0, 1, 1], 3), 1 / 2),
        ("recall_at_k", ([2, 0], [[0.1, 0.5, 0.4], [0.1, 0.5, 0.4]], 2), 1 / 2),
        ("precision_at_k", ([2, 0], [[0.1, 0.5, 0.4], [0.1, 0.5, 0.4]], 2), 1 / 4),
    ],
)
def test_values(session, name, arguments, expected):
    value, update = getattr(tf.metrics, name)(*arguments)
    session.run(tf.local_variables_initializer())
    session.run(update)
    np.testing.assert_allclose(session.run(value), expected, rtol=1e-5)


def test_mistakes(session):
    with pytest.raises(ValueError, match="incompatible"):
        tf.metrics.accuracy([1, 2], [[1, 0], [0, 1]])
    with pytest.raises(ValueError, match="curve"):
        tf.metrics.auc(LABELS, SCORES, curve="DET")
    _, update = tf.metrics.auc([1], [1.5])
    session.run(tf.local_variables_initializer())
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"predictions must be in \[0, 1\]"):
        session.run(update)
