"""What reads and writes of variables see of each other."""

import threading

import numpy as np
import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("both_paths")


@pytest.fixture(params=[False, True], ids=["ref", "resource"])
def make(request, session):
    def make(value, **options):
        variable = tf.Variable(value, use_resource=request.param, **options)
        session.run(variable.initializer)
        return variable

    return make


def test_reading_an_uninitialised_variable_names_it(session):
    v = tf.Variable([1.0], name="weights")
    for fetch in [v, v * 2, tf.assign_add(v, [1.0])]:
        with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized value weights"):
            session.run(fetch)
    assert not session.run(tf.is_variable_initialized(v))


def test_an_unordered_read_goes_first(session, make):
    v = make([1.0, 2.0])
    step = tf.assign_add(v, [10.0, 10.0]).op
    doubled = v * 2
    assert session.run([step, doubled])[1].tolist() == [2, 4]
    assert session.run([doubled, step])[0].tolist() == [22, 24]


def test_a_read_sees_the_writes_ordered_before_it_and_no_others(session, make):
    a, b = make(1), make(10)
    write_a, write_b = tf.assign(a, 2), tf.assign(b, 20)
    with tf.control_dependencies([write_a]):
        after_a = a * 1, b * 1
    with tf.control_dependencies([write_b]):
        after_b = a * 1, b * 1
    assert session.run([after_a, after_b]) == [(2, 10), (1, 20)]


def test_each_write_in_a_chain_gives_its_own_value(session, make):
    v = make(np.zeros(3, np.float32))
    values = []
    for _ in range(3):
        with tf.control_dependencies(values[-1:]):
            values.append(tf.identity(tf.assign_add(v, [1, 2, 3])))
    assert np.array(session.run(values)).tolist() == [[1, 2, 3], [2, 4, 6], [3, 6, 9]]


def test_two_unordered_assignments_swap(session, make):
    a, b = make([1.0]), make([2.0])
    session.run([tf.assign(a, b).op, tf.assign(b, a).op])
    assert np.ravel(session.run([a, b])).tolist() == [2, 1]


def test_a_ref_that_is_fetched_directly_gives_its_last_value(session):
    step = tf.Variable(0)
    session.run(step.initializer)
    advance = tf.assign_add(step, 1).op
    assert session.run([step, advance, step + 0]) == [1, None, 0]


def test_neither_a_feed_nor_a_result_shares_memory_with_a_variable(session, make):
    v, x = make(np.zeros(4, np.float32)), tf.placeholder(tf.float32, [4])
    fed = np.ones(4, np.float32)
    session.run(tf.assign(v, x), {x: fed})
    fed[:] = 5
    computed = x * 2
    for result in [session.run(v), session.run([computed, tf.assign(v, computed)], {x: np.full(4, 0.5)})[0]]:
        result[:] = 7
    assert session.run(v).tolist() == [1] * 4


def test_an_update_leaves_the_initial_value_alone(session, make):
    v = make(np.ones(1000, np.float32))
    session.run(tf.assign_add(v, v))
    session.run(v.initializer)
    assert session.run(v).tolist() == [1] * 1000


def test_a_product_sees_each_new_value_of_its_weights(session, make):
    w, x = make(np.eye(40, dtype=np.float32)), tf.placeholder(tf.float32, [1, 40])
    y, grow = x @ w, tf.assign_add(w, np.eye(40, dtype=np.float32))
    for scale in range(1, 4):
        for _ in range(5):
            assert session.run(y, {x: np.ones((1, 40))}).tolist() == [[scale] * 40]
        session.run(grow)


def test_sessions_have_their_own_values(session, make):
    v = make(1)
    with tf.Session() as other:
        other.run(tf.assign(v, 2))
        assert (session.run(v), other.run(v)) == (1, 2)


def test_no_update_is_lost_or_torn(session, make):
    v = make(np.zeros(20_000, np.int32))
    step, spreads = tf.assign_add(v, np.ones(20_000, np.int32)).op, []

    def work():
        for _ in range(50):
            spreads.append(np.ptp(session.run([value, step])[0]))

    value = v * 1
    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (set(spreads), set(session.run(v))) == ({0}, {200})


def test_a_fed_variable_is_read_from_the_feed_and_cannot_be_written(session):
    v = tf.Variable(1.0)
    assert session.run(v * 2, {v: 4}) == 8
    with pytest.raises(tf.errors.InvalidArgumentError, match="must be a variable that is not fed"):
        session.run(tf.assign(v, 3), {v: 4})


