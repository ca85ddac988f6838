"""Session.reset."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import headrace as tf
from tests.distributed.clusters import Processes, on, servers
from tests.processes import until

ops = tf.raw_ops
pytestmark = pytest.mark.usefixtures("session")


def state(job, container):
    """What sets a variable and a table there, and how many of the two are set."""
    with on(job):
        variable = ops.VariableV2(shape=[], dtype=tf.int32, container=container, shared_name="v")
        table = ops.MutableHashTableV2(key_dtype=tf.int32, value_dtype=tf.int32, container=container, shared_name="t")
        fill = [ops.Assign(ref=variable, value=1), ops.LookupTableInsertV2(table_handle=table, keys=[1], values=[1])]
        is_set = ops.IsVariableInitialized(ref=variable)
        return fill, tf.cast(is_set, tf.int64) + ops.LookupTableSizeV2(table_handle=table)


@pytest.mark.parametrize(
    ("arguments", "left"),
    [
        ({}, [0, 0, 0]),
        ({"containers": ["mine", b"other"]}, [2, 0, 2]),
        ({"config": tf.ConfigProto(device_filters=["/job:ps/task:0/cpu:0"])}, [0, 0, 2]),
    ],
)
def test_it_drops_state_and_ends_the_sessions(arguments, left):
    fills, counts = zip(state("ps", ""), state("ps", "mine"), state("worker", ""), strict=True)
    with servers(ps=1, worker=1) as target, tf.Session(target) as before:
        before.run(fills)
        assert before.run(counts) == (2, 2, 2)
        tf.Session.reset(target, **arguments)
        for fetch in [counts, counts[0]]:  # one that is registered, and one that is not
            with pytest.raises(tf.errors.AbortedError, match=r"/job:\w+/task:0: .*has been reset"):
                before.run(fetch)
        with tf.Session(target) as after:
            assert list(after.run(counts)) == left
            after.run(fills)
            assert after.run(counts) == (2, 2, 2)


def test_it_ends_a_run_that_waits():
    queue = ops.FIFOQueueV2(component_types=[tf.int32], capacity=1, shared_name="q")
    push, size = ops.QueueEnqueueManyV2(handle=queue, components=[[1, 2]]), ops.QueueSizeV2(handle=queue)
    with ThreadPoolExecutor() as pool, servers(worker=1) as target, tf.Session(target) as before:
        waiting = pool.submit(before.run, push)
        until(lambda: before.run(size) == 1)
        tf.Session.reset(target)
        assert isinstance(waiting.exception(), tf.errors.AbortedError)
        assert tf.Session(target).run(size) == 0


def test_mistakes(session):
    tf.Session.reset("")
    assert session.run(tf.constant(1)) == 1
    with pytest.raises(TypeError, match="list of names"):
        tf.Session.reset("", "mine")
    with Processes(ps=1, worker=1) as cluster:
        cluster.start("worker")
        with pytest.raises(tf.errors.OpError, match="Cannot reach /job:ps/task:0"):
            tf.Session.reset(cluster.target(), config=tf.ConfigProto(operation_timeout_in_ms=1000))
        with pytest.raises(tf.errors.InvalidArgumentError, match="nowhere"):
            tf.Session.reset(cluster.target(), config=tf.ConfigProto(device_filters=["/nowhere:/"]))
