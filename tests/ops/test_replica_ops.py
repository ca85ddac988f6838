"""Accumulators and queues, in which runs wait for each other."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace as tf

ops, BRIEFLY = tf.raw_ops, tf.RunOptions(timeout_in_ms=30)
pytestmark = pytest.mark.usefixtures("both_paths")


class Dense:
    def __init__(self, prefix="Resource", dtype=tf.float32, shape=(2,), **attrs):
        self.op, self.dtype = lambda name: getattr(ops, prefix + name), dtype
        self.handle = self.op("ConditionalAccumulator")(dtype=dtype, shape=shape, **attrs)

    def add(self, value, step=0):
        gradient = tf.constant(value, self.dtype)
        return self.op("AccumulatorApplyGradient")(handle=self.handle, local_step=step, gradient=gradient)

    def take(self, count):
        return self.op("AccumulatorTakeGradient")(handle=self.handle, num_required=count, dtype=self.dtype)

    def count(self):
        return self.op("AccumulatorNumAccumulated")(handle=self.handle)


def add_rows(handle, indices, rows, shape=None):
    return ops.SparseAccumulatorApplyGradient(
        handle=handle,
        local_step=0,
        gradient_indices=np.int64(indices),
        gradient_values=np.float32(rows),
        gradient_shape=np.int64(shape or []),
        has_known_shape=shape is not None,
    )


def sparse(**attrs):
    return ops.SparseConditionalAccumulator(dtype=tf.float32, shape=[5, 1], **attrs)


def queue(shared_name="q", **attrs):
    return ops.FIFOQueueV2(component_types=[tf.int32], shapes=[[]], shared_name=shared_name, **attrs)


def push(handle, *values):
    return ops.QueueEnqueueManyV2(handle=handle, components=[np.int32(values)])


def pop(handle):
    return ops.QueueDequeueV2(handle=handle, component_types=[tf.int32])[0]


@pytest.mark.parametrize("prefix", ["", "Resource"])
@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.float32, tf.float64])
def test_the_mean_is_of_all_gradients_that_are_not_stale(session, prefix, dtype):
    a = Dense(prefix, dtype)
    session.run(a.op("AccumulatorSetGlobalStep")(handle=a.handle, new_global_step=4))
    for value, step in [([1, 2], 4), ([100, 100], 3), ([2, 4], 9), ([6, 0], 4)]:
        session.run(a.add(value, step))
    assert session.run(a.count()) == 3
    assert a.take(2).shape == [2]
    assert session.run(a.take(2)).tolist() == [3, 2]
    session.run([a.add([1, 1], 4), a.add([7, 8], 5)])
    assert session.run(a.take(1)).tolist() == [7, 8]


def test_a_take_waits_and_one_that_is_stopped_takes_nothing(session):
    a = Dense(reduction_type="SUM")
    take, add = a.take(2), a.add([1, 2])
    session.run(add)
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(take, options=BRIEFLY)
    with ThreadPoolExecutor() as pool:
        taken = pool.submit(session.run, take)
        session.run(add)
        assert taken.result().tolist() == [2, 4]


@pytest.mark.parametrize(("reduction", "rows"), [("SUM", [2, 8, 9]), ("MEAN", [2, 8, 3])])
def test_rows_are_merged_in_order(session, reduction, rows):
    handle = sparse(reduction_type=reduction)
    for indices, values in [([4, 0, 4], [[1], [2], [3]]), ([], np.zeros([0, 1])), ([3, 4], [[8], [5]])]:
        session.run(add_rows(handle, indices, values, [5, 1]))
    taken = session.run(ops.SparseAccumulatorTakeGradient(handle=handle, num_required=3, dtype=tf.float32))
    assert [part.ravel().tolist() for part in taken] == [[0, 3, 4], rows, [5, 1]]


def test_a_queue_keeps_its_order_and_ends_after_its_last_item(session):
    handle = queue()
    session.run(push(handle, 3, 4))
    session.run(ops.QueueEnqueueV2(handle=handle, components=[5]))
    session.run(ops.QueueCloseV2(handle=handle))
    assert session.run(ops.QueueSizeV2(handle=queue())) == 3
    assert pop(handle).shape == []
    assert [session.run(pop(handle)) for _ in range(3)] == [3, 4, 5]
    with pytest.raises(tf.errors.OutOfRangeError, match="closed"):
        session.run(pop(handle))
    with pytest.raises(tf.errors.CancelledError, match="closed"):
        session.run(push(handle, 6))
    session.run(push(queue(_reopened_by="me"), 7))
    assert session.run(pop(handle)) == 7


def test_each_item_reaches_one_taker_though_the_queue_is_small_and_another_has_given_up(session):
    handle = queue(capacity=2)
    taken = pop(handle)

    def take_all():
        with contextlib.suppress(tf.errors.OutOfRangeError):
            while True:
                yield session.run(taken)

    with ThreadPoolExecutor() as pool:
        takers = [pool.submit(list, take_all()) for _ in range(3)]
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(taken, options=BRIEFLY)
        session.run(push(handle, *range(200)))
        session.run(ops.QueueCloseV2(handle=handle))
    assert sorted(item for taker in takers for item in taker.result()) == list(range(200))


def test_closing_the_session_ends_those_who_wait(session):
    full = queue("full", capacity=1)
    waiting = [pop(queue()), Dense().take(1), push(full, 1, 2)]
    size = ops.QueueSizeV2(handle=full)
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(session.make_callable(fetch)) for fetch in waiting]
        while session.run(size) == 0:
            pass
        session.close()
    assert isinstance(runs[2].exception(), tf.errors.CancelledError)
    assert all("closed" in str(run.exception()) for run in runs)


def test_the_queue_of_an_input_pipeline_is_fed_and_never_waited_for(session):
    item = pop(queue(""))
    assert session.run(item + 1, {item: 2}) == 3
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"queue runner.* Feed"):
        session.run(item)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Dense().add([1, 2, 3]), r"has shape \[2\], but the gradient \[3\]"),
        (lambda: [(a := Dense(shape=None)).add([1]), a.add([1, 2])], "but those before it"),
        (lambda: Dense().take(0), "must be positive"),
        (lambda: [Dense(shared_name="a").count(), Dense(shared_name="a", shape=[3]).count()], "of that name is for"),
        (lambda: ops.AccumulatorTakeGradient(handle=sparse(), num_required=1, dtype=tf.float32), "is sparse"),
        (lambda: ops.ResourceAccumulatorTakeGradient(handle=Dense().handle, num_required=1, dtype=tf.half), "holds"),
        (lambda: ops.ResourceAccumulatorNumAccumulated(handle=queue()), "not that of an accumulator"),
        (lambda: add_rows(sparse(), [5], [[1]]), "index 5 is beyond"),
        (lambda: add_rows(sparse(), [0], [[1, 2]]), "do not fit"),
        (lambda: add_rows(sparse(), [0], [[1]], [4, 1]), r"but the gradient \[4, 1\]"),
        (lambda: pop(Dense().handle), "not that of a queue"),
        (lambda: ops.QueueEnqueueV2(handle=queue(), components=[[1]]), r"but the queue holds \[\]"),
        (lambda: ops.QueueEnqueueV2(handle=queue(), components=[1.0]), "other types"),
        (lambda: [push(queue(), 1), push(queue(capacity=3), 1)], "another capacity"),
    ],
)
def test_misuse(session, build, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        session.run(build())
