"""One block of attention learns to give each token of a sequence its first token. Batches are padded by tf.data."""

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
random = np.random.RandomState(0)
VOCABULARY, WIDTH, HEADS, LONGEST = 8, 16, 2, 6
SENTENCES = [random.randint(1, VOCABULARY, random.randint(2, LONGEST + 1)) for _ in range(60)]


def pairs(prefix):
    for sentence in SENTENCES:
        yield (sentence, len(sentence), prefix + b" sentence"), np.full_like(sentence, sentence[0])


def weight(name, *shape):
    return tf.get_variable(name, initializer=np.float32(random.randn(*shape) / np.sqrt(shape[0])))


def dense(x, units, name):
    return tf.tensordot(x, weight(name, x.get_shape().as_list()[-1], units), 1)


def layer_norm(x):
    mean, variance = tf.nn.moments(x, [-1], keep_dims=True)
    gain = tf.get_variable("gain", x.get_shape()[-1:], initializer=tf.ones_initializer())
    return gain * (x - mean) / (variance + 1e-8) ** 0.5


def attention(x, padding):
    q, k, v = (tf.concat(tf.split(dense(x, WIDTH, name), HEADS, axis=2), axis=0) for name in "qkv")
    scores = tf.matmul(q, tf.transpose(k, [0, 2, 1])) / k.get_shape().as_list()[-1] ** 0.5
    scores += tf.expand_dims(tf.tile(tf.to_float(padding), [HEADS, 1]), 1) * (-(2**32) + 1)
    allowed = tf.linalg.LinearOperatorLowerTriangular(tf.ones_like(scores[0])).to_dense()
    allowed = tf.tile(tf.expand_dims(allowed, 0), [tf.shape(scores)[0], 1, 1])
    scores = tf.where(tf.equal(allowed, 0), tf.ones_like(scores) * (-(2**32) + 1), scores)
    return tf.concat(tf.split(tf.matmul(tf.nn.softmax(scores), v), HEADS, axis=0), axis=2)


shapes, types = (([None], (), ()), [None]), ((tf.int32, tf.int32, tf.string), tf.int32)
dataset = tf.data.Dataset.from_generator(pairs, types, shapes, args=("a",))
dataset = dataset.padded_batch(16, shapes, ((0, 0, ""), 0)).prefetch(1)
iterator = tf.data.Iterator.from_structure(dataset.output_types, dataset.output_shapes)
(tokens, lengths, _), labels = iterator.get_next()
start = iterator.make_initializer(dataset)

x = tf.nn.embedding_lookup(weight("words", VOCABULARY, WIDTH), tokens)
x += tf.nn.embedding_lookup(weight("places", LONGEST, WIDTH), tf.range(tf.shape(tokens)[1]))
with tf.variable_scope("attention", reuse=tf.AUTO_REUSE):
    x = layer_norm(x + attention(x, tf.math.equal(tokens, 0)))
with tf.variable_scope("feed_forward"):
    x = layer_norm(x + dense(tf.tanh(dense(x, 32, "inner")), WIDTH, "outer"))
losses = tf.nn.softmax_cross_entropy_with_logits_v2(logits=dense(x, VOCABULARY, "out"), labels=tf.one_hot(labels, 8))
real = tf.sequence_mask(lengths, dtype=tf.float32)
loss = tf.reduce_sum(losses * real) / tf.reduce_sum(real)
with tf.control_dependencies([loss]):
    step = tf.train.MomentumOptimizer(0.05, 0.9).minimize(loss, tf.train.get_or_create_global_step())

with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(15):
        sess.run(start)
        try:
            while True:
                print("loss", sess.run([loss, step])[0])
        except tf.errors.OutOfRangeError:
            pass
