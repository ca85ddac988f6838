"""Pipelines that work ahead: how they overlap, stop and end."""

import concurrent.futures
import itertools
import subprocess
import sys
import threading

import pytest

import headrace as tf
from tests.data.reading import drain, next_of, read
from tests.processes import until

pytestmark = pytest.mark.usefixtures("graph")

D = tf.data.Dataset
PATIENCE = 60


def calling(function):
    return lambda n: tf.py_func(lambda n: [function(n), n][1], [n], tf.int64)


def test_a_parallel_map_has_its_calls_under_way_together():
    barrier = threading.Barrier(3, timeout=PATIENCE)
    assert read(D.range(9).map(calling(lambda _: barrier.wait()), 3)) == list(range(9))


def test_prefetching_goes_so_far_and_no_further(session):
    made = threading.Semaphore(0)
    assert session.run(next_of(D.range(99).map(calling(lambda _: made.release())).prefetch(3))) == 0
    assert all(made.acquire(timeout=PATIENCE) for _ in range(4))
    assert not made.acquire(timeout=0.05)


def test_threads_share_an_iterator(session):
    element = next_of(D.range(900).map(tf.identity, 2).prefetch(1))
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        shares = list(pool.map(lambda _: drain(session, element), range(3)))
    assert sorted(itertools.chain(*shares)) == list(range(900))


def test_a_deadline_loses_nothing(session):
    gate = threading.Event()
    slow = D.range(6).map(calling(lambda n: n == 2 and gate.wait(PATIENCE))).prefetch(1)
    element = next_of(D.zip((D.range(6), slow)).batch(3))
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(element, options=tf.RunOptions(timeout_in_ms=100))
    gate.set()
    assert [[part.tolist() for part in pair] for pair in drain(session, element)] == [[[0, 1, 2]] * 2, [[3, 4, 5]] * 2]


def test_a_pipeline_that_never_gives_can_be_stopped(session):
    barren = D.range(1).repeat().filter(lambda n: n > 0).apply(tf.data.experimental.ignore_errors())
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(next_of(barren), options=tf.RunOptions(timeout_in_ms=20))


def test_closing_waits_for_no_generator(session):
    entered, gate = threading.Event(), threading.Event()

    def stuck():
        entered.set()
        yield gate.wait(PATIENCE)

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        run = pool.submit(session.run, next_of(D.from_generator(stuck, tf.bool).prefetch(1)))
        assert entered.wait(PATIENCE)
        session.close()
        assert isinstance(run.exception(PATIENCE / 2), tf.errors.CancelledError)
    gate.set()


def test_generators_are_ended_when_they_are_left(session):
    ended = threading.Semaphore(0)

    def endless():
        try:
            yield from itertools.count()
        finally:
            ended.release()

    iterator = D.from_generator(endless, tf.int32).prefetch(2).make_initializable_iterator()
    element = iterator.get_next()
    for _ in range(2):
        session.run(iterator.initializer)
        assert session.run(element) == 0
    assert ended.acquire(timeout=PATIENCE)
    session.close()
    assert ended.acquire(timeout=PATIENCE)


def test_threads_end_with_their_pass_and_their_session():
    def threads():
        return subprocess.run("cat /proc/$PPID/task/*/comm", shell=True, capture_output=True, check=False).stdout

    element = next_of(D.range(99).map(tf.identity, 3).prefetch(2).take(2).repeat())
    with tf.Session() as session:
        assert drain(session, element, 9) == [0, 1] * 4 + [0]
        assert b"headrace data" in threads()
    until(lambda: b"headrace data" not in threads(), PATIENCE)


PROGRAM = """
import itertools, os, signal, sys, threading
import headrace as tf

def stuck():
    yield 0
    threading.Event().wait()

D = tf.data.Dataset
busy = D.from_generator(itertools.count, tf.int64).map(lambda n: tf.py_func(lambda n: n, [n], tf.int64), 2)
iterators = [d.prefetch(10**9).make_initializable_iterator() for d in (busy, D.from_generator(stuck, tf.int64))]
elements, initializers = [each.get_next() for each in iterators], [each.initializer for each in iterators]
session = tf.Session()
session.run(initializers)
assert session.run(elements) == [0, 0]

for _ in range(2):
    if os.fork() == 0:
        try:
            session.run(elements[0])
        except tf.errors.FailedPreconditionError as error:
            session.run(initializers[0])
            print("forked" in error.message, session.run(elements[0]), flush=True)
        sys.exit()
    assert os.wait()[1] == 0
print(session.run(elements[0]))

signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits that it is ignored
threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    session.run(elements[1])
except KeyboardInterrupt:
    print("interrupted")
"""


def test_forking_interrupting_and_exiting_while_threads_are_in_python():
    command = [sys.executable, "-Wignore", "-c", PROGRAM]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "True 0\n" * 2 + "1\ninterrupted\n", "")
