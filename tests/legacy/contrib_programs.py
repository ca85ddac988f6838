"""Programs that use `tf.contrib`, which no TensorFlow for a current Python has.

Running this file under TensorFlow 1.15.5 and Python 3.7 writes their results to contrib_answers.json, which
test_contrib.py holds Headrace to. From the repository's root: `python -m tests.legacy.contrib_programs`.
"""

import json
import tempfile
import zlib
from pathlib import Path

import numpy as np

ANSWERS = Path(__file__).with_name("contrib_answers.json")


def _values(*shape, name=""):
    return np.random.RandomState(zlib.crc32(repr((shape, name)).encode())).uniform(-1, 1, shape).astype(np.float32)


def _digest(value):
    """The shape of an array, and two weighted sums of it."""
    value = np.asarray(value)
    weights = np.cos(np.outer([1, 2.5], np.arange(value.size)))
    return [list(value.shape), [float(f"{each:.6g}") for each in weights.dot(value.ravel()) / np.sqrt(value.size)]]


def _session(tf):
    """Each trainable variable has values that follow from its name."""
    session = tf.Session()
    session.run([tf.global_variables_initializer(), tf.local_variables_initializer(), tf.tables_initializer()])
    for variable in tf.trainable_variables():
        variable.load(_values(*variable.shape.as_list(), name=variable.name), session)
    return session


def _report(tf, outputs, feeds=None):
    """The outputs, and the variables with their values after one run of the outputs and of UPDATE_OPS."""
    outputs, session = tf.nest.flatten(outputs), _session(tf)
    penalties = tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)
    results, penalties = session.run([outputs, penalties], feeds)
    session.run(tf.get_collection(tf.GraphKeys.UPDATE_OPS), feeds)
    return {
        "outputs": [_digest(result) for result in results],
        "shapes": [str(output.shape) for output in outputs],
        "penalties": [len(penalties), float(sum(penalties))],
        "trainable": [variable.name for variable in tf.trainable_variables()],
        # TensorFlow counts the helpers of zero_debias among them on only one of its paths.
        "model": sorted(variable.name for variable in tf.model_variables() if "moving_mean/" not in variable.name),
        "others": {v.name: _digest(session.run(v)) for v in tf.global_variables() if not v.trainable},
    }


def _input(tf, *shape):
    return tf.placeholder_with_default(_values(*shape), [None, *shape[1:]])


def fully_connected(tf):
    layers, x = tf.contrib.layers, _input(tf, 3, 4)
    first = layers.fully_connected(x, 5, weights_regularizer=layers.l2_regularizer(0.1), scope="first")
    again = layers.fully_connected(
        x, 5, None, weights_regularizer=layers.l2_regularizer(0.1), scope="first", reuse=True
    )
    both = layers.l1_l2_regularizer(0.5, 0.25)
    deep = layers.linear(_input(tf, 2, 3, 4), 2, biases_regularizer=both, variables_collections={"biases": ["mine"]})
    normed = layers.fully_connected(x, 2, tf.tanh, layers.batch_norm, {"scale": True})
    outputs = [first, again, deep, normed, layers.relu6(x, 2, biases_initializer=None), layers.bias_add(x)]
    outputs += [
        layers.stack(x, layers.fully_connected, [3, 2]),
        layers.repeat(x, 2, layers.fully_connected, 3, scope="r"),
    ]
    return _report(tf, outputs), [first.name, again.name], [v.name for v in tf.get_collection("mine")]


