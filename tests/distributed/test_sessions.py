"""One graph over several tasks."""

import concurrent.futures
import re

import numpy as np
import pytest

import headrace as tf
from tests.distributed.clusters import Processes, on, servers, session

pytestmark = pytest.mark.usefixtures("graph")


@pytest.fixture
def target():
    with servers(ps=2, worker=2) as first_worker:
        yield first_worker


def trained(target, place):
    """The losses and the weights of a small network whose layers and variables are wherever `place` puts them."""
    rng = np.random.default_rng(0)
    with tf.Graph().as_default(), place(None):
        ids, labels = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.float32, [None, 1])
        hidden = tf.nn.embedding_lookup(tf.Variable(rng.normal(size=(50, 8)), dtype=tf.float32), ids)
        for layer, width in enumerate((8, 8, 1)):
            with place(layer):
                hidden = tf.tanh(hidden @ tf.Variable(rng.normal(size=(8, width)), dtype=tf.float32))
        loss = tf.losses.mean_squared_error(labels, hidden)
        step = tf.train.AdamOptimizer(0.01).minimize(
            loss, tf.train.create_global_step(), colocate_gradients_with_ops=True
        )
        with session(target) as made:
            made.run(tf.global_variables_initializer())
            feeds = [{ids: rng.integers(0, 50, rows), labels: rng.normal(size=(rows, 1))} for rows in [3, 9] * 10]
            return [[made.run([loss, step], feed)[0] for feed in feeds], *made.run(tf.global_variables())]


@pytest.mark.parametrize(
    "place",
    [
        lambda layer: on("worker", (layer or 0) % 2),
        lambda layer: tf.device(tf.train.replica_device_setter(ps_tasks=2) if layer is None else ""),
    ],
    ids=["split model", "parameter servers"],
)
def test_training_equals_that_of_one_process(place):
    with Processes(ps=2, worker=2).start_all() as cluster:
        results = trained(cluster.target(), place)
    for actual, expected in zip(results, trained("", lambda _: tf.device("")), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    "value",
    [
        np.float32(1.5),
        np.zeros((0, 3), np.int64),
        np.array([True, False]),
        np.array([[b"", b"\xff" * 5_000_000], [b"a", b"b"]], object),
        np.arange(3_000_001, dtype=np.complex64),
        np.arange(4095, dtype=np.uint8),
    ],
    ids=lambda value: str(value.dtype),
)
def test_a_tensor_travels_unchanged(target, value):
    x = tf.placeholder(tf.as_dtype(value.dtype))
    with on("ps"):
        there = tf.reverse(x, tf.range(tf.rank(x)))
    with on("worker", 1):
        back = tf.reverse(there, tf.range(tf.rank(there)))
    for result in session(target).run([back, x], {x: value}):
        np.testing.assert_array_equal(result, value, strict=True)


def test_a_tensor_of_more_than_two_gibibytes(target):
    size = tf.placeholder(tf.int64, [])
    with on("ps"):
        large = tf.concat([tf.fill([size], np.uint8(1)), np.uint8([7])], 0)
    with on("worker"):
        ends = tf.gather(large, [0, size - 1, size])
    assert session(target).run(ends, {size: 2**31 + 5}).tolist() == [1, 1, 7]


def test_no_update_is_lost_or_torn_and_variables_outlive_clients():
    def counters():
        with tf.Graph().as_default() as graph, on("ps"):
            total = tf.Variable(tf.zeros([20_000]), name="total")
            with on("worker"):
                spread = tf.reduce_max(total) - tf.reduce_min(total)
            return graph, total, spread, total.assign_add(tf.ones([20_000])).op

    def client(target):
        graph, _, spread, step = counters()
        with tf.Session(target, graph) as made:
            return max(made.run([spread, step])[0] for _ in range(100))

    with Processes(ps=1, worker=4).start_all() as cluster, concurrent.futures.ThreadPoolExecutor(8) as pool:
        graph, total, _, _ = counters()
        with tf.Session(cluster.target(), graph) as made:
            made.run(total.initializer)
        assert set(pool.map(client, [cluster.target("worker", i % 4) for i in range(8)])) == {0}
        assert set(tf.Session(cluster.target("ps"), graph).run(total)) == {800}


def test_threads_share_a_session(target):
    x = tf.placeholder(tf.int32, [])
    with on("ps"):
        twice = x * 2
    y, made = twice + 1, session(target)
    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        assert list(pool.map(lambda i: made.run(y, {x: i}), range(400))) == list(range(1, 800, 2))


def test_a_control_edge_crosses_tasks(target):
    fine = tf.placeholder(tf.bool, [])
    with on("ps"):
        count = tf.Variable(0)
    with on("worker", 1):
        # The update would long be over, if it did not wait.
        slow = tf.while_loop(lambda i: i < 50_000, lambda i: i + 1, [0]) > 0
        check = tf.Assert(tf.logical_and(fine, slow), ["not fine"])
    with on("ps", 1), tf.control_dependencies([check]):
        one = tf.identity(1)
    with tf.control_dependencies([tf.group(check)]):
        steps = [count.assign_add(1).op]
    steps.append(count.assign_add(one).op)
    with session(target) as made:
        made.run(count.initializer)
        for step in steps:
            with pytest.raises(tf.errors.InvalidArgumentError, match=r"/job:worker/task:1: .*not fine"):
                made.run(step, {fine: False})
        assert made.run(count) == 0
        made.run(steps, {fine: True})
        assert made.run(count) == 2


