"""Batching changes no answer, and happens wherever rows are independent."""

import concurrent.futures
import contextlib
import random
import re

import numpy as np
import pytest

import headrace as tf
from tests.cli.models import fresh_session, save, signature
from tests.processes import until
from tests.serving import models
from tests.serving.server import Server, request_bytes

BATCHES = "batching_session:wrapped_run_count"


def weights(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def rows(x):
    return tf.shape(x)[0]


def image(x):
    return tf.reshape(x, [-1, 2, 2, 3])


def ids(x):
    return tf.argmax(x, 2, output_type=tf.int32)


def attention(x):
    heads = tf.transpose(tf.reshape(x, [rows(x), 3, 2, 2]), [0, 2, 1, 3])
    return tf.matmul(tf.nn.softmax(tf.matmul(heads, heads, transpose_b=True)), heads)


def unrolled(x):
    state = tf.zeros([rows(x), 4])
    for step in tf.unstack(tf.transpose(x, [1, 0, 2])):
        state = tf.tanh(tf.matmul(tf.concat([step, state], 1), weights(8, 4)))
    return state


def looked_up(x):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["0", "1"], np.int64([5, 6])), -1)
    return table.lookup(tf.as_string(ids(x))) + tf.strings.to_hash_bucket_fast(tf.as_string(ids(x)), 7)


def asserted(x):
    with tf.control_dependencies([tf.Assert(rows(x) < 3, ["too many"])]):
        return x + 1


# Each takes a tensor of shape [rows, 3, 4].
INDEPENDENT = {
    "dense": lambda x: tf.nn.softmax(tf.layers.dense(tf.layers.flatten(x), 5, tf.nn.relu)),
    "folded": lambda x: tf.reshape(tf.matmul(tf.reshape(x, [-1, 4]), weights(4, 2)), [rows(x), 6]),
    "stays_folded": lambda x: tf.reshape(x, [-1, 4]) * 2,
    "transposed": lambda x: tf.transpose(tf.matmul(weights(5, 4), x[:, 0], transpose_b=True)),
    "convolution": lambda x: tf.nn.max_pool(tf.layers.conv2d(image(x), 4, 2, padding="same"), 2, 1, "VALID"),
    "deconvolution": lambda x: tf.layers.conv2d_transpose(image(x), 2, 2, 2),
    "batch_norm": lambda x: tf.layers.batch_normalization(image(x)),
    "resize": lambda x: tf.nn.space_to_depth(tf.image.resize_bilinear(image(x), [4, 4]), 2),
    "layer_norm": lambda x: x - tf.nn.moments(x, [2], keep_dims=True)[0] / tf.cast(tf.shape(x)[2], tf.float32),
    "attention": attention,
    "einsum": lambda x: tf.einsum("bij,jk->bik", x, weights(4, 2)),
    "einsum_heads": lambda x: tf.einsum(
        "aecd,abcd->acbe", image(x), tf.einsum("...ij,jk->...ik", image(x), weights(3, 3))
    ),
    "unrolled": unrolled,
    "embedding": lambda x: (
        tf.gather(tf.Variable(weights(4, 2), use_resource=True), ids(x)) + tf.gather(weights(4, 2), ids(x))
    ),
    "table": looked_up,
    "one_hot": lambda x: tf.one_hot(tf.nn.top_k(x, 2)[1], 4, axis=1),
    "slices": lambda x: tf.stack([x[:, ::-1, 1], tf.slice(x, [0, 0, 2], [rows(x), 3, 1])[..., 0]], 1),
    "padded": lambda x: tf.cumsum(tf.pad(tf.split(x, 2, 2)[1], [[0, 0], [1, 1], [0, 0]], "REFLECT"), 1),
    "token": lambda x: tf.concat([tf.tile(weights(1, 1, 4), [rows(x), 1, 1]), x], 1),
    "select": lambda x: tf.where(x[:, 0, 0] > 0, x, tf.zeros_like(x)),
}
DEPENDENT = {
    "mean": lambda x: x - tf.reduce_mean(x, 0),
    "training": lambda x: tf.layers.batch_normalization(image(x), training=True),
    "across": lambda x: tf.transpose(tf.nn.softmax(tf.transpose(x))),
    "running": tf.cumsum,
    "reversed": lambda x: x[::-1],
    "flipped": lambda x: tf.reverse(x, [0]),
    "rolled": lambda x: tf.roll(x, 1, 0),
    "size": lambda x: x / tf.cast(rows(x), tf.float32),
    "place": lambda x: tf.cast(tf.range(rows(x)), tf.float32) + x[:, 0, 0],
    "place_in_table": lambda x: x + tf.constant(weights(9, 3, 4))[: rows(x)],
    "column_by_size": lambda x: x[:, :, rows(x)],
    "scrambled": lambda x: tf.transpose(tf.reshape(x, [12, -1])),
    "doubled": lambda x: tf.concat([x, x], 0),
    "tiled": lambda x: tf.tile(x, [2, 1, 1]),
    "first": lambda x: x + x[0],
    "gram": lambda x: tf.reduce_sum(tf.matmul(x[:, 0], x[:, 0], transpose_b=True), 1),
    "einsum_across": lambda x: tf.einsum("aij,bij->a", x, x),
    "picks_rows": lambda x: tf.gather(x, ids(x)[:, 0] * 0),
    "squeezed": lambda x: tf.squeeze(x[:, :1]),
    "rows_last": tf.transpose,
    "constant": lambda _: tf.constant(weights(3, 2)),
    "noise": lambda x: x + 0 * tf.random.normal([4]),
    "counted": lambda x: x + 0 * tf.Variable(0.0).assign_add(1.0),
    "asserted": asserted,
    "looped": lambda x: tf.map_fn(tf.tanh, x),
}


