"""What pipelines give. tests/peers/programs_data.py compares many more with TensorFlow."""

import re

import numpy as np
import pytest

import headrace as tf
from tests.data.reading import drain, next_of, read

pytestmark = pytest.mark.usefixtures("graph")

D, experimental = tf.data.Dataset, tf.data.experimental


def copies(n):
    return D.from_tensors(n).repeat(n)


CASES = {
    "slices": (
        lambda: D.from_tensor_slices({"b": [1, 2], "a": ["x", "y"]}),
        [{"a": b"x", "b": 1}, {"a": b"y", "b": 2}],
    ),
    "range to the limit": (lambda: D.range(2**63 - 3, 2**63 - 1, 5), [2**63 - 3]),
    "skip, take and shard": (lambda: D.range(20).skip(2).take(7).shard(3, 1), [3, 6]),
    "repeat of nothing": (lambda: D.range(0).repeat(), []),
    "zip": (lambda: D.zip((D.range(5), D.range(7, 9))), [(0, 7), (1, 8)]),
    "concatenate": (lambda: D.range(2).concatenate(D.range(1)).enumerate(4), [(4, 0), (5, 1), (6, 0)]),
    "batch": (lambda: D.range(5).batch(2), [[0, 1], [2, 3], [4]]),
    "unbatch": (lambda: D.range(5).batch(2, True).unbatch(), [0, 1, 2, 3]),
    "padding": (
        lambda: D.range(1, 3).map(lambda n: tf.fill([n, n], n)).padded_batch(2, [None, 3], -1),
        [[[[1, -1, -1], [-1, -1, -1]], [[2, 2, -1], [2, 2, -1]]]],
    ),
    "filter": (lambda: D.range(9).filter(lambda n: tf.equal(n % 4, 0)), [0, 4, 8]),
    "flat_map": (lambda: D.range(4).flat_map(copies), [1, 2, 2, 3, 3, 3]),
    "interleave": (lambda: D.range(2, 5).interleave(copies, 2, 2), [2, 2, 3, 3, 3, 4, 4, 4, 4]),
    "parallel interleave": (lambda: D.range(1, 4).interleave(copies, 3, 1, 2), [1, 2, 3, 2, 3, 3]),
    "parallel map": (lambda: D.range(300).map(tf.negative, 4).prefetch(3), [-n for n in range(300)]),
    "window": (lambda: D.range(5).window(3, 2).flat_map(lambda w: w.batch(3)), [[0, 1, 2], [2, 3, 4], [4]]),
    "groups": (
        lambda: D.range(5).apply(experimental.group_by_window(lambda n: n % 2, lambda _, w: w.batch(2), 2)),
        [[0, 2], [1, 3], [4]],
    ),
    "a branch and a loop": (
        lambda: D.range(4).map(
            lambda n: tf.cond(n > 1, lambda: tf.while_loop(lambda x: x < 20, lambda x: x * n, [n]), lambda: n)
        ),
        [0, 1, 32, 27],
    ),
}


@pytest.mark.usefixtures("both_paths")
@pytest.mark.parametrize("case", CASES)
def test_elements(case):
    make, expected = CASES[case]
    assert read(make()) == expected


@pytest.mark.usefixtures("virtual_gpus")
def test_elements_beside_gpus():
    for make, expected in CASES.values():
        assert read(make()) == expected


def test_sparse_elements():
    whole = tf.SparseTensor([[0, 1], [2, 0], [2, 2]], [1, 2, 3], [3, 3])
    batches = D.from_tensor_slices(whole).map(lambda row: row * 2).batch(2)
    assert (batches.output_classes, batches.output_shapes.as_list()) == (tf.SparseTensor, [None, 3])
    assert read(batches.map(tf.sparse.to_dense)) == [[[0, 2, 0], [0, 0, 0]], [[4, 0, 6]]]
    assert read(batches.unbatch())[2] == ([[0], [2]], [4, 6], [3])


def test_shuffling():
    passes = read(D.range(50).shuffle(50).batch(50).repeat(2))
    assert passes[0] != passes[1]
    assert sorted(passes[0]) == sorted(passes[1]) == list(range(50))
    seeded = D.range(50).shuffle(10, seed=3)
    assert read(seeded) == read(seeded) != list(range(50))
    assert all(n < place + 10 for place, n in enumerate(read(seeded)))


