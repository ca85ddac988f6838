"""Partitioned variables, their embeddings, and their sharded checkpoints."""

import numpy as np
import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("graph")

WORKER = "/job:worker/task:1"
TABLE = np.arange(14, dtype=np.float32).reshape(7, 2)


def started():
    session = tf.Session(config=tf.ConfigProto(allow_soft_placement=True))
    session.run(tf.global_variables_initializer())
    return session


def servers(count):
    return tf.device(tf.train.replica_device_setter(count, worker_device=WORKER))


def table_in(count, axis=0, value=TABLE, **options):
    partitioner = count and tf.fixed_size_partitioner(count, axis)
    return tf.get_variable(
        "table", value.shape, None, tf.constant_initializer(value), partitioner=partitioner, **options
    )


def ops_of(kind):
    return [op for op in tf.get_default_graph().get_operations() if op.type == kind]


@pytest.mark.parametrize("initializer", [TABLE, tf.constant_initializer(TABLE)])
@pytest.mark.parametrize(("axis", "shapes"), [(0, [[3, 2], [2, 2], [2, 2]]), (-1, [[7, 1], [7, 1]])])
def test_the_parts_make_up_the_whole(initializer, axis, shapes):
    table = tf.get_variable("t", [7, 2], initializer=initializer, partitioner=tf.fixed_size_partitioner(3, axis))
    assert [part.shape.as_list() for part in table] == shapes
    assert list(table) == tf.trainable_variables()
    session, whole = started(), tf.convert_to_tensor(table)
    np.testing.assert_array_equal(session.run(tf.ones([1, 7]) @ table), [TABLE.sum(0)])
    for update, times in [(table.assign_add(TABLE), 2), (table.assign_add(table), 4), (table.assign(-TABLE), -1)]:
        session.run(update)
        np.testing.assert_array_equal(session.run(whole), TABLE * times)
    session.run(table.assign_sub([tf.identity(part) for part in table]))
    assert not session.run(whole).any()


def test_initializers_scale_by_the_whole():
    with tf.variable_scope("", partitioner=tf.fixed_size_partitioner(8)):
        glorot = tf.get_variable("glorot", [592, 8])
        eye = tf.get_variable("eye", [8, 8], initializer=tf.initializers.identity())
    glorot, eye = started().run([glorot.as_tensor(), eye.as_tensor()])
    assert 0.09 < np.abs(glorot).max() <= np.float32(0.1)
    np.testing.assert_array_equal(eye, np.eye(8))


def test_sharing_and_its_mistakes():
    table, _ = table_in(3), tf.get_variable("plain", [4])
    with pytest.raises(ValueError, match="table already exists"):
        table_in(3)
    with tf.variable_scope("", reuse=True):
        assert table_in(3) is tf.get_variable("table") is table
        with pytest.raises(ValueError, match=r"specified partitions \[2, 1\] and found partitions \[3, 1\]"):
            table_in(2)
        with pytest.raises(ValueError, match="unpartitioned version"):
            tf.get_variable("plain", partitioner=tf.fixed_size_partitioner(2))


@pytest.mark.parametrize(
    ("shape", "partitioner", "message"),
    [
        ([4, 4], 2, "must be callable"),
        ([4, None], tf.fixed_size_partitioner(2), "must be fully defined"),
        ([4, 4], tf.fixed_size_partitioner(2, axis=2), "along axis 2"),
        ([4, 4], lambda **_: [2], "a count for each axis"),
        ([4, 4], lambda **_: [0, 1], "Cannot cut"),
        ([4, 4], lambda **_: [5, 1], "Cannot cut"),
        ([4, 4], lambda **_: [2, 2], "only one axis"),
    ],
)
def test_a_wrong_partitioner_is_refused(shape, partitioner, message):
    with pytest.raises(ValueError, match=message):
        tf.get_variable("v", shape, partitioner=partitioner)