def random_function(seed):
    """A few ops along any axes, so that the rows wander, fold, and are often mixed."""

    def step(x, draw):
        rank = x.shape.rank
        axis, other = draw.randrange(rank), draw.randrange(rank)

        def at(item):
            return x[(slice(None),) * axis + (item,)]

        def einsum():
            labels = "abcdef"[:rank]
            others = labels[:axis] + "z" + labels[axis + 1 :] if draw.random() < 0.5 else labels
            kept = sorted(set(labels + others))
            return tf.einsum(f"{labels},{others}->{''.join(draw.sample(kept, draw.randint(1, len(kept))))}", x, x)

        ops = [
            lambda: tf.transpose(x, draw.sample(range(rank), rank)),
            lambda: tf.transpose(x, draw.sample(range(rank), rank)),
            lambda: tf.reshape(x, draw.choice([[-1], [-1, 1], [1, -1], [rows(x), -1], [-1, rows(x)]])),
            lambda: tf.reshape(x, tf.shape(tf.transpose(x))),
            lambda: x + tf.reduce_max(x, axis, keepdims=True),
            lambda: tf.reduce_sum(tf.expand_dims(x, other), axis),
            lambda: tf.cumsum(x, axis),
            lambda: tf.nn.softmax(x, axis),
            lambda: tf.reverse(x, [axis]),
            lambda: tf.concat([x, x * 2], axis),
            lambda: tf.add_n(tf.unstack(tf.stack([x, x * x], axis), 2, axis)),
            lambda: tf.stack([x, -x], axis),
            lambda: tf.split(tf.concat([x, -x], axis), 2, axis)[1],
            lambda: at(draw.choice([slice(None, None, -1), slice(0, 1), slice(None, None, 2), None])),
            einsum,
            lambda: tf.gather(x, [0, 0], axis=axis),
            lambda: tf.tile(x, [2 if i == axis else 1 for i in range(rank)]),
            lambda: tf.pad(x, [[int(i == axis), 0] for i in range(rank)]),
            lambda: tf.one_hot(tf.argmax(tf.expand_dims(x, other), axis), 3, axis=other),
            lambda: tf.matmul(x[None], x[None], **{draw.choice(["transpose_a", "transpose_b"]): True})[0],
        ]
        return draw.choice(ops)()

    def function(x):
        draw = random.Random(seed)
        order = draw.sample(range(3), 3)
        x = tf.transpose(x, order)
        for _ in range(draw.randint(1, 3)):
            x = step(x, draw)
        return tf.transpose(x, np.argsort(order)) if x.shape.rank == 3 else x

    return function


RANDOM = {f"random_{seed}": random_function(seed) for seed in range(400)}
X = weights(3, 3, 4)


def parameters(folder, text):
    (folder / "batching").write_text(text)
    return "--enable_batching", f"--batching_parameters_file={folder / 'batching'}"


def waiting_for(size):
    """A batch runs only when it is full."""
    return f"max_batch_size {{ value: {size} }} batch_timeout_micros {{ value: 600000000 }} "


def together(*calls):
    with concurrent.futures.ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A server, and each signature's answers for one row and for two, alone."""
    folder = tmp_path_factory.mktemp("functions")
    with fresh_session() as session:
        x = tf.placeholder(tf.float32, [None, 3, 4])
        outputs = {name: function(x) for name, function in (INDEPENDENT | DEPENDENT | RANDOM).items()}
        session.run([tf.global_variables_initializer(), tf.tables_initializer()])
        signatures = {name: signature({"x": x}, {"y": y}) for name, y in outputs.items()}
        save(session, folder / "m", signatures, main_op=tf.tables_initializer())
        alone = [session.run(outputs, {x: part}) for part in (X[:1], X[1:])]
    with Server(folder / "m", *parameters(folder, waiting_for(3)), "--enable_model_warmup=false") as server:
        yield server, alone


