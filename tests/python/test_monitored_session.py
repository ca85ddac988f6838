"""tests/peers/programs_monitored.py compares the ordinary paths with TensorFlow's."""

import threading

import numpy as np
import pytest

import headrace as tf
from headrace._train import monitored_training, session_manager, timer, waiting

MASTER = "fake://cluster"


class Clock:
    """Stands in for the module `time`. Sleeping takes none, and calls the next of `events`."""

    def __init__(self):
        self.now, self.events = 0.0, []

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        if self.events:
            self.events.pop(0)()


class Cluster:
    """Variables that outlive their sessions, on a server that can be lost."""

    def __init__(self):
        self.server, self.is_up, self.sessions = tf.Session(), True, []

    def kill(self):
        self.is_up = False

    def restart(self):
        self.server, self.is_up = tf.Session(), True

    def connect(self, target, graph, config):
        assert target == MASTER
        self.check()
        self.sessions.append(Client(self, graph, config))
        return self.sessions[-1]

    def check(self):
        if not self.is_up:
            raise tf.errors.UnavailableError(None, None, "/job:ps/task:0 does not answer")


class Client(tf.Session):
    def __init__(self, cluster, graph, config):
        super().__init__(graph=graph, config=config)
        self.cluster, self.server = cluster, cluster.server

    def run(self, *args, **kwargs):
        self._check_open()
        self.cluster.check()
        if self.server is not self.cluster.server:
            raise tf.errors.AbortedError(None, None, "/job:ps/task:0 has restarted")
        return self.server.run(*args, **kwargs)

    def close(self):
        super().close()
        self.cluster.check()


class OnCreation(tf.train.SessionRunHook):
    def __init__(self, function):
        self.after_create_session = function


@pytest.fixture(autouse=True)
def count():
    """Adds one to the global step of a fresh graph, and gives the sum."""
    with tf.Graph().as_default():
        yield tf.train.get_or_create_global_step().assign_add(1)
    tf.summary.FileWriterCache.clear()


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    made = Clock()
    monkeypatch.setattr(waiting, "time", made)
    monkeypatch.setattr(timer, "time", made)
    return made


@pytest.fixture
def cluster(monkeypatch, count):  # noqa: ARG001 - the graph comes first
    made = Cluster()
    monkeypatch.setattr(session_manager, "Session", made.connect)
    yield made
    assert all(session._closed for session in made.sessions)


def saved_steps(folder):
    return sorted(int(path.stem.rpartition("-")[2]) for path in folder.glob("*.index"))


def summaries(folder, tag):
    events = [event for path in folder.glob("events*") for event in tf.train.summary_iterator(path)]
    return [(event.step, value.simple_value) for event in events for value in event.summary.value if value.tag == tag]


@pytest.mark.parametrize("resource", [False, True])
def test_summaries_come_at_exact_intervals(tmp_path, clock, resource):
    with tf.Graph().as_default(), tf.variable_scope("", use_resource=resource):
        step = tf.train.get_or_create_global_step()
        tf.summary.scalar("before", step + 0)
        add = step.assign_add(1)
        with tf.train.MonitoredTrainingSession(
            summary_dir=tmp_path, save_summaries_steps=3, log_step_count_steps=4
        ) as s:
            for _ in range(9):
                clock.now += 0.5
                s.run(add)
    assert summaries(tmp_path, "before") == [(1, 0), (4, 3), (7, 6)]
    assert summaries(tmp_path, "global_step/sec") == [(5, 2), (9, 2)]
    assert saved_steps(tmp_path) == []


def test_intervals_in_seconds(tmp_path, clock, count):
    tf.summary.scalar("one", 1)
    with tf.train.MonitoredTrainingSession(checkpoint_dir=tmp_path, save_summaries_secs=500) as session:
        for _ in range(7):
            clock.now += 250
            session.run(count)
    assert saved_steps(tmp_path) == [0, 3, 6, 7]
    assert [step for step, _ in summaries(tmp_path, "one")] == [1, 3, 5, 7]


def test_a_process_that_writes_no_files_still_restores(tmp_path, monkeypatch, count):
    tf.summary.scalar("one", 1)
    with tf.train.MonitoredTrainingSession(checkpoint_dir=tmp_path) as session:
        session.run(count)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(monitored_training, "writes_files", lambda: False)
    with tf.train.MonitoredTrainingSession(checkpoint_dir=tmp_path, log_step_count_steps=1) as session:
        assert [session.run(count), session.run(count)] == [2, 3]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_an_error_saves_nothing(tmp_path, count):
    loss = tf.sqrt(2 - tf.cast(count, tf.float32), name="loss")
    session = tf.train.MonitoredTrainingSession(checkpoint_dir=tmp_path, hooks=[tf.train.NanTensorHook(loss)])
    assert [session.run(count), session.run(count)] == [1, 2]
    with pytest.raises(tf.train.NanLossDuringTrainingError, match="'loss:0' is NaN"), session:
        session.run(count)
    assert saved_steps(tmp_path) == [0]


