import numpy as np
import pytest

import headrace as tf
from tests.gpu.helpers import placement, session
from tests.graphs import Builder

pytestmark = pytest.mark.usefixtures("two_gpus")

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def fed(dtype=tf.float32, shape=(None, 3)):
    return tf.placeholder(dtype, shape)


def test_the_first_gpu_runs_what_it_has_a_kernel_for(capfd):
    x = fed()
    square = tf.matmul(x, x, transpose_b=True, name="square")
    text = tf.as_string(tf.negative(tf.matrix_determinant(square, name="det"), name="neg"), precision=0, name="text")
    where, result = placement(capfd, text, {x: X})
    assert [where[name] for name in ["square", "det", "neg", "text"]] == ["GPU:0", "CPU:0", "GPU:0", "CPU:0"]
    assert result == b"-54"


def test_sizes_and_counters_stay_on_the_host(capfd):
    x, step = fed(), tf.train.get_or_create_global_step()
    rows = tf.multiply(tf.shape(tf.exp(x), name="shape")[0], 3, name="rows")
    where, _ = placement(
        capfd, [tf.reshape(tf.exp(x), [rows], name="flat"), tf.assign_add(step, 1, name="count")], {x: X}
    )
    assert [where[name] for name in ["shape", "rows", "count", "flat"]] == ["CPU:0", "CPU:0", "CPU:0", "GPU:0"]


@pytest.mark.parametrize(
    ("asked", "given"),
    [
        ("/gpu:1", "GPU:1"),
        ("/cpu:0", "CPU:0"),
        ("/device:GPU:*", "GPU:0"),
        ("/job:localhost", "GPU:0"),
        ("/job:localhost/replica:0/task:0/device:GPU:1", "GPU:1"),
    ],
)
def test_device_strings_may_be_partial(capfd, asked, given):
    x = fed()
    with tf.device(asked):
        y = tf.add(x, 1, name="y")
    where, result = placement(capfd, y, {x: X})
    assert where["y"] == given
    np.testing.assert_array_equal(result, X + 1)


def test_a_node_that_asks_for_nothing_follows_its_inputs(capfd):
    x = fed()
    with tf.device("/gpu:1"):
        y = x + 1
    with tf.device("/gpu:0"):
        z = tf.multiply(tf.square(y, name="pinned"), 2)
    where, results = placement(capfd, [tf.negative(y, name="free"), z], {x: X})
    assert (where["free"], where["pinned"]) == ("GPU:1", "GPU:0")
    np.testing.assert_array_equal(results, [-X - 1, 2 * (X + 1) ** 2])


@pytest.mark.parametrize(("asked", "instead"), [("/gpu:2", "GPU:0"), ("/job:ps/gpu:1", "GPU:1"), ("/cpu:3", "CPU:0")])
def test_a_device_that_is_absent(capfd, asked, instead):
    x = fed()
    with tf.device(asked):
        y = tf.exp(x, name="y")
    with session() as strict:
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"Exp 'y': .*asks for .* only .*GPU:1.*allow_soft"):
            strict.run(y, {x: X})
        np.testing.assert_array_equal(strict.run(x + 1, {x: X}), X + 1)
    assert placement(capfd, y, {x: X}, allow_soft_placement=True)[0]["y"] == instead


def test_an_op_that_is_pinned_where_it_has_no_kernel(capfd):
    x = fed(shape=[2, 2])
    with tf.device("/gpu:0"):
        y = tf.matrix_inverse(x, name="y")
        with tf.control_dependencies([tf.assert_positive(tf.size(x))]):
            checked = x + tf.cast(tf.where(x > 0)[0, 0], tf.float32)
    with session() as strict:
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"MatrixInverse 'y': .*no GPU kernel.*allow_soft"):
            strict.run(y, {x: np.eye(2)})
        np.testing.assert_array_equal(strict.run(checked, {x: np.eye(2)}), np.eye(2))
    assert placement(capfd, y, {x: np.eye(2)}, allow_soft_placement=True)[0]["y"] == "CPU:0"


