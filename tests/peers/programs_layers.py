"""tf.layers and the recurrent networks: names, static shapes, values and gradients from the same weights."""

import zlib

import numpy as np


def _data(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def _input(tf, *shape, open_axes=1, seed=0):
    return tf.placeholder_with_default(_data(*shape, seed=seed), [None] * open_axes + list(shape[open_axes:]))


def _session(tf):
    """Gives the trainable variables values that follow from their names."""
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    for variable in tf.trainable_variables():
        variable.load(0.4 * _data(*variable.shape.as_list(), seed=zlib.crc32(variable.name.encode())), session)
    return session


def _report(tf, outputs, *inputs, feeds=None):
    outputs = tf.nest.flatten(outputs)
    loss = tf.add_n([tf.reduce_sum(tf.sin(output + place)) for place, output in enumerate(outputs)])
    gradients = tf.gradients(loss, [*inputs, *tf.trainable_variables()])
    return {
        "variables": [
            f"{variable.name} {variable.shape.as_list()} {variable.trainable}" for variable in tf.global_variables()
        ],
        "shapes": [str(output.shape.as_list()) for output in outputs],
        "values": _session(tf).run([outputs, gradients], feeds),
    }


def dense(tf):
    x, y = _input(tf, 2, 3), _input(tf, 2, 4, 3, open_axes=2)
    outputs = [
        tf.layers.dense(x, 2),
        tf.layers.dense(x, 2, tf.nn.relu, False),
        tf.layers.dense(y, 5, "tanh", name="fc"),
    ]
    outputs += [tf.layers.dense(x, 5, name="fc", reuse=True), tf.layers.dense(x, 2, reuse=True)]
    for reuse in (None, True):
        with tf.variable_scope("net", reuse=reuse):
            outputs.append(tf.layers.dense(tf.layers.dense(x, 4), 1))
    layer = tf.layers.Dense(2)
    with tf.variable_scope("first"):
        outputs.append(layer(x))
    outputs += [
        layer.apply(x),
        tf.layers.flatten(y),
        tf.layers.flatten(_input(tf, 2, 3, 4), data_format="channels_first"),
    ]
    outputs += [tf.layers.dropout(x), tf.layers.flatten(_input(tf, 3))]
    return _report(tf, outputs, x, y), [output.name for output in outputs], layer.name, layer.scope_name, layer.dtype


def regularizers(tf):
    x = _input(tf, 4, 3)
    options = {"kernel_regularizer": tf.nn.l2_loss, "bias_regularizer": "l1", "activity_regularizer": tf.reduce_sum}
    for reuse in (False, True):
        tf.layers.dense(x, 2, name="a", reuse=reuse, kernel_constraint=tf.abs, **options)
    with tf.variable_scope("s", regularizer=tf.reduce_max, initializer=tf.constant_initializer(2)):
        tf.layers.dense(x, 1, trainable=False)
    losses = tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)
    constraints = [variable.constraint is not None for variable in tf.global_variables()]
    return _session(tf).run([losses, tf.global_variables()]), constraints, len(tf.losses.get_regularization_losses("a"))


def subclassed_layer(tf):
    class MyScale2D(tf.layers.Layer):
        def build(self, input_shape):
            self.scale = self.add_weight("scale", input_shape[0][1:], regularizer=tf.nn.l2_loss)
            self.count = self.add_weight("count", [], tf.int32, trainable=False)

        def call(self, inputs, offset=0):
            self.add_update(tf.assign_add(self.count, 1))
            return tf.layers.dense(inputs[0] * self.scale + inputs[1], 2) + offset + tf.get_variable("b", [])

    x, layer = _input(tf, 2, 3), MyScale2D()
    outputs = [layer([x, x]), layer([x, 2 * x], offset=1), MyScale2D()([x, x])]
    counts = [len(layer.losses), len(layer.updates), len(tf.get_collection(tf.GraphKeys.UPDATE_OPS))]
    return _report(tf, outputs, x), counts, [v.name for v in layer.trainable_variables + layer.non_trainable_variables]


