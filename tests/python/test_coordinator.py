import sys
import threading

import pytest

import headrace as tf


def started(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    return threads


def test_workers_train_one_variable_until_one_asks_to_stop(session):
    weight, coord = tf.Variable(0.0), tf.train.Coordinator()
    loss = tf.square(weight - 3)
    step = tf.train.GradientDescentOptimizer(0.01).minimize(loss)
    session.run(weight.initializer)

    def work():
        with coord.stop_on_exception():
            while not coord.should_stop():
                if session.run([loss, step])[0] < 1e-4:
                    coord.request_stop()

    coord.join(started(work, work, work))
    assert coord.joined
    assert session.run(weight) == pytest.approx(3, abs=0.05)


def test_join_raises_the_first_reason_and_later_ones_raise_at_once():
    coord = tf.train.Coordinator()
    try:
        raise KeyError("first")
    except KeyError:
        coord.request_stop(sys.exc_info())
    coord.request_stop(ValueError("second"))
    with pytest.raises(KeyError, match="first"):
        coord.join(started(coord.wait_for_stop))
    with pytest.raises(ValueError, match="late"):
        coord.request_stop(ValueError("late"))
    coord.clear_stop()
    assert not coord.should_stop()
    coord.join()


def test_the_end_of_the_input_is_a_clean_stop():
    coord = tf.train.Coordinator()
    with coord.stop_on_exception():
        raise tf.errors.OutOfRangeError(None, None, "no more")
    assert coord.should_stop()
    coord.join()


def test_a_thread_that_will_not_stop_is_named():
    coord, release = tf.train.Coordinator(), threading.Event()
    (thread,) = started(release.wait)
    coord.register_thread(thread)
    coord.request_stop()
    try:
        with pytest.raises(RuntimeError, match="still running: Thread"):
            coord.join(stop_grace_period_secs=0)
    finally:
        release.set()


@pytest.mark.parametrize("interval", [None, 0.001])
def test_a_looper_runs_until_it_fails(interval):
    coord, items = tf.train.Coordinator(), [1, 2, 3]
    tf.train.LooperThread.loop(coord, interval, items.pop, [0])
    with pytest.raises(IndexError):
        coord.join()
    assert items == []
