"""Calls of functions, and Case, as TensorFlow 2 writes them."""

import numpy as np
import pytest

import headrace as tf
from tests.graph.functions import HANDLE, F, I, call, define, use
from tests.graphs import reimported

pytestmark = pytest.mark.usefixtures("both_paths")


def define_unary(b, name, op):
    define(b, name, {"x": F}, [("y", op, ["x"], {})], [("y:y:0", F)])


def define_counter(b):
    """A variable `v`, and a function that adds to it and gives something unrelated."""
    b.op("VarHandleOp", name="v", dtype=F, shape=tf.TensorShape([]))
    b.op("AssignVariableOp", "v", b.constant(0.0), name="init")
    nodes = [("add", "AssignAddVariableOp", ["v", "x"], {})]
    define(b, "count", {"x": F, "v": HANDLE}, nodes, [("x", F)], effects=["add"])
    b.op("ReadVariableOp", "v", name="value", dtype=F)


def test_a_fetch_needs_only_its_part_of_a_function(b):
    nodes = [("y", "Square", ["x"], {}), ("z", "NoSuchOp", ["other"], {})]
    define(b, "f", {"x": F, "other": F}, nodes, [("y:y:0", F), ("z:out:0", F)])
    call(b, "f", b.placeholder("x", shape=[2]), b.placeholder("other"), Tin=[F, F], Tout=[F, F])
    session = b.session()
    assert session.graph.get_tensor_by_name("call:0").shape.as_list() == [2]
    assert session.run("call:0", {"x:0": [2, 3]}).tolist() == [4, 9]
    assert session.run("call:1", {"call:1": 5}) == 5
    with pytest.raises(tf.errors.NotFoundError, match="NoSuchOp, at 'call/z'"):
        session.run("call:1", {"other:0": 1})


def test_a_function_does_not_run_a_read_that_no_fetch_needs(b):
    b.op("VarHandleOp", name="table", dtype=F, shape=tf.TensorShape([3]))
    rows = ("rows", "ResourceGather", ["table", "ids"], {"dtype": F})
    nodes = [rows, ("done", "NoOp", ["^rows"], {}), ("y", "Neg", ["x", "^done"], {})]
    define(b, "f", {"x": F, "ids": I, "table": HANDLE}, nodes, [("y:y:0", F), ("rows:output:0", F)], effects=["rows"])
    call(b, "f", b.constant(2.0), b.placeholder("ids", I), "table", Tin=[F, I, HANDLE], Tout=[F, F])
    session = b.session()
    assert session.run("call:0") == -2
    with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized value table"):
        session.run("call:1", {"ids:0": [0]})


def test_effects_run_once_for_each_call_and_in_order(b):
    define_counter(b)
    call(b, "count", b.constant(1.0), "v", name="first", Tin=[F, HANDLE])
    call(b, "count", b.constant(10.0), "v", "^first", name="second", Tin=[F, HANDLE])
    b.op("ReadVariableOp", "v", "^second", name="after", dtype=F)
    session = b.session()
    session.run("init")
    assert session.run(["first:0", "value:0"]) == [1, 0]
    assert session.run("after:0") == 12


def test_a_function_waits_for_the_control_inputs_of_its_call(b):
    define_counter(b)
    define(b, "read", {"v": HANDLE}, [("r", "ReadVariableOp", ["v"], {"dtype": F})], [("r:value:0", F)])
    b.op("AssignVariableOp", "v", b.constant(7.0), name="set")
    call(b, "read", "v", "^set", Tin=[HANDLE])
    session = b.session()
    session.run("init")
    assert session.run("call:0") == 7


def test_a_function_may_give_a_handle_and_may_be_named_as_an_op(b):
    attrs = {"dtype": F, "shape": tf.TensorShape([])}
    define(b, "make", {}, [("w", "VarHandleOp", [], attrs)], [("w:resource:0", HANDLE)])
    b.op("AssignVariableOp", b.op("make"), b.constant(3.0), name="set")
    b.op("ReadVariableOp", b.op("make"), "^set", name="y", dtype=F)
    assert b.session().run("y:0") == 3