def convolutions(tf):
    line, image = _input(tf, 2, 9, 3), _input(tf, 2, 7, 6, 3, open_axes=2)
    outputs = [tf.layers.conv1d(line, 2, 3, 2, "same"), tf.layers.conv1d(line, 2, 3, 1, "causal", dilation_rate=2)]
    outputs += [
        tf.layers.conv2d(image, 2, (3, 2), (2, 1)),
        tf.layers.conv2d(image, 4, 3, padding="SAME", dilation_rate=2),
    ]
    outputs += [
        tf.layers.conv2d_transpose(image, 2, size, 2, padding) for size in (1, 3) for padding in ("valid", "same")
    ]
    outputs += [
        tf.layers.separable_conv2d(image, 4, 3, 2, depth_multiplier=2),
        tf.layers.separable_conv1d(line, 2, 3, 2),
    ]
    layers = [tf.layers.Conv2D(2, 3, 2), tf.layers.Conv2DTranspose(2, 3, 2), tf.layers.MaxPooling2D(3, 2, "same")]
    shapes = [str(layer.compute_output_shape([None, 7, 8, 3]).as_list()) for layer in layers]
    return _report(tf, outputs, line, image), shapes, [output.name for output in outputs[:-1]]


def pooling(tf):
    line, image = _input(tf, 2, 9, 3), _input(tf, 2, 7, 6, 3)
    outputs = [tf.layers.max_pooling1d(line, 3, 2), tf.layers.average_pooling1d(line, 2, 2, "same")]
    outputs += [tf.layers.max_pooling2d(image, [2, 3], 2, "same"), tf.layers.average_pooling2d(image, 2, (1, 2))]
    return _report(tf, outputs, line, image), [output.name for output in outputs]


def volumes(tf):
    x = _input(tf, 2, 4, 5, 3, 2)
    outputs = [tf.layers.conv3d(x, 2, 2, (1, 2, 1)), tf.layers.conv3d_transpose(x, 3, 2, 2)]
    outputs += [tf.layers.max_pooling3d(x, 2, 2, "same"), tf.layers.average_pooling3d(x, 2, 1)]
    return _report(tf, outputs, x)


def batch_normalization(tf):
    training = tf.placeholder_with_default(False, [])
    matrix, image, volume = _input(tf, 5, 3), _input(tf, 2, 3, 4, 2), _input(tf, 2, 2, 3, 2, 3)
    cases = [(matrix, {}), (image, {}), (image, {"fused": False}), (image, {"axis": 1}), (image, {"axis": [1, 3]})]
    cases += [(image, {"axis": 2, "fused": False}), (image, {"scale": False, "center": False}), (volume, {})]
    cases += [(matrix, {"trainable": False}), (matrix, {"renorm": True, "renorm_momentum": 0.5})]
    cases += [(image, {"renorm": True, "axis": 1, "renorm_clipping": {"rmin": 0.9, "rmax": 1.05, "dmax": 0.1}})]
    outputs = [
        tf.layers.batch_normalization(x, momentum=0.7, training=mode, **options)
        for x, options in cases
        for mode in (True, False, training)
    ]
    updates, session = tf.get_collection(tf.GraphKeys.UPDATE_OPS), _session(tf)
    history = []
    for mode in (True, False, True):
        session.run(updates, {training: mode})
        history.append(session.run([outputs, tf.global_variables()]))
    return len(updates), history, _report(tf, outputs, matrix, image, volume, feeds={training: True})


batch_normalization.tolerance = 1e-4  # the gradients of a normalization are small differences of large sums


def _cells(tf):
    cells = tf.nn.rnn_cell
    return [
        cells.BasicRNNCell(4),
        cells.GRUCell(2, tf.nn.relu),
        cells.BasicLSTMCell(3, forget_bias=0.5),
        cells.ResidualWrapper(cells.BasicLSTMCell(3, state_is_tuple=False)),
        cells.DropoutWrapper(cells.LSTMCell(4, True, 0.5, num_proj=2, proj_clip=0.2)),
        cells.DeviceWrapper(cells.LSTMCell(4, num_proj=3, state_is_tuple=False, name="named"), "/cpu:0"),
    ]


def single_steps(tf):
    x, outputs = _input(tf, 2, 3), []
    for cell in _cells(tf):
        outputs.append(cell(x, cell(x, cell.zero_state(2, tf.float32))[1]))
    cell = tf.nn.rnn_cell.GRUCell(2)
    outputs.append(cell(x, cell.zero_state(tf.shape(x)[0], tf.float32), scope="own"))
    flat = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.GRUCell(2), tf.nn.rnn_cell.BasicRNNCell(3)], False)
    outputs.append(flat(x, _data(2, 5)))
    return _report(tf, outputs, x), [variable.name for variable in flat.variables + cell.variables]