def test_a_lost_checkpoint_is_not_taken_for_a_fresh_start(tmp_path):
    tf.train.MonitoredTrainingSession(checkpoint_dir=tmp_path).close()
    (tmp_path / "model.ckpt-0.index").unlink()
    with pytest.raises(ValueError, match="not a valid checkpoint"):
        tf.train.MonitoredTrainingSession(checkpoint_dir=tmp_path)
    assert not tf.get_default_graph().finalized


def test_a_worker_waits_for_the_server_and_then_for_the_chief(tmp_path, cluster, clock, count, caplog):
    local = tf.Variable(7, collections=[tf.GraphKeys.LOCAL_VARIABLES])
    initialise = tf.train.get_global_step().assign(40)
    cluster.kill()
    clock.events = [cluster.restart, lambda: None, lambda: None, lambda: cluster.server.run(initialise)]
    chief_only = [OnCreation(lambda *_: pytest.fail("a worker called a chief's hook"))]
    with tf.train.MonitoredTrainingSession(MASTER, False, tmp_path, chief_only_hooks=chief_only) as session:
        assert session.run([count, local]) == [41, 7]
    assert caplog.messages == [
        "Waiting for the chief to make the model ready: /job:ps/task:0 does not answer",
        "Waiting for the chief to make the model ready: these variables are not initialised: global_step",
    ]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("is_up", "reason"), [(True, "not initialised: global_step"), (False, "task:0 does not")])
def test_a_worker_gives_up(cluster, clock, is_up, reason):
    cluster.is_up = is_up
    with pytest.raises(tf.errors.DeadlineExceededError, match=f"within 100 s: .*{reason}"):
        tf.train.MonitoredTrainingSession(MASTER, is_chief=False, max_wait_secs=100)
    assert clock.now == pytest.approx(100)


def test_a_worker_without_a_master_is_told_why_it_waits():
    with pytest.raises(tf.errors.DeadlineExceededError, match="No master was given"):
        tf.train.MonitoredTrainingSession(is_chief=False, max_wait_secs=0)


def test_the_chief_waits_for_the_server_and_restores_it_after_a_restart(tmp_path, cluster, clock, count):
    cluster.kill()
    clock.events = [lambda: None, cluster.restart]
    hooks = [tf.train.StopAtStepHook(num_steps=6)]
    with tf.train.MonitoredTrainingSession(MASTER, True, tmp_path, hooks=hooks, save_checkpoint_steps=2) as session:
        steps = [session.run(count) for _ in range(3)]
        cluster.restart()
        steps += [session.run(count) for _ in range(3)]
        cluster.kill()
        clock.events = [lambda: None, cluster.restart]
        while not session.should_stop():
            steps.append(session.run(count))
    assert steps == [1, 2, 3, 3, 4, 5, 5, 6]
    assert saved_steps(tmp_path) == [0, 2, 4, 6]


def test_a_worker_goes_on_from_what_the_server_holds(cluster, clock, count):
    restore = tf.train.get_global_step().assign(10)
    cluster.server.run(restore)
    with tf.train.MonitoredTrainingSession(MASTER, is_chief=False) as session, tf.Graph().as_default():
        assert session.run(count) == 11
        cluster.kill()
        clock.events = [lambda: setattr(cluster, "is_up", True)]
        assert session.run(count) == 12
        assert not tf.get_default_graph().finalized


def test_recovery_gives_up_with_the_last_failure(cluster, clock, count):
    with tf.train.MonitoredTrainingSession(MASTER, max_wait_secs=50) as session:
        cluster.kill()
        with pytest.raises(tf.errors.UnavailableError, match="task:0"):
            session.run(count)
        assert clock.now == pytest.approx(50)
        cluster.restart()
        assert session.run(count) == 1


def test_a_failure_in_a_hook_at_creation_is_recovered_from(cluster, count):
    def lose_the_first(session, _):
        if len(cluster.sessions) == 1:
            cluster.restart()
        session.run(count)

    with tf.train.MonitoredTrainingSession(MASTER, hooks=[OnCreation(lose_the_first)]) as session:
        assert session.run(count) == 2
    assert len(cluster.sessions) == 2


def test_a_step_function_is_repeated_whole(cluster, count):
    seen = []

    def step_fn(step_context):
        seen.append(step_context.session.run(count))
        if len(seen) == 1:
            cluster.restart()
        return step_context.run_with_hooks(count)

    with tf.train.MonitoredTrainingSession(MASTER) as session:
        assert session.run_step_fn(step_fn) == 2
        with pytest.raises(ValueError, match="step_context"):
            session.run_step_fn(lambda context: context)
    assert seen == [1, 1]


def test_a_singular_session_does_not_recover(cluster, count):
    with tf.train.SingularMonitoredSession(master=MASTER) as session:
        assert session.raw_session() is cluster.sessions[0]
        cluster.restart()
        with pytest.raises(tf.errors.AbortedError):
            session.run(count)


