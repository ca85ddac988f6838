"""Trains the network of ../fashion_mnist.py on parameter servers, to which each worker sends its own updates.

Any task may be killed and started again. With --sync, each step applies the mean of all the workers' gradients.
The cluster comes from TF_CONFIG, or from srun:

headrace launch --workers 2 --ps 1 -- python parameter_servers.py
srun --ntasks 3 python parameter_servers.py --slurm-ps 1
"""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

import headrace as tf

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from fashion_mnist import BATCH, Bytes, classify, read, test_and_export


def train(images: Bytes, labels: Bytes, epochs: int, out: Path, target: str, worker: int, replicas: int) -> None:
    """Each step takes the gradients of so many replicas, or with 0 those of one worker as they come."""
    steps = epochs * (len(images) // (BATCH * max(replicas, 1)))
    image, label = tf.placeholder(tf.float32, [None, 28, 28]), tf.placeholder(tf.int32, [None])
    loss = tf.losses.sparse_softmax_cross_entropy(label, classify(image, training=True))
    counter = tf.train.get_or_create_global_step()
    optimizer: tf.train.Optimizer = tf.train.AdamOptimizer(tf.train.cosine_decay(0.004, counter, steps))
    hooks = [tf.train.StopAtStepHook(last_step=steps), tf.train.LoggingTensorHook({"step": counter, "loss": loss}, 200)]
    if replicas:
        optimizer = tf.train.SyncReplicasOptimizer(optimizer, replicas)
        hooks.append(optimizer.make_session_run_hook(worker == 0, num_tokens=0))
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = optimizer.minimize(loss, counter)
    rng = np.random.default_rng()
    with tf.train.MonitoredTrainingSession(
        target, worker == 0, str(out), hooks=hooks, save_checkpoint_secs=30
    ) as session:
        while not session.should_stop():
            rows = rng.integers(len(images), size=BATCH)
            session.run(step, {image: images[rows], label: labels[rows]})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist", help="the four .gz files")
    parser.add_argument("--out", type=Path, default="fashion_mnist", help="a folder that all the tasks can reach")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--threads", type=int, default=1, help="for each task; 0 for every core")
    parser.add_argument("--sync", action="store_true")
    parser.add_argument("--slurm-ps", type=int, metavar="N", help="the first N tasks of srun are the servers")
    args = parser.parse_args()
    found: tf.train.TFConfigClusterResolver | tf.train.SlurmClusterResolver = tf.train.TFConfigClusterResolver()
    if args.slurm_ps:
        workers = int(os.environ["SLURM_STEP_NUM_TASKS"]) - args.slurm_ps
        found = tf.train.SlurmClusterResolver({"ps": args.slurm_ps, "worker": workers})
    if found.task_type not in ("ps", "worker") or found.task_id is None:
        parser.error("TF_CONFIG must make this a task of the job ps or worker: start it with `headrace launch --ps`")
    config = tf.ConfigProto(intra_op_parallelism_threads=args.threads)
    server = tf.train.Server(found.cluster_spec(), found.task_type, found.task_id, config=config)
    if found.task_type == "ps":
        server.join()
        return

    tf.logging.set_verbosity(tf.logging.INFO)
    out, own = args.out.resolve(), f"/job:worker/task:{found.task_id}"
    with (
        tf.Graph().as_default(),
        tf.device(tf.train.replica_device_setter(cluster=found.cluster_spec(), worker_device=own)),
    ):
        replicas = found.cluster_spec().num_tasks("worker") if args.sync else 0
        training_set = read(args.data, "train-images-idx3"), read(args.data, "train-labels-idx1")
        train(*training_set, args.epochs, out, server.target, found.task_id, replicas)
    if found.task_id == 0:
        with tf.Graph().as_default():
            test_and_export(read(args.data, "t10k-images-idx3"), read(args.data, "t10k-labels-idx1"), out)
        for task in range(args.slurm_ps or 0):  # srun ends only with its last task
            tf.train.stop_server(found.master("ps", task))


if __name__ == "__main__":
    main()