def initial_biases(tf):
    x = _input(tf, 2, 3)
    for cell in _cells(tf):
        cell(x, cell.zero_state(2, tf.float32))
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session.run(tf.global_variables(".*bias"))


def static_rnn(tf):
    x = _input(tf, 3, 4, 3)
    stack = tf.nn.rnn_cell.MultiRNNCell(_cells(tf))
    outputs = [tf.nn.static_rnn(stack, tf.unstack(x, axis=1), dtype=tf.float32, sequence_length=[2, 0, 3])]
    for lengths in (None, [4, 1, 2]):
        cells = tf.nn.rnn_cell.LSTMCell(2), tf.nn.rnn_cell.GRUCell(3)
        scope = None if lengths is None else "short"
        outputs.append(
            tf.nn.static_bidirectional_rnn(*cells, tf.unstack(x, axis=1), None, None, tf.float32, lengths, scope)
        )
    return _report(tf, outputs, x)


def dynamic_rnn(tf):
    x, y = _input(tf, 3, 5, 3, open_axes=2), _input(tf, 4, 2, 3, open_axes=0)
    stack = tf.nn.rnn_cell.MultiRNNCell(_cells(tf))
    outputs = [tf.nn.dynamic_rnn(stack, x, lengths, dtype=tf.float32) for lengths in (None, [2, 0, 3], [0, 0, 0])]
    state = tf.nn.rnn_cell.LSTMStateTuple(_input(tf, 2, 2, open_axes=0), _input(tf, 2, 2, open_axes=0, seed=1))
    outputs.append(tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(2), y, np.int64([9, 1]), state, time_major=True))
    with tf.variable_scope("", reuse=True):
        outputs.append(tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(2), x, dtype=tf.float32))
    return _report(tf, outputs, x, y, *state), type(outputs[0][1][2]).__name__


def bidirectional_dynamic_rnn(tf):
    x, outputs = _input(tf, 3, 3, 2), []
    for lengths, time_major, scope in [(None, False, None), ([3, 1, 2], False, "a"), ([2, 1, 2], True, "b")]:
        cells = tf.nn.rnn_cell.BasicLSTMCell(2), tf.nn.rnn_cell.GRUCell(3)
        outputs.append(
            tf.nn.bidirectional_dynamic_rnn(*cells, x, lengths, dtype=tf.float32, time_major=time_major, scope=scope)
        )
    return _report(tf, outputs, x)


def subclassed_cells(tf):
    class PairCell(tf.nn.rnn_cell.RNNCell):
        state_size = (2, tf.TensorShape([2, 2]))
        output_size = (tf.TensorShape([2, 2]), 2)

        def call(self, inputs, state):
            vector = tf.layers.dense(tf.concat([inputs["a"], inputs["b"], state[0]], 1), 2, tf.tanh)
            matrix = state[1] * tf.get_variable("decay", [2]) + vector[:, None]
            return (matrix, vector), (vector, matrix)

    class OldCell(tf.nn.rnn_cell.RNNCell):
        state_size = output_size = 3

        def __init__(self):
            pass

        def __call__(self, inputs, state, scope=None):
            with tf.variable_scope(scope or "old"):
                return (tf.tanh(inputs + tf.matmul(state, tf.get_variable("w", [3, 3]))),) * 2

    x, cell = _input(tf, 2, 4, 3), PairCell()
    outputs = [tf.nn.dynamic_rnn(cell, {"a": x, "b": x * x}, [4, 2], dtype=tf.float32)]
    outputs.append(tf.nn.static_rnn(OldCell(), tf.unstack(x, axis=1), dtype=tf.float32))
    outputs.append(tf.nn.dynamic_rnn(OldCell(), x, dtype=tf.float32, scope="loop"))
    return _report(tf, outputs, x), [variable.name for variable in cell.variables]


def raw_rnn(tf):
    x, cell = _input(tf, 3, 2, open_axes=0), tf.nn.rnn_cell.LSTMCell(2)

    def loop(time, output, state, total):
        if output is None:
            return time >= tf.constant([2, 4, 1]), x, cell.zero_state(3, tf.float32), None, 0.0
        return time >= tf.constant([2, 4, 1]), output + x, state, output, total + tf.reduce_sum(output)

    emitted, state, total = tf.nn.raw_rnn(cell, loop)
    return _report(tf, [emitted.stack(), state, total], x)