def test_threads_are_stopped_and_their_errors_are_heard(cluster, count):
    coordinators, threads = [], []

    def start(_, coord):
        coordinators.append(coord)
        threads.append(threading.Thread(target=coord.wait_for_stop))
        coord.register_thread(threads[-1])
        threads[-1].start()

    session = tf.train.MonitoredTrainingSession(MASTER, hooks=[OnCreation(start)])
    coordinators[0].request_stop(tf.errors.AbortedError(None, None, "restarted"))
    assert not session.should_stop()
    assert session.run(count) == 1
    assert [thread.is_alive() for thread in threads] == [False, True]
    coordinators[1].request_stop(KeyError("of a thread"))
    assert session.should_stop()
    with pytest.raises(KeyError, match="of a thread"):
        session.close()
    assert len(cluster.sessions) == 2
    assert not threads[1].is_alive()


def test_the_waiter_holds_back_the_first_run(cluster, clock, count):
    with tf.train.MonitoredTrainingSession(MASTER, hooks=[tf.train.GlobalStepWaiterHook(3)]) as session:
        clock.events = [lambda: cluster.server.run(count)] * 3
        assert session.run(count) == 4


def test_the_manager_waits_for_a_checkpoint(tmp_path, clock):
    step, saver, other = tf.train.get_global_step(), tf.train.Saver(), tf.Session()
    step.load(9, other)
    manager = tf.train.SessionManager(ready_op=tf.assert_variables_initialized())
    assert not manager.recover_session("", saver, tmp_path, wait_for_checkpoint=True, max_wait_secs=5)[1]
    clock.events = [lambda: saver.save(other, tmp_path / "model")]
    assert manager.prepare_session("", None, saver, tmp_path, wait_for_checkpoint=True).run(step) == 9
    with pytest.raises(RuntimeError, match=r"not ready after init_op.*global_step"):
        manager.prepare_session("", tf.no_op())


def test_options_and_feeds_of_hooks_join_the_callers():
    x, y, seen = tf.placeholder(tf.int32, []), tf.placeholder(tf.int32, []), []
    total, options = x + y, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)

    class Patient(tf.train.SessionRunHook):
        def before_run(self, _):
            return tf.train.SessionRunArgs(x, {y: 2}, tf.RunOptions(timeout_in_ms=600_000))

        def after_run(self, _, run_values):
            seen.append((run_values.results, run_values.options.timeout_in_ms, run_values.options.trace_level))

    with tf.train.MonitoredSession(hooks=[Patient()]) as session:
        assert session.run({"total": total}, {x: 1}, options) == {"total": np.int32(3)}
        with pytest.raises(RuntimeError, match="fed both by Patient and by the caller"):
            session.run(total, {x: 1, y: 1})
    assert seen == [(1, 600_000, tf.RunOptions.FULL_TRACE)]
    assert options.timeout_in_ms == 0


def test_a_session_that_has_stopped_runs_no_more(count):
    session = tf.train.MonitoredSession(hooks=[tf.train.StopAtStepHook(1)])
    with pytest.raises(RuntimeError, match="finalized"):
        tf.constant(1)
    session.run(count)
    with pytest.raises(RuntimeError, match="after should_stop"):
        session.run(count)
    session.close()
    for use in (session.close, lambda: session.run(count)):
        with pytest.raises(RuntimeError, match="closed"):
            use()


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (tf.train.StopAtStepHook, ValueError, "exactly one of num_steps"),
        (tf.train.SecondOrStepTimer, ValueError, "either in seconds or in steps"),
        (lambda: tf.train.SummarySaverHook(1), ValueError, "scaffold and summary_op"),
        (lambda: tf.train.LoggingTensorHook([], 0), ValueError, "must be positive"),
        (lambda: tf.train.MonitoredSession("grpc://"), TypeError, "must be a SessionCreator"),
        (lambda: tf.train.MonitoredSession(hooks=[tf.train.StepCounterHook]), TypeError, "an instance"),
        (lambda: tf.train.MonitoredSession(hooks=[tf.train.StepCounterHook()]), RuntimeError, "needs a global step"),
        (lambda: tf.train.Scaffold(copy_from_scaffold=1), TypeError, "must be a Scaffold"),
        (lambda: tf.train.SessionManager().prepare_session(""), RuntimeError, "no init_op"),
        (
            lambda: tf.train.SingularMonitoredSession(checkpoint_dir="a", checkpoint_filename_with_path="b"),
            ValueError,
            "not both",
        ),
        (
            lambda: tf.train.MonitoredTrainingSession("", True, "a", save_checkpoint_secs=1, save_checkpoint_steps=1),
            ValueError,
            "save_checkpoint_steps or save_checkpoint_secs",
        ),
    ],
)
def test_bad_arguments(make, error, words):
    with tf.Graph().as_default(), pytest.raises(error, match=words):
        make()
