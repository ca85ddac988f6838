"""Monitored sessions: what their hooks are told and when, and the files that they leave."""

import glob
import logging
import os
import tempfile

import numpy as np


def _model(tf, resource=False):
    w = tf.get_variable("w", initializer=[1.0, 2.0], use_resource=resource)
    loss = tf.reduce_sum(tf.square(w), name="loss")
    tf.summary.scalar("cost", loss)
    with tf.variable_scope(tf.get_variable_scope(), use_resource=resource):
        counter = tf.train.get_or_create_global_step()
    with tf.control_dependencies([loss]):  # or TensorFlow's loss races with the update
        return loss, tf.train.MomentumOptimizer(0.05, 0.5).minimize(loss, counter)


def _train(session, fetches):
    results = []
    with session:
        while not session.should_stop():
            results.append(session.run(fetches))
    return results


def _events(tf, folder):
    tf.summary.FileWriterCache.clear()
    events = [e for path in sorted(glob.glob(f"{folder}/events*")) for e in tf.train.summary_iterator(path)]
    return {
        # In TensorFlow a race with the update of the global step decides when the later ones are written.
        "cost": next([e.step, v.simple_value] for e in events for v in e.summary.value if v.tag == "cost"),
        "rates": [e.step for e in events for v in e.summary.value if v.tag == "global_step/sec"],
        "starts": [e.step for e in events if e.session_log.status == tf.SessionLog.START],
        "saves": [e.step for e in events if e.session_log.status == tf.SessionLog.CHECKPOINT],
    }


def _trains_and_resumes(tf, resource):
    loss, step = _model(tf, resource)
    with tempfile.TemporaryDirectory() as folder:
        results = []
        for stop in ({"last_step": 10}, {"num_steps": 13}, {"last_step": 5}):
            session = tf.train.MonitoredTrainingSession(
                checkpoint_dir=folder,
                hooks=[tf.train.StopAtStepHook(**stop)],
                save_checkpoint_steps=4,
                save_summaries_steps=3,
                log_step_count_steps=5,
            )
            results.append([value for value, _ in _train(session, [loss, step])])
            results.append(sorted(name for name in os.listdir(folder) if not name.startswith("events")))
        return results, _events(tf, folder), tf.get_default_graph().finalized


def trains_and_resumes(tf):
    return _trains_and_resumes(tf, resource=False)


def trains_and_resumes_with_resource_variables(tf):
    return _trains_and_resumes(tf, resource=True)


def default_intervals(tf):
    _, step = _model(tf)
    with tempfile.TemporaryDirectory() as folder:
        _train(tf.train.MonitoredTrainingSession(checkpoint_dir=folder, hooks=[tf.train.StopAtStepHook(205)]), step)
        return _events(tf, folder)


def _recorder(tf, calls, name, fetches=None):
    class Recorder(tf.train.SessionRunHook):
        def begin(self):
            calls.append(f"{name} begin {tf.get_default_graph().finalized}")

        def after_create_session(self, session, coord):
            calls.append(f"{name} created {session.graph.finalized} {coord.should_stop()}")

        def before_run(self, run_context):
            calls.append(f"{name} before {run_context.original_args.feed_dict is None}")
            return tf.train.SessionRunArgs(fetches)

        def after_run(self, run_context, run_values):
            calls.append(f"{name} after {run_context.stop_requested}")
            calls.append(run_values.results)

        def end(self, _):
            calls.append(f"{name} end")

    return Recorder()


def order_of_hooks(tf):
    calls, (_, step) = [], _model(tf)
    hooks = [tf.train.StopAtStepHook(2), _recorder(tf, calls, "any", {"a": [tf.constant(3)]})]
    _train(tf.train.MonitoredTrainingSession(hooks=hooks, chief_only_hooks=[_recorder(tf, calls, "chief")]), step)
    return calls


def how_a_block_ends(tf):
    calls = []
    for error in (tf.errors.OutOfRangeError(None, None, "end"), StopIteration(), KeyError()):
        try:
            with tf.train.MonitoredSession(hooks=[_recorder(tf, calls, "hook")]) as session:
                raise error
        except KeyError:
            calls.append("raised")
        calls.append([session.should_stop(), session.graph])
    return calls


def listeners(tf):
    calls, (_, step) = [], _model(tf)

    class Listener(tf.train.CheckpointSaverListener):
        def begin(self):
            calls.append("begin")

        def before_save(self, _, global_step_value):
            calls.append(f"before {global_step_value}")

        def after_save(self, _, global_step_value):
            calls.append(f"after {global_step_value}")
            return global_step_value != 2

        def end(self, _, global_step_value):
            calls.append(f"end {global_step_value}")

    with tempfile.TemporaryDirectory() as folder:
        hook = tf.train.CheckpointSaverHook(folder, save_steps=2, checkpoint_basename="m", listeners=[Listener()])
        _train(tf.train.SingularMonitoredSession([hook]), step)
        return calls, os.path.basename(tf.train.latest_checkpoint(folder))


