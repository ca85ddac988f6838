"""trace, breakpoint and sample_feeds."""

import subprocess
import sys
import threading

import numpy as np
import pytest

import headrace as tf
from tests.distributed.clusters import servers

pytestmark = pytest.mark.usefixtures("graph")


def test_each_node_comes_with_its_outputs(session):
    x = tf.placeholder(tf.float32, [2], "x")
    values, _ = tf.nn.top_k(tf.nn.relu(x * 2), name="top")
    tf.exp(x, name="unneeded")
    steps = tf.debug.trace(session, {"best": values}, {x: [-1, 3]})
    seen = [next(steps) for _ in range(6)]
    with pytest.raises(StopIteration) as end:
        next(steps)
    np.testing.assert_equal(
        seen,
        [("x", [[-1, 3]]), ("mul/y", [2]), ("mul", [[-2, 6]]), ("Relu", [[0, 6]]), ("top/k", [1]), ("top", [[6], [1]])],
    )
    np.testing.assert_equal(end.value.value, {"best": [6]})


def test_loops_and_branches(session):
    def body(i, x):
        return i + 1, tf.cond(tf.equal(i, 1), lambda: tf.negative(x, "flip"), lambda: tf.multiply(x, 2.0, "double"))

    result = tf.while_loop(lambda i, _: i < 3, body, [0, 1.0], name="loop")[1]
    steps = [(name.split("/")[-1], outputs) for name, outputs in tf.debug.trace(session, result)]
    assert [step for step in steps if step[0] in ("flip", "double")] == [
        ("double", [2]),
        ("flip", [-2]),
        ("double", [-4]),
    ]
    assert [outputs for name, outputs in steps if name == "Less"] == [[True]] * 3 + [[False]]
    assert steps[-1][1][-1] == -4


def test_nothing_runs_before_its_turn_or_after_the_end(session):
    v = tf.Variable(0, name="v", use_resource=False)
    first = tf.assign_add(v, 1, name="first")
    with tf.control_dependencies([first]):
        second = tf.assign_add(v, 10, name="second")
    session.run(v.initializer)
    threads = threading.active_count()
    steps = tf.debug.trace(session, second)
    assert session.run(v) == 0
    assert next(outputs for name, outputs in steps if name == "first") == [1]
    assert session.run(v) == 1
    steps.close()
    assert (session.run(v), threading.active_count()) == (1, threads)


def test_an_error_comes_in_its_turn(session):
    names = []
    with pytest.raises(tf.errors.InvalidArgumentError, match="out of range"):
        names.extend(name for name, _ in tf.debug.trace(session, tf.gather([1], tf.add(1, 1, "two"))))
    assert "two" in names
    with tf.debug.check_numerics(), pytest.raises(tf.OpError, match="made inf"):
        list(tf.debug.trace(session, tf.log(0.0)))
    with pytest.raises(ValueError, match="Cannot fetch"):
        tf.debug.trace(session, "absent:0")
    with servers(worker=1) as target, tf.Session(target) as remote, pytest.raises(tf.errors.UnimplementedError):
        next(tf.debug.trace(remote, tf.constant(1)))


def test_lists_and_strings(session):
    text = tf.TensorArray(tf.string, 1).write(0, "a").stack()
    outputs = [outputs for _, outputs in tf.debug.trace(session, text)]
    assert any(output is None for each in outputs for output in each)
    assert outputs[-1][0].tolist() == [b"a"]


def test_quantised_tensors(session):
    with tf.debug.check_numerics():
        *_, (_, outputs) = tf.debug.trace(session, tf.quantization.quantize([0.0, 1.0], 0, 1, tf.quint8).output)
    assert outputs[0].tolist() == [0, 255]


def run_script(text, typed=""):
    command = [sys.executable, "-c", f"import headrace as tf\n{text}"]
    return subprocess.run(command, input=typed, capture_output=True, text=True, check=True, timeout=60).stdout


def test_a_program_may_end_in_the_middle_of_a_trace():
    assert run_script("steps = tf.debug.trace(tf.Session(), tf.exp(1.0))\nprint(next(steps)[0])") == "Exp/x\n"


def test_a_breakpoint_opens_pdb_with_the_value():
    printed = run_script(
        "def body(i): return tf.debug.breakpoint(i, when=lambda value: value == 2) + 1\n"
        "print('result', tf.Session().run(tf.while_loop(lambda i: i < 5, body, [0])))",
        typed="p 100 + int(value)\nc\n",
    )
    assert (printed.count("Breakpoint at"), "(Pdb) 102\n" in printed) == (1, True)
    assert printed.endswith("result 5\n")


def test_a_breakpoint_passes_shapes_and_gradients_on(session, monkeypatch):
    stops = []
    monkeypatch.setattr(sys, "breakpointhook", lambda: stops.append(sys._getframe(1).f_locals["value"].tolist()))
    x = tf.placeholder(tf.float32, ["batch"])
    y = tf.debug.breakpoint(x * 3, when=x > 1)
    assert (str(y.shape), tf.debug.breakpoint(x, when=False)) == ("(batch,)", x)
    np.testing.assert_equal(session.run([y, *tf.gradients(y, x)], {x: [1]}), [[3], [3]])
    session.run(y, {x: [1, 2]})
    session.run(tf.debug.breakpoint(x), {x: [7]})
    assert stops == [[3, 6], [7]]


def sample(item):
    return np.array(eval(str(item).rsplit(" =", 1)[1]))


def test_printing_shows_a_value_as_each_line_is_declared():
    with tf.debug.sample_feeds({"x": [[1, 2]]}):
        x = tf.placeholder(tf.float32, [None, 2], "x")
        assert str(x * 2) == 'Tensor("mul:0", shape=(?, 2), dtype=float32) = [[2., 4.]]'
        other = tf.placeholder(tf.float32, name="other")
        assert "has no sample: Missing feed" in str(x + other)
        tf.debug.sample_feeds({other: 10})
        assert sample(x + other).tolist() == [[11, 12]]
    assert str(x) == 'Tensor("x:0", shape=(?, 2), dtype=float32)'


def test_samples_belong_together_and_change_nothing(session):
    x = tf.placeholder(tf.float32, [None, 2])
    tf.debug.sample_feeds({x: [[1, 0]]})
    w = tf.get_variable("w", [2, 3])
    copy = tf.Variable(w.initialized_value() * 2)
    noise = tf.random_normal([3])
    np.testing.assert_allclose(sample(x @ copy + noise), 2 * sample(w)[:1] + sample(noise), atol=1e-5)
    count = tf.Variable(0)
    step = count.assign_add(1)
    assert [sample(step), sample(step), sample(count)] == [1, 1, 0]
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [7]), -1)
    assert sample(table.lookup(tf.constant(["a", "b"]))).tolist() == [7, -1]
    assert not session.run(tf.is_variable_initialized(w))


def test_a_tensor_inside_a_loop_says_why_it_has_no_sample():
    tf.debug.sample_feeds({})
    printed = []
    result = tf.while_loop(lambda i: i < 3, lambda i: printed.append(str(i + 1)) or i + 1, [0])
    assert "has no sample" in printed[0]
    assert "inside a loop" in printed[0]
    assert sample(result) == 3
