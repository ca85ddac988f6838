"""Trains a small convolutional network on Fashion-MNIST. Stop it at any time: it resumes from its last checkpoint.

It exports a SavedModel and a frozen graph. Their input `image` is float [batch, 28, 28], from 0 to 255 with a black
background, and their outputs are `probabilities` and `label`.
"""

import argparse
import gzip
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
from tqdm import tqdm  # type: ignore[import-untyped]

import headrace as tf

BATCH = 64
Bytes = npt.NDArray[np.uint8]


def read(folder: Path, name: str) -> Bytes:
    """An IDX file has the rank in its fourth byte, then the sizes, then the elements."""
    path = folder / f"{name}-ubyte.gz"
    if not path.exists():
        sys.exit(f"{path} is missing. Run `apt install dataset-fashion-mnist`, or name the data's folder with --data.")
    data = gzip.decompress(path.read_bytes())
    return np.frombuffer(data, np.uint8, offset=4 + 4 * data[3]).reshape(np.frombuffer(data, ">u4", data[3], 4))


class Input(NamedTuple):
    image: tf.Tensor
    label: tf.Tensor
    feeds: Callable[[int], Iterable[dict[tf.Tensor, Any]]]  # for each step of an epoch


def from_arrays(images: Bytes, labels: Bytes, batches: int) -> Input:
    image, label = tf.placeholder(tf.float32, [None, 28, 28]), tf.placeholder(tf.int32, [None])

    def feeds(epoch: int) -> Iterable[dict[tf.Tensor, Any]]:
        order = np.random.default_rng(epoch).permutation(len(images))[: batches * BATCH]
        return ({image: images[rows], label: labels[rows]} for rows in np.array_split(order, batches))

    return Input(image, label, feeds)


def write_records(images: Bytes, labels: Bytes, path: Path) -> None:
    with tf.io.TFRecordWriter(path) as writer:
        for image, label in zip(images, labels, strict=True):
            example = tf.train.Example()
            example.features.feature["image"].bytes_list.value.append(image.tobytes())
            example.features.feature["label"].int64_list.value.append(int(label))
            writer.write(example.SerializeToString())


def from_records(path: Path, batches: int) -> Input:
    def parse(records: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        wanted = {"image": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}
        features = tf.io.parse_example(records, wanted)
        pixels = tf.reshape(tf.io.decode_raw(features["image"], tf.uint8), [-1, 28, 28])
        return tf.cast(pixels, tf.float32), tf.cast(features["label"], tf.int32)

    dataset = tf.data.TFRecordDataset(path).shuffle(10_000).repeat().batch(BATCH).map(parse).prefetch(tf.data.AUTOTUNE)
    image, label = dataset.make_one_shot_iterator().get_next()
    return Input(image, label, lambda _: [{}] * batches)


def classify(image: tf.Tensor, training: bool) -> tf.Tensor:
    """The logits. All calls in one graph share their variables."""
    with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
        x = image[..., None] / 255
        for layer, (filters, pooled) in enumerate([(16, True), (32, True), (48, False)]):
            x = tf.layers.conv2d(x, filters, 3, padding="same", use_bias=False, name=f"conv{layer}")
            x = tf.layers.max_pooling2d(x, 2, 2) if pooled else x
            x = tf.nn.relu(tf.layers.batch_normalization(x, momentum=0.9, training=training, name=f"norm{layer}"))
        x = tf.layers.dropout(tf.layers.flatten(x), 0.2, training=training)
        return tf.layers.dense(x, 10, name="logits")


def loss_and_step(source: Input, steps: int) -> tuple[tf.Tensor, tf.Operation]:
    loss = tf.losses.sparse_softmax_cross_entropy(source.label, classify(source.image, training=True))
    counter = tf.train.get_or_create_global_step()
    rate = tf.train.cosine_decay(0.004, counter, steps)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        return loss, tf.train.AdamOptimizer(rate).minimize(loss, counter)


def train(images: Bytes, labels: Bytes, epochs: int, out: Path, records: bool = False) -> None:
    batches = max(len(images) // BATCH, 1)
    if records:
        write_records(images, labels, out / "train.tfrecord")
    source = from_records(out / "train.tfrecord", batches) if records else from_arrays(images, labels, batches)
    loss, step = loss_and_step(source, epochs * batches)
    counter = tf.train.get_or_create_global_step()
    saver = tf.train.Saver(max_to_keep=2)

    with tf.Session() as session:
        if checkpoint := tf.train.latest_checkpoint(str(out)):
            print(f"resuming from {checkpoint}")
            saver.restore(session, checkpoint)
        else:
            session.run(tf.global_variables_initializer())
        for epoch in range(tf.train.global_step(session, counter) // batches, epochs):
            progress = tqdm(source.feeds(epoch), f"epoch {epoch + 1}/{epochs}", batches)
            for feed in progress:
                value, _ = session.run([loss, step], feed)
                progress.set_postfix(loss=f"{value:.3f}", refresh=False)
            saver.save(session, str(out / "model"), counter)


def test_and_export(images: Bytes, labels: Bytes, out: Path) -> None:
    image = tf.placeholder(tf.float32, [None, 28, 28], "image")
    logits = classify(image, training=False)
    outputs = {"probabilities": tf.nn.softmax(logits, name="probabilities"), "label": tf.argmax(logits, 1, "label")}

    with tf.Session() as session:
        tf.train.Saver().restore(session, tf.train.latest_checkpoint(str(out)))
        guesses = [session.run(outputs["label"], {image: images[at : at + 500]}) for at in range(0, len(images), 500)]
        print(f"test accuracy: {np.mean(np.concatenate(guesses) == labels):.2%}")

        shutil.rmtree(out / "saved_model", ignore_errors=True)
        tf.saved_model.simple_save(session, str(out / "saved_model"), {"image": image}, outputs)
        frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, list(outputs))
        (out / "frozen.pb").write_bytes(frozen.SerializeToString())
        print(f"exported {out / 'saved_model'} and {out / 'frozen.pb'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist", help="the four .gz files")
    parser.add_argument("--out", type=Path, default="fashion_mnist", help="for checkpoints and exports")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--records", action="store_true", help="write a TFRecord file, and train from that")
    args = parser.parse_args()
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")
    training_set = read(args.data, "train-images-idx3"), read(args.data, "train-labels-idx1")
    test_set = read(args.data, "t10k-images-idx3"), read(args.data, "t10k-labels-idx1")
    args.out.mkdir(parents=True, exist_ok=True)

    with tf.Graph().as_default():
        tf.set_random_seed(0)
        train(*training_set, args.epochs, args.out, args.records)
    with tf.Graph().as_default():  # a graph of its own, so that the exports hold nothing of the training
        test_and_export(*test_set, args.out)


if __name__ == "__main__":
    main()
