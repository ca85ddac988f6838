import numpy as np
import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("both_paths")


def test_only_the_chosen_branch_runs(session):
    p, calls = tf.placeholder(tf.bool, []), []

    def branch(name):
        return lambda: tf.py_func(lambda: calls.append(name) or np.float32(len(name)), [], tf.float32)

    outside = branch("outside")()
    y = tf.cond(p, lambda: branch("yes")() + outside, branch("no"))
    assert (session.run(y, {p: True}), session.run(y, {p: False})) == (10, 2)
    assert calls == ["outside", "yes", "outside", "no"]


def test_branches_give_structures_and_may_differ_in_shape(session):
    p = tf.placeholder(tf.bool, [])
    y = tf.cond(p, lambda: {"a": [1, tf.constant([2, 3])], "b": None}, lambda: {"b": None, "a": [4, tf.constant([5])]})
    assert (y["b"], y["a"][1].shape.as_list()) == (None, [None])
    assert [np.ravel(x).tolist() for x in session.run(y["a"], {p: False})] == [[4], [5]]


def test_an_error_in_a_branch_matters_only_if_it_is_taken(session):
    p, x = tf.placeholder(tf.bool, []), tf.placeholder(tf.float32)
    y = tf.cond(p, lambda: x @ x, lambda: x)
    assert session.run(y, {p: False, x: 3}) == 3
    with pytest.raises(tf.errors.InvalidArgumentError, match="matmul"):
        session.run(y, {p: True, x: 3})


def test_case_and_switch_case(session):
    i = tf.placeholder(tf.int32, [])
    pairs = [(i > 5, lambda: tf.constant(1)), (i > 2, lambda: tf.constant(2))]
    first, only = tf.case(pairs, lambda: tf.constant(3)), tf.case(pairs, exclusive=True)
    picked = tf.switch_case(i, [lambda: i + 10, lambda: i + 20])
    assert [session.run([first, picked], {i: value}) for value in [0, 3, 9]] == [[3, 10], [2, 23], [1, 29]]
    for value, message in [(9, "More than one"), (0, "No predicate")]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            session.run(only, {i: value})


@pytest.mark.parametrize(("n", "expected"), [(0, 0), (1, 0), (6, 20)])
def test_nested_loops(session, n, expected):
    limit = tf.placeholder(tf.int32, [])

    def outer(i, total):
        return i + 1, tf.while_loop(lambda j, _: j < i, lambda j, t: (j + 1, t + j), [0, total])[1]

    assert session.run(tf.while_loop(lambda i, _: i < limit, outer, [0, 0])[1], {limit: n}) == expected


def test_a_loop_variable_that_is_not_needed_does_not_run(session):
    never_fed = tf.placeholder(tf.int32, [])
    i, other = tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, x + never_fed), [0, 0])
    assert session.run(i) == 3
    with pytest.raises(tf.errors.InvalidArgumentError, match="Missing feed"):
        session.run(other)


def test_shape_invariants(session):
    def grow(invariants, start):
        return tf.while_loop(lambda i, _: i < 70, lambda i, x: (i + 1, tf.concat([x, [i]], 0)), [0, start], invariants)

    assert session.run(grow([[], [None]], tf.constant([-1]))[1]).tolist() == list(range(-1, 70))
    with pytest.raises(ValueError, match=r"enters the loop with shape \[1\], but has shape \[2\]"):
        grow(None, tf.constant([-1]))
    x = tf.placeholder(tf.int32, [None])
    y = tf.while_loop(lambda y: y[0] < 1, lambda _: x, [tf.constant([0])])
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"shape invariant \[1\], but has come to have shape \[2\]"
    ):
        session.run(y, {x: [1, 2]})


def test_maximum_iterations_and_deadlines(session):
    assert session.run(tf.while_loop(lambda _: True, lambda i: i + 2, [0], maximum_iterations=4)) == 8
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(tf.while_loop(lambda _: True, lambda i: i, [0]), options=tf.RunOptions(timeout_in_ms=20))


def test_what_is_inside_stays_inside(session):
    inside = []
    tf.while_loop(lambda i: i < 3, lambda i: inside.append(i + 1) or inside[0], [0])
    with pytest.raises(ValueError, match="made inside a loop or a branch"):
        inside[0] * 2
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Cannot fetch .* inside a loop"):
        session.run(inside[0])


def test_mistakes_fail_where_they_are_made(session):
    with pytest.raises(ValueError, match="different types"):
        tf.cond(True, lambda: 1, lambda: 1.0)
    with pytest.raises(ValueError, match="structures differ"):
        tf.cond(True, lambda: (1, 2), lambda: 1)
    with pytest.raises(ValueError, match="must be one bool"):
        tf.while_loop(lambda x: x < 1, lambda x: x + 1, [tf.constant([0, 0])])
    with pytest.raises(ZeroDivisionError):
        tf.while_loop(lambda x: x < 1, lambda _: 1 / 0, [0])
    assert session.run(tf.constant(1) + 1) == 2  # the failed loop was left