def test_layers_work_under_a_partitioner():
    with servers(2), tf.variable_scope("", partitioner=tf.fixed_size_partitioner(2)):
        x = tf.layers.conv2d(tf.random_normal([2, 4, 4, 2]), 2, 2, kernel_regularizer=tf.nn.l2_loss)
        x = tf.layers.conv2d_transpose(tf.layers.separable_conv2d(x, 2, 2), 2, 2)
        x = tf.layers.dense(tf.layers.batch_normalization(x, training=True), 4)
        x = tf.layers.batch_normalization(tf.reshape(x, [2, 9, 4]), training=True)
        cells = [tf.nn.rnn_cell.GRUCell(2), tf.nn.rnn_cell.LSTMCell(2, use_peepholes=True)]
        cell = tf.nn.rnn_cell.MultiRNNCell(cells)
        loss = tf.reduce_sum(tf.nn.dynamic_rnn(cell, x, dtype=tf.float32)[0])
        train = tf.train.AdamOptimizer().minimize(loss, tf.train.get_or_create_global_step())
    assert all("/part_" in v.name for v in tf.trainable_variables())
    assert set(cells[1].trainable_weights) <= set(cell.trainable_weights) <= set(tf.trainable_variables())
    assert [loss.device for loss in tf.losses.get_regularization_losses()] == ["/job:ps/task:0", "/job:ps/task:1"]
    assert None not in tf.gradients(loss, tf.trainable_variables())
    assert np.isfinite(started().run([loss, train, tf.get_collection(tf.GraphKeys.UPDATE_OPS)])[0])


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize("count", [None, 3])
@pytest.mark.parametrize("kind", ["GradientDescent", "Adagrad", "Adam"])
def test_no_shard_leaves_its_server(graph, kind, count, resource):
    with servers(3):
        table = table_in(count, use_resource=resource)
        ids = tf.SparseTensor([[0, 0], [0, 1], [1, 0]], np.int64([6, 0, 3]), [2, 2])
        rows = tf.nn.embedding_lookup_sparse(table, ids, None, "div", combiner="sum")
        optimizer = getattr(tf.train, kind + "Optimizer")(0.5)
        pairs = optimizer.compute_gradients(tf.reduce_sum(rows), [table])
        train = optimizer.apply_gradients(pairs)
        tf.train.Saver(sharded=True)
    assert [type(grad) for grad, _ in pairs] == [tf.IndexedSlices] * (count or 1)
    held = {tensor for v in tf.global_variables() if v.shape.rank for tensor in (v._as_ref(), v._snapshot)}
    for op in graph.get_operations():
        for tensor in held.intersection(op.inputs):
            assert op.device.removesuffix("/device:CPU:0") == tensor.device, op.name
    session = started()
    np.testing.assert_array_equal(session.run([rows, train])[0], [TABLE[6] + TABLE[0], TABLE[3]])
    assert np.flatnonzero((session.run(tf.convert_to_tensor(table)) != TABLE).all(1)).tolist() == [0, 3, 6]


def trained_table(count, axis=0, **options):
    table = table_in(count, axis, **options)
    with tf.variable_scope("outer"):
        train = tf.train.MomentumOptimizer(0.25, 0.5).minimize(tf.reduce_sum(tf.square(table)))
    return tf.convert_to_tensor(table), train


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize(("before", "after"), [((3,), (2,)), ((3,), (None,)), ((None,), (4,)), ((2, 1), (3, 0))])
def test_training_resumes_on_another_number_of_parts(tmp_path, before, after, resource):
    with servers(3):
        table, train = trained_table(*before, use_resource=resource)
        saver = tf.train.Saver(sharded=True)
    session = started()
    session.run(train)
    prefix = saver.save(session, tmp_path / "m")
    assert tf.train.list_variables(prefix) == [("outer/table/Momentum", [7, 2]), ("table", [7, 2])]
    session.run(train)
    expected = session.run(table)
    with tf.Graph().as_default(), servers(2):
        table, train = trained_table(*after)
        session = started()
        tf.train.Saver(sharded=True).restore(session, prefix)
        session.run(train)
        np.testing.assert_array_equal(session.run(table), expected)