def test_seeded_random_ops_do_not_depend_on_threads():
    def draws(calls, seed=5):
        twice = lambda _: (tf.random_uniform([], seed=seed), tf.random_uniform([], seed=seed))  # noqa: E731
        return read(D.range(2).flat_map(lambda _: D.range(40).map(twice, calls).prefetch(9).take(25).repeat(2)))

    first, second = zip(*draws(None), strict=True)
    assert draws(None) == draws(4)
    assert first == second
    assert len(set(first)) == 100
    assert draws(4, None) != draws(4, None)


def test_functions_capture_feeds_tables_and_variables(session):
    offset = tf.placeholder(tf.int64, [])
    old, new = (tf.Variable(1, dtype=tf.int64, use_resource=kind) for kind in (False, True))
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([11]), ["found"]), "")
    inner = D.range(3).flat_map(lambda n: D.from_tensors(n).map(lambda n: (table.lookup(n + offset), old, new + 0)))
    iterator = inner.map(lambda *parts: (*parts, new.assign_add(1))).make_initializable_iterator()
    session.run([tf.global_variables_initializer(), tf.tables_initializer()])
    session.run(iterator.initializer, {offset: 10})
    session.run(old.assign(7))
    assert drain(session, iterator.get_next()) == [(b"", 1, 1, 2), (b"found", 1, 2, 3), (b"", 1, 3, 4)]
    assert session.run(new) == 4


def test_a_function_may_make_variables_and_summaries(session):
    def scale(n):
        tf.summary.scalar("inner", n)
        return n * tf.get_variable("scale", initializer=np.int64(3))

    iterator = D.range(1, 3).map(scale).make_initializable_iterator()
    outer = tf.summary.scalar("outer", element := iterator.get_next())
    assert tf.get_collection(tf.GraphKeys.SUMMARIES) == [outer]
    session.run(tf.global_variables_initializer())
    session.run(iterator.initializer)
    assert drain(session, element) == [3, 6]


def test_a_fed_array_is_copied_and_results_are_the_callers(session):
    rows, given = tf.placeholder(tf.int32, [None, 2]), np.int32([[1, 2]])
    iterator = D.from_tensor_slices(rows).cache().repeat().make_initializable_iterator()
    session.run(iterator.initializer, {rows: given})
    given[:] = 0
    element = iterator.get_next()
    session.run(element)[:] = 0
    assert session.run(element).tolist() == [1, 2]


def test_only_a_whole_pass_is_cached(tmp_path):
    calls = []
    source = D.range(3).map(lambda n: tf.py_func(lambda n: calls.append(n) or n, [n], tf.int64))
    for filename in ("", tmp_path / "cache"):
        calls.clear()
        cached = source.cache(filename)
        assert read(cached.take(1).concatenate(cached.repeat(2))) == [0, 0, 1, 2, 0, 1, 2]
        assert calls == [0, 0, 1, 2]
    assert read(cached) == [0, 1, 2]
    assert (len(calls), [path.name for path in tmp_path.iterdir()]) == (4, ["cache.elements"])
    error, *rest = read(source.cache(tmp_path / "absent/cache"))
    assert (isinstance(error, tf.errors.NotFoundError), rest) == (True, [0, 1, 2])


@pytest.mark.parametrize("calls", [None, 3])
def test_an_error_takes_the_place_of_one_element(calls):
    numbers = D.from_tensor_slices(["1", "x", "3"]).map(tf.strings.to_number, calls)
    first, error, last = read(D.zip((numbers, D.range(3))).prefetch(2))
    assert (first, last) == ((1, 0), (3, 2))
    assert re.search("IteratorGetNext.*StringToNumber", error.message)
    assert read(numbers.apply(experimental.ignore_errors())) == [1, 3]


@pytest.mark.parametrize(
    ("make", "pattern"),
    [
        (lambda: D.range(3).batch(0), "'batch_size' must be greater than 0"),
        (lambda: D.range(3).shuffle(0), "'buffer_size' must be greater than 0"),
        (lambda: D.range(3).shard(2, 2), "'index' must be from 0 to 1"),
        (lambda: D.range(0, 3, 0), "'step' must not be 0"),
        (lambda: D.range(3).map(tf.range).batch(2), r"BatchDatasetV2.*shapes \[0\] and \[1\]. Use padded_batch"),
        (lambda: D.range(3, 5).map(tf.range).padded_batch(2, [2]), r"cannot pad \[3\] to the smaller shape \[2\]"),
        (lambda: D.from_generator(lambda: [[1]], tf.int32, []), r"yielded an element of shape \(1,\)"),
        (lambda: D.from_generator(lambda: ["x"], tf.int32), "yielded 'x' where int32 was expected"),
        (lambda: D.from_generator(lambda: [1], (tf.int32, tf.int32)), "structures differ"),
        (lambda: tf.data.TFRecordDataset("file", "LZMA"), "the compression is 'LZMA'"),
        (lambda: D.list_files("/nothing/*"), "No files matched pattern"),
    ],
)
def test_errors_name_their_cause(make, pattern):
    assert re.search(pattern, read(make(), 1)[0].message)


