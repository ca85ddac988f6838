"""Monitored sessions in processes of their own, which are sent signals."""

import signal
import subprocess
import sys
import textwrap

import pytest

import headrace as tf

PRELUDE = """
import os, signal, sys, threading
import headrace as tf

folder = sys.argv[1]
step = tf.train.get_or_create_global_step()
total = tf.Variable(0, dtype=tf.int64, name="total")
count = step.assign_add(1)
train = [count, total.assign_add(count)]

def terminate(*_):
    os.kill(os.getpid(), signal.SIGTERM)

def latest():
    return tf.train.load_variable(folder, "global_step")
"""

TRAINER = """
    hooks = [tf.train.StopAtStepHook(last_step=int(sys.argv[2]))]
    with tf.train.MonitoredTrainingSession("", True, folder, hooks=hooks, save_checkpoint_steps=int(sys.argv[3])) as s:
        while not s.should_stop():
            print(s.run(train)[0], flush=True)
"""


@pytest.fixture
def start(tmp_path):
    started = []

    def popen(program, *args):
        command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program), tmp_path, *map(str, args)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield popen
    for process in started:
        process.kill()
        process.communicate()


def finish(process):
    return process.communicate(timeout=120)[0].split(), process.returncode


def whole_checkpoint(folder):
    step = int(tf.train.load_variable(folder, "global_step"))
    assert tf.train.load_variable(folder, "total") == step * (step + 1) // 2
    return step


def test_sigterm_saves_the_last_step(start, tmp_path):
    process = start(TRAINER, 10**12, 10**12)
    assert process.stdout.readline() == "1\n"
    process.terminate()
    steps = ["1", *process.stdout.read().split()]
    assert process.wait() == 0
    assert whole_checkpoint(tmp_path) == int(steps[-1])


def test_training_resumes_after_a_kill(start, tmp_path):
    process = start(TRAINER, 10**12, 3)
    while int(process.stdout.readline()) < 20:
        pass
    process.kill()
    assert process.wait() == -signal.SIGKILL
    saved = whole_checkpoint(tmp_path)
    assert saved >= 18
    assert finish(start(TRAINER, saved + 4, 3)) == ([str(saved + i) for i in range(1, 5)], 0)
    assert whole_checkpoint(tmp_path) == saved + 4
    assert len(tf.train.get_checkpoint_state(tmp_path).all_model_checkpoint_paths) == 5


def test_the_step_under_way_finishes_and_a_loop_that_never_asks_ends(start):
    program = """
        twice = tf.py_func(lambda n: [terminate(), terminate(), n][2] if n == 3 else n, [count], tf.int64)
        with tf.train.MonitoredTrainingSession(checkpoint_dir=folder) as session:
            while True:
                print(session.run(twice), latest())
        print(signal.getsignal(signal.SIGTERM).name, flush=True)
        terminate()
    """
    assert finish(start(program)) == (["1", "0", "2", "0", "3", "3", "SIG_DFL"], -signal.SIGTERM)


def test_the_programs_own_handler_is_called_after_the_last_session_closes(start):
    program = """
        signal.signal(signal.SIGTERM, lambda *_: print("handler", latest()))
        first = tf.train.MonitoredSession(hooks=[tf.train.CheckpointSaverHook(folder, save_secs=1e9)])
        second = tf.train.MonitoredTrainingSession()
        print(first.should_stop())
        terminate()
        print(first.run(count), first.should_stop(), second.should_stop())
        first.close()
        print("closed")
        second.close()
        terminate()
    """
    assert finish(start(program)) == (["False", "1", "True", "True", "closed", "handler", "1", "handler", "1"], 0)


@pytest.mark.parametrize(("error", "saved"), [("UnavailableError", "1"), ("AbortedError", "0")])
def test_a_step_that_fails_after_sigterm_is_not_tried_again(start, error, saved):
    """A peer that has only left spoils no variables. One that has restarted may have."""
    program = """
        def step_fn(step_context):
            terminate()
            raise getattr(tf.errors, sys.argv[2])(None, None, "lost")

        with tf.train.MonitoredTrainingSession(checkpoint_dir=folder) as session:
            session.run(count)
            session.run_step_fn(step_fn)
        print(latest())
    """
    assert finish(start(program, error)) == ([saved], 0)


def test_the_loop_ends_even_if_the_peers_went_first(start):
    program = """
        class Lost(tf.train.CheckpointSaverListener):
            def before_save(self, _, step):
                if step:
                    raise tf.errors.UnavailableError(None, None, "lost")

        hook = tf.train.CheckpointSaverHook(folder, save_secs=1e9, listeners=[Lost()])
        with tf.train.MonitoredSession(hooks=[hook]) as session:
            while not session.should_stop():
                print(session.run(count))
                terminate()
        print(latest())
    """
    assert finish(start(program)) == (["1", "0"], 0)


@pytest.mark.parametrize(
    "program",
    [
        "tf.get_logger().addFilter(terminate); tf.train.MonitoredTrainingSession(is_chief=False)",
        "session = tf.train.MonitoredSession(); terminate()",
        "tf.train.MonitoredTrainingSession(); terminate()",
        "t = threading.Thread(target=tf.train.MonitoredTrainingSession().close); t.start(); t.join(); terminate()",
        """
        from concurrent.futures import ThreadPoolExecutor
        session = ThreadPoolExecutor().submit(tf.train.MonitoredTrainingSession).result()
        terminate()
        """,
    ],
    ids=["waiting for the chief", "not training", "dropped", "closed by another thread", "made by another thread"],
)
def test_sigterm_kills_where_nothing_holds_it_back(start, program):
    assert finish(start(program)) == ([], -signal.SIGTERM)


def test_a_forked_child_can_be_terminated(start):
    program = """
        with tf.train.MonitoredTrainingSession() as session:
            if (child := os.fork()) == 0:
                terminate()
                os._exit(0)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), session.should_stop())
    """
    assert finish(start(program)) == ([str(-signal.SIGTERM), "False"], 0)
