"""Loops and branches on their way through a GraphDef."""

import numpy as np
import pytest

import headrace as tf
from tests.graph.flows import X, branches_in_a_loop, growing, nested_loops, scan_of_maps, sparse_rows
from tests.graphs import reimported


def differentiated(function):
    x = tf.placeholder(tf.float64, [None, 2], "x")
    y = tf.reduce_sum(tf.sin(function(x)), name="y")
    return [y.name, tf.identity(tf.convert_to_tensor(tf.gradients(y, x)[0]), "slope").name]


@pytest.mark.parametrize("function", [nested_loops, branches_in_a_loop, growing, scan_of_maps, sparse_rows])
def test_a_round_trip_runs_and_differentiates_alike(session, function):
    fetches = differentiated(function)
    y, slope = session.run(fetches, {"x:0": X})
    once = reimported(session.graph_def)
    twice = reimported(once.graph_def)
    assert len(twice.graph_def.library.function) == len(session.graph_def.library.function)
    with twice.graph.as_default():
        again = tf.convert_to_tensor(tf.gradients(*map(twice.graph.get_tensor_by_name, ["y:0", "x:0"]))[0])
    results = twice.run([*fetches, again], {"x:0": X})
    for result, expected in zip(results, [y, slope, slope], strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-12)


@pytest.mark.parametrize("resource", [False, True])
def test_variables_that_a_loop_writes_stay_variables(session, resource):
    v = tf.Variable(1, name="v", use_resource=resource)
    tf.identity(tf.while_loop(lambda x: x < 20, lambda _: tf.assign_add(v, v) + 0, [0]), "y")
    other = reimported(session.graph_def)
    other.run("v/Assign")
    assert [other.run("y:0"), other.run("y:0")] == [32, 64]


def test_a_graph_can_be_imported_into_a_loop(session):
    with tf.Graph().as_default() as inner:
        tf.multiply(tf.placeholder(tf.int32, [], "x"), 3, name="y")

    def body(x):
        return tf.import_graph_def(inner.as_graph_def(), {"x:0": x}, ["y:0"])[0]

    assert session.run(tf.while_loop(lambda x: x < 20, body, [1])) == 27


def without_library(graph_def, _):
    graph_def.ClearField("library")


def recursive(graph_def, body):
    body.node_def.add().CopyFrom(loop := next(node for node in graph_def.node if node.op == "While"))
    body.node_def[-1].input[:] = ["argument_0"] * len(loop.input)
    body.ret["result_0"] = f"{loop.name}:output:0"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (without_library, "is not in the graph's library"),
        (recursive, "is recursive"),
        (lambda _, body: body.ret.clear(), "result 'result_0' is not given"),
        (lambda _, body: body.signature.input_arg.add(name="more"), "takes 2 arguments, and is given 1"),
        (lambda _, body: body.ret.update(result_0="nowhere:z:0"), "is not in the function"),
        (lambda _, body: body.ret.update(result_0="while/add:z:7"), "dangling input"),
    ],
)
def test_a_damaged_function_fails_only_the_runs_that_need_it(session, damage, message):
    tf.constant(5, name="other")
    tf.identity(tf.while_loop(lambda i: i < 3, lambda i: i + 1, [0]), "y")
    graph_def = session.graph_def
    damage(graph_def, next(f for f in graph_def.library.function if f.signature.name.endswith("body")))
    damaged = reimported(graph_def)
    assert damaged.run("other:0") == 5
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        damaged.run("y:0")


def test_shapes_that_were_set_survive(session):
    x = tf.placeholder(tf.float32, name="x")
    y = tf.reshape(x, tf.placeholder(tf.int32), name="y")
    x.set_shape([None, 2])
    y.set_shape([4])
    graph = reimported(session.graph_def).graph
    assert [graph.get_tensor_by_name(name).shape.as_list() for name in ["x:0", "y:0"]] == [[None, 2], [4]]


def test_a_function_cannot_use_the_engines_own_ops(session):
    tf.identity(tf.while_loop(lambda i: i < 3, lambda i: i + 1, [0]), "y")
    graph_def = session.graph_def
    body = next(f for f in graph_def.library.function if f.signature.name.endswith("body"))
    body.node_def.add(name="forged", op="_Arg")
    body.ret["result_0"] = "forged:output:0"
    damaged = reimported(reimported(graph_def).graph_def)
    with pytest.raises(tf.errors.NotFoundError, match="not supported:\n  _Arg"):
        damaged.run("y:0")
