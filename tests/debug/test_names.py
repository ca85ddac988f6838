"""Named dimensions."""

import numpy as np
import pytest

import headrace as tf
from tests.ops.table import Error, all_rows

pytestmark = pytest.mark.usefixtures("graph")


def sequences():
    return tf.placeholder(tf.float32, ["batch", "time", 8], "x")


def looped(x, step=tf.tanh):
    return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, step(y)), [0, x])[1]


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda x: tf.nn.softmax(tf.tanh(x) * 2 + tf.ones([8])), "(batch, time, 8)"),
        (lambda x: tf.transpose(x, [1, 0, 2]), "(time, batch, 8)"),
        (lambda x: tf.reduce_mean(x, 1), "(batch, 8)"),
        (lambda x: tf.reduce_sum(x, 0, keepdims=True), "(1, time, 8)"),
        (lambda x: tf.argmax(x, -1), "(batch, time)"),
        (lambda x: tf.matmul(x, x, transpose_b=True), "(batch, time, time)"),
        (lambda x: tf.einsum("btd,bsd->tsb", x, x), "(time, time, batch)"),
        (lambda x: tf.tensordot(x, tf.ones([8, 3]), 1), "(batch, time, 3)"),
        (lambda x: tf.layers.dense(x, 4), "(batch, time, 4)"),
        (lambda x: tf.layers.conv1d(x, 4, 3, padding="same"), "(batch, time, 4)"),
        (lambda x: tf.layers.conv1d(x, 4, 3), "(batch, ?, 4)"),
        (lambda x: tf.layers.max_pooling1d(x, 2, 2), "(batch, ?, 8)"),
        (lambda x: tf.layers.batch_normalization(x, training=True), "(batch, time, 8)"),
        (lambda x: tf.nn.dropout(x, rate=0.5), "(batch, time, 8)"),
        (lambda x: tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(3), x, dtype=tf.float32)[0], "(batch, time, 3)"),
        (lambda x: tf.nn.embedding_lookup(tf.ones([9, 5]), tf.argmax(x, -1)), "(batch, time, 5)"),
        (lambda x: tf.one_hot(tf.argmax(x, -1), 3), "(batch, time, 3)"),
        (lambda x: tf.concat([x, x], 2), "(batch, time, 16)"),
        (lambda x: tf.concat([x, x], 1), "(batch, ?, 8)"),
        (lambda x: tf.split(x, 2, 2)[0], "(batch, time, 4)"),
        (lambda x: tf.stack([x, x], 1), "(batch, 2, time, 8)"),
        (lambda x: tf.squeeze(x[:, None], 1), "(batch, time, 8)"),
        (lambda x: x[:, -1], "(batch, 8)"),
        (lambda x: x[:, 1:, :2], "(batch, ?, 2)"),
        (lambda x: x[:, ::-1], "(batch, time, 8)"),
        (lambda x: tf.slice(x, [0, 1, 0], [-1, -1, 2]), "(batch, ?, 2)"),
        (lambda x: tf.pad(x, [[0, 0], [1, 0], [0, 0]]), "(batch, ?, 8)"),
        (lambda x: tf.tile(x, [1, 2, 1]), "(batch, ?, 8)"),
        (lambda x: tf.reshape(x, [-1, 8]), "(?, 8)"),
        (lambda x: tf.reshape(x[:, 0], [-1, 2, 4]), "(batch, 2, 4)"),
        (lambda x: tf.reshape(x[:, 0], [-1, 4]), "(?, 4)"),
        (lambda x: tf.reshape(x, [tf.shape(x)[0], -1, 2, 4]), "(batch, time, 2, 4)"),
        (lambda x: tf.zeros([tf.shape(x)[1], 3]), "(time, 3)"),
        (lambda x: tf.zeros([tf.shape(x)[1] + 1, 3]), "(?, 3)"),
        (lambda x: tf.random_normal(tf.shape(x)), "(batch, time, 8)"),
        (lambda x: tf.gradients(tf.reduce_sum(tf.tanh(x)), x)[0], "(batch, time, 8)"),
        (lambda x: tf.cond(x[0, 0, 0] > 0, lambda: x, lambda: -x), "(batch, time, 8)"),
        (lambda x: tf.cond(x[0, 0, 0] > 0, lambda: x, lambda: tf.transpose(x, [1, 0, 2])), "(?, ?, 8)"),
        (looped, "(batch, time, 8)"),
        (lambda x: tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(3), x, dtype=tf.float32)[1], "(batch, 3)"),
        (lambda x: tf.sequence_mask(tf.argmax(x[:, 0], 1), tf.shape(x)[1]), "(batch, time)"),
        (lambda x: tf.range(1, tf.shape(x)[1]), "(?,)"),
        (lambda x: looped(x, lambda y: tf.concat([y, y], 1)), "(batch, ?, 8)"),
        (lambda x: tf.map_fn(tf.tanh, x), "(batch, time, 8)"),
        (lambda x: tf.scan(tf.add, x), "(batch, time, 8)"),
    ],
)
def test_names_flow(build, shape):
    x = sequences()
    y = build(x)
    assert str(y.shape) == shape
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        sizes = session.run(y, {x: np.ones([3, 5, 8])}).shape
    assert all({"batch": 3, "time": 5}.get(dim.name, size) == size for dim, size in zip(y.shape, sizes, strict=True))


