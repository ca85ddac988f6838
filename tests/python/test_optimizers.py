import numpy as np
import pytest

import headrace as tf

START = np.array([[1.0, -2.0], [3.0, 4.0], [-5.0, 6.0]], np.float32)

pytestmark = pytest.mark.usefixtures("session")  # for its fresh default graph


def started():
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session


# Each takes the gradient, its state and the step's number, and gives what to subtract.


def momentum(g, s, _):
    s["a"] = 0.5 * s.get("a", 0) + g
    return 0.1 * s["a"]


def nesterov(g, s, t):
    return 0.1 * g + 0.5 * momentum(g, s, t)


def adagrad(g, s, _):
    s["a"] = s.get("a", 0.25) + g * g
    return 0.1 * g / np.sqrt(s["a"])


def adadelta(g, s, _):
    s["a"] = 0.5 * s.get("a", 0) + 0.5 * g * g
    delta = g * np.sqrt((s.get("d", 0) + 0.01) / (s["a"] + 0.01))
    s["d"] = 0.5 * s.get("d", 0) + 0.5 * delta * delta
    return 0.1 * delta


def rms_prop(g, s, _, centered=False):
    s["square"], s["mean"] = 0.9 * s.get("square", 1) + 0.1 * g * g, 0.9 * s.get("mean", 0) + 0.1 * g
    s["a"] = 0.5 * s.get("a", 0) + 0.1 * g / np.sqrt(s["square"] - centered * s["mean"] ** 2 + 1e-10)
    return s["a"]


def adam(g, s, t):
    s["m"], s["v"] = 0.8 * s.get("m", 0) + 0.2 * g, 0.9 * s.get("v", 0) + 0.1 * g * g
    return 0.1 * np.sqrt(1 - 0.9**t) / (1 - 0.8**t) * s["m"] / (np.sqrt(s["v"]) + 1e-8)


OPTIMIZERS = {
    "descent": (lambda: tf.train.GradientDescentOptimizer(0.1), lambda g, *_: 0.1 * g),
    "momentum": (lambda: tf.train.MomentumOptimizer(0.1, 0.5), momentum),
    "nesterov": (lambda: tf.train.MomentumOptimizer(0.1, 0.5, use_nesterov=True), nesterov),
    "adagrad": (lambda: tf.train.AdagradOptimizer(lambda: 0.1, 0.25), adagrad),
    "adadelta": (lambda: tf.train.AdadeltaOptimizer(0.1, 0.5, 0.01), adadelta),
    "rms_prop": (lambda: tf.train.RMSPropOptimizer(0.1, momentum=0.5), rms_prop),
    "centered": (lambda: tf.train.RMSPropOptimizer(0.1, momentum=0.5, centered=True), lambda *a: rms_prop(*a, True)),
    "adam": (lambda: tf.train.AdamOptimizer(tf.constant(0.1), 0.8, 0.9), adam),
}


@pytest.mark.parametrize("resource", [False, True], ids=["ref", "resource"])
@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.usefixtures("both_paths")
def test_steps_follow_the_formulas(name, sparse, resource):
    make, formula = OPTIMIZERS[name]
    w, rows = tf.Variable(START, use_resource=resource), tf.placeholder(tf.int32, [None])
    loss = tf.nn.l2_loss(tf.gather(w if sparse else w * 1, rows))
    grad = tf.gradients(loss, w)[0]
    assert isinstance(grad, tf.IndexedSlices) or not sparse
    step = make().apply_gradients([(grad if sparse else tf.convert_to_tensor(grad), w)])
    session, expected, states = started(), START.astype(np.float64), [{}, {}, {}]
    for t, picked in enumerate([[0, 2, 0], [1], [], [2, 0]], 1):
        session.run(step, {rows: picked})
        for row in set(picked) if sparse and name != "adam" else range(3):
            expected[row] -= formula(picked.count(row) * expected[row], states[row], t)
        np.testing.assert_allclose(session.run(w), expected, rtol=2e-6)


@pytest.mark.parametrize("name", sorted(OPTIMIZERS.keys() - {"adam"}))
def test_a_sparse_step_has_no_tensor_as_large_as_the_table(name):
    table = tf.Variable(tf.zeros([1000, 4]))
    step = OPTIMIZERS[name][0]().minimize(tf.nn.l2_loss(tf.nn.embedding_lookup(table, [3, 3, 7])))
    seen, stack = set(), [step]
    while stack:
        if (op := stack.pop()) not in seen:
            seen.add(op)
            stack += [tensor.op for tensor in op.inputs] + op.control_inputs
    large = {op.type for op in seen if op.outputs and op.outputs[0].shape[:1] == [1000]}
    assert all(kind in ("VariableV2", "Identity", "ScatterAdd") or "SparseApply" in kind for kind in large), large