def convolutions(tf):
    layers, x = tf.contrib.layers, _input(tf, 2, 6, 5, 3)
    outputs = [
        layers.conv2d(x, 4, 3),
        layers.convolution2d(x, 2, [3, 2], 2, "VALID", activation_fn=None),
        layers.conv2d(x, 2, 2, rate=2, normalizer_fn=layers.instance_norm),
        layers.conv1d(_input(tf, 2, 7, 3), 2, 3, 2),
        layers.conv3d(_input(tf, 1, 4, 4, 3, 2), 2, 2),
        layers.conv2d_transpose(x, 2, 4, 2),
        layers.convolution2d_transpose(x, 2, [3, 1], [2, 2], "VALID"),
        layers.conv3d_transpose(_input(tf, 1, 2, 2, 3, 2), 2, 2, 2),
        layers.separable_conv2d(x, 4, 3, 2, 2, weights_regularizer=layers.l1_regularizer(0.5)),
        layers.separable_conv2d(x, None, 3, 2, rate=2),
        layers.repeat(x, 2, layers.conv2d, 2, [3, 3]),
        layers.stack(x, layers.conv2d, [(2, [3, 3]), (3, [1, 1])], scope="core"),
    ]
    return _report(tf, outputs), outputs[1].name


def layers_without_weights(tf):
    layers, x, volume = tf.contrib.layers, _input(tf, 2, 6, 5, 4), _input(tf, 1, 4, 4, 3, 2)
    outputs = [layers.max_pool2d(x, 2), layers.avg_pool2d(x, [3, 2], 1, "SAME"), layers.softmax(x), layers.flatten(x)]
    outputs += [layers.max_pool3d(volume, 2), layers.avg_pool3d(volume, 2, 1), layers.unit_norm(x, 2)]
    outputs += [layers.dropout(x, 0.5, is_training=False), layers.one_hot_encoding(tf.constant([2, 0]), 3, 0.9, 0.1)]
    outputs += [layers.maxout(x, 2), layers.embed_sequence([[1, 0, 3]], 4, 2)]
    return _report(tf, outputs), [output.name for output in outputs[:4]]


def batch_norms(tf):
    layers, outputs = tf.contrib.layers, []
    for shape in [(4, 3), (4, 2, 3), (2, 3, 2, 3)]:
        x = _input(tf, *shape)
        for training in (True, False, tf.placeholder_with_default(True, []), tf.placeholder_with_default(False, [])):
            outputs.append(layers.batch_norm(x, 0.5, is_training=training))
            outputs.append(layers.batch_norm(x, 0.5, scale=True, is_training=training, updates_collections=None))
        outputs.append(layers.batch_norm(x, 0.5, False, True, 0.1, tf.nn.relu, fused=False))
        outputs.append(layers.batch_norm(x, 0.5, scale=True, trainable=False))
        outputs.append(layers.batch_norm(x, 0.5, zero_debias_moving_mean=True))
        outputs.append(layers.batch_norm(x, 0.5, batch_weights=np.abs(_values(shape[0]))))
    starts = {"moving_mean": tf.constant_initializer(2), "gamma": tf.constant_initializer(3)}
    penalties = {"gamma": layers.l2_regularizer(0.5)}
    outputs.append(layers.batch_norm(x, 0.9, scale=True, param_initializers=starts, param_regularizers=penalties))
    outputs.append(layers.batch_norm(_input(tf, 2, 3, 4), 0.5, data_format="NCHW", updates_collections=None))
    return _report(tf, outputs)


def other_norms(tf):
    layers, x = tf.contrib.layers, _input(tf, 2, 3, 2, 4)
    outputs = [layers.layer_norm(x), layers.layer_norm(x, begin_norm_axis=-1, begin_params_axis=2, scale=False)]
    outputs += [layers.instance_norm(x), layers.instance_norm(x, center=False, data_format="NCHW")]
    outputs += [layers.group_norm(x, 2), layers.group_norm(x, 3, 1, (2, 3), activation_fn=tf.tanh)]
    return _report(tf, outputs)