@pytest.mark.parametrize("resource", [False, True])
def test_variables_are_made_read_and_written_inside(session, resource):
    made = []

    def body(i, seen):
        made.append(v := tf.get_variable("v", [], initializer=tf.zeros_initializer(), use_resource=resource))
        with tf.control_dependencies([tf.cond(i % 2 > 0, lambda: tf.assign_add(v, 1), lambda: v * 1)]):
            return i + 1, seen * 10 + v

    _, seen = tf.while_loop(lambda i, _: i < 5, body, [0, 0.0])
    session.run(tf.global_variables_initializer())
    assert session.run([seen, made[0] * 1]) == [1122, 0]
    assert session.run(made[0]) == 2


def test_a_branch_of_operations(session):
    v, p = tf.Variable(0), tf.placeholder(tf.bool, [])
    step = tf.cond(p, lambda: tf.group(tf.assign_add(v, 1)), tf.no_op)
    session.run(v.initializer)
    for value in [True, False, True]:
        session.run(step.op, {p: value})
    assert session.run(v) == 2


def test_scan_map_and_fold_take_any_length(session):
    x = tf.placeholder(tf.float32, [None, 2])
    fetches = [
        tf.scan(lambda total, row: total + row, x),
        tf.scan(lambda total, row: total * 2 + row[0], x, 0.0, reverse=True),
        tf.map_fn(lambda pair: {"sum": pair[0] + pair[1][0]}, (x, x), {"sum": tf.float32})["sum"],
        tf.foldr(lambda total, row: total * 10 + row, x),
    ]
    assert [fetch.shape.as_list() for fetch in fetches] == [[None, 2], [None], [None, 2], [2]]
    results = session.run(fetches, {x: [[1, 2], [3, 4], [5, 6]]})
    assert [r.tolist() for r in results] == [
        [[1, 2], [4, 6], [9, 12]],
        [27, 13, 5],
        [[2, 3], [6, 7], [10, 11]],
        [531, 642],
    ]
    assert session.run(fetches[2], {x: np.zeros((0, 2))}).shape == (0, 2)


def test_tensor_arrays(session):
    array = tf.TensorArray(tf.int32, 0, dynamic_size=True).write(70, [1, 2]).write(0, [3, 4])
    changed = array.scatter([1, 0], [[5, 6], [7, 8]])
    size, unset, old, new = session.run([array.size(), array.read(9), array.gather([0, 70]), changed.stack()[:3]])
    assert (size, unset.tolist(), old.tolist(), new.tolist()) == (
        71,
        [0, 0],
        [[3, 4], [1, 2]],
        [[7, 8], [5, 6], [0, 0]],
    )
    ragged = tf.TensorArray(tf.string, 2, infer_shape=False).split([b"a", b"b", b"c"], [1, 2])
    assert [x.tolist() for x in session.run([ragged.read(1), ragged.concat()])] == [[b"b", b"c"], [b"a", b"b", b"c"]]
    for fetch, message in [
        (ragged.read(2), "index 2 is out of range for an array of size 2"),
        (ragged.stack(), r"item 1 has shape \[2\]"),
        (tf.TensorArray(tf.float32, 1).read(0), "never written"),
        (ragged.flow, "a list of tensors"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            session.run(fetch)
    with pytest.raises(ValueError, match="Inconsistent shapes"):
        array.write(1, [1, 2, 3])


def test_what_a_branch_leaves_in_a_collection_can_be_used_outside(session):
    v, p, x = tf.Variable(0.0), tf.placeholder(tf.bool, []), tf.constant([1.0, 2.0])

    def training():
        tf.add_to_collection("updates", tf.assign_add(v, 1))
        tf.add_to_collection("losses", x * x)
        return x

    y = tf.cond(p, lambda: tf.cond(p, training, lambda: x), lambda: -x)
    with tf.control_dependencies(tf.get_collection("updates")):
        step = tf.no_op()
    loss = tf.get_collection("losses")[0] * 3
    (slope,) = tf.gradients(loss, x)
    with tf.Graph().as_default(), tf.Session() as imported:
        tf.import_graph_def(session.graph_def, name="")
        for each in [session, imported]:
            each.run(v.initializer.name)
            for fetch, taken in [(y, True), (step, True), (step, False)]:
                each.run(fetch.name, {p.name: taken})
            assert (each.run(v.name), each.run(slope.name, {p.name: True}).tolist()) == (1, [6, 12])
            with pytest.raises(tf.errors.InvalidArgumentError, match="has no value, since its branch was not taken"):
                each.run(loss.name, {p.name: False})


def test_a_list_tells_its_element_shape(session):
    lists = [tf.raw_ops.TensorListReserve(shape, 1, tf.float32) for shape in [[2, -1], -1]]
    shapes = session.run([tf.raw_ops.TensorListElementShape(each, tf.int64) for each in lists])
    assert [shape.tolist() for shape in shapes] == [[2, -1], -1]


def test_a_variables_handle_is_no_loop_variable(session):
    a, b = (tf.Variable(1.0, use_resource=True).handle for _ in range(2))
    _, last, _ = tf.while_loop(lambda i, *_: i < 3, lambda i, x, y: (i + 1, y, x), [0, a, b])
    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot be a loop variable"):
        session.run(tf.raw_ops.LookupTableSizeV2(table_handle=last))
