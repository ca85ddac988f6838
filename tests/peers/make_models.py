"""Runs in TensorFlow: exports models with random weights, and records their answers.

    make_models.py FOLDER [NAME...]

Beside each model, NAME.pickle holds its `inputs` and `outputs`. For a model that is trained it also holds, for the mean
square of the outputs, the `gradients` by variable, and the `losses` of some steps of gradient descent.
"""

import pickle
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

STEPS = 3
random = np.random.default_rng(0)


def floats(*shape):
    return random.standard_normal(shape).astype(np.float32)


def application(build, size=64):
    def make(k, _):
        model = build(weights=None, input_shape=(size, size, 3), classes=5, classifier_activation=None)
        images = random.uniform(0, 255, (6, size, size, 3)).astype(np.float32)
        # With its first statistics, batch norm would let the signal fade until any answer is close to right.
        for layer in model.layers:
            if isinstance(layer, k.layers.BatchNormalization):
                layer.momentum = 0.0
                layer.beta.assign(random.uniform(0.5, 2, layer.beta.shape))
            elif hasattr(layer, "gamma"):
                layer.gamma.assign(tf.ones_like(layer.gamma))
        model(images, training=True)
        return model, {model.inputs[0].name: images[:2]}

    return make


def bidirectional_lstm(k, _):
    tokens = k.Input((None,), dtype="int32", name="tokens")
    x = k.layers.Embedding(12, 4, mask_zero=True)(tokens)
    x = k.layers.Bidirectional(k.layers.LSTM(3, return_sequences=True))(x)
    model = k.Model(tokens, k.layers.Dense(2)(k.layers.GRU(3)(x)))
    return model, {"tokens": np.array([[3, 1, 7, 0, 0], [2, 2, 11, 5, 4]], np.int32)}


def attention(k, _):
    x = k.Input((None, 6), name="x")
    attended = k.layers.MultiHeadAttention(2, 4, dropout=0.1)(x, x, use_causal_mask=True)
    y = k.layers.Dense(8, activation="gelu")(k.layers.LayerNormalization()(x + attended))
    y = k.layers.Dense(3, activation="swish")(k.layers.GlobalAveragePooling1D()(y))
    return k.Model(x, y), {"x": floats(2, 5, 6)}


CORPUS = ["The cat sat on the mat.", "A dog, and THE cat!", "Dogs sat; cats ran"]


def text(k, _):
    words = k.layers.TextVectorization(max_tokens=9, output_sequence_length=5)
    weights = k.layers.TextVectorization(output_mode="tf_idf", ngrams=2)
    for layer in (words, weights):
        layer.adapt(CORPUS)
    line = k.Input((), dtype="string", name="line")
    pooled = k.layers.GlobalAveragePooling1D()(k.layers.Embedding(9, 4, mask_zero=True)(words(line)))
    model = k.Model(line, k.layers.Dense(2)(k.layers.Concatenate()([pooled, weights(line)])))
    return model, {"line": np.array([b"The dog sat, unseen", b"cat"], object)}


def categorical(k, folder):
    (folder / "colours.txt").write_text("red\ngreen\nblue\n")
    layers = k.layers
    colour, code, size = (
        k.Input((1,), dtype=dtype, name=name)
        for name, dtype in [("colour", "string"), ("code", "int64"), ("size", "float32")]
    )
    scale = layers.Normalization()
    scale.adapt(floats(20, 1))
    features = [
        layers.StringLookup(vocabulary=str(folder / "colours.txt"), output_mode="one_hot")(colour),
        layers.IntegerLookup(vocabulary=[10, 20], num_oov_indices=2, output_mode="multi_hot")(code),
        layers.CategoryEncoding(7, output_mode="count")(layers.Hashing(7)(colour)),
        layers.CategoryEncoding(5, output_mode="multi_hot")(layers.Hashing(5, salt=[3, 4])(colour)),
        layers.CategoryEncoding(6, output_mode="multi_hot")(layers.HashedCrossing(6)((colour, code))),
        layers.CategoryEncoding(3, output_mode="multi_hot")(layers.Discretization([0.0, 1.0])(size)),
        scale(size),
    ]
    features = [layers.Flatten()(k.layers.Rescaling(1.0)(feature)) for feature in features]
    model = k.Model([colour, code, size], layers.Dense(2)(layers.Concatenate()(features)))
    colours = np.array([[b"green"], [b"mauve"], [b"red"]], object)
    return model, {"colour": colours, "code": np.array([[20], [7], [-4]]), "size": floats(3, 1)}


@tf.custom_gradient
def rounded(x, scale):
    """Its gradient is not its derivative, and uses an argument and an inner value."""
    y = tf.round(x * scale)
    return y / scale, lambda dy: (dy * tf.cos(y) * x, None)


