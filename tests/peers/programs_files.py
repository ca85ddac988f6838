"""Savers and what they write, as programs see them. test_exchange.py has the files that cross between the engines."""

import os
import tempfile


def _error(action):
    try:
        action()
    except Exception as error:
        return type(error).__name__
    return "no error"


def saver_nodes(tf):
    variables = [tf.Variable(1.0, name=name) for name in "ba"]
    before = len(tf.get_default_graph().get_operations())
    savers = [tf.train.Saver(), tf.train.Saver({"x": variables[0]}, name="named", max_to_keep=None)]
    nodes = sorted(f"{op.name} {op.type}" for op in tf.get_default_graph().get_operations()[before:])
    savers.append(tf.train.Saver(sharded=True, keep_checkpoint_every_n_hours=2))
    return nodes, [str(saver.as_saver_def()) for saver in savers]


def bookkeeping(tf):
    step = tf.Variable(4, name="step")
    tf.Variable([[1.0, 2.0]], name="scope/w")
    results = []
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for options in ({"max_to_keep": 2}, {"max_to_keep": None}, {"save_relative_paths": True}, {"sharded": True}):
            saver = tf.train.Saver(**options)
            results.append([saver.save(session, f"{folder}/é/m", n) for n in (1, 2, 1, step, None)])
            with open(f"{folder}/é/checkpoint", encoding="utf-8") as state:
                results += [len(state.readlines()), saver.last_checkpoints, sorted(os.listdir(f"{folder}/é"))]
            results.append(list(tf.train.get_checkpoint_state(f"{folder}/é").all_model_checkpoint_paths))
        results.append(tf.train.list_variables(f"{folder}/é"))
        results.append(sorted(tf.train.load_checkpoint(f"{folder}/é").debug_string().splitlines()))
        return [repr(result).replace(folder, "") for result in results]


def errors(tf):
    w = tf.Variable([1.0, 2.0], name="w")
    others = [tf.Variable([1.0]), tf.Variable([1, 2])]
    saver = tf.train.Saver([w])
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        uninitialised = _error(lambda: saver.save(session, f"{folder}/m"))
        session.run(w.initializer)
        prefix = saver.save(session, f"{folder}/m")
        return [
            uninitialised,
            *(_error(lambda v=v: tf.train.Saver({"w": v}).restore(session, prefix)) for v in others),
            _error(lambda: tf.train.Saver({"v": w}).restore(session, prefix)),
            _error(lambda: saver.restore(session, f"{folder}/missing")),
            _error(lambda: saver.restore(session, None)),
            _error(lambda: tf.train.Saver([w + 1])),
            _error(lambda: tf.train.Saver([])),
            _error(lambda: tf.train.load_variable(prefix, "v")),
            _error(lambda: tf.train.NewCheckpointReader(f"{folder}/missing")),
            _error(lambda: tf.graph_util.extract_sub_graph(session.graph_def, ["missing"])),
            repr(tf.train.latest_checkpoint(f"{folder}/missing")),
        ]


def importing_over_the_same_model(tf):
    """Programs often build their model and then import it as well."""
    w = tf.Variable(1.0, name="w")
    with tempfile.TemporaryDirectory() as folder, tf.Session() as session:
        session.run(w.assign(2.0))
        prefix = tf.train.Saver().save(session, f"{folder}/m")
        session.run(w.initializer)
        tf.train.import_meta_graph(prefix + ".meta").restore(session, prefix)
        return session.run(w), [variable.name for variable in tf.global_variables()]