def test_variables_have_tensorflows_names_and_are_made_once():
    with tf.variable_scope("model"):
        w = tf.get_variable("w", [2])
        optimizer = tf.train.AdamOptimizer()
        assert optimizer.minimize(tf.nn.l2_loss(w)).name == "model/Adam"
    optimizer.minimize(tf.nn.l2_loss(w + 1))
    tf.train.RMSPropOptimizer(0.1, centered=True).minimize(tf.nn.l2_loss(w))
    names = ["model/beta1_power", "model/beta2_power", "model/model/w/Adam", "model/model/w/Adam_1"]
    assert [v.op.name for v in optimizer.variables()] == names
    assert [v.op.name for v in tf.global_variables()[5:]] == [f"model/w/RMSProp{end}" for end in ["", "_1", "_2"]]
    assert (optimizer.get_slot_names(), optimizer.get_slot(w, "v").op.name) == (["m", "v"], names[3])
    assert optimizer.get_slot(w, "other") is None
    assert tf.trainable_variables() == [w]
    assert len(tf.get_collection(tf.GraphKeys.TRAIN_OP)) == 3


@pytest.mark.parametrize("resource", [False, True])
def test_a_step_reads_before_it_writes(resource):
    w = tf.Variable(4.0, use_resource=resource, constraint=lambda value: tf.maximum(value, 1.25))
    counter = tf.Variable(0, trainable=False, use_resource=resource)
    loss, rate = w * w / 2, tf.train.exponential_decay(0.5, counter, 1, 0.5)
    step = tf.train.GradientDescentOptimizer(rate).minimize(loss, counter)
    session = started()
    assert [session.run([step, loss, rate]) for _ in range(2)] == [[None, 8, 0.5], [None, 2, 0.25]]
    session.run([step]), session.run(step)
    assert session.run([w, counter]) == [1.25, 4]


def test_every_update_waits_for_every_gradient_which_may_be_fed():
    a, b, x = tf.Variable(1.0, name="a"), tf.Variable(2.0), tf.placeholder(tf.float32, [])
    optimizer = tf.train.GradientDescentOptimizer(1.0)
    pairs = optimizer.compute_gradients(a * b * x)
    optimizer.apply_gradients(pairs)
    session, update = started(), "GradientDescent/update_a/ApplyGradientDescent"
    with pytest.raises(tf.errors.InvalidArgumentError, match="Placeholder"):
        session.run(update, {pairs[0][0]: 3})
    session.run(update, {pairs[0][0]: 3, pairs[1][0]: 4})
    assert session.run([a, b]) == [-2, 2]


def test_steps_inside_a_loop_and_a_branch():
    w, optimizer = tf.Variable(1.0), tf.train.MomentumOptimizer(0.25, 0.5)

    def body(i):
        step = tf.cond(i < 2, lambda: optimizer.apply_gradients([(tf.constant(1.0), w)]), tf.no_op)
        with tf.control_dependencies([step]):
            return i + 1

    loop = tf.while_loop(lambda i: i < 5, body, [0])
    session = started()
    session.run(loop)
    assert session.run(w) == 1 - 0.25 - 0.375


def test_a_variable_of_open_shape_gets_slots():
    w = tf.Variable(tf.placeholder_with_default([3.0, 4.0], None), validate_shape=False)
    step = tf.train.AdagradOptimizer(1.0, 16.0).minimize(tf.reduce_sum(3 * w))
    session = started()
    session.run(step)
    np.testing.assert_allclose(session.run(w), [2.4, 3.4], rtol=1e-6)


class SignDescent(tf.train.Optimizer):
    def __init__(self):
        super().__init__(False, "Sign")

    def _create_slots(self, var_list):
        self._create_non_slot_variable(1.0, "size", var_list[0])
        for var in var_list:
            self._zeros_slot(var, "last", self._name)

    def _apply_dense(self, grad, var):
        size = self._get_non_slot_variable("size", var.graph)
        return tf.group(var.assign_sub(size * tf.sign(grad)), self.get_slot(var, "last").assign(grad))

    def _apply_sparse(self, grad, var):
        return tf.scatter_sub(var, grad.indices, tf.sign(grad.values))

    def _finish(self, update_ops, name_scope):
        size = self._get_non_slot_variable("size", tf.get_default_graph())
        with tf.control_dependencies(update_ops):
            return tf.group(size.assign(size / 2), name=name_scope)


