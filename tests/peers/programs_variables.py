"""Variables, scopes and initializers."""

import numpy as np


def _names(variables):
    return [variable.name for variable in variables]


def _error(function):
    try:
        function()
    except Exception as error:
        return type(error).__name__
    return "no error"


def _session(tf):
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session


def nodes(tf):
    with tf.name_scope("outer"):
        made = [tf.Variable([1.0, 2.0]), tf.Variable(lambda: tf.zeros([2]), name="w"), tf.Variable(3, name="w")]
        made += [tf.get_variable("g", [2], initializer=tf.ones_initializer), tf.get_variable("h", initializer=[1.0])]
    made.append(tf.Variable([1.0], name="r", use_resource=True))
    protos = [variable.to_proto() for variable in made]
    return [
        [[v.name, v.op.type, v.initializer.type, v.dtype.base_dtype.name, repr(v), v.trainable] for v in made],
        [[p.variable_name, p.initializer_name, p.snapshot_name, p.initial_value_name, p.is_resource] for p in protos],
        [tf.convert_to_tensor(made[0]).name, tf.assign(made[0], [0, 0]).name, tf.global_variables_initializer().name],
    ]


def _updates(tf, use_resource):
    v = tf.Variable(np.arange(1, 9, dtype=np.float32).reshape(4, 2), use_resource=use_resource)
    rows = [[1.0, 2.0], [3.0, 9.0]]
    steps = [tf.assign_add(v, np.ones([4, 2])), v.assign_sub(delta=v * 0.5), tf.scatter_add(v, [1, 1], rows)]
    steps += [getattr(tf, f"scatter_{how}")(v, [3, 0], rows) for how in ("sub", "mul", "div", "min", "max", "update")]
    steps += [v.scatter_sub(tf.IndexedSlices(tf.constant(rows), tf.constant([0, 2]))), v.read_value()]
    session = _session(tf)
    values = [session.run(step) for step in steps]
    v.load(np.full([4, 2], 7.0), session)
    return values, v.eval(session), [step.shape.as_list() for step in steps]


def ref_updates(tf):
    return _updates(tf, False)


def resource_updates(tf):
    return _updates(tf, True)


def partial_updates(tf):
    results = []
    for use_resource in (False, True):
        v = tf.Variable(np.arange(12.0).reshape(3, 4), use_resource=use_resource)
        steps = [v[1].assign([0, 0, 1, 1]), v[::2, 1:3].assign([[5, 6], [7, 8]]), v[..., -1].assign([9, 9, 9])]
        steps += [tf.assign(v[0, 0], -1), tf.scatter_nd_update(v, [[0, 1], [2, 2]], [50, 60])]
        steps += [tf.scatter_nd_add(v, [[1], [1]], np.ones([2, 4])), v.scatter_nd_sub([[2, 0]], [3], "sub")]
        session = _session(tf)
        results.append([session.run(step) for step in steps])
    return results


def changing_shape(tf):
    v = tf.Variable([1, 2], validate_shape=False)
    start = tf.placeholder(tf.float32, [None])
    w = tf.Variable(start, validate_shape=False, collections=[])
    session = _session(tf)
    session.run([tf.assign(v, [[3, 4, 5]], validate_shape=False), w.initializer], {start: [1, 2, 3]})
    return session.run([v, w, tf.shape(v)]), v.shape.ndims, _error(lambda: tf.Variable(start))


def dependent_initial_values(tf):
    a = tf.Variable(tf.random_normal([3]))
    b = tf.Variable(a * 2)
    c = tf.Variable(a.initialized_value() + 3 * a)
    d = tf.get_variable("d", initializer=tf.concat([a, tf.zeros_like(a)], 0))
    a, b, c, d = _session(tf).run([a, b, c, d])
    return b / a, c / a, d / np.tile(a, 2)


def uninitialized(tf):
    a, b = tf.Variable(1, name="a"), tf.Variable(2, name="b", use_resource=True)
    tf.get_local_variable("c", [1])
    session = tf.Session()
    report = tf.report_uninitialized_variables()
    results = [session.run(report), _error(lambda: session.run(tf.assert_variables_initialized()))]
    session.run(tf.variables_initializer([b]))
    results += [session.run([report, tf.is_variable_initialized(a), tf.is_variable_initialized(b)])]
    session.run([a.initializer, tf.local_variables_initializer()])
    results += [session.run(report), session.run(tf.assert_variables_initialized())]
    return results, _names(tf.local_variables()), _names(tf.trainable_variables())


def made_in_control_flow(tf):
    def body(i, total):
        return i + 1, total + tf.get_variable("w", [], initializer=tf.constant_initializer(2))

    total = tf.while_loop(lambda i, _: i < 3, body, [0, 0.0])[1]
    chosen = tf.cond(total > 1, lambda: tf.Variable(lambda: tf.ones([]) * 5, name="v") + 1, lambda: 0.0)
    return _session(tf).run([total, chosen, tf.gradients(total, tf.trainable_variables()[0])]), _names(
        tf.all_variables()
    )


