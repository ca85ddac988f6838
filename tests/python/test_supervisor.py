import glob

import pytest

import headrace as tf
from tests.processes import until


@pytest.fixture(autouse=True)
def step():
    with tf.Graph().as_default():
        yield tf.assign_add(tf.train.get_or_create_global_step(), 1)


def summaries_in(folder):
    events = [event for path in glob.glob(f"{folder}/events*") for event in tf.train.summary_iterator(path)]
    return {(value.tag, event.step) for event in events for value in event.summary.value}


def test_its_threads_write_checkpoints_and_summaries(step, tmp_path):
    tf.summary.scalar("one", 1)
    supervisor = tf.train.Supervisor(logdir=tmp_path, save_model_secs=0.02, save_summaries_secs=0.02)
    with supervisor.managed_session() as session:
        assert [session.run(step) for _ in range(2)] == [1, 2]
        until(lambda: str(tf.train.latest_checkpoint(tmp_path)).endswith("model.ckpt-2"), 60)
        until(lambda: {("one", 2), ("global_step/sec", 2)} <= summaries_in(tmp_path), 60)
    assert (tmp_path / "graph.pbtxt").exists()
    with supervisor.managed_session(start_standard_services=False) as session:
        assert session.run(step) == 3


def test_what_ends_a_managed_session():
    supervisor = tf.train.Supervisor()
    with supervisor.managed_session():
        raise tf.errors.OutOfRangeError(None, None, "the end of the input")
    with pytest.raises(KeyError), supervisor.managed_session() as session:
        raise KeyError
    with pytest.raises(RuntimeError, match="closed Session"):
        session.run([])

    def fail_in_a_thread():
        with supervisor.managed_session():
            supervisor.loop(1, lambda: 1 / 0)
            supervisor.wait_for_stop()

    with pytest.raises(ZeroDivisionError):
        fail_in_a_thread()


def test_a_model_that_is_not_ready_is_an_error():
    with (
        pytest.raises(RuntimeError, match="not initialised: global_step"),
        tf.train.Supervisor(init_op=None).managed_session(),
    ):
        pass


def test_the_others_wait_and_write_nothing(tmp_path):
    supervisor = tf.train.Supervisor(is_chief=False, logdir=tmp_path)
    with pytest.raises(tf.errors.DeadlineExceededError):
        supervisor.prepare_or_wait_for_session(max_wait_secs=0)
    assert not list(tmp_path.iterdir())


def test_the_graph_is_finalized_until_the_program_undoes_that():
    tf.train.Supervisor()
    with pytest.raises(RuntimeError, match="finalized"):
        tf.no_op()
    tf.get_default_graph()._unsafe_unfinalize()
    assert tf.no_op("late").name == "late"
