"""The inputs from which fuzzing starts, and the files that the targets need. All are valid, and small."""

import collections
import gzip
import io
import json
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
from headrace.proto.checkpoint_pb2 import BundleEntryProto

import headrace as tf
from tests import media_files
from tests.cli import models
from tests.graph import old_flow
from tests.graphs import Builder, field
from tests.ops.table import Error, all_rows
from tests.serving.models import TYPES, zoo

SEPARATOR = b"\n--part--\n"  # see target.h
LARGEST = 32_000


def declared(program):
    with tf.Graph().as_default() as graph:
        program()
    return graph.as_graph_def(add_shapes=False)


def rows():
    """Up to three graphs for each op."""
    counts = collections.Counter()
    for row in all_rows():
        if not isinstance(row.expected, Error) and counts[row.op] < 3 and sum(x.nbytes for x in row.inputs) < 1000:
            counts[row.op] += 1
            yield row.build("constant")[0].graph_def


def recurrent():
    x = tf.placeholder(tf.float32, [3, None, 2])
    tf.gradients(tf.scan(lambda a, b: tf.cond(a[0, 0] > 0, lambda: a * b, lambda: a + b), x), x)


def trained(use_resource):
    table = tf.Variable(tf.random_normal([4, 2]), use_resource=use_resource)
    with tf.control_dependencies([table.initializer]):
        tf.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_sum(tf.gather(table, [1, 1, 3]) ** 2))


def fused():
    x = tf.nn.relu(tf.nn.conv2d(tf.placeholder(tf.float32, [1, 5, 5, 2]), tf.ones([3, 3, 2, 2]), 1, "SAME") + 1)
    tf.nn.softmax(tf.reshape(tf.nn.max_pool2d(x, 2, 2, "VALID"), [-1, 4]) @ tf.ones([4, 3]) * 2)


def pipeline():
    data = (
        tf.data.Dataset.range(9).map(lambda i: i * 2).filter(lambda i: i > 2).shuffle(3).flat_map(tf.data.Dataset.range)
    )
    tf.data.Dataset.zip((data, data.skip(1))).repeat(2).batch(2).prefetch(1).make_one_shot_iterator().get_next()


def containers():
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)
    with tf.control_dependencies([table.initializer]):
        ids = table.lookup(tf.constant(["b", "c"]))
    tf.TensorArray(tf.int32, 2, dynamic_size=True).unstack(ids).write(2, 7).gather([2, 0])


def programs():
    """Graphs in which nodes act together."""
    yield from map(declared, [recurrent, fused, pipeline, containers, lambda: trained(False), lambda: trained(True)])
    yield declared(
        lambda: tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, tf.tanh(x)), [0, tf.ones([1])])[1] * 2
    )
    b = Builder()

    def add(_, i, total):
        return old_flow.cond(b, b.op("Less", i, total), total, lambda x, _: b.op("Neg", x), lambda x, _: x)

    b.op("Identity", old_flow.count_to(b, "loop", b.constant(3), b.constant(1), add))
    yield b.graph_def


def graphs(_):
    for graph in programs():
        yield from [graph.SerializeToString(), str(graph).encode()]
    yield from (graph.SerializeToString() for graph in rows())


def saved_models(folder):
    stored = Path(__file__).parent.parent / "stored/scan"
    for model in [stored, *(models.saved_line(folder / f"line{i}", resource=bool(i)) for i in range(2))]:
        names = ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"]
        yield SEPARATOR.join((model / name).read_bytes() for name in names)