def slim_scopes(tf):
    slim, x = tf.contrib.slim, _input(tf, 2, 6, 6, 2)
    with slim.arg_scope([slim.conv2d, slim.fully_connected], activation_fn=tf.tanh, outputs_collections="ends"):
        with slim.arg_scope([slim.conv2d], padding="VALID", weights_regularizer=slim.l2_regularizer(0.1)) as scope:
            pass
        net = slim.conv2d(x, 2, 3, scope="plain")
    with tf.variable_scope("net"), slim.arg_scope(scope), slim.arg_scope([slim.max_pool2d], outputs_collections="ends"):
        net = slim.max_pool2d(slim.conv2d(net, 3, 3, activation_fn=None, scope="conv"), 2, scope="pool")
        with slim.arg_scope([slim.model_variable], trainable=False):
            slim.model_variable("extra", [2], initializer=tf.ones_initializer())
        net = slim.fully_connected(slim.flatten(net), 2, scope="logits")
    found = [
        slim.get_variables("net"),
        slim.get_variables_by_name("biases", "net"),
        slim.get_variables_by_suffix("ts"),
        slim.get_variables_to_restore(exclude=["net/logits"]),
        slim.get_variables_to_restore(["net"], ["net/conv"]),
        slim.filter_variables(slim.get_model_variables(), ["weights"], ["plain"]),
        [slim.get_unique_variable("net/extra")],
    ]
    names = [[variable.name for variable in each] for each in found]
    sizes = slim.model_analyzer.analyze_vars(tf.trainable_variables())
    return _report(tf, net), list(slim.utils.convert_collection_to_dict("ends")), names, sizes


def restoring(tf):
    slim, x = tf.contrib.slim, _input(tf, 2, 3)
    with tempfile.TemporaryDirectory() as folder:
        old = slim.fully_connected(x, 2, scope="old")
        path = tf.train.Saver().save(_session(tf), folder + "/model")
        new = slim.fully_connected(old, 2, None, scope="new")
        session, feeds = tf.Session(), {"new/weights": np.eye(2), "new/biases:0": np.array([1, 2])}
        slim.assign_from_checkpoint_fn(path, slim.get_model_variables(), ignore_missing_vars=True)(session)
        slim.assign_from_values_fn(feeds)(session)
        results = [session.run(new)]
        session.run(*slim.assign_from_checkpoint(path, {"old/biases": slim.get_unique_variable("new/biases")}))
        return [_digest(each) for each in [*results, session.run(new)]]


def initializers(tf):
    layers, shape = tf.contrib.layers, [3, 3, 100, 300]
    choices = [layers.xavier_initializer(seed=1), layers.xavier_initializer_conv2d(False, 1)]
    choices += [layers.variance_scaling_initializer(seed=1), layers.variance_scaling_initializer(3, "FAN_OUT", True, 1)]
    return [round(float(np.abs(drawn).max()), 3) for drawn in tf.Session().run([each(shape) for each in choices])]


def cells(tf):
    rnn, x, outputs = tf.contrib.rnn, _input(tf, 2, 3, 4), []

    class Leaky(rnn.LayerRNNCell):
        state_size = output_size = 2

        def build(self, shape):
            self.kernel = self.add_variable("kernel", [shape[1].value, 2])

        def call(self, inputs, state):
            return (state / 2 + tf.matmul(inputs, self.kernel),) * 2

    choices = [
        Leaky(),
        rnn.MultiRNNCell([rnn.DropoutWrapper(rnn.BasicLSTMCell(3)), rnn.GRUCell(2)]),
        rnn.LSTMBlockCell(3, use_peephole=True),
        rnn.LayerNormBasicLSTMCell(3),
        rnn.LayerNormBasicLSTMCell(3, layer_norm=False),
        rnn.NASCell(3, 2, True),
        rnn.OutputProjectionWrapper(rnn.InputProjectionWrapper(rnn.BasicRNNCell(3), 2, tf.tanh), 5),
    ]
    for place, cell in enumerate(choices):
        outputs.append(tf.nn.dynamic_rnn(cell, x, dtype=tf.float32, scope=f"rnn{place}"))
    ids = [tf.constant([[1], [2]]), tf.constant([[0], [2]])]
    outputs.append(rnn.static_rnn(rnn.EmbeddingWrapper(rnn.GRUCell(2), 3, 4), ids, dtype=tf.float32))
    forward, backward = ([rnn.GRUCell(2), rnn.LSTMCell(3)] for _ in range(2))
    outputs.append(rnn.stack_bidirectional_dynamic_rnn(forward, backward, x, dtype=tf.float32, sequence_length=[3, 1]))
    steps = tf.unstack(x, axis=1)
    outputs.append(rnn.stack_bidirectional_rnn([rnn.GRUCell(2)], [rnn.GRUCell(2)], steps, dtype=tf.float32, scope="s"))
    report = _report(tf, outputs)
    report["trainable"].sort()  # LSTMBlockCell makes its peepholes in another order
    del report["shapes"]  # TensorFlow knows less of the batch in some, and more in others
    return report


