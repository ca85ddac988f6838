"""ClusterSpec, and the devices that replica_device_setter gives to all that a training graph holds."""

import numpy as np
import pytest

import headrace as tf

pytestmark = pytest.mark.usefixtures("graph")

WORKER = "/job:worker/task:1"
SOFT = tf.ConfigProto(allow_soft_placement=True)


def two_servers(**options):
    return tf.device(tf.train.replica_device_setter(2, worker_device=WORKER, **options))


def test_a_spec_has_dense_sparse_and_empty_jobs():
    jobs = {"worker": ["a:1", "b:1"], "ps": {3: "d:1", 1: "c:1"}, "idle": {}}
    spec = tf.train.ClusterSpec(jobs)
    assert spec.jobs == ["worker", "ps", "idle"]
    assert (spec.num_tasks("ps"), spec.task_indices("ps"), spec.task_address("ps", 3)) == (2, [1, 3], "d:1")
    assert (spec.job_tasks("ps"), spec.job_tasks("idle")) == ([None, "c:1", None, "d:1"], [])
    assert spec.as_dict() == jobs
    assert spec == tf.train.ClusterSpec(spec) == tf.train.ClusterSpec(jobs | {"worker": {1: "b:1", 0: "a:1"}})
    assert spec != tf.train.ClusterSpec(jobs | {"worker": ["b:1", "a:1"]})
    assert spec
    assert not tf.train.ClusterSpec({})
    with pytest.raises(ValueError, match="No such job in cluster: 'chief'"):
        spec.num_tasks("chief")
    with pytest.raises(ValueError, match="No task with index 0 in job 'ps'"):
        spec.task_address("ps", 0)


@pytest.mark.parametrize(
    ("cluster", "error", "message"),
    [
        (["a:1"], TypeError, "dict from job names"),
        ({1: ["a:1"]}, TypeError, "job's name"),
        ({"ps": "a:1"}, TypeError, "tasks of job 'ps'"),
        ({"ps": [2222]}, TypeError, "address of task 0"),
        ({"ps": {"0": "a:1"}}, TypeError, "must be integers"),
        ({"ps": {-1: "a:1"}}, ValueError, "negative"),
    ],
)
def test_a_malformed_spec_is_refused(cluster, error, message):
    with pytest.raises(error, match=message):
        tf.train.ClusterSpec(cluster)


def test_without_servers_there_is_no_setter():
    assert tf.train.replica_device_setter() is None
    assert tf.train.replica_device_setter(3, cluster={"worker": ["a:1"]}) is None
    with pytest.raises(TypeError, match="ps_strategy must be callable"):
        tf.train.replica_device_setter(1, ps_strategy=0)
    with pytest.raises(ValueError, match="negative"):
        tf.train.replica_device_setter(-1)


def test_only_the_servers_that_exist_get_variables():
    with tf.device(tf.train.replica_device_setter(cluster={"ps": {2: "a:1", 5: "b:1"}})):
        assert [tf.Variable(0).device for _ in range(3)] == [f"/job:ps/task:{task}" for task in (2, 5, 2)]


@pytest.mark.parametrize("resource", [False, True])
def test_a_strategy_is_asked_once_and_sees_the_size(resource):
    loads = [0, 0]

    def least_loaded(op):
        assert tf.TensorShape(op.get_attr("shape")) == op.outputs[0].get_shape()
        task = int(np.argmin(loads))
        loads[task] += op.outputs[0].shape.num_elements() * op.outputs[0].dtype.size
        return task

    with two_servers(ps_strategy=least_loaded), tf.variable_scope("", use_resource=resource):
        made = [tf.get_variable("a", [100]), tf.Variable([1.0, 2.0]), tf.Variable(lambda: tf.zeros([3]))]
    assert [v.device for v in made] == [f"/job:ps/task:{task}" for task in (0, 1, 1)]
    assert loads == [400, 20]


