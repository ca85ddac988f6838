"""tf.nn and tf.losses: values, gradients, static shapes and names."""

import numpy as np


def _normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def _fed(tf, feeds, *shape, open_axes=()):
    x = tf.placeholder(tf.float32, [None if axis in open_axes else size for axis, size in enumerate(shape)])
    feeds[x] = _normal(*shape)
    return x


def _observe(tf, ys, xs=(), feeds=None):
    """The static shape and the value of each y, and its gradients."""
    grads = [tf.gradients(tf.sin(y), list(xs)) if xs else [] for y in ys]
    grads = [[tf.convert_to_tensor(grad) for grad in some if grad is not None] for some in grads]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return [str(y.shape.as_list()) for y in ys], session.run([ys, grads], feeds)


def _refused(*calls):
    results = []
    for call in calls:
        try:
            call()
            results.append("accepted")
        except (ValueError, TypeError) as error:
            results.append(type(error).__name__)
    return results


def activations(tf):
    nn, feeds = tf.nn, {}
    x, w, b = _fed(tf, feeds, 3, 4, 5, open_axes=[0]), _fed(tf, feeds, 5, 2), _fed(tf, feeds, 2)
    ys = [f(x) for f in [nn.relu, nn.relu6, nn.elu, nn.selu, nn.softplus, nn.softsign, nn.sigmoid, nn.tanh, nn.crelu]]
    ys += [nn.leaky_relu(x), nn.leaky_relu(x, alpha=0.5, name="leak"), nn.softmax(x), nn.log_softmax(x, name="log")]
    ys += [nn.xw_plus_b(x[0], w, b), nn.relu_layer(x[0], w, b), nn.bias_add(x, w[:, 0]), nn.l2_loss(x)]
    names = [y.name for y in ys]
    ys += [nn.softmax(x, 0), nn.softmax(x, dim=-2, name="middle"), nn.log_softmax(x, axis=1), nn.l2_normalize(x, dim=1)]

    ys += [nn.swish(x), nn.silu(x, 2.0), nn.bias_add(x, x[0, :, 0], "NCW"), nn.crelu(x, axis=1)]
    return names, _observe(tf, ys, [x, w, b], feeds), _observe(tf, [nn.zero_fraction(nn.relu(x))], [], feeds)


def activations_at_zero(tf):
    x = tf.constant([0.0, 6.0])
    return _observe(tf, [f(x) + 1 for f in [tf.nn.relu, tf.nn.relu6, tf.nn.elu, tf.nn.selu, tf.nn.leaky_relu]], [x])