def sequences(tf):
    legacy, rnn = tf.contrib.legacy_seq2seq, tf.contrib.rnn
    logits, targets, weights = _values(2, 3, 4), np.array([[0, 3, 1], [2, 2, 0]]), np.float32([[1, 2, 0], [1, 0, 0.5]])
    steps, ids, masks = (tf.unstack(each, axis=1) for each in (logits, targets, weights))
    cell = rnn.BasicLSTMCell(4)
    outputs = [
        legacy.rnn_decoder(steps, cell.zero_state(2, tf.float32), cell),
        legacy.rnn_decoder(steps, cell.zero_state(2, tf.float32), cell, lambda last, step: last * step, "again"),
        legacy.basic_rnn_seq2seq(steps, steps[:2], rnn.GRUCell(2)),
        legacy.tied_rnn_seq2seq(steps, steps[:2], rnn.GRUCell(2)),
        legacy.sequence_loss_by_example(steps, ids, masks),
        legacy.sequence_loss_by_example(steps, ids, masks, False),
        legacy.sequence_loss(steps, ids, masks),
    ]
    for chosen in [(1, 1), (0, 1), (1, 0), (0, 0), (0, 0, 1, 1), (0, 0, 1, 0), (0, 0, 0, 1)]:
        outputs.append(
            tf.contrib.seq2seq.sequence_loss(*map(tf.constant, (logits, targets, weights)), *map(bool, chosen))
        )
    return _report(tf, outputs)


def losses_and_metrics(tf):
    losses, metrics, logits = tf.contrib.losses, tf.contrib.metrics, tf.constant(_values(3, 2))
    labels, weights = tf.constant([[1.0, 0], [0, 1], [1, 0]]), tf.constant([1.0, 0, 2])
    outputs = [losses.softmax_cross_entropy(logits, labels, weights, 0.1), losses.sigmoid_cross_entropy(logits, labels)]
    outputs += [losses.sparse_softmax_cross_entropy(logits, tf.constant([0, 1, 1]), weights)]
    outputs += [losses.mean_squared_error(logits, labels, weights), losses.absolute_difference(logits, labels, 2.0)]
    outputs += [losses.log_loss(tf.sigmoid(logits), labels), losses.get_total_loss()]
    guess, truth = tf.constant([1, 1, 1, 0]), tf.constant([1, 0, 0, 1])
    measures = [metrics.streaming_accuracy, metrics.streaming_precision, metrics.streaming_recall]
    _, updates = metrics.aggregate_metric_map({place: each(guess, truth) for place, each in enumerate(measures)})
    return _report(tf, [outputs, updates, metrics.accuracy(guess, truth)])["outputs"]


def steps_of_training(tf):
    slim, x, results = tf.contrib.slim, _input(tf, 4, 3), []
    loss = tf.reduce_sum(slim.fully_connected(x, 2, tf.sin, slim.batch_norm, {"decay": 0.5}, scope="f") ** 3)
    step, weights = tf.train.get_or_create_global_step(), tf.trainable_variables()[:1]
    penalty = tf.contrib.layers.apply_regularization(slim.l1_regularizer(0.1), weights)
    steps = [
        slim.learning.create_train_op(
            loss,
            tf.train.GradientDescentOptimizer(0.5),
            clip_gradient_norm=0.2,
            gradient_multipliers={"f/weights": 0.1},
        ),
        tf.contrib.training.create_train_op(loss + penalty, tf.train.GradientDescentOptimizer(0.1), update_ops=[]),
        tf.contrib.layers.optimize_loss(
            loss, step, 0.1, "Momentum", clip_gradients=0.5, learning_rate_decay_fn=lambda rate, _: rate / 2
        ),
    ]
    session = _session(tf)
    for each in steps:
        results.append(float(session.run(each)))
    return results, {v.name: _digest(session.run(v)) for v in tf.global_variables()}