class Module(tf.Module):
    """Nested calls, a loop, branches, a custom gradient, an asset and a table that the checkpoint holds."""

    def __init__(self, folder):
        (folder / "words.txt").write_text("a\nb\nc\n")
        from_file = tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1)
        self.ids = tf.lookup.StaticHashTable(from_file, 3)
        self.scales = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 1.0)
        self.scales.insert(["a", "z"], [2.0, 0.5])
        self.rows, self.w = tf.Variable(floats(4, 3), name="rows"), tf.Variable(floats(3, 3), name="w")
        self.fixed = tf.Variable(floats(3), trainable=False, name="fixed")
        self.unused = tf.Variable(floats(2), name="unused")

    @tf.function
    def step(self, h):
        return tf.tanh(tf.matmul(h, self.w) + self.fixed)

    @tf.function
    def __call__(self, words, count):
        h = tf.gather(self.rows, self.ids.lookup(words)) * tf.reshape(self.scales.lookup(words), [-1, 1])
        for i in tf.range(count):
            h = rounded(self.step(h) if i % 2 == 0 else tf.sin(h), tf.cast(i + 1, tf.float32) * 4)
        h = tf.switch_case(count % 3, [lambda: h * h, lambda: self.step(h), lambda: -h])
        return rounded(h, tf.constant(8.0)) + h


def module(_, folder):
    return Module(folder), {"words": np.array([b"c", b"z", b"a"], object), "count": np.array(4, np.int32)}


class Derivatives(tf.Module):
    """A gradient that TensorFlow has built, through a branch and a loop, and custom ones that use variables."""

    def __init__(self):
        self.w, self.b = tf.Variable(floats(3, 3)), tf.Variable(floats(3))

    @tf.function
    def __call__(self, x):
        @tf.custom_gradient
        def product(x):
            return x @ self.w, lambda dy, variables: (dy @ self.w * self.b, [2 * tf.transpose(x) @ dy] * len(variables))

        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.cond(tf.size(x) > 3, lambda: tf.tanh(x @ self.w), lambda: x * self.b)
            _, y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.sin(y @ self.w + self.b)), (0, y))
        return tf.recompute_grad(lambda z: tf.tanh(z @ self.w))(product(tape.gradient(y, x)))


def derivatives(*_):
    return Derivatives(), {"x": floats(2, 3)}


LARGE = {
    "resnet50": application(keras.applications.ResNet50),
    "mobilenet_v3": application(keras.applications.MobileNetV3Small),
    "efficientnet": application(keras.applications.EfficientNetB0),
    "convnext": application(keras.applications.ConvNeXtTiny),
}
SMALL = [bidirectional_lstm, attention, text, categorical]
# By name: how it is made, by which Keras, and whether it is trained.
MODELS = {
    **{make.__name__: (make, None, True) for make in (module, derivatives)},
    **{make.__name__: (make, keras, True) for make in SMALL},
    **{make.__name__ + "_keras2": (make, tf_keras, True) for make in SMALL},
    **{name: (make, keras, name == "efficientnet") for name, make in LARGE.items()},
}


def train(model, call):
    variables = [v if isinstance(v, tf.Variable) else v.value for v in model.trainable_variables]
    record = {"losses": []}
    for _ in range(STEPS):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(call()))
        pairs = zip(variables, tape.gradient(loss, variables), strict=True)
        pairs = [(v, tf.convert_to_tensor(grad)) for v, grad in pairs if grad is not None]
        # Names do not tell all variables apart, but their random values and their gradients together do.
        record.setdefault("gradients", [(v.numpy(), grad.numpy()) for v, grad in pairs])
        record["losses"].append(loss.numpy())
        # The first step takes about a twentieth off the loss.
        rate = record.setdefault("rate", float(0.05 * loss / tf.linalg.global_norm([grad for _, grad in pairs]) ** 2))
        for variable, grad in pairs:
            variable.assign_sub(rate * grad)
    return record


def export(name, folder):
    make, k, trained = MODELS[name]
    keras.utils.set_random_seed(0)
    tf_keras.utils.set_random_seed(0)
    model, inputs = make(k, folder)
    tensors = [tf.constant(value) for value in inputs.values()]
    if k is None:
        specs = [
            tf.TensorSpec([None, *x.shape[1:]][: x.shape.rank], x.dtype, key)
            for key, x in zip(inputs, tensors, strict=True)
        ]
        tf.saved_model.save(model, str(folder / name), model.__call__.get_concrete_function(*specs))
    elif k is keras:
        model.export(str(folder / name), verbose=False)
    else:
        specs = [tf.TensorSpec(x.shape, x.dtype, key) for key, x in zip(inputs, model.inputs, strict=True)]
        serve = tf.function(lambda *x: model(list(x), training=False), input_signature=specs)
        # Tracing each recurrent layer in each of its modes takes longer than all else here.
        model.save(str(folder / name), **({"save_traces": False, "signatures": serve} if "lstm" in name else {}))

    def call():
        return model(*tensors) if k is None else model(tensors if len(tensors) > 1 else tensors[0], training=False)

    record = {"inputs": inputs, "outputs": call().numpy()}
    (folder / f"{name}.pickle").write_bytes(pickle.dumps(record | (train(model, call) if trained else {})))


if __name__ == "__main__":
    for wanted in sys.argv[2:] or MODELS:
        export(wanted, Path(sys.argv[1]))
