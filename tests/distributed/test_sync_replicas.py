"""SyncReplicasOptimizer: with real processes, and step by step with sessions of this one."""

import contextlib
import json
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace as tf
from tests.distributed import replica
from tests.distributed.clusters import Processes, addresses
from tests.processes import until


class Job(Processes):
    def __init__(self, folder, workers, **options):
        super().__init__(ps=2, worker=workers)
        self.folder, self.options = folder, options

    def __enter__(self):
        for index in range(len(self.cluster["worker"])):
            self.start_replica(index)
        for index in range(2):
            self.start("ps", index)
        return self

    def start_replica(self, index):
        arguments = [json.dumps(self.cluster), str(index), json.dumps(self.options)]
        with (self.folder / f"{index}.log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-B", replica.__file__, *arguments], stdout=log, cwd=self.folder
            )
        self.tasks["worker", index] = self.enter_context(process)
        self.callback(process.kill)

    def kill(self, job, index):
        self.tasks[job, index].kill()
        self.tasks[job, index].wait()

    def tokens(self, index):
        return list(map(int, re.findall(r"(\d+)\n", (self.folder / f"{index}.log").read_text())))

    def saved_step(self):
        return int((tf.train.latest_checkpoint(self.folder / "run") or "-0").rsplit("-")[-1])

    def advance(self, *replicas):
        """Waits until these have all gone well beyond the furthest step so far."""
        goal = max(max(self.tokens(i), default=0) for i in range(len(self.cluster["worker"]))) + 25
        until(lambda: all(self.tokens(i)[-1:] > [goal] for i in replicas), 90)

    def statuses(self, *replicas):
        return [self.tasks["worker", index].wait(60) for index in replicas]


def test_replicas_equal_one_process_with_the_whole_batch(tmp_path, session):
    with Job(tmp_path, 3, wanted=3, last_step=8, lockstep=True) as job:
        assert job.statuses(0, 1, 2) == [0, 0, 0]
        assert [job.tokens(i) for i in range(3)] == [list(range(1, 9))] * 3
    step = tf.train.MomentumOptimizer(0.01, 0.9).minimize(replica.model(), tf.train.create_global_step())
    average = tf.train.ExponentialMovingAverage(0.5).apply()
    session.run(tf.global_variables_initializer())
    for number in range(8):
        session.run(step, replica.batch(number))
        session.run(average)
    expected = session.run(tf.global_variables())
    tf.train.Saver().restore(session, tf.train.latest_checkpoint(tmp_path / "run"))
    for variable, value in zip(tf.global_variables(), expected, strict=True):
        np.testing.assert_allclose(session.run(variable), value, rtol=1e-5, atol=1e-6, err_msg=variable.name)


def test_a_backup_stands_in_for_a_frozen_or_a_killed_worker_and_sigterm_saves(tmp_path):
    with Job(tmp_path, 3, wanted=2, tokens=-1) as job:
        job.advance(0, 1, 2)
        job.tasks["worker", 1].send_signal(signal.SIGSTOP)
        job.advance(0, 2)
        job.tasks["worker", 1].send_signal(signal.SIGCONT)
        job.advance(0, 1, 2)
        job.kill("worker", 2)
        job.advance(0, 1)
        job.kill("worker", 1)
        seen = max(job.tokens(0))
        job.tasks["worker", 0].terminate()  # it may be waiting for a gradient that never comes
        assert job.statuses(0) == [0]
        assert job.saved_step() >= seen


def test_training_resumes_after_each_kill_and_ends_with_the_chief(tmp_path):
    with Job(tmp_path, 2, wanted=2) as job:
        job.advance(0, 1)
        for victim in [("worker", 1), ("worker", 0), ("ps", 1)]:
            saved = job.saved_step()
            job.kill(*victim)
            seen = 0 if victim == ("worker", 0) else len(job.tokens(0))
            job.start(*victim) if victim[0] == "ps" else job.start_replica(victim[1])
            job.advance(0, 1)
            assert min(job.tokens(0)[seen:]) >= saved > 0
        job.tasks["worker", 0].terminate()
        assert job.statuses(0, 1) == [0, 0]