def test_lists_and_datasets_are_not_taken_for_each_other(session):
    array = tf.TensorArray(tf.int64, 1).write(0, 1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="a dataset is needed"):
        session.run(next_of(D(array.flow, D.range(1).element_spec).take(1)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="the list holds resource"):
        session.run(array._with_flow(D.range(1)._variant_tensor).read(0))


def test_a_pipeline_cannot_be_deeper_than_the_stack():
    dataset = D.range(1)
    for _ in range(12):
        dataset = dataset.concatenate(dataset)
    assert "more than 5000 stages" in read(dataset, 1)[0].message


def test_iterators(session):
    shared = tf.data.Iterator.from_structure(tf.int64, [])
    element = shared.get_next()
    with pytest.raises(tf.errors.FailedPreconditionError, match="has not been initialized"):
        session.run(element)
    for count in (2, 3):
        session.run(shared.make_initializer(D.range(count)))
        assert drain(session, [element, element + 1]) == [[n, n + 1] for n in range(count)]
    assert drain(session, element) == []

    handle = tf.placeholder(tf.string, [])
    chosen = tf.data.Iterator.from_string_handle(handle, tf.int64).get_next()
    ones, tens, texts = (d.make_one_shot_iterator() for d in (D.range(9), D.range(10, 19), D.from_tensors("")))
    handles = session.run([iterator.string_handle() for iterator in (ones, tens, texts)])
    assert [session.run(chosen + 0, {handle: each}) for each in handles[:2] * 2] == [0, 10, 1, 11]
    for wrong, pattern in [(handles[2], r"gives \(string\), and not \(int64\)"), ("?", "is not the string handle")]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=pattern):
            session.run(chosen, {handle: wrong})


def test_a_one_shot_iterator_says_what_it_cannot_have():
    count = tf.placeholder(tf.int64, [], "count")
    with pytest.raises(ValueError, match=r"make_initializable_iterator.*Placeholder 'count'"):
        D.range(3).map(lambda n: n + count).make_one_shot_iterator()


def test_a_loop_can_read_an_iterator(session):
    iterator = D.range(9).make_one_shot_iterator()
    assert session.run(
        tf.while_loop(lambda total: total < 10, lambda total: total + iterator.get_next(), [np.int64(0)])
    )
    assert session.run(iterator.get_next()) == 5


def test_batches_of_open_size_are_planned_as_feeds_are(plan_of, graph):
    total = tf.reduce_sum(tf.tanh(next_of(D.from_tensor_slices(np.ones((5, 3))).batch(2))))
    steps = re.findall(r"^  (\S+) '.*'( \(dynamic\))?", plan_of(graph.as_graph_def(), [total]), re.MULTILINE)
    assert [op for op, dynamic in steps if dynamic] == ["IteratorGetNext"]
    assert any("Tanh" in op for op, _ in steps)


def test_a_run_takes_an_element_only_if_it_needs_one_and_can_go_on(session):
    batch, scale = next_of(D.range(6).batch(2)), tf.placeholder(tf.int64, [])
    scaled = batch * scale
    with pytest.raises(tf.errors.InvalidArgumentError, match="Missing feed"):
        session.run(scaled)
    assert "Iterators: they run first" in session.explain(scaled, {scale: 1})
    assert session.run(scaled, {batch: [7], scale: 1}).tolist() == [7]
    results = session.run([scaled, batch, batch.op], {scale: 10})
    assert [results[0].tolist(), results[1].tolist(), session.run(batch).tolist()] == [[0, 10], [0, 1], [2, 3]]


def test_queue_runners_point_to_data():
    for module, name in [(tf, "FIFOQueue"), (tf, "TFRecordReader"), (tf.train, "shuffle_batch")]:
        with pytest.raises(AttributeError, match=r"Read input with tf\.data"):
            getattr(module, name)
    with tf.Session() as session:
        assert tf.train.start_queue_runners(session, tf.train.Coordinator()) == tf.train.start_queue_runners() == []
