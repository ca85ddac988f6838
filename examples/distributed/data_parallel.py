"""Trains the network of ../fashion_mnist.py on any number of ranks, which share each batch. It resumes by itself.

python data_parallel.py
headrace launch --workers 2 -- python data_parallel.py
mpirun -n 8 --bind-to none python data_parallel.py
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import headrace as tf
from headrace import distribute

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from fashion_mnist import BATCH, Bytes, classify, read, test_and_export


def train(images: Bytes, labels: Bytes, epochs: int, out: Path, threads: int) -> None:
    rank, ranks = distribute.rank(), distribute.size()
    share = max(BATCH // ranks, 8)  # batch norm sees only its own rank's images
    batches = len(images) // (share * ranks)
    if batches == 0:
        sys.exit(f"{len(images)} images are too few for {ranks} ranks")
    image, label = tf.placeholder(tf.float32, [None, 28, 28]), tf.placeholder(tf.int32, [None])
    loss = tf.losses.sparse_softmax_cross_entropy(label, classify(image, training=True))
    counter = tf.train.get_or_create_global_step()
    optimizer = tf.train.AdamOptimizer(tf.train.cosine_decay(0.004, counter, epochs * batches))
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = distribute.DistributedOptimizer(optimizer).minimize(loss, counter)
    mean_loss = distribute.all_reduce(loss, "mean")
    saver = tf.train.Saver(max_to_keep=2)

    with tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads)) as session:
        if rank == 0 and (checkpoint := tf.train.latest_checkpoint(str(out))):
            print(f"resuming from {checkpoint}")
            saver.restore(session, checkpoint)
        else:
            session.run(tf.global_variables_initializer())
        session.run(distribute.broadcast_variables())
        for epoch in range(tf.train.global_step(session, counter) // batches, epochs):
            order = np.random.default_rng(epoch).permutation(len(images))[: batches * ranks * share]
            shares = order.reshape(batches, ranks, share)[:, rank]
            losses = [session.run([mean_loss, step], {image: images[rows], label: labels[rows]})[0] for rows in shares]
            saver.save(session, str(out / "model"), counter)  # only rank 0 does
            if rank == 0:
                print(f"epoch {epoch + 1}/{epochs}: loss {np.mean(losses):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist", help="the four .gz files")
    parser.add_argument("--out", type=Path, default="fashion_mnist", help="for checkpoints and exports")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--threads", type=int, default=1, help="for each rank; 0 for every core")
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")
    distribute.init()
    training_set = read(args.data, "train-images-idx3"), read(args.data, "train-labels-idx1")
    if distribute.rank() == 0:
        args.out.mkdir(parents=True, exist_ok=True)

    with tf.Graph().as_default():
        tf.set_random_seed(0)
        train(*training_set, args.epochs, args.out, args.threads)
    if distribute.rank() == 0:
        with tf.Graph().as_default():
            test_and_export(read(args.data, "t10k-images-idx3"), read(args.data, "t10k-labels-idx1"), args.out)


if __name__ == "__main__":
    main()