def recovers(tf):
    calls, (loss, step) = [], _model(tf)
    failures = {4: tf.errors.AbortedError, 8: tf.errors.UnavailableError}

    class Failing(tf.train.SessionRunHook):
        runs = 0

        def before_run(self, _):
            self.runs += 1
            if self.runs in failures:
                raise failures[self.runs](None, None, "lost")

    with tempfile.TemporaryDirectory() as folder:
        hooks = [_recorder(tf, calls, "hook"), Failing(), tf.train.StopAtStepHook(7)]
        session = tf.train.MonitoredTrainingSession(checkpoint_dir=folder, hooks=hooks, save_checkpoint_steps=2)
        return _train(session, [loss, step]), calls


def scaffold(tf):
    start, offset = tf.placeholder(tf.float32, []), tf.placeholder(tf.float32, [])
    v = tf.Variable(start, name="v")
    local = tf.Variable(offset, collections=[tf.GraphKeys.LOCAL_VARIABLES], name="local")
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [7]), -1)
    double, fetches = v.assign(v * 2), [v, local, table.lookup(tf.constant("a"))]
    first = tf.train.Scaffold(init_feed_dict={start: 3}, init_fn=lambda _, session: session.run(double))
    second = tf.train.Scaffold(copy_from_scaffold=first, local_init_feed_dict={offset: 5})
    with tf.train.SingularMonitoredSession(scaffold=second) as session:
        keys = ["init_op", "ready_op", "ready_for_local_init_op", "local_init_op", "summary_op", "savers"]
        return session.run(fetches), [len(tf.get_collection(key)) for key in keys], first.init_op


def step_functions(tf):
    calls, counter = [], tf.Variable(0)
    add = counter.assign_add(1)

    def step_fn(step_context):
        if step_context.session.run(counter) == 2:
            step_context.request_stop()
        return step_context.run_with_hooks(add)

    with tf.train.MonitoredSession(hooks=[_recorder(tf, calls, "hook")]) as session:
        while not session.should_stop():
            calls.append(session.run_step_fn(step_fn))
    return calls


def feeds_final_ops_and_nan(tf):
    x, values = tf.placeholder(tf.float32, []), iter([4.0, 9.0, -1.0, 16.0])
    root = tf.sqrt(x)
    final = tf.train.FinalOpsHook({"root": root}, {x: 25})
    hooks = [tf.train.FeedFnHook(lambda: {x: next(values)}), tf.train.NanTensorHook(root, False), final]
    return np.array(_train(tf.train.MonitoredSession(hooks=hooks), root)), final.final_ops_values


def logged_tensors(tf):
    lines, (_, step) = [], _model(tf)
    handler, logger = logging.Handler(), tf.get_logger()
    handler.emit = lambda record: lines.append(record.getMessage().split(" (")[0])
    hooks = [
        tf.train.StopAtStepHook(5),
        tf.train.LoggingTensorHook({"b": tf.constant([1e-9, 1]), "a": tf.constant(0.1)}, every_n_iter=2),
        tf.train.LoggingTensorHook(["global_step"], at_end=True),
        tf.train.LoggingTensorHook(["loss:0"], 4, formatter=lambda values: f"mine = {values['loss:0']:.2f}"),
    ]
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        _train(tf.train.MonitoredSession(hooks=hooks), step)
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
    return [line for line in lines if line.startswith(("a = ", "global_step = ", "mine = "))]


def step_timer(tf):
    timer, results = tf.train.SecondOrStepTimer(every_steps=3), []
    for step in [5, 5, 7, 8, 2, 20]:
        due = timer.should_trigger_for_step(step)
        results.append([due, timer.update_last_triggered_step(step)[1] if due else None, timer.last_triggered_step()])
    timer.reset()
    return results, timer.last_triggered_step()


def session_manager(tf):
    v = tf.Variable(1, name="v")
    local = tf.Variable(v + 1, collections=[tf.GraphKeys.LOCAL_VARIABLES])
    ready = tf.report_uninitialized_variables(), tf.report_uninitialized_variables([v])
    manager, saver = tf.train.SessionManager(local.initializer, *ready), tf.train.Saver()
    with tempfile.TemporaryDirectory() as folder:
        results = [manager.recover_session("", saver, folder)[1]]
        session = manager.prepare_session("", v.initializer, saver, folder, init_fn=lambda s: v.load(5, s))
        results.append(session.run([v, local]))
        prefix = saver.save(session, f"{folder}/model")
        session, recovered = manager.recover_session("", saver, checkpoint_filename_with_path=prefix)
        results.append([recovered, session.run([v, local])])
        return results, manager.prepare_session("", v.initializer, saver, folder).run(v)


def a_supervisor_starts_and_resumes(tf):
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(2):
            with tf.Graph().as_default():
                loss, step = _model(tf)
                supervisor = tf.train.Supervisor(logdir=folder, save_model_secs=0, save_summaries_secs=0)
                with supervisor.managed_session() as session:
                    results.append([session.run([loss, step])[0] for _ in range(2)])
                    supervisor.summary_computed(session, session.run(supervisor.summary_op))
                    saved = supervisor.saver.save(session, supervisor.save_path, supervisor.global_step)
                    results.append([os.path.basename(saved), supervisor.should_stop(), session.graph.finalized])
                results.append(supervisor.should_stop())
            if len(results) == 3:  # the next event file may take this one's name
                results.append(_events(tf, folder))
        return results, sorted(name for name in os.listdir(folder) if not name.startswith("events"))