def colocated(first_device, second_device):
    b = Builder()
    x = b.placeholder("x")
    b.op("Neg", x, name="first", device=first_device)
    b.op("Abs", x, name="second", device=second_device, _class=["loc:@first"])
    b.op("Square", x, name="third", _class=["loc:@second"])
    tf.import_graph_def(b.graph_def, name="")


@pytest.mark.parametrize(("first", "second"), [("/gpu:1", ""), ("", "/gpu:1"), ("/device:GPU:*", "/gpu:1")])
def test_colocation_reaches_through_nodes_that_do_not_run(capfd, first, second):
    colocated(first, second)
    assert placement(capfd, "third:0", {"x:0": X})[0]["third"] == "GPU:1"


@pytest.mark.parametrize("second", ["/gpu:0", "/cpu:0"])
def test_contradictory_colocation(capfd, second):
    colocated("/gpu:1", second)
    with session() as strict:
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"Cannot colocate Abs 'second'.* with Neg 'first'"):
            strict.run("second:0", {"x:0": X})
        np.testing.assert_array_equal(strict.run("first:0", {"x:0": X}), -X)
    assert placement(capfd, "second:0", {"x:0": X}, allow_soft_placement=True)[0]["second"] == "GPU:1"


def test_a_group_follows_a_member_that_only_the_host_can_run(capfd, b):
    x = b.placeholder("x")
    b.op("Neg", b.op("MatrixInverse", x, name="inverse"), name="neg", _class=["loc:@inverse"])
    tf.import_graph_def(b.graph_def, name="")
    assert placement(capfd, "neg:0", {"x:0": np.eye(2)})[0]["neg"] == "CPU:0"


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_table_on_the_host_feeds_a_network_on_the_gpu(capfd, use_resource):
    ids = fed(tf.int32, [None])
    with tf.device("/cpu:0"):
        table = tf.Variable(np.ones((1000, 3), np.float32), use_resource=use_resource)
    weights = tf.Variable(X.T, use_resource=use_resource)
    loss = tf.reduce_sum(tf.matmul(tf.gather(table, ids, name="rows"), weights, name="product"))
    with tf.control_dependencies([tf.train.GradientDescentOptimizer(1).minimize(loss)]):
        after = [table.read_value(), weights.read_value()]
    where, (rows, trained) = placement(capfd, after, {ids: [5, 5, 7]})
    assert (where["rows"], where["product"]) == ("CPU:0", "GPU:0")
    np.testing.assert_array_equal(rows[4:8], [[1, 1, 1], 1 - 2 * X.sum(0), [1, 1, 1], 1 - X.sum(0)])
    np.testing.assert_array_equal(trained, X.T - 3)


def test_a_variable_moves_to_a_kernel_that_only_the_host_has():
    rows = tf.Variable(X, validate_shape=False)
    scatter = tf.scatter_add(rows, [1], [[1, 1, 1]])
    with session() as made:
        made.run(rows.initializer)
        for count in [1, 2]:
            made.run(scatter.op)
            np.testing.assert_array_equal(made.run(rows * 2), 2 * (X + np.array([[0], [count]])))


def test_towers_on_two_gpus_train_as_one_cpu_does(monkeypatch):
    weights, x = tf.Variable(X.T / 10), fed()
    losses = []
    for tower, half in enumerate(tf.split(x, 2)):
        with tf.device(f"/gpu:{tower}"):
            losses.append(tf.reduce_sum(tf.tanh(tf.matmul(half, weights)) ** 2))
    step = tf.train.AdamOptimizer(0.1).minimize(tf.add_n(losses))

    def train(soft):
        with session(allow_soft_placement=soft) as made:
            made.run(tf.global_variables_initializer())
            for _ in range(5):
                made.run(step, {x: X})
            return made.run(weights)

    on_gpus = train(soft=False)
    monkeypatch.delenv("HEADRACE_VIRTUAL_GPUS")
    np.testing.assert_allclose(on_gpus, train(soft=True), atol=1e-6)


@pytest.mark.parametrize(("name", "value"), [("HEADRACE_VIRTUAL_GPUS", "many"), ("HEADRACE_GPU_PRECISION", "int4")])
def test_an_environment_that_makes_no_sense(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"{name} is '{value}', but must be"):
        session().run(tf.constant(1))