def convolutions(tf):
    nn, feeds = tf.nn, {}
    x, w = _fed(tf, feeds, 2, 9, 8, 3, open_axes=[0]), _fed(tf, feeds, 3, 2, 3, 4)
    mixer, line, taps = _fed(tf, feeds, 1, 1, 12, 5), x[:, 0], w[0]
    ys = [nn.conv2d(x, w, [1, 2, 1, 1], "SAME"), nn.conv2d(input=x, filters=w, strides=2, padding="VALID")]
    ys += [nn.convolution(x, w, "SAME", [2, 2]), nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME")]
    ys += [nn.conv1d(line, taps, 2, "SAME"), nn.separable_conv2d(x, w, mixer, [1, 1, 1, 1], "VALID")]
    names = [y.name for y in ys]
    ys += [nn.conv2d(x, w, (1, 1), [[0, 0], [2, 0], [1, 3], [0, 0]]), nn.convolution(line, taps, "VALID")]
    for padding in ["SAME", "VALID"]:
        ys += [nn.atrous_conv2d(x, w, 2, padding), nn.convolution(x, w, padding, dilation_rate=[2, 3])]
        ys += [nn.depthwise_conv2d(x, w, [1, 1, 1, 1], padding, rate=[2, 3])]
        ys += [nn.convolution(line, taps, padding, dilations=[3])]
    ys += [nn.conv3d(x[None], w[None], [1, 1, 2, 1, 1], "SAME"), nn.convolution(x[None], w[None], "VALID")]
    return names, _observe(tf, [y / 8 for y in ys], [x, w, mixer], feeds)


def transposed_convolutions(tf):
    nn, feeds = tf.nn, {}
    y, w, x = _fed(tf, feeds, 2, 4, 3, 5), _fed(tf, feeds, 3, 3, 2, 5), _fed(tf, feeds, 2, 8, 6, 2)
    ys = [nn.conv2d_transpose(y, w, [2, 8, 6, 2], [1, 2, 2, 1]), nn.conv2d_transpose(y, w, (2, 6, 5, 2), 1, "VALID")]
    ys += [nn.conv2d_backprop_input([2, 7, 5, 2], w, y, [1, 2, 2, 1], "SAME")]
    ys += [nn.conv2d_backprop_filter(x, [3, 3, 2, 5], y, [1, 2, 2, 1], "SAME")]
    ys += [nn.conv1d_transpose(y[:, 0], w[0], [2, 6, 2], 2)]
    names = [y.name for y in ys]
    ys += [nn.conv2d_transpose(input=y, filters=w, output_shape=tf.shape(x), strides=2)]
    ys += [nn.atrous_conv2d_transpose(y, w, [2, 4, 3, 2], 2, "SAME"), nn.conv_transpose(y, w, [2, 8, 6, 2], 2)]
    ys += [nn.conv3d_transpose(y[None], w[None], [1, 2, 8, 6, 2], [1, 1, 2, 2, 1])]
    deep, strides = tf.tile(y, [1, 1, 1, 2]), [1, 2, 2, 1]
    ys += [nn.depthwise_conv2d_backprop_input([2, 8, 6, 2], w, deep, strides, "SAME")]
    ys += [nn.depthwise_conv2d_native_backprop_filter(x, [3, 3, 2, 5], deep, strides, "SAME")]
    return names, _observe(tf, [y / 8 for y in ys], [x, w, y], feeds)


def pools(tf):
    nn, feeds = tf.nn, {}
    x = _fed(tf, feeds, 2, 7, 6, 3, open_axes=[0, 2])
    ys = [nn.max_pool(x, [1, 3, 2, 1], [1, 2, 2, 1], "SAME"), nn.avg_pool(value=x, ksize=3, strides=2, padding="SAME")]
    ys += [nn.max_pool2d(x, [2, 3], 1, "VALID"), nn.pool(x, [2, 2], "AVG", "SAME", strides=[2, 1])]
    ys += [nn.max_pool1d(x[0], 2, 2, "SAME"), nn.avg_pool1d(x[0], [3], [1], "VALID")]
    ys += [nn.max_pool3d(x[None], 2, 1, "SAME"), nn.avg_pool3d(x[None], [1, 2, 2], 2, "SAME")]
    names = [y.name for y in ys]
    ys += [nn.pool(x, [2, 2], "MAX", "VALID", dilation_rate=[2, 3]), nn.pool(x[0], [3], "MAX", "SAME")]
    ys += [nn.max_pool_v2(x[0], 2, 1, "SAME"), nn.avg_pool_v2(x, 2, 1, "VALID")]
    # Many elements tie for the maximum here.
    ys += [nn.max_pool(x - tf.stop_gradient(x) + tf.round(feeds[x]), 3, 1, "SAME")]
    found = [
        nn.max_pool_with_argmax(x, [1, 3, 2, 1], [1, 2, 2, 1], "SAME", include_batch_in_index=b) for b in [False, True]
    ]
    places = _observe(tf, [pair.argmax for pair in found], [], feeds)
    return names, places, _observe(tf, [*ys, found[0].output], [x], feeds)


def statistics(tf):
    nn, feeds = tf.nn, {}
    x, scale, offset = _fed(tf, feeds, 4, 3, 2, 5, open_axes=[0]), _fed(tf, feeds, 5), _fed(tf, feeds, 1, 5)[0]
    mean, variance = nn.moments(x, [0, 1, 2])
    ys = [mean, variance, nn.batch_normalization(x, mean, variance, offset, scale, 1e-3)]
    names = [y.name for y in ys]
    ys += [*nn.moments(x, -1, keep_dims=True), *nn.moments(x, axes=[1], keepdims=False)]
    ys += [*nn.weighted_moments(x, [0, 3], tf.abs(scale)), nn.batch_normalization(x, mean, variance, None, None, 0.1)]
    ys += nn.normalize_moments(*nn.sufficient_statistics(x, [0, 1, 2], shift=tf.constant(0.5)))
    ys += [nn.lrn(x, 2, 1.5, 0.1, 0.75), nn.local_response_normalization(x)]
    trained, *running = nn.fused_batch_norm(x, scale, offset)
    ys += [trained, nn.fused_batch_norm(x, scale, offset, [0.5] * 5, [2.0] * 5, is_training=False)[0]]
    return names, _observe(tf, ys, [x, scale, offset], feeds), _observe(tf, running, [], feeds)


def second_derivatives(tf):
    nn, feeds = tf.nn, {}
    x, w, scale = _fed(tf, feeds, 3, 4, 4, 2), _fed(tf, feeds, 3, 3, 2, 4), _fed(tf, feeds, 4)
    h = nn.fused_batch_norm(nn.conv2d(x, w, 1, "SAME"), scale, scale)[0]
    # With a stride of 1 here, TensorFlow's answer disagrees with its own finite differences.
    h = nn.avg_pool(nn.max_pool(nn.elu(nn.bias_add(h, scale)), 3, 2, "SAME"), 2, 2, "VALID")[:, 0, 0]
    loss = nn.softmax_cross_entropy_with_logits_v2(np.eye(3, 4), h)
    loss += nn.sparse_softmax_cross_entropy_with_logits(labels=[3, 1, 0], logits=nn.softplus(h))
    return _observe(tf, tf.gradients(loss, [x, w]), [x, w, scale], feeds)


def cross_entropies(tf):
    nn, feeds = tf.nn, {}
    x = _fed(tf, feeds, 3, 4, 5, open_axes=[0])
    z, picks = tf.nn.softmax(x * x), np.arange(12).reshape(3, 4) % 5
    ys = [nn.sigmoid_cross_entropy_with_logits(labels=z, logits=x * 9)]
    ys += [nn.weighted_cross_entropy_with_logits(targets=z, logits=x, pos_weight=3)]
    ys += [nn.sparse_softmax_cross_entropy_with_logits(labels=picks[0], logits=x[0])]
    names = [y.name for y in ys]
    ys += [nn.softmax_cross_entropy_with_logits(labels=z, logits=x), nn.softmax_cross_entropy_with_logits_v2(z, x)]
    ys += [nn.softmax_cross_entropy_with_logits(labels=nn.softmax(x * x, 1), logits=x, dim=1)]
    ys += [nn.softmax_cross_entropy_with_logits_v2(z[0, 0], x[0, 0])]
    ys += [nn.softmax_cross_entropy_with_logits(labels=picks[:, :4].T, logits=x[0, :, :3])]  # these do not add up to 1
    ys += [nn.sparse_softmax_cross_entropy_with_logits(labels=picks, logits=x)]
    ys += [nn.sparse_softmax_cross_entropy_with_logits(labels=2, logits=x[0, 0])]
    ys += [nn.log_poisson_loss(z * 9, x), nn.log_poisson_loss(z * 9, x, compute_full_loss=True)]
    ys += [nn.sigmoid_cross_entropy_with_logits(labels=z, logits=x - tf.stop_gradient(x))]
    return names, _observe(tf, ys, [x], feeds)


def embeddings(tf):
    nn, ids = tf.nn, np.int64([[7, 0, 3], [3, 5, 6]])
    table = tf.Variable(_normal(8, 4))
    held = tf.Variable(_normal(8, 2, 2), use_resource=True)
    shards = [tf.Variable(_normal(rows, 4) * number) for number, rows in enumerate([3, 3, 2], 1)]
    ys = [nn.embedding_lookup(table, ids), nn.embedding_lookup([held], 2), nn.embedding_lookup(held, ids, max_norm=1.5)]
    names = [y.name for y in ys]
    ys += [nn.embedding_lookup(shards, ids), nn.embedding_lookup(shards, np.int32(ids), "div", max_norm=3)]
    kinds = [[type(grad).__name__ for grad in tf.gradients(y, [table, held, *shards])] for y in ys]
    return names, kinds, _observe(tf, ys, [table, held, *shards])


def sampled_losses(tf):
    weights, biases, x = tf.Variable(_normal(9, 4)), tf.Variable(_normal(9)), tf.constant(_normal(3, 4))
    labels = tf.constant([[1, 2], [8, 0], [4, 5]])
    drawn = tf.constant([2, 7, 4], tf.int64), tf.constant(np.abs(_normal(3, 2))), tf.constant([0.3, 0.2, 0.6])
    ys = [
        loss(weights, biases, labels, x, 3, 9, 2, drawn, remove)
        for loss in [tf.nn.nce_loss, tf.nn.sampled_softmax_loss]
        for remove in [False, True]
    ]
    kinds = [type(grad).__name__ for grad in tf.gradients(ys, [weights, biases])]
    return kinds, _observe(tf, ys, [weights, biases, x])[1]


def losses(tf):
    losses, feeds = tf.losses, {}
    x = _fed(tf, feeds, 3, 4, open_axes=[0])
    z, rows = np.eye(3, 4), np.float32([[2], [0], [0.5]])
    ys = [losses.mean_squared_error(z, x), losses.huber_loss(z, x, scope="robust"), losses.softmax_cross_entropy(z, x)]
    names = [y.name for y in ys]
    for reduction in sorted(set(losses.Reduction.all())):
        ys += [losses.absolute_difference(z, x, weights, reduction=reduction) for weights in [1.0, 0.0, 3, rows]]
    ys += [losses.huber_loss(z, x, rows, 0.5), losses.hinge_loss(z, x), losses.log_loss(z, tf.sigmoid(x), rows)]
    ys += [losses.cosine_distance(z, x, dim=1, weights=rows), losses.mean_pairwise_squared_error(z, x, rows)]
    ys += [losses.mean_pairwise_squared_error(z, x), losses.sigmoid_cross_entropy(z, x, label_smoothing=0.1)]
    ys += [losses.softmax_cross_entropy(z, x, rows[:, 0], 0.2, loss_collection="other")]
    ys += [losses.sparse_softmax_cross_entropy([[1], [3], [0]], x, rows, loss_collection=None)]
    ys += [losses.sparse_softmax_cross_entropy(labels=[1, 3, 0], logits=x)]
    counts = len(losses.get_losses()), len(losses.get_losses("robust")), len(losses.get_losses(loss_collection="other"))
    nothing = losses.get_regularization_loss()
    tf.add_to_collection(tf.GraphKeys.REGULARIZATION_LOSSES, tf.nn.l2_loss(x, "robust/penalty"))
    ys += [losses.get_regularization_loss(), losses.get_total_loss(scope="robust"), nothing]
    return names, counts, _observe(tf, ys, [x], feeds)[1]


def mistakes(tf):
    nn, x, image = tf.nn, tf.zeros([2, 3]), tf.zeros([1, 4, 4, 2])
    return _refused(
        lambda: nn.conv2d(image, tf.zeros([2, 2, 3, 1]), 1, "SAME"),
        lambda: nn.conv2d(image, tf.zeros([2, 2, 2, 1]), [1, 1, 1], "SAME"),
        lambda: nn.conv2d(image, tf.zeros([2, 2, 2, 1]), 1, "same"),
        lambda: nn.max_pool(image, 7, 1, "VALID"),
        lambda: nn.softmax(x, axis=1, dim=1),
        lambda: nn.bias_add(x, tf.zeros([2])),
        lambda: nn.dropout(x),
        lambda: nn.dropout(x, 0),
        lambda: nn.dropout(x, 0.5, rate=0.5),
        lambda: nn.dropout(tf.zeros([2], tf.int32), 0.5),
        lambda: nn.sigmoid_cross_entropy_with_logits(labels=tf.zeros([2, 1]), logits=x),
        lambda: nn.softmax_cross_entropy_with_logits(logits=x),
        lambda: nn.sparse_softmax_cross_entropy_with_logits(labels=[[0], [1]], logits=x),
        lambda: nn.sparse_softmax_cross_entropy_with_logits(labels=[0.0, 1.0], logits=x),
        lambda: nn.embedding_lookup([x, x], [0], "other"),
        lambda: nn.fused_batch_norm(image, [1.0, 1.0], [0.0, 0.0], is_training=False),
        lambda: tf.losses.mean_squared_error(tf.zeros([2]), x),
        lambda: tf.losses.mean_squared_error(x, x, tf.ones([3])),
        lambda: tf.losses.mean_squared_error(x, x, reduction="mean"),
    )
