"""One replica of test_sync_replicas.py: `replica.py CLUSTER INDEX OPTIONS`. It prints each token that it gets."""

import json
import os
import sys
import time

import numpy as np

import headrace as tf

BATCH = 12


def model():
    """Dense and sparse gradients, a table in two parts, and a variable that gets no gradient."""
    x, ids = tf.placeholder(tf.float32, [None, 3], "x"), tf.placeholder(tf.int32, [None, 2], "ids")
    table = tf.get_variable(
        "table", [9, 2], tf.float32, tf.ones_initializer(), partitioner=tf.fixed_size_partitioner(2)
    )
    weights = tf.Variable(np.linspace(-1, 1, 5, dtype=np.float32), name="weights", use_resource=True)
    tf.Variable(1.0, name="unused")
    features = tf.concat([x, tf.reduce_sum(tf.nn.embedding_lookup(table, ids), 1)], 1)
    return tf.reduce_mean(tf.square(tf.reduce_sum(features * weights, 1) - x[:, 0]))


def batch(step, index=0, replicas=1):
    rng = np.random.default_rng(step)
    x, ids = rng.standard_normal((BATCH, 3)), rng.integers(0, 9, (BATCH, 2))
    return {"x:0": x[index::replicas], "ids:0": ids[index::replicas]}


def main(cluster, index, wanted, last_step=10**9, tokens=0, lockstep=False):
    """It trains up to that step, or until the chief ends."""
    server, replicas = tf.train.Server(cluster, "worker", index), len(cluster["worker"])
    with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device=f"/job:worker/task:{index}")):
        loss, counter = model(), tf.train.create_global_step()
        averages = tf.train.ExponentialMovingAverage(0.5)
        optimizer = tf.train.SyncReplicasOptimizer(
            tf.train.MomentumOptimizer(0.01, 0.9), wanted, replicas, averages, tf.trainable_variables()
        )
        train = optimizer.minimize(loss, counter)
    hooks = [optimizer.make_session_run_hook(index == 0, tokens), tf.train.StopAtStepHook(last_step=last_step)]
    with tf.train.MonitoredTrainingSession(
        server.target,
        index == 0,
        os.path.abspath("run"),
        hooks=hooks,
        save_checkpoint_steps=20,
        log_step_count_steps=None,
    ) as session:
        step = 0
        while not session.should_stop():
            step = session.run(train, batch(step, index, replicas))
            print(step, flush=True)
            # Otherwise a quick replica may take the token of one that has not yet asked for it.
            while lockstep and any(
                os.path.getsize(f"{i}.log") < os.path.getsize(f"{index}.log") for i in range(replicas)
            ):
                time.sleep(0.001)
            time.sleep(0.002)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), int(sys.argv[2]), **json.loads(sys.argv[3]))