def scope_names(tf):
    seen = []

    def note():
        scope = tf.get_variable_scope()
        seen.append([scope.name, scope.original_name_scope, str(scope.reuse), tf.no_op(name="x").name])

    note()
    for _ in range(2):
        with tf.variable_scope("a") as a:
            note()
            for _ in range(2):
                with tf.variable_scope(None, "d") as d:
                    note()
    with tf.name_scope("n"), tf.variable_scope("b", reuse=tf.AUTO_REUSE):
        for options in [{}, {"reuse": True}, {"auxiliary_name_scope": False}]:
            for target in (a, d, "c", "", "e/f"):
                with tf.variable_scope(target, **options):
                    note()
                    with tf.variable_scope(None, "d"):
                        note()
    with tf.variable_scope(tf.get_variable_scope(), reuse=True), tf.variable_scope("g", reuse=False):
        note()
    with tf.variable_scope(None, "a"):
        note()
    return seen


def sharing(tf):
    with tf.variable_scope("s") as scope:
        v = tf.get_variable("v", [2])
        errors = [_error(lambda: tf.get_variable("v", [2])), _error(lambda: tf.get_variable("u"))]
        errors += [
            _error(lambda: tf.get_variable("u", [None])),
            _error(lambda: tf.get_variable("u", [1], initializer=[1.0])),
        ]
        errors += [_error(lambda: tf.get_variable("u", dtype=tf.int32, initializer=[1.0]))]
        scope.reuse_variables()
        errors += [_error(lambda: tf.get_variable("v", [3])), _error(lambda: tf.get_variable("v", dtype=tf.int32))]
        errors += [_error(lambda: tf.get_variable("w", [2]))]
        same = [tf.get_variable("v") is v]
    with tf.variable_scope("", reuse=tf.AUTO_REUSE):
        same += [tf.get_variable("s/v") is v, tf.get_variable("s/w", []) is tf.get_variable("s/w", [])]
    errors += [_error(lambda: tf.variable_scope(None)), _error(lambda: tf.variable_scope("s", reuse="yes"))]
    return errors, same, _names(scope.global_variables()), _names(tf.global_variables("s/w"))


def scope_defaults(tf):
    calls = []

    def getter(label):
        def get(getter, name, *args, **kwargs):
            calls.append([label, name, sorted(kwargs)])
            return getter(name, *args, **kwargs) * 2

        return get

    with tf.variable_scope("a", initializer=tf.constant_initializer(3), regularizer=tf.nn.l2_loss, dtype=tf.float64):
        values = [tf.get_variable("v", [2]), tf.get_variable("w", [], regularizer=tf.no_regularizer)]
        with tf.variable_scope("b", custom_getter=getter("outer")), tf.variable_scope("c", custom_getter=getter("in")):
            values.append(tf.get_variable("v", [1]))
    values += [tf.get_variable("i", [2], tf.int64), tf.get_variable("b", [], tf.bool)]
    values.append(
        tf.get_variable(
            "f",
            [2],
            initializer=lambda shape, dtype, partition_info: tf.fill(shape, tf.cast(not partition_info, dtype)),
        )
    )
    losses = tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES, "a/")
    return _session(tf).run([values, losses]), calls, _names(losses)


def templates(tf):
    def scaled(x, size):
        return x * tf.get_variable("w", [size], initializer=tf.ones_initializer())

    late, other = tf.make_template("t", scaled, size=2), tf.make_template("t", scaled, size=1)
    with tf.variable_scope("made"):
        early = tf.make_template("t", scaled, create_scope_now_=True, size=3)
    with tf.variable_scope("called"):
        outputs = [late(1.0), early(1.0), other(1.0)]
    outputs += [late(2.0), early(2.0)]
    bad = tf.make_template("bad", lambda: tf.Variable(1.0))
    return _names(outputs), _names(tf.global_variables()), _names(late.variables), _error(bad), _error(bad)


def fixed_initializers(tf):
    made = [tf.zeros_initializer()([2], tf.int32), tf.ones_initializer(tf.float64)([1, 2])]
    made += [tf.constant_initializer(value)([2, 2]) for value in (2, [1, 2], np.arange(4), [[1, 2], [3, 4]])]
    made += [tf.initializers.identity(2)(shape) for shape in ([2, 3], [3, 2])]
    wide, tall = tf.orthogonal_initializer(2)([3, 5]), tf.reshape(tf.orthogonal_initializer()([2, 3, 2]), [6, 2])
    made += [tf.matmul(wide, wide, transpose_b=True), tf.matmul(tall, tall, transpose_a=True)]
    return tf.Session().run(made), tf.variance_scaling_initializer(2.0, seed=1).get_config()


def random_initializers(tf):
    names = "random_uniform random_normal truncated_normal uniform_unit_scaling variance_scaling glorot_uniform "
    names += "glorot_normal he_normal he_uniform lecun_normal lecun_uniform"
    initializers = [getattr(tf.initializers, name)(seed=1) for name in names.split()]
    initializers.append(tf.variance_scaling_initializer(3, "fan_out", "untruncated_normal", seed=1))
    made = [initializer(shape) for initializer in initializers for shape in ([90000], [200, 500], [3, 3, 50, 200])]
    return [[x.std(), np.quantile(x, 0.95)] for x in tf.Session().run(made)]


random_initializers.tolerance = 0.03  # statistics of different random numbers