def test_a_read_waits_for_a_callback_on_another_task(target):
    with on("ps"):
        value = tf.Variable(1)
    made, change = session(target), value.assign(2)
    with tf.control_dependencies([tf.py_func(lambda: made.run(change), [], tf.int32)]):
        seen = value + 0
    made.run(value.initializer)
    assert made.run(seen) == 2


def test_only_the_branch_that_is_taken_runs_on_any_task(target):
    choice, counts = tf.placeholder(tf.bool, []), []
    for task in range(2):
        with on("ps", task):
            counts.append(tf.Variable(0))

    def side(task):
        with on("worker", task):
            return counts[task].assign_add(1) * 10 + task

    result = tf.cond(choice, lambda: side(0), lambda: side(1))
    with session(target) as made:
        made.run(tf.global_variables_initializer())
        assert [made.run(result, {choice: taken}) for taken in (True, False, False)] == [10, 11, 21]
        assert made.run(counts) == [1, 2]


def placements(capfd, target, fetch):
    with session(target, log_device_placement=True) as made:
        capfd.readouterr()
        result = made.run(fetch)
    return result, re.findall(r"\((\w+)\): /job:(\w+/task:\d)$", capfd.readouterr().err, re.MULTILINE)


def test_a_loop_reads_its_weights_once_and_can_still_update(target, capfd):
    with on("ps"):
        weight, count = tf.Variable(2.0), tf.Variable(0)
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([1, 2]), np.int64([5, 7])), 0)
    power = tf.while_loop(lambda x: x < 1000, lambda x: x * weight, [1.0])
    counted = tf.while_loop(lambda i: i < 5, lambda i: i + 1 + 0 * count.assign_add(i), [0])
    looked_up = tf.while_loop(lambda i, _: i < 4, lambda i, s: (i + 1, s + table.lookup(i)), [np.int64(0), np.int64(0)])
    session(target).run([tf.global_variables_initializer(), tf.tables_initializer()])
    result, steps = placements(capfd, target, power)
    assert (result, [task for op, task in steps if op == "_Loop"]) == (1024, ["worker/task:0"])
    assert session(target).run([counted, count, looked_up[1]]) == [5, 10, 12]


def test_only_the_rows_that_are_used_travel(target, capfd):
    with on("ps"):
        table = tf.Variable(tf.ones([1000, 4]))
    step = tf.train.GradientDescentOptimizer(1).minimize(
        tf.nn.embedding_lookup(table, tf.random.uniform([2], 0, 9, tf.int32))
    )
    rows = tf.nn.embedding_lookup(table, tf.random.uniform([2], 0, 9, tf.int32)) * 2
    session(target).run(table.initializer)
    _, steps = placements(capfd, target, [rows, step])
    assert ("ResourceGather", "ps/task:0") in steps
    assert "ReadVariableOp" not in dict(steps)


def test_sixteen_workers_in_a_ring():
    x = y = tf.placeholder(tf.int64, [None])
    for lap in range(32):
        with on("worker", lap % 16):
            y = y * 2 + lap
    with Processes(worker=16).start_all() as cluster, session(cluster.target()) as made:
        for start in range(3):
            assert made.run(y, {x: [start]}) == [start * 2**32 + sum(lap * 2 ** (31 - lap) for lap in range(32))]
        assert len(made.list_devices()) == 16


def test_a_local_server():
    server = tf.train.Server.create_local_server()
    with tf.Session(server.target) as made:
        assert made.run(tf.constant(2) + 3) == 5
        assert made.run(tf.no_op()) is None
        assert [device.name for device in made.list_devices()] == ["/job:localhost/replica:0/task:0/device:CPU:0"]
    server.stop()
    server.join()


def test_devices_that_are_not_there(target):
    x = tf.placeholder(tf.float32, [])
    for device, cause in (("/job:ps/task:2", "the tasks are /job:ps/task:0, "), ("/job:ps/gpu:7", "GPU:7")):
        with tf.device(device):
            y = -x
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
            session(target).run(y, {x: 1})
        assert session(target, allow_soft_placement=True).run(y, {x: 1}) == -1


def test_an_update_needs_its_slots_beside_it(target):
    variables = []
    for task in range(2):
        with on("ps", task):
            variables.append(tf.Variable(1.0, name=f"v{task}"))
    update = tf.raw_ops.ApplyAdagrad(var=variables[0], accum=variables[1], lr=1.0, grad=1.0)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"'v0' on /job:ps/task:0 and .*'v1' on /job:ps/task:1"):
        session(target).run(update)


def test_servers_write_their_own_shards_which_restore_onto_fewer(tmp_path):
    def table_on(count):
        with tf.device(tf.train.replica_device_setter(ps_tasks=count)):
            table = tf.get_variable("table", [7, 2], partitioner=tf.fixed_size_partitioner(count))
            return tf.convert_to_tensor(table), tf.train.Saver(sharded=True)

    with tf.Graph().as_default(), servers(ps=3, worker=1) as three, tf.Session(three) as first:
        table, saver = table_on(3)
        first.run(tf.global_variables_initializer())
        values, prefix = first.run(table), saver.save(first, tmp_path / "m")
    assert [path.stat().st_size for path in sorted(tmp_path.glob("m.data-*"))] == [3 * 8, 2 * 8, 2 * 8]
    with tf.Graph().as_default(), servers(ps=2, worker=1) as two, tf.Session(two) as second:
        table, saver = table_on(2)
        saver.restore(second, prefix)
        np.testing.assert_array_equal(second.run(table), values)