def test_each_task_writes_and_reads_its_own_shard(tmp_path):
    with servers(2):
        table_in(3)
        saver = tf.train.Saver(sharded=True, max_to_keep=1)
    cpus = [f"/job:ps/task:{task}/device:CPU:0" for task in range(2)]
    assert [op.device for op in ops_of("SaveV2")] == [op.device for op in ops_of("RestoreV2")] == cpus
    assert [op.device for op in ops_of("MergeV2Checkpoints")] == cpus[1:]
    session = started()
    for step in (1, 2, 2):
        saver.save(session, tmp_path / "m", step)
    ends = ["data-00000-of-00002", "data-00001-of-00002", "index", "meta"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checkpoint", *(f"m-2.{end}" for end in ends)]


def test_a_table_of_another_size_is_refused_and_changes_nothing(tmp_path):
    tf.Variable(1, name="a")
    table_in(2)
    prefix = tf.train.Saver().save(started(), tmp_path / "m")
    with tf.Graph().as_default(), servers(3):
        a, table = tf.Variable(2, name="a"), table_in(2, value=np.zeros([8, 2]))
        saver, session = tf.train.Saver(sharded=True), started()
        with pytest.raises(tf.errors.InvalidArgumentError, match="table"):
            saver.restore(session, prefix)
        with pytest.raises(ValueError, match="partitioned variable, which cannot grow"):
            saver.restore(session, prefix, grow={table: "keep"})
        with pytest.raises(ValueError, match="doesn't match"):
            tf.train.init_from_checkpoint(prefix, {"table": table})
        assert session.run(a) == 2


@pytest.mark.parametrize("way", ["dict", "list", "variable", "name", "scope"])
def test_the_ways_to_name_a_partitioned_variable(tmp_path, way):
    table_in(None)
    prefix = tf.train.Saver().save(started(), tmp_path / "m")
    with tf.Graph().as_default(), tf.variable_scope("" if way == "list" else "new"):
        table = table_in(3, value=TABLE * 0)
        maps = {"variable": {"table": table}, "name": {"table": "new/table"}, "scope": {"/": "new/"}}
        if way in maps:
            tf.train.init_from_checkpoint(prefix, maps[way])
        session = started()
        if way not in maps:
            tf.train.Saver([table] if way == "list" else {"table": table}).restore(session, prefix)
        np.testing.assert_array_equal(session.run(table.as_tensor()), TABLE)


def test_averages_are_restored_into_the_parts(tmp_path):
    table, averages = table_in(3), tf.train.ExponentialMovingAverage(0.5)
    averages.apply([table])
    session = started()
    session.run(table.assign(TABLE * 0))
    prefix = tf.train.Saver().save(session, tmp_path / "m")
    with tf.Graph().as_default():
        table, session = table_in(2, value=TABLE * 0), started()
        tf.train.Saver(tf.train.ExponentialMovingAverage(0.5).variables_to_restore()).restore(session, prefix)
        np.testing.assert_array_equal(session.run(table.as_tensor()), TABLE)


def test_a_meta_graph_keeps_the_slices(tmp_path):
    with tf.variable_scope("old"):
        table_in(3)
    meta = tf.train.export_meta_graph(export_scope="old")
    with tf.Graph().as_default():
        prefix = tf.train.import_meta_graph(meta, import_scope="new").save(started(), tmp_path / "m")
    np.testing.assert_array_equal(tf.train.load_variable(prefix, "new/table"), TABLE)


def test_a_model_from_a_cluster_loads_on_one_machine(tmp_path):
    with servers(2):
        ids = tf.placeholder(tf.int32, [None])
        rows = tf.nn.embedding_lookup(table_in(3), ids, "div")
    tf.saved_model.simple_save(started(), str(tmp_path / "model"), {"ids": ids}, {"rows": rows})
    np.testing.assert_array_equal(tf.load(tmp_path / "model")(ids=[6, 1])["rows"], TABLE[[6, 1]])
