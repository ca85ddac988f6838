"""Input pipelines. test_pipelines.py also has each engine run the other's graphs of them."""

import collections
import gzip
import tempfile
import zlib
from pathlib import Path

import numpy as np

_Pair = collections.namedtuple("_Pair", "left right")


def _plain(item):
    """Without the classes that cannot be pickled."""
    if isinstance(item, dict):
        return {key: _plain(value) for key, value in item.items()}
    return [type(item).__name__, *map(_plain, item)] if isinstance(item, tuple) else item


def _drain(tf, session, element, most=200):
    """The elements, with the name of each error in its place."""
    items = []
    for _ in range(most):
        try:
            items.append(_plain(session.run(element)))
        except tf.errors.OutOfRangeError:
            break
        except tf.errors.OpError as error:
            items.append(type(error).__name__)
    return items


def _read(tf, *datasets):
    """For each: what is declared of its elements, and they themselves."""
    elements = [dataset.make_one_shot_iterator().get_next() for dataset in datasets]
    described = [
        ([str(shape) for shape in tf.nest.flatten(d.output_shapes)], [t.name for t in tf.nest.flatten(d.output_types)])
        for d in datasets
    ]
    with tf.Session() as session:
        return list(zip(described, [_drain(tf, session, element) for element in elements], strict=True))


def _error(action):
    try:
        action()
    except (TypeError, ValueError):
        return "refused"
    return "accepted"


def sources(tf):
    D = tf.data.Dataset
    nested = {"b": np.arange(6.0).reshape(3, 2), "a": (["x", "y", "z"], _Pair([1, 2, 3], [True, False, True]))}
    return _read(
        tf, D.range(3), D.range(2, 9, 3), D.range(5, 0, -2), D.range(0), D.from_tensors(nested),
        D.from_tensor_slices(nested), D.from_tensor_slices([[1, 2], [3, 4]]), D.from_tensor_slices(np.zeros((2, 0))),
        tf.data.experimental.Counter(3, 2, tf.int32).take(3),
    )  # fmt: skip


def order(tf):
    D, ten = tf.data.Dataset, tf.data.Dataset.range(10)
    return _read(
        tf, ten.take(3), ten.take(-1), ten.take(0), ten.skip(7), ten.skip(20), ten.skip(-1), ten.shard(3, 1),
        ten.take(2).repeat(3), ten.repeat(0), ten.take(0).repeat(), ten.take(3).repeat().take(7), ten.enumerate(5),
        D.zip((ten, {"k": ten.skip(6)})), ten.batch(5, True).concatenate(ten.batch(4)), ten.cache().repeat(2),
        ten.prefetch(2), ten.prefetch(0), ten.prefetch(tf.data.experimental.AUTOTUNE),
    )  # fmt: skip


def shuffling(tf):
    some = tf.data.Dataset.range(12)
    return _read(
        tf, some.shuffle(5, seed=1), some.shuffle(99, seed=2).repeat(3), some.repeat(2).shuffle(7, seed=0),
        some.shuffle(12, seed=3, reshuffle_each_iteration=False).repeat(2), some.shuffle(1),
        some.shuffle(12, seed=tf.constant(4, tf.int64)),
    )  # fmt: skip


def batches(tf):
    ten = tf.data.Dataset.range(10)
    ragged = ten.map(lambda n: {"ids": tf.range(n % 4), "grid": tf.fill([n % 2 + 1, n % 3], "a"), "n": n})
    shapes = {"ids": [None], "grid": [3, -1], "n": ()}
    values = {"ids": tf.constant(-1, tf.int64), "grid": "pad", "n": tf.constant(0, tf.int64)}
    return _read(
        tf, ten.batch(4), ten.batch(4, drop_remainder=True), ten.batch(3).batch(2, True), ten.batch(4).unbatch(),
        ragged.padded_batch(3, shapes), ragged.padded_batch(4, shapes, values, drop_remainder=True),
        ragged.map(lambda x: x["ids"]).padded_batch(2, tf.constant([2], tf.int64)), ragged.batch(2),
        ten.apply(tf.data.experimental.map_and_batch(lambda n: n * 2, 4)),
    )  # fmt: skip


