"""Reads pipelines, in Headrace or in TensorFlow. See pipelines.py.

usage: pipelines_task.py MODULE FILE BATCH

Each line on stdin names a pipeline and some seconds. The answer is the sum of one batch, and the seconds that one took.
"""

from __future__ import annotations

import importlib
import json
import sys
import time
from typing import Any

PIPELINES = ["parsed as one", "parsed one by one", "parsed one by one, in parallel"]


def build(tf: Any, path: str, batch: int) -> dict[str, Any]:
    wanted = {"image": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}

    def decoded(features: Any) -> tuple[Any, Any]:
        return tf.cast(tf.io.decode_raw(features["image"], tf.uint8), tf.float32), features["label"]

    def one(record: Any) -> tuple[Any, Any]:
        return decoded(tf.io.parse_single_example(record, wanted))

    records = tf.data.TFRecordDataset(path).shuffle(10_000, seed=1).repeat()
    datasets = [
        records.batch(batch).map(lambda many: decoded(tf.io.parse_example(many, wanted))),
        records.map(one).batch(batch),
        records.map(one, tf.data.AUTOTUNE).batch(batch),
    ]
    iterators = [tf.data.make_one_shot_iterator(dataset.prefetch(tf.data.AUTOTUNE)) for dataset in datasets]
    return {name: iterator.get_next() for name, iterator in zip(PIPELINES, iterators, strict=True)}


def main() -> None:
    module, path, batch = sys.argv[1:]
    tf = importlib.import_module(module)
    tf.disable_eager_execution()
    batches, session = build(tf, path, int(batch)), tf.Session()
    for line in sys.stdin:
        name, seconds = json.loads(line)
        total = sum(float(part.sum(dtype="float64")) for part in session.run(batches[name]))
        for _ in range(100):  # what was read ahead during the pause
            session.run(batches[name])
        start, count = time.perf_counter(), 0
        while count == 0 or time.perf_counter() - start < seconds:
            session.run(batches[name])
            count += 1
        print(json.dumps([total, (time.perf_counter() - start) / count]), flush=True)


if __name__ == "__main__":
    main()
