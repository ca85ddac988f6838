"""Clusters, their devices and partitioned variables. See run_programs.py."""

import tempfile

import numpy as np


def cluster_specs(tf):
    spec = tf.train.ClusterSpec({"worker": ["a:1", "b:1"], "ps": {2: "d:1", 0: "c:1"}})
    jobs = {job: [spec.num_tasks(job), spec.task_indices(job), str(spec.job_tasks(job))] for job in spec.jobs}
    return jobs, spec.as_dict(), spec.task_address("ps", 2), spec == tf.train.ClusterSpec(spec)


def device_setters(tf):
    devices = []
    for options in [
        {"ps_tasks": 3},
        {"cluster": {"store": ["a:1", "b:1"]}, "ps_device": "/job:store/cpu:0", "worker_device": "/job:w/task:2"},
        {"ps_tasks": 2, "ps_ops": ["Const"], "merge_devices": False},
        {"ps_tasks": 4, "ps_strategy": lambda op: op.outputs[0].shape.num_elements()},
    ]:
        with tf.Graph().as_default(), tf.device(tf.train.replica_device_setter(**options)):
            for size, inner in enumerate(["", "/gpu:1", "/job:other", "/job:ps/task:7", "/task:5", ""]):
                with tf.device(inner):
                    v = tf.Variable(np.zeros([size % 4]))
                    devices += [v.device, v.initializer.device, tf.negative(v).device]
    return devices


def partitioners(tf):
    made = [
        tf.fixed_size_partitioner(4),
        tf.fixed_size_partitioner(4, axis=1),
        tf.variable_axis_size_partitioner(100),
        tf.variable_axis_size_partitioner(64, axis=1, bytes_per_string_element=3, max_shards=5),
        tf.min_max_variable_partitioner(6, min_slice_size=100),
        tf.min_max_variable_partitioner(100, axis=1, min_slice_size=16),
    ]
    shapes = [tf.TensorShape(sizes) for sizes in ([1, 1], [3, 9], [25, 2, 2], [100, 30])]
    return [
        cut(shape=shape, dtype=dtype) for cut in made for shape in shapes for dtype in (tf.float32, tf.int8, tf.string)
    ]


def _partitioned_model(tf, setter):
    seen = []

    def initializer(shape, dtype, partition_info):
        seen.append([list(shape), partition_info.full_shape, partition_info.single_offset(shape)])
        return tf.fill(shape, tf.cast(len(seen), dtype))

    partitioner = tf.fixed_size_partitioner(3)
    with tf.device(setter), tf.variable_scope("model", partitioner=partitioner, regularizer=tf.nn.l2_loss):
        table = tf.get_variable("table", [8, 2], initializer=initializer)
        w = tf.get_variable("w", initializer=tf.constant([[1.0, 2.0], [3.0, 4.0]]))
        rows = [tf.nn.embedding_lookup(table, [[7, 0], [3, 3]], strategy) for strategy in ("mod", "div")]
        loss = tf.reduce_sum(tf.matmul(tf.reshape(rows, [-1, 2]), w)) * tf.get_variable(
            "scale", [], initializer=tf.ones_initializer()
        )
        cell = tf.nn.rnn_cell.LSTMCell(2, num_proj=2, num_unit_shards=2, num_proj_shards=2)
        cell(rows[0][0], cell.zero_state(2, tf.float32))
    with tf.device(setter):
        train = tf.train.AdamOptimizer(0.1).minimize(loss)
    return seen, loss, train


def parts_and_their_devices(tf):
    seen, _, _ = _partitioned_model(tf, tf.train.replica_device_setter(2))
    slices = {v.name: [v.device, str(v.to_proto().save_slice_info_def)] for v in tf.global_variables()}
    forward = [op for op in tf.get_default_graph().get_operations() if op.name.startswith("model/")]
    gathers = [op.device for op in forward if op.type == "GatherV2"]
    return seen, slices, gathers, len(tf.losses.get_regularization_losses())


def training_a_partitioned_table(tf):
    _, loss, train = _partitioned_model(tf, None)
    saver = tf.train.Saver(sharded=True)
    with tf.Session() as session, tempfile.TemporaryDirectory() as folder:
        session.run(tf.global_variables_initializer())
        session.run(train)
        after = session.run(loss)
        prefix = saver.save(session, f"{folder}/m")
        stored = [tf.train.load_variable(prefix, f"model/{name}") for name in ("table", "table/Adam", "w")]
        return after, stored, tf.train.list_variables(prefix)
