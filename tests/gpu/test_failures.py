"""What goes wrong on a device is a clear error, and the session goes on."""

import concurrent.futures
import os

import numpy as np
import pytest

import headrace as tf
from tests.gpu.helpers import session

pytestmark = pytest.mark.usefixtures("two_gpus", "both_paths")


@pytest.mark.parametrize("home", ["/gpu:0", "/gpu:1", "/cpu:0"])
def test_an_index_out_of_range_changes_no_variable(home):
    ids, table = tf.placeholder(tf.int32, [None]), tf.constant(np.ones((4, 2), np.float32))
    with tf.device(home):
        total, last, count = tf.Variable([0.0, 0.0]), tf.Variable([0.0, 0.0]), tf.Variable(0)
    rows = tf.reduce_sum(tf.gather(table, ids, name="rows"), 0)
    with tf.control_dependencies([rows]):
        step = [total.assign_add(rows).op, last.assign(rows).op, count.assign_add(1).op]
    with session() as made:
        made.run(tf.global_variables_initializer())
        for turn in range(4):  # the later ones are replayed
            made.run(step, {ids: [0, 1, 2]})
            with pytest.raises(tf.errors.InvalidArgumentError, match=r"^GatherV2 'rows': index 4 .*indices\[1\]"):
                made.run(step, {ids: [0, 4, 2]})
            assert [np.ravel(x)[0] for x in made.run([total, last, count])] == [3 * (turn + 1), 3, turn + 1]


def test_a_failure_leaves_a_variable_without_its_first_value():
    labels = tf.placeholder(tf.int32, [None])
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=tf.zeros([2, 3]))
    variable = tf.Variable(tf.reshape(losses, [2]))
    with session() as made:
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"labels\[0\] is -1"):
            made.run(variable.initializer, {labels: [-1, 0]})
        assert not made.run(tf.is_variable_initialized(variable))


def test_the_host_never_sees_what_a_failed_kernel_left():
    ids, seen = tf.placeholder(tf.int32, [None]), []

    def step(i, total):
        rows = tf.gather(tf.range(4.0), ids + i, name="rows")
        return i + 1, total + tf.py_func(lambda x: seen.append(x.tolist()) or x.sum(), [rows], tf.float32)

    _, total = tf.while_loop(lambda i, _: i < 5, step, [0, 0.0], shape_invariants=[[], tf.TensorShape(None)])
    with pytest.raises(tf.errors.InvalidArgumentError, match="rows': index 4"):
        session().run(total, {ids: [1, 2]})
    assert seen == [[1, 2], [2, 3]]


def small_session(mebibytes):
    total = session().list_devices()[1].memory_limit_bytes
    return session(gpu_options={"per_process_gpu_memory_fraction": mebibytes * 2**20 / total})


def test_running_out_of_memory_says_who_holds_it():
    weights, size = tf.Variable(tf.ones([2**20])), tf.placeholder(tf.int32, [])
    total = tf.reduce_sum(tf.cumsum(tf.fill([size], weights[0], name="large")))
    with small_session(16) as made:
        made.run(weights.initializer)
        pattern = r"Fill 'large': out of memory on GPU:0: cannot allocate 32 MiB.* 16 MiB, holds 4 MiB of variables"
        with pytest.raises(tf.errors.ResourceExhaustedError, match=pattern):
            made.run(total, {size: 2**23})
        assert made.run(total, {size: 4}) == 10


def test_idle_memory_is_given_back_before_it_runs_out():
    x = tf.placeholder(tf.float32, [None])
    total = tf.reduce_max(x + 1)
    with small_session(16) as made:
        for mebibytes in range(1, 8):  # the plain path holds two such tensors at once
            assert made.run(total, {x: np.zeros(mebibytes * 2**18, np.float32)}) == 1


def test_a_loop_that_never_waits_can_be_stopped_and_stays_small():
    _, forever = tf.while_loop(lambda i, _: i >= 0, lambda i, x: (i + 1, x + tf.cast(i, x.dtype)), [0, tf.zeros([999])])
    _, long = tf.while_loop(lambda i, _: i < 20_000, lambda i, x: (i + 1, x + 1), [0, tf.zeros([999])])
    with small_session(1) as made:
        with pytest.raises(tf.errors.DeadlineExceededError):
            made.run(forever, options=tf.RunOptions(timeout_in_ms=100))
        assert set(made.run(long)) == {20_000}


def test_threads_share_a_session_and_keep_their_own_failures():
    ids, counts = tf.placeholder(tf.int32, [None]), tf.Variable(tf.zeros([50, 20]))
    rows = tf.gather(tf.range(50.0), ids)
    step = tf.scatter_add(counts, ids, tf.ones([tf.size(ids), 20])).op

    def work(own):
        for turn in range(60):
            np.testing.assert_array_equal(made.run([rows, step], {ids: [own, turn % 7 + 9]})[0], [own, turn % 7 + 9])
            with pytest.raises(tf.errors.InvalidArgumentError, match=f"index {50 + own} "):
                made.run([rows, step], {ids: [own, 50 + own]})

    with session() as made, concurrent.futures.ThreadPoolExecutor(4) as pool:
        made.run(counts.initializer)
        list(pool.map(work, range(4)))
        assert made.run(counts)[:5, 0].tolist() == [60, 60, 60, 60, 0]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_cannot_use_its_parents_stream():
    x = tf.placeholder(tf.float32)
    y = x + 1
    with session() as made:
        made.run(y, {x: 1})
        if (child := os.fork()) == 0:
            try:
                made.run(y, {x: 1})
            except tf.errors.FailedPreconditionError as error:
                made.close()
                os._exit(0 if "forked" in str(error) and session().run(y, {x: 2}) == 3 else 1)
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0
        assert made.run(y, {x: 1}) == 2
