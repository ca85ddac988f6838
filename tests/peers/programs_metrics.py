"""tf.metrics: the names of the variables, and the values before, during and after three batches."""

import numpy as np


def _accumulated(tf, metrics, feeds):
    values, updates = zip(*metrics, strict=True)
    variables = tf.local_variables()
    with tf.Session() as session:
        session.run(tf.local_variables_initializer())
        history = [session.run(values), *(session.run(updates, feed) for feed in feeds), session.run(values)]
        totals = dict(zip([variable.name for variable in variables], session.run(variables), strict=True))
    return history, totals, len(tf.get_collection(tf.GraphKeys.METRIC_VARIABLES)), len(tf.global_variables())


def _inputs(tf, known_ranks=True, **makers):
    random = np.random.RandomState(0)
    batches = [[make(random) for make in makers.values()] for _ in range(3)]
    inputs = [tf.placeholder(x.dtype, x.shape if known_ranks else None) for x in batches[0]]
    return inputs, [dict(zip(inputs, batch, strict=True)) for batch in batches]


def _unit(*shape):
    return lambda random: random.rand(*shape).astype(np.float32)


def _below(limit, *shape):
    return lambda random: random.randint(limit, size=shape).astype(np.int64)


def means(tf):
    (a, b, w), feeds = _inputs(tf, a=_unit(6, 2), b=_unit(6, 2), w=_unit(6, 1))
    m, metrics = tf.metrics, []
    for weights in (None, 0.5, w):
        metrics += [f(a, b, weights) for f in (m.mean_absolute_error, m.mean_squared_error, m.root_mean_squared_error)]
        metrics += [m.mean(a, weights), m.mean_tensor(a, weights), m.percentage_below(a, 0.3, weights)]
        metrics += [m.mean_relative_error(a, b, tf.nn.relu(a - 0.3), weights), m.mean_cosine_distance(a, b, 1, weights)]
    with tf.name_scope("test"):
        metrics += [m.accuracy(a > 0.5, b > 0.5), m.accuracy(tf.argmax(a, 1), tf.argmax(b, 1, output_type=tf.int32))]
        metrics += [m.mean(tf.size(a), name="size"), m.mean(a, name="size")]
    return _accumulated(tf, metrics, feeds)


def _with_spare_axes(tf, known_ranks):
    (a, b, w), feeds = _inputs(tf, known_ranks, a=_below(2, 6, 1), b=_below(2, 6), w=_unit(6))
    pairs = [(a, b, None), (b, a, w), (a, a, w), (b, b, w[:, None])]
    return _accumulated(tf, [f(*p) for p in pairs for f in (tf.metrics.accuracy, tf.metrics.precision)], feeds)


def spare_axes(tf):
    return _with_spare_axes(tf, True)


def spare_axes_of_unknown_ranks(tf):
    return _with_spare_axes(tf, False)


def yes_or_no(tf):
    (labels, scores, w), feeds = _inputs(tf, labels=_below(2, 20, 2), scores=_unit(20, 2), w=_unit(20, 1))
    metrics = []
    for name in ("true_positives", "true_negatives", "false_positives", "false_negatives", "precision", "recall"):
        metrics.append(getattr(tf.metrics, name)(labels, tf.round(scores), w))
        metrics.append(getattr(tf.metrics, f"{name}_at_thresholds")(labels, scores, [0.2, 0.7, 1.0]))
    for curve in ("ROC", "PR"):
        for method in ("trapezoidal", "careful_interpolation", "minoring", "majoring"):
            metrics.append(tf.metrics.auc(labels, scores, w, 30, curve=curve, summation_method=method))
    metrics += [tf.metrics.auc(labels, scores), tf.metrics.auc(labels, scores, thresholds=[0.6, 0.1])]
    return _accumulated(tf, metrics, feeds)


def many_classes(tf):
    (one, many, scores, w), feeds = _inputs(tf, one=_below(4, 9), many=_below(5, 9, 3), scores=_unit(9, 5), w=_unit(9))
    m, metrics = tf.metrics, []
    for weights in (None, w):
        metrics += [f(one, tf.argmax(scores, 1), 6, weights) for f in (m.mean_iou, m.mean_per_class_accuracy)]
        for metric in (m.precision_at_k, m.recall_at_k):
            metrics += [metric(labels, scores, 2, only, weights) for labels in (one, many) for only in (None, 1)]
    return _accumulated(tf, metrics, feeds)