class Replica:
    """Its gradient is what it is fed, for a scalar and for row `index` of a table."""

    def __init__(self, stack, cluster, index, wanted, **options):
        server = tf.train.Server(cluster, "worker", index)
        stack.callback(server.stop)
        setter = tf.train.replica_device_setter(cluster=cluster, worker_device=f"/job:worker/task:{index}")
        with tf.Graph().as_default(), tf.device(setter):
            self.variables = [tf.Variable(0.0), tf.Variable(tf.zeros([3])), tf.train.create_global_step()]
            self.grad = tf.placeholder(tf.float32, [])
            rows = tf.IndexedSlices(tf.stack([self.grad]), tf.constant([index]), tf.constant([3]))
            self.optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1), wanted, **options)
            with tf.control_dependencies([self.grad]):  # as with batch norm's updates
                pairs = zip([self.grad, rows], self.variables, strict=False)
                self.train = self.optimizer.apply_gradients(pairs, self.variables[2])
            self.session = tf.Session(server.target)
            stack.callback(self.session.close)
            if index == 0:
                self.session.run(tf.global_variables_initializer())
            assert self.session.run(self.optimizer.ready_for_local_init_op).size == 0
            self.session.run(self.optimizer.chief_init_op if index == 0 else self.optimizer.local_step_init_op)

    def step(self, grad, **options):
        return self.session.run(self.train, {self.grad: grad}, tf.RunOptions(**options))

    def values(self):
        return [value.tolist() for value in self.session.run(self.variables)]

    def count(self, op_type, by):
        with self.session.graph.as_default() as graph:
            handle = next(op for op in graph.get_operations() if op.type == op_type).inputs[0]
            return self.session.run(getattr(tf.raw_ops, by)(handle=handle))

    def gradients(self):
        return self.count("SparseAccumulatorApplyGradient", by="AccumulatorNumAccumulated")

    def tokens(self):
        return self.count("QueueDequeueV2", by="QueueSizeV2")


@pytest.fixture
def replicas():
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:

        def start(count, wanted):
            cluster = addresses(ps=1, worker=count)
            stack.callback(tf.train.Server(cluster, "ps", 0).stop)
            made = [Replica(stack, cluster, index, wanted, total_num_replicas=count) for index in range(count)]
            coord = tf.train.Coordinator()
            made[0].optimizer.get_chief_queue_runner().create_threads(made[0].session, coord, daemon=True, start=True)
            return pool, coord, made

        yield start


def test_a_stale_gradient_is_dropped(replicas):
    pool, coord, (chief, quick, slow) = replicas(3, wanted=2)
    assert list(pool.map(Replica.step, [chief, quick], [2, 4])) == [1, 1]
    assert chief.values() == [-3, [-1, -2, 0], 1]
    assert slow.step(1000) == 1
    assert list(pool.map(Replica.step, [chief, slow], [2, 8])) == [2, 2]
    assert chief.values() == [-8, [-2, -2, -4], 2]
    assert quick.step(1000) == 2
    waiting = pool.submit(quick.step, 1)
    until(lambda: chief.gradients() == 1)
    coord.request_stop()
    coord.join()
    assert isinstance(waiting.exception(), tf.errors.OutOfRangeError)


def test_a_replica_that_stops_waiting_takes_no_token(replicas):
    pool, _, (chief, late, gone) = replicas(3, wanted=3)
    waiting = pool.submit(gone.step, 3)
    until(lambda: chief.gradients() == 1)
    gone.session.close()
    assert isinstance(waiting.exception(), tf.errors.CancelledError)
    with pytest.raises(tf.errors.DeadlineExceededError):
        late.step(3, timeout_in_ms=1500)
    assert chief.step(3) == 1
    assert chief.tokens() == 2


def test_one_replica_computes_several_gradients_for_a_step(replicas):
    _, _, (chief,) = replicas(1, wanted=3)
    with pytest.raises(ValueError, match=r"1 \(given\) vs 2 \(needed\)"):
        chief.optimizer.get_init_tokens_op(1)
    chief.session.run(chief.optimizer.get_init_tokens_op(2))
    assert [chief.step(grad) for grad in (1, 2, 6)] == [0, 0, 1]
    assert chief.values() == [-3, [-3, 0, 0], 1]


def test_a_local_session_and_a_failing_update():
    with tf.Graph().as_default():
        weight, x = tf.Variable(0.0, constraint=lambda v: tf.check_numerics(v, "bad")), tf.placeholder(tf.float32)
        optimizer = tf.train.SyncReplicasOptimizer(tf.train.MomentumOptimizer(1, 0), 1)
        train = optimizer.minimize(weight * x, tf.Variable(0, False, name="global_step"))
        assert optimizer.get_slot_names() == ["momentum"]
        assert optimizer.variables() == [optimizer.get_slot(weight, "momentum")]
        session = tf.train.MonitoredTrainingSession(hooks=[optimizer.make_session_run_hook(True, 0)])
        assert [session.run(train, {x: 2}) for _ in range(3)] == [1, 2, 3]
        assert session.run(weight) == -6
        with pytest.raises(tf.errors.InvalidArgumentError, match="bad"), session:
            session.run(train, {x: np.nan})


@pytest.mark.usefixtures("session")
def test_mistakes():
    plain, weight = tf.train.GradientDescentOptimizer(1), tf.Variable(0.0)
    optimizer = tf.train.SyncReplicasOptimizer(plain, 2)
    for mistake, message in [
        (lambda: tf.train.SyncReplicasOptimizer(plain, 0), "at least 1"),
        (lambda: optimizer.minimize(weight * 2), "Global step is required"),
        (lambda: optimizer.apply_gradients([], weight), "at least one variable"),
        (optimizer.get_chief_queue_runner, "after apply_gradients"),
        (optimizer.get_init_tokens_op, "after apply_gradients"),
        (optimizer.make_session_run_hook(False).begin, "before using the hook"),
    ]:
        with pytest.raises(ValueError, match=message):
            mistake()