def functions(tf):
    D, some = tf.data.Dataset, tf.data.Dataset.range(1, 7)
    weights = tf.constant(np.arange(2000.0))

    def collatz_steps(n):
        step = lambda n, i: (tf.cond(tf.equal(n % 2, 0), lambda: n // 2, lambda: 3 * n + 1), i + 1)  # noqa: E731
        return tf.while_loop(lambda n, _: n > 1, step, (n, 0))[1]

    def copies(n):
        return D.from_tensors(n).repeat(n)

    return _read(
        tf, some.map(lambda n: [n, {"w": weights[n]}]).map(lambda n, d: (d["w"], n, 1.5)), some.map(collatz_steps, 3),
        some.map(lambda n: _Pair(n, -n)).map(lambda pair: pair.right), some.filter(lambda n: tf.equal(n % 3, 1)),
        some.flat_map(lambda n: D.range(n).map(lambda i: 10 * n + i)), some.interleave(copies, 3, 2),
        some.interleave(copies, 2, num_parallel_calls=2), some.interleave(copies, 9),
        some.apply(tf.data.experimental.parallel_interleave(copies, 3, 2)),
    )  # fmt: skip


def windows(tf):
    D, ten, experimental = tf.data.Dataset, tf.data.Dataset.range(10), tf.data.experimental
    sequences = D.from_tensor_slices([3, 1, 7, 2, 5, 6, 1, 4]).map(lambda n: (tf.range(n), n))

    def buckets(**options):
        return sequences.apply(experimental.bucket_by_sequence_length(lambda _, n: n, [3, 8], [2, 3, 4], **options))

    return _read(
        tf, ten.window(3).flat_map(lambda w: w.batch(9)), ten.window(3, 1, 2, True).flat_map(lambda w: w.batch(9)),
        D.zip((ten, ten.skip(1))).window(2, 4).flat_map(lambda a, b: D.zip((a, b))),
        ten.apply(experimental.group_by_window(lambda n: n % 3, lambda key, w: w.batch(9).map(lambda b: (key, b)), 3)),
        buckets(), buckets(pad_to_bucket_boundary=True), buckets(padding_values=(-1, 0), drop_remainder=True),
    )  # fmt: skip


def sparse_elements(tf):
    D = tf.data.Dataset
    whole = tf.SparseTensor([[0, 1], [0, 3], [2, 0]], ["a", "b", "c"], [3, 4])
    growing = D.range(1, 5).map(lambda n: (n, tf.SparseTensor([[n - 1]], [0.5], [n])))
    datasets = [
        D.from_tensors(whole), D.from_tensor_slices({"x": whole}), D.from_tensor_slices(whole).batch(2),
        growing.batch(3), growing.batch(2).batch(2), growing.batch(2).unbatch(),
        growing.map(lambda _, x: tf.sparse.to_dense(x)),
    ]  # fmt: skip
    return [items for _, items in _read(tf, *datasets)]


def errors_take_the_place_of_elements(tf):
    D = tf.data.Dataset
    texts = D.from_tensor_slices(["1", "2", "x", "4", "5", "6", "y", "8", "9"])
    numbers = texts.map(tf.strings.to_number)
    return _read(
        tf, numbers, texts.map(tf.strings.to_number, 3), numbers.prefetch(2), numbers.take(4),
        numbers.take(99).batch(2),  # TensorFlow would fuse a map with the batch, and then lose other elements
        D.zip((numbers, D.range(9))), numbers.apply(tf.data.experimental.ignore_errors()), numbers.shuffle(3, seed=1),
        numbers.filter(lambda x: x > 4), D.range(2).flat_map(lambda _: numbers.take(3)),
    )  # fmt: skip


def generators(tf):
    D = tf.data.Dataset

    def rows(count, text):
        for n in range(count):
            yield {"row": [1] * n, "text": (text, f"n{n}")}

    def faulty():
        yield from ([1], [1, 2], "x", [3])
        raise KeyError("lost")

    types = {"row": tf.float32, "text": (tf.string, tf.string)}
    return _read(
        tf, D.from_generator(rows, types, args=(3, "t")).repeat(2), D.from_generator(faulty, tf.int32, [1]),
        D.range(3).flat_map(lambda n: D.from_generator(range, tf.int64, [], args=[n])).prefetch(1),
        D.range(4).map(lambda n: tf.py_func(lambda x: np.float32([x, x / 2]), [n], tf.float32), 2),
    )  # fmt: skip


def files(tf):
    with tempfile.TemporaryDirectory() as name:
        folder, datasets, text = Path(name), [], b"one\r\n\ntwo and\rmore\nlast"
        for kind, pack in {"": bytes, "GZIP": gzip.compress, "ZLIB": zlib.compress}.items():
            records, lines = str(folder / f"{kind}_records"), folder / f"{kind}_lines"
            with tf.python_io.TFRecordWriter(records, kind) as writer:
                for record in (b"", kind.encode() + b"\0", b"x" * 70_000):
                    writer.write(record)
            lines.write_bytes(pack(text))
            datasets += [tf.data.TFRecordDataset([records] * 2, kind), tf.data.TextLineDataset(str(lines), kind)]
        (folder / "fixed").write_bytes(b"HHaaabbbcccF")
        plain = [str(folder / "_records")] * 3
        names = tf.data.Dataset.list_files(str(folder / "*_lines"), shuffle=False)
        datasets += [
            tf.data.FixedLengthRecordDataset(str(folder / "fixed"), 3, header_bytes=2, footer_bytes=1),
            tf.data.TFRecordDataset(tf.data.Dataset.from_tensor_slices(plain), num_parallel_reads=2),
            names.map(lambda path: tf.strings.regex_replace(path, ".*/", "")),
            tf.data.Dataset.range(4).cache(str(folder / "cache")).repeat(2),
        ]
        return _read(tf, *datasets), list(tf.io.tf_record_iterator(str(folder / "GZIP_records"), "GZIP"))


def initializable_iterators(tf):
    count, scale = tf.placeholder(tf.int64, []), tf.Variable(10, dtype=tf.int64, use_resource=True)
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([1]), ["one"]), "?")
    dataset = tf.data.Dataset.range(count).map(lambda n: (n * scale + count, table.lookup(n)))
    iterator = dataset.shuffle(9, seed=1).make_initializable_iterator()
    element = iterator.get_next()
    with tf.Session() as session:
        results = [_drain(tf, session, element, 1)]
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        for size in (4, 4, 2):
            session.run(iterator.initializer, {count: size})
            session.run(scale.assign_add(1))
            results += [_drain(tf, session, element), _drain(tf, session, element)]
        return results


