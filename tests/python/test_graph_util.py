"""Freezing graphs, and cutting them down."""

import pytest
from google.protobuf import text_format

import headrace as tf

either_kind = pytest.mark.parametrize("resource", [False, True])


def frozen(session, **options):
    session.run(tf.global_variables_initializer())
    return tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"], **options)


def run(graph_def, x):
    with tf.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(graph_def, name="")
        return session.run("y:0", {"x:0": x}).tolist()


@either_kind
def test_reads_and_gathers_become_constants(session, resource):
    x = tf.placeholder(tf.int32, name="x")
    table, scale = (tf.Variable(value, use_resource=resource) for value in ([[1.0, 2], [3, 4]], 10.0))
    y = tf.multiply(tf.nn.embedding_lookup(table, x), scale, "y")
    tf.train.AdamOptimizer().minimize(tf.reduce_sum(y))
    graph_def = frozen(session)
    assert {node.op for node in graph_def.node} == {"Placeholder", "Const", "Identity", "GatherV2", "Mul"}
    assert run(graph_def, [1, 0]) == [[30, 40], [10, 20]]


@either_kind
def test_variables_that_nested_loops_and_branches_read(session, resource):
    x = tf.placeholder(tf.int32, [], "x")
    table, limit = (tf.Variable(value, use_resource=resource) for value in ([1, 20, 300], 3))

    def body(i, total):
        return i + 1, total + tf.cond(i < x, lambda: table.sparse_read(i), lambda: -table.read_value()[0])

    tf.identity(tf.while_loop(lambda i, _: i < limit, body, [0, 0])[1], "y")
    graph_def = frozen(session)
    assert [run(graph_def, x) for x in (3, 1)] == [321, -1]
    assert "DT_RESOURCE" not in str(graph_def)


@either_kind
def test_assignments_store_nothing(session, resource):
    x, mean = tf.placeholder(tf.float32, [], "x"), tf.Variable(5.0, use_resource=resource)

    def train():
        with tf.control_dependencies([mean.assign_sub(x), mean.assign(x)]):
            return x * 2

    tf.identity(tf.cond(x > 0, train, lambda: x - mean), "y")
    assert [run(frozen(session), x) for x in (1, -1)] == [2, -6]


@either_kind
def test_other_updates_are_refused_unless_the_variable_stays(session, resource):
    counts, step = tf.Variable([1, 2], name="counts", use_resource=resource), tf.Variable(1, name="step")
    tf.identity(tf.scatter_add(counts, 0, step), "y")
    with pytest.raises(ValueError, match=r"Cannot freeze 'counts', because \w*ScatterAdd"):
        frozen(session)
    for options in ({"variable_names_blacklist": ["counts"]}, {"variable_names_whitelist": ["step"]}):
        ops = {node.name: node.op for node in frozen(session, **options).node}
        assert (ops["counts"], ops["step"]) == (counts.op.type, "Const")


def test_cutting_down(session, tmp_path):
    x = tf.placeholder(tf.float32, name="x")
    with tf.control_dependencies([tf.check_numerics(x, "watched"), tf.identity(x, "waited_for")]):
        y = tf.negative(x)
    tf.add(tf.check_numerics(tf.identity(tf.stop_gradient(y)), "passed on"), tf.identity(x, "kept"), "y")
    tf.square(x, "unused")
    needed = tf.graph_util.extract_sub_graph(session.graph_def, ["y"])
    lean = tf.graph_util.remove_training_nodes(needed, ["kept"])
    assert [(node.name, *node.input) for node in lean.node] == [
        ("x",),
        ("waited_for", "x"),
        ("Neg", "x", "^waited_for"),
        ("kept", "x"),
        ("y", "Neg", "kept"),
    ]
    with pytest.raises(AssertionError, match=r"y:0 is not in graph\. Did you mean the node 'y'"):
        tf.graph_util.extract_sub_graph(needed, ["y:0"])
    assert tf.train.write_graph(lean, tmp_path / "new", "g.pbtxt") == f"{tmp_path}/new/g.pbtxt"
    assert text_format.Parse((tmp_path / "new/g.pbtxt").read_text(), tf.GraphDef()) == lean
