"""Variables, their scopes and their initializers."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import headrace as tf

pytestmark = pytest.mark.usefixtures("session")
both_kinds = pytest.mark.parametrize("use_resource", [False, True])


def initialize():
    tf.global_variables_initializer().run()


def names(variables):
    return [variable.op.name for variable in variables]


def test_a_ref_variable_has_tensorflows_nodes(session):
    w = tf.Variable([1.0, 2.0], name="w")
    nodes = {op.name: op.type for op in session.graph.get_operations()}
    assert nodes == {"w/initial_value": "Const", "w": "VariableV2", "w/Assign": "Assign", "w/read": "Identity"}
    assert (w.name, tf.convert_to_tensor(w).name, w.shape, w.dtype) == ("w:0", "w/read:0", [2], tf.float32)


@both_kinds
def test_updates(use_resource):
    v = tf.Variable([[1, 2], [3, 4]], use_resource=use_resource)
    initialize()
    assert_array_equal(v.assign_add(v).eval(), [[2, 4], [6, 8]])
    assert_array_equal(tf.scatter_sub(v, [1, 1], [[1, 1], [2, 2]]).eval(), [[2, 4], [3, 5]])
    assert_array_equal(v[:, 0].assign([7, 8]).eval(), [[7, 4], [8, 5]])
    assert_array_equal(tf.scatter_nd_add(v, [[0, 1], [0, 1]], [1, 1]).eval(), [[7, 6], [8, 5]])
    v.load([[0, 1], [2, 3]])
    assert_array_equal(v.sparse_read([1]).eval(), [[2, 3]])
    with pytest.raises(ValueError, match="assign"):
        v.assign([1, 2, 3])


@both_kinds
@pytest.mark.parametrize(("verb", "expected"), [("Min", [[1, 0], [3, 4]]), ("Max", [[1, 5], [9, 4]])])
def test_extremes_are_scattered_by_coordinates(session, use_resource, verb, expected):
    v = tf.Variable([[1, 2], [3, 4]], use_resource=use_resource)
    initialize()
    scatter = getattr(tf.raw_ops, "Resource" * use_resource + "ScatterNd" + verb)
    session.run(scatter(ref=v, indices=[[0, 1], [1, 0], [0, 1]], updates=[5, 9, 0]))
    assert_array_equal(v.eval(), expected)


def test_a_variable_is_gathered_from_by_batch(session):
    v = tf.Variable([[1.0, 2.0], [3.0, 4.0]], use_resource=True)
    initialize()
    picked = tf.raw_ops.ResourceGather(resource=v, indices=[[1, 1], [0, 1]], dtype=tf.float32, batch_dims=1)
    assert_array_equal(session.run([picked, *tf.gradients(picked, v)]), [[[2, 2], [3, 4]], [[0, 2], [1, 1]]])


@both_kinds
def test_unordered_assignments_to_slices_all_count(session, use_resource):
    v = tf.Variable([0, 0, 0], use_resource=use_resource)
    initialize()
    session.run([v[0].assign(1), v[2].assign(3)])
    assert_array_equal(v.eval(), [1, 0, 3])


@both_kinds
def test_reading_an_uninitialized_variable_names_it(use_resource):
    tf.Variable(1, name="ready").initializer.run()
    v = tf.Variable(1, name="forgotten", use_resource=use_resource)
    assert tf.report_uninitialized_variables().eval().tolist() == [b"forgotten"]
    for tensor in (v + 1, tf.assert_variables_initialized()):
        with pytest.raises(tf.errors.FailedPreconditionError, match="forgotten"):
            tensor.eval()


@both_kinds
@pytest.mark.usefixtures("both_paths")
def test_initial_values_may_depend_on_other_variables(use_resource):
    a = tf.Variable(tf.random_normal([3]), use_resource=use_resource)
    b = tf.Variable(tf.concat([a, a], 0) * 2)
    c = tf.Variable(b, use_resource=use_resource)
    d = tf.Variable(c.initialized_value()[:3] + a)
    initialize()
    assert_allclose(d.eval(), 3 * a.eval(), rtol=1e-6)
    a.load([1, 2, 3])
    b.initializer.run()
    assert_array_equal(b.eval(), [2, 4, 6, 2, 4, 6])


@both_kinds
def test_a_variable_made_in_a_loop_belongs_to_the_graph(use_resource):
    def body(total):
        return total + tf.Variable(lambda: tf.ones([]) * 4, use_resource=use_resource)

    total = tf.while_loop(lambda total: total < 10, body, [0.0])
    initialize()
    assert total.eval() == 12
    with pytest.raises(ValueError, match="inside a control-flow construct"):
        tf.while_loop(lambda x: x < 10, lambda x: x + tf.Variable(x), [0.0])


def test_a_variable_ignores_control_dependencies():
    with tf.control_dependencies([tf.placeholder(tf.float32) + 1]):
        v = tf.Variable(2)
    initialize()
    assert v.eval() == 2


def test_without_validation_the_shape_may_change():
    v = tf.Variable([1], validate_shape=False)
    initialize()
    tf.assign(v, [[1, 2]], validate_shape=False).eval()
    assert (v.shape.rank, v.eval().shape) == (None, (1, 2))


@both_kinds
def test_a_variable_comes_back_from_its_proto(session, use_resource):
    proto = tf.Variable([5], False, name="v", use_resource=use_resource).to_proto()
    with tf.Session(graph=tf.Graph()):
        tf.import_graph_def(session.graph_def, name="copy")
        v = tf.Variable.from_proto(proto, "copy")
        v.initializer.run()
        assert (v.name, v.trainable, v.assign_add([1]).eval()) == ("copy/v:0", False, [6])
        assert v.to_proto("copy") == proto


def test_reuse():
    with tf.variable_scope("a") as scope:
        v = tf.get_variable("v", [2])
        with pytest.raises(ValueError, match="Variable a/v already exists"):
            tf.get_variable("v", [2])
    with tf.variable_scope("elsewhere"), tf.variable_scope(scope, reuse=True):
        assert tf.get_variable("v") is v
        with pytest.raises(ValueError, match="Variable a/w does not exist"):
            tf.get_variable("w", [2])
        with pytest.raises(ValueError, match=r"specified shape \(3,\) and found shape \(2,\)"):
            tf.get_variable("v", [3])
    with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
        assert tf.get_variable("v") is v
        assert tf.get_variable("w", []).name == "a/w:0"


def test_default_names_start_again_on_each_visit():
    seen = []
    for _ in range(2):
        with tf.name_scope("ignored"), tf.variable_scope("a"):
            for _ in range(2):
                with tf.variable_scope(None, "b") as scope:
                    seen.append(scope.name)
    assert seen == ["a/b", "a/b_1"] * 2


def test_threads_share_variables_but_not_scopes(session):
    def work():
        with session.graph.as_default():
            tf.get_variable("v", [])

    with tf.variable_scope("main"):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    with tf.variable_scope("", reuse=True):
        assert tf.get_variable("v").name == "v:0"


def test_a_scope_gives_defaults():
    def doubled(getter, *args, **kwargs):
        return getter(*args, **kwargs) * 2

    options = {"initializer": tf.constant_initializer(3), "regularizer": tf.reduce_sum, "dtype": tf.float64}
    with tf.variable_scope("a", custom_getter=doubled, **options), tf.variable_scope("b", custom_getter=doubled):
        v = tf.get_variable("v", [2])
        tf.get_variable("w", [2], regularizer=tf.no_regularizer)
    initialize()
    assert (v.eval().tolist(), v.dtype) == ([12, 12], tf.float64)
    assert [loss.eval() for loss in tf.losses.get_regularization_losses()] == [6]


def test_a_template_shares_its_variables():
    first, second = (tf.make_template("t", lambda: tf.get_variable("v", [])) for _ in range(2))
    made = [first(), second()]
    with tf.variable_scope("elsewhere"):
        made.append(first())
    assert names(made) == ["t/v", "t_1/v", "t/v"]


@pytest.mark.parametrize(
    ("initializer", "stddev"),
    [
        (None, (2 / 1350) ** 0.5),
        (tf.glorot_normal_initializer(), (2 / 1350) ** 0.5),
        (tf.initializers.he_normal(), (2 / 450) ** 0.5),
        (tf.initializers.lecun_uniform(), (1 / 450) ** 0.5),
        (tf.uniform_unit_scaling_initializer(2), 2 * (1 / 450) ** 0.5),
        (tf.variance_scaling_initializer(3, "fan_out", "untruncated_normal"), (3 / 900) ** 0.5),
        (tf.truncated_normal_initializer(stddev=2), 2 * 0.8796),
        (tf.random_uniform_initializer(-1, 1), 3**-0.5),
    ],
)
def test_the_scales_of_initializers(initializer, stddev):
    tf.set_random_seed(0)
    v = tf.get_variable("v", [3, 3, 50, 100], initializer=initializer)
    initialize()
    assert v.eval().std() == pytest.approx(stddev, rel=0.02)


def test_orthogonal_and_identity():
    wide = tf.orthogonal_initializer(2)([3, 5]).eval()
    assert_allclose(wide @ wide.T, 4 * np.eye(3), atol=1e-5)
    assert_array_equal(tf.initializers.identity(3)([2, 3]).eval(), 3 * np.eye(2, 3))