def iterators_of_a_structure(tf):
    D, Iterator = tf.data.Dataset, tf.data.Iterator
    first, second = D.range(4).batch(2), D.range(10, 15).batch(3)
    shared = Iterator.from_structure(first.output_types, first.output_shapes)
    handle = tf.placeholder(tf.string, [])
    chosen = Iterator.from_string_handle(handle, tf.int64, tf.TensorShape([None])).get_next()
    element, results = shared.get_next(), []
    with tf.Session() as session:
        for dataset in (first, second, first):
            session.run(shared.make_initializer(dataset))
            results.append(_drain(tf, session, element))
        handles = session.run([dataset.make_one_shot_iterator().string_handle() for dataset in (first, second)])
        return results, [session.run(chosen, {handle: each}) for each in handles * 2]


def mistakes(tf):
    D, ten = tf.data.Dataset, tf.data.Dataset.range(10)
    shared = tf.data.Iterator.from_structure(tf.int64, tf.TensorShape([]))
    actions = [
        lambda: D.from_tensor_slices(([1], [1, 2])), lambda: ten.filter(lambda n: n),
        lambda: ten.concatenate(D.from_tensors(1.0)), ten.unbatch,
        lambda: ten.padded_batch(2, [None]), lambda: ten.padded_batch(2, [], 1.5), lambda: D.zip((ten, 1)),
        lambda: D.range(tf.placeholder(tf.int64, [])).make_one_shot_iterator(), lambda: shared.initializer,
        lambda: shared.make_initializer(ten.batch(2)), lambda: shared.make_initializer(D.from_tensors(1.0)),
        lambda: shared.make_initializer(D.zip((ten, ten))), lambda: shared.make_initializer(ten),
    ]  # fmt: skip
    return list(map(_error, actions))