@pytest.mark.parametrize(
    "build",
    [
        lambda x: x + tf.transpose(x, [1, 0, 2]),
        lambda x: tf.reduce_sum(x, [1, 2]) * tf.reduce_sum(x, [0, 2]),
        lambda x: x[:, :, 0] @ x[:, :, 0],
        lambda x: tf.einsum("btd,btd->d", x, tf.transpose(x, [1, 0, 2])),
        lambda x: tf.concat([x[0], x[:, 0]], 1),
        lambda x: tf.stack([x[0], x[:, 0]]),
        lambda x: tf.add_n([x[0], x[:, 0]]),
        lambda x: tf.where(x[0] > 0, x[:, 0], x[:, 0]),
        lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tf.argmax(x[0], 1), logits=x[:, 0]),
        lambda x: tf.losses.mean_squared_error(x[0], x[:, 0]),
        lambda x: x.set_shape(["time", None, None]),
        lambda x: tf.while_loop(lambda _: False, lambda y: tf.transpose(y, [1, 0, 2]), [x]),
    ],
)
def test_a_mix_up_fails_when_it_is_declared(build):
    with pytest.raises(ValueError, match=r"(?s)batch.*time|time.*batch"):
        build(sequences())


def test_a_name_is_an_unknown_size_to_programs_that_know_none():
    shape = sequences().shape
    assert (shape.as_list(), shape[0].value, shape[0].name, shape[2].name) == ([None, None, 8], None, "batch", None)
    assert shape == [None, None, 8]
    assert shape.is_compatible_with([4, None, 8])
    assert not shape.is_compatible_with(["time", None, 8])
    assert str(shape.merge_with([None, 7, None])) == "(batch, 7, 8)"
    assert repr(shape[:1]) == "TensorShape([Dimension('batch')])"
    for wrong in (["3"], [""], "batch"):
        with pytest.raises(TypeError):
            tf.placeholder(tf.float32, wrong)


def test_names_can_be_added_and_taken_away():
    x = tf.placeholder(tf.float32, [None, 2])
    x.set_shape(["rows", None])
    assert str((x * 2).shape) == "(rows, 2)"
    assert str(tf.placeholder_with_default(x, [None, 2]).shape) == "(?, 2)"


def test_names_survive_a_file(graph):
    sequences()
    with tf.Graph().as_default():
        [x] = tf.import_graph_def(graph.as_graph_def(), return_elements=["x:0"])
    assert str(x.shape) == "(batch, time, 8)"


def test_a_model_with_names_is_saved_loaded_and_called_on_other_names(tmp_path):
    x = sequences()
    y = tf.layers.dense(x, 2)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, tmp_path / "model", {"x": x}, {"y": y})
        expected = session.run(y, {x: np.ones([2, 3, 8])})
    model = tf.load(tmp_path / "model")
    np.testing.assert_array_equal(model(x=np.ones([2, 3, 8]))["y"], expected)
    with tf.Graph().as_default(), tf.Session() as session:
        other = tf.placeholder(tf.float32, ["rows", "steps", 8])
        result = model(x=other)["y"] + other[..., :2]
        assert str(result.shape) == "(rows, steps, 2)"
        np.testing.assert_array_equal(session.run(result, {other: np.ones([2, 3, 8])}), expected + 1)


def test_feeds_that_disagree_fail_before_anything_runs():
    x, y = sequences(), tf.placeholder(tf.float32, ["time", "time"], "y")
    count = tf.Variable(0)
    with tf.Session() as session:
        session.run(count.initializer)
        step = count.assign_add(1)
        assert session.run(step, {x: np.ones([2, 3, 8]), y: np.ones([3, 3])}) == 1
        with pytest.raises(ValueError, match=r"disagree about 'time': it is 3 in 'x:0', .* but 4 in 'y:0'"):
            session.run(step, {x: np.ones([2, 3, 8]), y: np.ones([4, 4])})
        with pytest.raises(ValueError, match="disagree about 'time'"):
            session.run(step, {y: np.ones([4, 5])})
        assert session.run(count) == 1


def test_no_op_gives_a_name_to_another_size_or_refuses_one_that_is_right():
    """Each size of each row's inputs is named after its value."""
    wrong = []
    for row, inputs in ((row, inputs) for row in all_rows() for inputs in ("static", "mixed")):
        if isinstance(row.expected, Error):
            continue
        b, fetches, feeds = row.build(inputs)
        for dim in (
            dim for node in b.graph_def.node if node.op == "Placeholder" for dim in node.attr["shape"].shape.dim
        ):
            if dim.size != 1:
                dim.name, dim.size = f"n{dim.size}", -1
        with b.session() as session:
            try:
                row.check(session.run(fetches, feeds))
            except (tf.OpError, ValueError) as error:
                wrong.append(str(error))
                continue
            for name, expected in zip(fetches, row.expected, strict=False):
                shape = session.graph.get_tensor_by_name(name).shape
                if shape and any(d.name not in (None, f"n{n}") for d, n in zip(shape, expected.shape, strict=True)):
                    wrong.append(f"{row}: {shape} is {expected.shape}")
    assert wrong == []