def test_the_effects_of_loops_and_branches_run(b):
    define_counter(b)
    args = {"x": F, "v": HANDLE}
    define(b, "skip", args, [], [("x", F)])
    limit = ("limit", "Const", [], {"dtype": F, "value": np.array(4, np.float32)})
    one = ("one", "Const", [], {"dtype": F, "value": np.array(1, np.float32)})
    define(b, "below", args, [limit, ("less", "Less", ["x", "limit:output:0"], {})], [("less:z:0", tf.bool)])
    odd = [("half", "Sin", ["x"], {}), ("odd", "Greater", ["half:y:0", "half_way:output:0"], {})]
    half_way = ("half_way", "Const", [], {"dtype": F, "value": np.array(0.5, np.float32)})
    branch = ("if", "If", ["odd:z:0", "x", "v"], {"then_branch": "count", "else_branch": "skip", "Tout": [F]})
    step = ("next", "Add", ["x", "one:output:0"], {})
    nodes = [one, half_way, *odd, branch, step, ("same", "Identity", ["v", "^next"], {})]
    define(b, "step", args, nodes, [("next:z:0", F), ("same:output:0", HANDLE)], effects=["if"])
    use(b, "While", b.constant(0.0), "v", name="loop", cond="below", body="step", T=[F, HANDLE])
    session = b.session()
    session.run("init")
    session.run("loop")
    assert session.run("value:0") == 1 + 2  # the x below 4 whose sine is over a half


@pytest.mark.parametrize("count", [1, 2, 5])
def test_case_takes_the_last_branch_for_any_index_out_of_range(b, count):
    ops = {"Neg": np.negative, "Square": np.square, "Exp": np.exp, "Sin": np.sin, "Tanh": np.tanh}
    for op in ops:
        define_unary(b, op.lower(), op)
    names = [op.lower() for op in ops][:count]
    use(b, "Case", b.placeholder("i", I, []), b.placeholder("x", F, []), name="case", branches=names, Tin=[F], Tout=[F])
    session = b.session()
    with session.graph.as_default():
        slope = tf.gradients(*map(session.graph.get_tensor_by_name, ["case:0", "x:0"]))[0]
    for index in range(-2, 7):
        function = list(ops.values())[index if 0 <= index < count else count - 1]
        expected = [function(0.5), (function(0.5001) - function(0.4999)) / 0.0002]
        np.testing.assert_allclose(session.run(["case:0", slope], {"i:0": index, "x:0": 0.5}), expected, rtol=1e-5)


def nested(b):
    define_unary(b, "inner", "Square")
    inner = ("again", "PartitionedCall", ["x"], {"f": "inner", "Tin": [F], "Tout": [F]})
    define(b, "outer", {"x": F}, [inner, ("y", "Sin", ["again:output:0"], {})], [("y:y:0", F)])
    b.placeholder("x", shape=[])
    call(b, "outer", "x")
    return b.session()


def test_an_export_says_what_the_file_said(b):
    session = nested(b)
    assert session.graph_def == b.graph_def
    assert session.graph.get_operation_by_name("call").node_def == b.graph_def.node[-1]


def test_a_gradient_through_calls_survives_an_export(b):
    session = nested(b)
    with session.graph.as_default():
        tf.identity(tf.gradients(*map(session.graph.get_tensor_by_name, ["call:0", "x:0"]))[0], "slope")
    for runner in [session, reimported(session.graph_def)]:
        np.testing.assert_allclose(runner.run(["call:0", "slope:0"], {"x:0": 2}), [np.sin(4), 4 * np.cos(4)], 1e-6)


def test_two_imports_may_give_one_name_to_different_functions(b):
    first = nested(b).graph_def
    b.graph_def.library.function[0].node_def[0].op = "Neg"
    both = reimported(reimported(first, b.graph_def).graph_def)
    results = both.run(["call:0", "copy_1/call:0"], {"x:0": 2, "copy_1/x:0": 2})
    np.testing.assert_allclose(results, np.sin([4, -2]), 1e-6)


def test_a_recursive_function_is_refused_only_when_it_is_needed(b):
    for name, other in [("ping", "pong"), ("pong", "ping")]:
        inner = ("again", "PartitionedCall", ["x"], {"f": other, "Tin": [F], "Tout": [F]})
        define(b, name, {"x": F}, [inner], [("again:output:0", F)])
    call(b, "ping", b.constant(1.0, "one"))
    session = b.session()
    assert session.run("one:0") == 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="function 'ping' is recursive"):
        session.run("call:0")


def test_a_missing_function_is_named(b):
    call(b, "absent", b.constant(1.0))
    with pytest.raises(tf.errors.InvalidArgumentError, match="function 'absent' is not in the graph's library"):
        b.session().run("call:0")