def test_a_subclass_of_the_base():
    dense, sparse, optimizer = tf.Variable([5.0, -5.0]), tf.Variable([5.0, 5.0]), SignDescent()
    step = optimizer.minimize(tf.nn.l2_loss(dense) + tf.nn.l2_loss(tf.gather(sparse, [1, 1])))
    session = started()
    session.run(step), session.run(step)
    results = session.run([dense, sparse, optimizer.get_slot(dense, "last")])
    assert [result.tolist() for result in results] == [[3.5, -3.5], [5, 3], [4, -4]]


def test_a_subclass_of_adam():
    class Scaled(tf.train.AdamOptimizer):
        def _apply_dense(self, grad, var):
            return var.assign_sub(self._lr_t * self._get_beta_accumulators()[0] * self._beta2 * grad)

        def _apply_sparse_shared(self, grad, var, indices, scatter_add):
            return scatter_add(var, indices, -self._beta1_t * grad)

    w, table = tf.Variable(0.0), tf.Variable([0.0, 0.0])
    step = Scaled(2.0, beta1=0.5, beta2=0.25).minimize(-w - tf.gather(table, 1))
    session = started()
    session.run(step), session.run(step)
    assert session.run(w) == 0.25 + 0.125
    assert session.run(table).tolist() == [0, 1]


def test_mistakes_are_named():
    optimizer = tf.train.AdamOptimizer()
    with pytest.raises(ValueError, match="No variables to optimize"):
        optimizer.minimize(tf.constant(1.0))
    w = tf.Variable([1.0, 2.0], name="w")
    with pytest.raises(ValueError, match=r"No gradients provided for any variable: \['w:0'\]"):
        optimizer.minimize(tf.constant(1.0))
    with pytest.raises(ValueError, match="Invalid type int32"):
        optimizer.minimize(tf.constant(1))
    with pytest.raises(ValueError, match="ApplyAdam 'Adam/update_w/ApplyAdam'"):
        optimizer.apply_gradients([([1.0, 2.0, 3.0], w)])
    with pytest.raises(TypeError, match="its gradient is float64"):
        optimizer.apply_gradients([(tf.constant([1.0, 2.0], tf.float64), w)])
    with pytest.raises(NotImplementedError, match="Only a Variable"):
        optimizer.apply_gradients([(w, w * 1)])


def test_the_same_seed_and_thread_count_give_the_same_bits():
    def train(seed):
        with tf.Graph().as_default():
            tf.set_random_seed(seed)
            words = tf.random_uniform([64, 8, 8], 0, 50, tf.int32)
            x = tf.nn.embedding_lookup(tf.get_variable("table", [50, 8]), words)
            x = tf.layers.batch_normalization(tf.layers.conv2d(x, 16, 3, activation=tf.nn.relu), training=True)
            x = tf.nn.dropout(tf.layers.dense(tf.layers.flatten(x), 128, tf.tanh), rate=0.5)
            loss = tf.losses.sparse_softmax_cross_entropy(words[:, 0, 0], tf.layers.dense(x, 50))
            step = tf.train.AdamOptimizer(0.01).minimize(loss)
            session = tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=3))
            session.run(tf.global_variables_initializer())
            losses = [session.run([loss, step])[0] for _ in range(5)]
            return [np.asarray(value).tobytes() for value in [losses, *session.run(tf.trainable_variables())]]

    assert train(1) == train(1) != train(2)


@pytest.mark.parametrize("sparse", [False, True])
def test_ftrl_zeroes_the_weights_whose_pull_is_below_l1(session, sparse):
    weights = tf.Variable([0.0, 0.0, 0.0])
    loss = tf.reduce_sum((tf.gather(weights, [0, 1, 2]) if sparse else weights) * [4.0, -4.0, 0.5])
    step = tf.train.FtrlOptimizer(2.0, initial_accumulator_value=9, l1_regularization_strength=1).minimize(loss)
    session.run(tf.global_variables_initializer())
    session.run(step)
    assert session.run(weights) == pytest.approx([-1.2, 1.2, 0])  # (4 - 1) * 2 / sqrt(9 + 16)