def test_shapes_are_checked_when_declared_and_when_run(session, make):
    v, x = make([1.0, 2.0], name="v"), tf.placeholder(tf.float32)
    for write in [tf.assign, tf.assign_add]:
        with pytest.raises(ValueError, match=r"'v.*2"):
            write(v, [1.0, 2.0, 3.0])
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"'v' is float32\[2\]"):
            session.run(write(v, x), {x: [1]})


def test_a_ref_can_take_another_shape_on_request(session):
    v = tf.Variable([1.0], name="v")
    assert session.run(tf.assign(v, [1.0, 2.0], validate_shape=False)).tolist() == session.run(v).tolist() == [1, 2]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"holds float32\[2\], but is used as float32\[1\]"):
        session.run(v * 2)


@pytest.mark.parametrize(
    ("verb", "expected"),
    [
        ("update", [3, 4]),
        ("add", [17, 16]),
        ("sub", [7, 8]),
        ("mul", [72, 48]),
        ("div", [2, 3]),
        ("min", [2, 4]),
        ("max", [12, 12]),
    ],
)
def test_a_scatter_applies_duplicates_in_turn(session, make, verb, expected):
    v = make(np.full((3, 2), 12.0))
    result = session.run(getattr(tf, f"scatter_{verb}")(v, [0, 2, 0], np.repeat([[2.0], [4], [3]], 2, axis=1)))
    assert result.tolist() == [[expected[0]] * 2, [12, 12], [expected[1]] * 2]


def test_scatters_by_scalar_coordinates_and_slices(session, make):
    v = make(np.zeros((2, 3), np.int32))
    session.run(tf.scatter_add(v, [[1], [1]], 5))
    session.run(tf.scatter_nd_update(v, [[0, 1], [1, 2]], [7, 8]))
    session.run(tf.scatter_nd_sub(v, [[0]], [[1, 1, 1]]))
    assert session.run(v).tolist() == [[-1, 6, -1], [10, 10, 8]]
    assert session.run(v[:, ::-2].assign([[1, 2], [3, 4]])).tolist() == [[2, 6, 1], [4, 10, 3]]


def test_a_bad_index_changes_nothing(session, make):
    v = make([b"a", b"b"])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[1\] is not in \[0, 2\)"):
        session.run(tf.scatter_update(v, [0, 2], [b"x", b"y"]))
    assert session.run(tf.scatter_update(v, [1], [b"z"])).tolist() == [b"a", b"z"]


def test_half_floats_are_updated(session, make):
    v = make(np.array([1, 2], np.float16))
    assert session.run(tf.assign_sub(v, np.array([0.5, 4], np.float16))).tolist() == [0.5, -2]


def test_a_result_never_shares_memory_that_two_variables_were_given(session):
    a, b = tf.Variable([0.0]), tf.Variable([0.0])
    computed = tf.cond(True, lambda: tf.placeholder_with_default([1.0], [1]) + a, lambda: b)
    session.run(a.initializer)
    session.run([tf.assign(a, computed).op, tf.assign(b, computed).op])
    session.run([tf.identity(a), tf.assign(a, [5.0]).op])[0][:] = 7
    assert session.run(b).tolist() == [1]


def test_a_gather_sees_only_the_writes_ordered_before_it(session):
    table, other = tf.Variable([[1], [2]]), tf.Variable(0)
    session.run(tf.global_variables_initializer())
    write = tf.scatter_add(table, [1], [[10]])
    with tf.control_dependencies([tf.assign_add(other, other + 1)]):
        unordered = tf.gather(table, [1, 0])
    results = session.run([write.op, tf.gather(table, 1), unordered, tf.gather(write, 1)])
    assert [result.tolist() for result in results[1:]] == [[2], [[2], [1]], [12]]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"indices\[0\] is not in \[0, 2\)"):
        session.run(tf.gather(table, [2]))


def test_a_branch_does_not_see_a_write_that_it_does_not_depend_on(session, make):
    v, other = make([1]), make(0)
    unordered = tf.assign_add(v, [10]).op
    with tf.control_dependencies([tf.assign_add(other, other + 1)]):
        late = [tf.cond(True, lambda: v * 1, lambda: v * 2), v.sparse_read([0])]
    assert np.ravel(session.run([unordered, late])[1]).tolist() == [1, 1]


def test_a_node_with_thousands_of_outputs_can_have_an_effect(session):
    """As a restore has. It must stay one target through the passes, and not become one for each output."""
    outputs = tf.py_func(lambda: list(range(3000)), [], [tf.int32] * 3000)
    assert session.run(outputs[-1]) == 2999
