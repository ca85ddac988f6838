"""The rarer ops that have state."""

import time

import numpy as np
import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("both_paths")


def started(session, value, **options):
    variable = tf.Variable(value, **{"use_resource": True} | options)
    session.run(variable.initializer)
    return variable


@pytest.mark.parametrize("resource", [False, True])
def test_counting_stops_at_the_limit(session, resource):
    v = started(session, 1, use_resource=resource)
    ops = tf.raw_ops
    count = ops.ResourceCountUpTo(resource=v.handle, limit=3, T=tf.int32) if resource else ops.CountUpTo(ref=v, limit=3)
    assert [session.run(count), session.run(count)] == [1, 2]
    with pytest.raises(tf.errors.OutOfRangeError, match="Reached limit of 3"):
        session.run(count)
    assert session.run(v) == 3


def test_a_destroyed_variable_has_no_value(session):
    v = started(session, 1.0)
    for _ in range(2):
        session.run(tf.raw_ops.DestroyResourceOp(resource=v.handle))
    assert not session.run(tf.is_variable_initialized(v))
    with pytest.raises(tf.errors.NotFoundError, match="no value to destroy"):
        session.run(tf.raw_ops.DestroyResourceOp(resource=v.handle, ignore_lookup_error=False))


def test_a_ref_passes_through_ref_identity(session):
    v = started(session, 1.0, use_resource=False)
    session.run(tf.raw_ops.AssignAdd(ref=tf.raw_ops.RefIdentity(input=v), value=2.0))
    assert session.run(v) == 3


def test_gathering_by_coordinates_from_a_variable(session):
    v = started(session, [[1.0, 2.0], [3.0, 4.0]])
    picked = tf.raw_ops.ResourceGatherNd(resource=v.handle, indices=[[1, 0], [0, 1], [1, 0]], dtype=tf.float32)
    np.testing.assert_array_equal(session.run(picked), [3, 2, 3])
    np.testing.assert_array_equal(session.run(tf.gradients(picked, v)[0]), [[0, 1], [2, 0]])


def test_a_generator_moves_on_and_carries(session):
    state = started(session, np.int64([-200, 5, 9]))
    read = tf.raw_ops.RngReadAndSkip(resource=state.handle, alg=1, delta=2)
    assert [session.run(read).tolist() for _ in range(2)] == [[-200, 5, 9], [312, 6, 9]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="must hold 3 numbers"):
        session.run(tf.raw_ops.RngReadAndSkip(resource=started(session, np.int64([1, 2])).handle, alg=1, delta=2))


def test_a_timestamp_is_taken_anew_in_each_run(session):
    stamp = tf.raw_ops.Timestamp()
    session.run(stamp)
    assert time.time() - 1e-6 <= session.run(stamp) <= time.time() + 1e-6