@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize("kind", ["GradientDescent", "Adagrad", "Adadelta", "RMSProp", "Adam", "Ftrl"])
def test_slots_and_updates_sit_with_their_variable(graph, kind, resource):
    with two_servers(), tf.variable_scope("", use_resource=resource, initializer=tf.ones_initializer()):
        table, w = tf.get_variable("table", [5, 2]), tf.get_variable("w", [2, 1])
        step = tf.train.get_or_create_global_step()
        loss = tf.reduce_sum(tf.square(tf.nn.embedding_lookup(table, [0, 3, 3]) @ w - 1))
        optimizer = getattr(tf.train, kind + "Optimizer")(0.1)
        train = tf.group(optimizer.minimize(loss, step), tf.train.ExponentialMovingAverage(0.9).apply([w]))
    assert [v.device for v in (table, w, step)] == [f"/job:ps/task:{task}" for task in (0, 1, 0)]

    def devices(prefix):
        return {op.device for op in graph.get_operations() if op.name.startswith(prefix)}

    for variable in (table, w):
        name = variable.op.name
        assert devices(name + "/") == devices(f"{optimizer.get_name()}/update_{name}/") == {variable.device}
    assert devices("gradients/") == {WORKER}
    writes = [op for op in graph.get_operations() if any(word in op.type for word in ("Assign", "Apply", "Scatter"))]
    assert {op.device == op.inputs[0].device for op in writes} == {True}
    with tf.Session(config=SOFT) as session:
        session.run(tf.global_variables_initializer())
        before = session.run([loss, train])[0]
        assert session.run(loss) != before
        assert session.run(step) == 1


def test_gradients_that_follow_their_ops_stay_out_of_other_tasks(graph):
    with tf.device("/job:worker/task:0"):
        hidden = tf.ones([1, 2]) @ tf.get_variable("first", [2, 2])
    with tf.device(WORKER):
        loss = tf.reduce_sum(hidden @ tf.get_variable("second", [2, 2]))
    tf.train.GradientDescentOptimizer(0.1).minimize(loss, colocate_gradients_with_ops=True)
    gate = graph.get_operation_by_name("GradientDescent/gate")
    assert [copy.device for copy in gate.control_inputs] == ["/job:worker/task:0", WORKER]


def test_the_scope_reaches_loops_tables_and_savers(graph):
    with two_servers():
        v = tf.get_variable("v", [])
        count = len(graph.get_operations())
        tf.gradients(tf.while_loop(lambda x: x < 9, lambda x: x * v, [1.0]), v)
        tf.cond(v > 0, lambda: v + 1, lambda: v - 1)
        tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0).lookup(tf.constant(["a"]))
        assert {op.device for op in graph.get_operations()[count:] if op.type != "_Arg"} == {WORKER}
        tf.train.Saver()
    names = ["save/SaveV2", "save/RestoreV2", "save/Assign"]
    assert [graph.get_operation_by_name(name).device for name in names] == [WORKER + "/device:CPU:0"] * 2 + [v.device]


@pytest.mark.parametrize("whole", [False, True])
def test_imported_nodes_are_dealt_out_too(graph, whole):
    with tf.Graph().as_default():
        with tf.device("/job:other"):
            tf.get_variable("pinned", [])
        with tf.device("/cpu:0"):
            loss = tf.add(tf.get_variable("a", []), tf.get_variable("b", []), name="loss")
        tf.train.AdagradOptimizer(0.1).minimize(loss)
        meta = tf.train.export_meta_graph()
    original = meta.SerializeToString(deterministic=True)
    with two_servers():
        tf.train.import_meta_graph(meta) if whole else tf.import_graph_def(meta.graph_def, name="")
    devices = [graph.get_operation_by_name(name).device for name in ("a", "b", "b/Adagrad", "loss")]
    assert devices == [f"{task}/device:CPU:0" for task in ("/job:ps/task:0", *["/job:ps/task:1"] * 2, WORKER)]
    assert graph.get_operation_by_name("pinned").device == "/job:other"
    assert meta.SerializeToString(deterministic=True) == original