def scipy_optimizers(tf):
    x, y = tf.Variable([3.0, -2.0], dtype=tf.float64), tf.Variable([[1.0]], dtype=tf.float64)
    goal, results, seen = tf.placeholder(tf.float64, [2]), [], []
    loss = tf.reduce_sum(tf.square(x - goal)) + tf.reduce_sum(tf.square(y + 1))
    for options in [
        {"options": {"maxiter": 100}},
        {"var_list": [x], "var_to_bounds": {x: ([1.5, -9], 1.75)}},
        {"equalities": [x[0] + x[1] - 1], "inequalities": [y[0, 0] - 0.5], "method": "SLSQP", "tol": 1e-12},
    ]:
        optimizer = tf.contrib.opt.ScipyOptimizerInterface(loss, **options)
        with tf.Session() as session:
            session.run(tf.global_variables_initializer())
            optimizer.minimize(session, {goal: [1, 2]}, [loss], loss_callback=seen.append)
            results.append([value.round(5).tolist() for value in session.run([x, y])])
    return results, float(seen[0])


def hyperparameters(tf):
    made = tf.contrib.training.HParams(rate=0.1, depth=2, name="a", deep=False, sizes=[1, 2], none=None)
    results = [made.parse("rate=1,depth=-3, name=b c,deep=true,sizes=[4, 5,6]").to_json(sort_keys=True)]
    results.append(made.parse_json('{"rate": 2, "none": 7}').to_json(sort_keys=True))
    made.add_hparam("more", (0.5,))
    made.del_hparam("name")
    made.override_from_dict({"more": [1, 2]})
    results += [repr(made), "rate" in made, "name" in made, made.get("name", 3), made.get("depth")]
    for wrong in ["depth=1.5", "other=1", "depth=1,depth=2", "sizes=1", "depth=[1]", "deep=maybe", "depth"]:
        try:
            made.parse(wrong)
        except ValueError:
            results.append(wrong)
    return results


def vocabularies(tf):
    texts, results = ["the cat's HTTPServer sat", "a dog-day, the end of the CatNap", "a cat's"], []
    for least in (0, 1):
        processor = tf.contrib.learn.preprocessing.VocabularyProcessor(5, least)
        ids = [row.tolist() for row in processor.fit_transform(texts)]
        results += [ids, len(processor.vocabulary_), list(processor.reverse(processor.transform(["a bird sat"])))]
    lookup, words = tf.contrib.lookup, tf.constant(["b", "z", "a"])
    tensors = [lookup.index_table_from_tensor(["a", "b"], buckets).lookup(words) for buckets in (0, 5)]
    back = lookup.index_to_string_table_from_tensor(["a", "b"]).lookup(tensors[0])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "words")
        path.write_text("a\nc\nb\n")
        tensors.append(lookup.index_table_from_file(str(path), default_value=9).lookup(words))
        back = tf.concat([back, lookup.index_to_string_table_from_file(str(path)).lookup(tensors[2])], 0)
        ids, back = _session(tf).run([tensors, back])
    return results, [each.tolist() for each in ids], [word.decode() for word in back]


def diagonal_normals(tf):
    distributions, x = tf.contrib.distributions, _values(4, 2, 3)
    p = distributions.MultivariateNormalDiag(_values(2, 3), np.exp(_values(2, 3) / 2))
    q = distributions.MultivariateNormalDiag(tf.zeros([3]))
    outputs = [p.log_prob(x), q.prob(x), p.entropy(), p.mean(), p.stddev(), distributions.kl_divergence(p, q)]
    return _report(tf, outputs)["outputs"], [str(each) for each in (p.sample(5).shape, p.batch_shape, p.event_shape)]


if __name__ == "__main__":
    import tensorflow

    from tests.peers.run_programs import programs_in, run

    lines = [f'"{name}": {json.dumps(run(each, tensorflow))}' for name, each in programs_in(__file__).items()]
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