def is_batched(served, name):
    server, alone = served
    before = server.metric(BATCHES)
    answers = together(*(lambda x=x: server.predict(signature_name=name, inputs=x.tolist()) for x in (X[:1], X[1:])))
    for answer, expected in zip(answers, alone, strict=True):
        assert np.shape(answer) == np.shape(expected[name]), name
        np.testing.assert_allclose(answer, expected[name], rtol=1e-5, atol=1e-5, err_msg=name)
    return server.metric(BATCHES) > before


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_are_batched(served, name):
    assert is_batched(served, name), served[0].log()


@pytest.mark.parametrize("name", DEPENDENT)
def test_other_signatures_run_singly_and_the_log_says_why(served, name):
    assert not is_batched(served, name)
    assert len(re.findall(rf"signature '{name}' is not batched: .*'.+'", served[0].log())) == 1


def test_random_graphs_keep_their_answers(served):
    assert 50 < sum(is_batched(served, name) for name in RANDOM) < 350


def test_the_log_names_the_node_that_mixes_the_rows(served):
    is_batched(served, "running")
    assert "is not batched: Cumsum 'Cumsum" in served[0].log()


def test_a_bad_request_fails_alone(zoo_path, tmp_path):
    with Server(zoo_path, *parameters(tmp_path, waiting_for(3))) as server:
        bodies = [{"signature_name": "pick", "instances": [index]} for index in (0, 9, 2)]
        good, bad, other = together(*(lambda b=b: server.ask("/v1/models/default:predict", b) for b in bodies))
        assert (good, bad[0], other) == ((200, {"predictions": [10]}), 400, (200, {"predictions": [12]}))


def test_what_fits_no_batch_runs_singly(zoo_path, tmp_path):
    with Server(zoo_path, *parameters(tmp_path, waiting_for(3))) as server:
        assert server.predict(inputs=[2] * 4) == [3] * 4
        assert server.predict(inputs=[]) == []
        assert server.predict(inputs=2) == 3
        assert server.predict(signature_name="pair", inputs={"a": [[1, 2]], "b": [1, 2]})["next"] == [2, 3]
        assert server.metric(BATCHES) == 0


def test_only_requests_of_one_kind_share_a_batch(zoo_path, tmp_path):
    with Server(zoo_path, *parameters(tmp_path, waiting_for(2) + "pad_variable_length_inputs: true")) as server:
        texts = [[["a"]], [["b", "c"]], [["d"]], [["e", "f"]]]
        assert together(*(lambda x=x: server.predict(signature_name="string", inputs=x) for x in texts)) == texts
        bodies = [{"signature_name": "regress", "examples": [{"x": x}]} for x in (2.0, 4.0)]
        answers = together(*(lambda b=b: server.get("/v1/models/default:regress", b) for b in bodies))
        assert (answers, server.metric(BATCHES)) == ([{"results": [3]}, {"results": [4]}], 3)


def test_a_batch_is_padded_to_an_allowed_size_after_its_timeout(zoo_path, tmp_path):
    text = "max_batch_size { value: 8 } allowed_batch_sizes: [4, 8] batch_timeout_micros { value: 1000 }"
    with Server(zoo_path, *parameters(tmp_path, text)) as server:
        assert server.predict(signature_name="pick", instances=[2, 1, 0]) == [12, 11, 10]
        assert server.metric("batching_session:padding_size_sum", execution_batch_size=4) == 1


def test_a_full_queue_refuses(zoo_path, tmp_path):
    flags = parameters(tmp_path, waiting_for(3) + "max_enqueued_batches { value: 1 }")
    with Server(zoo_path, *flags) as server, contextlib.ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(server.socket()).sendall(request_bytes({"instances": [1, 2]}))
        until(lambda: server.metric("request_count", status="UNAVAILABLE") == 1)
        assert server.predict(instances=[4]) == [4]


def test_parameters_for_each_model(tmp_path):
    first, second = models.line(tmp_path / "a/1"), models.line(tmp_path / "b/1")
    (first / "batching_params.pbtxt").write_text("max_batch_size { value: 4 }")
    config = models.config(tmp_path / "c", a=first.parent, b=second.parent)
    with Server(config, "--enable_batching", "--enable_per_model_batching_parameters") as server:
        for model in "ab":
            assert (server.predict(model, instances=[1]), server.metric(BATCHES)) == ([3], 1)
