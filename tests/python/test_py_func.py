import sys

import numpy as np
import pytest

import headrace as tf


def test_arguments_and_results(session):
    def function(x, word):
        x += 1  # its own copy
        return x, word + b"!", 2.5

    x = tf.constant([1, 2])
    results = session.run([tf.py_func(function, [x, "hi"], [tf.int32, tf.string, tf.float32]), x])
    assert [np.ravel(r).tolist() for r in [*results[0], results[1]]] == [[2, 3], [b"hi!"], [2.5], [1, 2]]


def test_it_may_run_the_session_and_later_reads_see_that(session):
    v = tf.Variable(1)
    step = tf.assign_add(v, 1)
    with tf.control_dependencies([tf.py_func(lambda: session.run(step), [], [])]):
        after = v * 1
    session.run(v.initializer)
    assert session.run([v * 1, after]) == [1, 2]


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda: int("x"), tf.errors.InvalidArgumentError, "invalid literal"),
        (lambda: next(iter([])), tf.errors.OutOfRangeError, "StopIteration"),
        (lambda: {}["key"], tf.errors.UnknownError, "KeyError"),
        (lambda: np.zeros(2), tf.errors.InvalidArgumentError, "is float64, but Tout says float32"),
        (lambda: None, tf.errors.InvalidArgumentError, "returned 0 values"),
        (lambda: sys.exit("leaving"), SystemExit, "leaving"),
    ],
)
def test_errors(session, function, kind, message):
    with pytest.raises(kind, match=message):
        session.run(tf.py_func(function, [], tf.float32))


def test_a_shape_that_was_set_is_checked_for_its_rank(session):
    y = tf.py_func(lambda: np.zeros(3, np.float32), [], tf.float32)
    y.set_shape([2, 2])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"has shape \[3\]"):
        session.run(y @ y)


def test_tensors_are_formatted_as_in_tensorflow(session):
    tensors = [tf.constant([b"a\n"]), tf.constant([True]), tf.constant(1 / 3), tf.zeros([2, 1, 1], tf.int32)]
    text = tf.raw_ops.StringFormat(inputs=tensors, template="%s %s %s %s")
    assert session.run(text) == b'["a\\n"] [1] 0.333333343 [[[0]]\n\n [[0]]]'


def test_printing(session, capfd):
    x = tf.constant(np.arange(8).reshape(2, 4))
    shown = tf.Print(x, [x, "word"], "x is ", first_n=1)
    assert session.run(shown).tolist() == session.run(shown).tolist() == session.run(x).tolist()
    session.run(tf.print("rows:", {"x": x}, 5, summarize=1, output_stream=sys.stdout))
    assert tuple(capfd.readouterr()) == ("rows: {'x': [[0 ... 3]\n [4 ... 7]]} 5\n", "x is [0 1 2...][word]\n")