def checkpoints(folder):
    with models.fresh_session() as session:
        tf.get_variable("split", [4, 2], partitioner=tf.fixed_size_partitioner(2))
        tf.Variable(["a", "bc"], name="words")
        session.run(tf.global_variables_initializer())
        prefix = tf.train.Saver().save(session, str(folder / "model"), write_meta_graph=False)
    index, data = Path(prefix + ".index").read_bytes(), Path(prefix + ".data-00000-of-00001").read_bytes()
    yield index
    # The one block is short, and its end is where the footer's first handle begins, less a checksum.
    end = index[-48] if index[-48] < 128 else index[-48] % 128 + 128 * index[-47]
    block = index[: end - 4]
    yield SEPARATOR.join([data, block])
    size = len(block) - 1
    yield SEPARATOR.join(
        [data, bytes([size % 128 + 128, size // 128, 60 << 2, size - 1]) + block[:-1] + b"\1"]
    )  # Snappy
    parts, rest, key = [data], block[:-9], b""
    while rest:
        shared, fresh, size = rest[:3]
        key, value, rest = key[:shared] + rest[3 : 3 + fresh], rest[3 + fresh :][:size], rest[3 + fresh + size :]
        parts += [key, BundleEntryProto.FromString(value).SerializeToString()] if key else [value]
    yield SEPARATOR.join(parts)


def records(folder):
    with tf.io.TFRecordWriter(str(folder / "records")) as writer:
        for record in [b"", b"one", b"two" * 50]:
            writer.write(record)
    plain = (folder / "records").read_bytes()
    yield from [plain, gzip.compress(plain, mtime=0), zlib.compress(plain), gzip.compress(plain, mtime=0) * 2]
    yield SEPARATOR.join([struct.pack("<Q", 3), b"one", struct.pack("<Q", 0), b""])


def arrays(_):
    numbers = np.arange(6).reshape(2, 3)
    for array in [*(numbers.astype(t) for t in ["<f4", ">i8", "f2", "?", "c8", "S3", "<U2", ">U1"]), numbers.T, np.pi]:
        np.save(file := io.BytesIO(), array)
        yield file.getvalue()
    yield from [b"[[1, 2.5], [nan, -inf]]", b"[true False]", b"[\"a\\n\", 'b']", b"3"]


def examples(_):
    features = {"f": {"float_list": {"value": [1, 2]}}, "i": {"int64_list": {"value": [3, -1]}}}
    features["s"] = {"bytes_list": {"value": [b"ab"]}}
    lists = {key: {"feature": [value, value]} for key, value in features.items()}
    example = tf.train.Example(features={"feature": features}).SerializeToString()
    sequence = tf.train.SequenceExample(context={"feature": features}, feature_lists={"feature_list": lists})
    yield from [example, SEPARATOR.join([sequence.SerializeToString(), example, b""])]


def parse_examples(parts):
    fixed = {"f": tf.FixedLenFeature([2], tf.float32, [0, 0]), "s": tf.FixedLenFeature([], tf.string, "")}
    loose = {"f": tf.VarLenFeature(tf.float32), "i": tf.VarLenFeature(tf.int64), "s": tf.VarLenFeature(tf.string)}
    steps = {"i": tf.FixedLenSequenceFeature([2], tf.int64, allow_missing=True)}
    for features in [fixed | steps, loose]:
        yield tf.parse_example(parts, features)["s"]
        yield tf.parse_single_sequence_example(parts[0], fixed, features if features is loose else steps)[1]["i"]


def sounds(_):
    samples = np.arange(12).reshape(6, 2)
    yield from [
        media_files.wav(samples),
        media_files.wav(samples[:, :1], between=media_files.riff_chunk(b"LIST", b"ab")),
    ]


def decode_sounds(parts):
    return [tf.audio.decode_wav(parts[0])[0], tf.audio.decode_wav(parts[0], desired_channels=3, desired_samples=9)[0]]


def images(_):
    pixels, palette = np.arange(36, dtype=np.uint8).reshape(3, 4, 3), np.zeros([128, 3])
    yield from [media_files.png(pixels), media_files.png(pixels, 16, interlaced=True), media_files.bmp(pixels)]
    yield media_files.png(pixels[..., :1] % 4, 2, palette=palette[:4])
    yield media_files.gif(palette, *(media_files.gif_frame(pixels[..., 0], i, interlaced=i > 0) for i in range(2)))
    for row in all_rows():
        if row.op == "DecodeJpeg" and not isinstance(row.expected, Error):
            yield row.inputs[0].item()


def decode_images(parts):
    yield from (tf.image.decode_image(parts[0], channels) for channels in [0, 1, 3, 4])
    yield tf.image.decode_jpeg(parts[0], ratio=2, try_recover_truncated=True, acceptable_fraction=0.5)
    yield tf.image.decode_and_crop_jpeg(parts[0], [1, 1, 2, 2])


def bodies(_):
    example = {"x": [1.5], "n": 2, "word": {"b64": "YQ=="}}
    for name, body in [
        *((name, {"inputs": [[True, False]] if name == "bool" else [[1, 0]]}) for name in TYPES),
        ("", {"instances": [float("nan")]}),
        ("bytes", {"instances": [{"b64": "AP8="}, "\u00e9\U0001f600"]}),
        ("pair", {"instances": [{"a": [1, 2e-3], "b": 3}] * 2}),
        ("pair", {"inputs": {"a": [[1, 2]], "b": [3]}, "output_filter": ["next"]}),
        ("defaults", {"inputs": {"x": [1]}}),
        ("classify", {"examples": [example, example]}),
        ("regress", {"context": {"x": 1.0}, "examples": [{"n": [1]}]}),
    ]:
        yield json.dumps({"signature_name": name} | body).encode()


def predict_requests(_):
    for name in [*TYPES, "complex64", "string"]:
        for value in [1, [[1, 0], [0, 1]]]:
            tensor = tf.make_tensor_proto(np.array(value).astype("S" if name == "string" else name))
            yield field(1, field(3, name.encode())) + field(2, field(1, b"x") + field(2, tensor.SerializeToString()))


def conversations(folder, replay):
    """Each part of a graph, and after the first ones a message of each kind. See proto/worker.proto."""
    paths = []
    for graph in [*programs(), *rows()]:
        paths.append(folder / f"part{len(paths)}")
        paths[-1].write_bytes(graph.SerializeToString())
    subprocess.run([replay, "--parts", *paths], check=True)
    parts = [path.read_bytes() for path in paths if path.exists()]
    yield from parts
    floats, strings = field(12, b"\x08\x01\x12\x01\x02"), field(12, b"\x08\x07\x18\x07")
    messages = [(field(kind, b""), b"") for kind in [4, 5, 6, 7, 13]]
    messages += [(field(10, b"") + floats, bytes(8)), (field(10, b"") + strings, b"\x08\x07\x42\x03abc")]
    messages += [(field(10, b"") + floats, bytes(3), b"", bytes(5))]
    yield from (SEPARATOR.join([parts[-1], *message]) for message in messages)


def write(folder, replay):
    """Puts each target's seeds in `folder`/seeds/TARGET, which must not exist. Returns their paths by target."""
    zoo(folder / "zoo")
    for name, decoders in {"example": parse_examples, "wav": decode_sounds, "image": decode_images}.items():
        with tf.Graph().as_default() as graph:
            for result in decoders(tf.placeholder(tf.string, [None], "parts")):
                tf.identity(getattr(result, "values", result), "decoded")
        (folder / f"{name}.pb").write_bytes(graph.as_graph_def().SerializeToString())
    (drafts := folder / "drafts").mkdir()
    makers = MAKERS | {"worker": lambda _: conversations(drafts, replay)}
    paths = {target: [] for target in makers}
    for target, make in makers.items():
        (folder / "seeds" / target).mkdir(parents=True)
        for number, seed in enumerate(seed for seed in make(drafts) if len(seed) <= LARGEST):
            paths[target].append(folder / "seeds" / target / str(number))
            paths[target][-1].write_bytes(seed)
    return paths


MAKERS = {
    "graph": graphs,
    "saved_model": saved_models,
    "checkpoint": checkpoints,
    "tfrecord": records,
    "npy": arrays,
    "example": examples,
    "wav": sounds,
    "image": images,
    "rest": bodies,
    "grpc": predict_requests,
}
TARGETS = [*MAKERS, "worker"]
