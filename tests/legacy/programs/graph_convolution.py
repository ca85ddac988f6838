"""Labels the nodes of a graph of two communities from a few of them. The graph and the features are fed sparse."""

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
flags = tf.app.flags
FLAGS = flags.FLAGS
flags.DEFINE_integer("epochs", 1, "Passes over the graph.")
flags.DEFINE_integer("hidden", 8, "Units of the hidden layer.")
flags.DEFINE_float("weight_decay", 5e-4, "Weight of the penalty.")

random = np.random.RandomState(0)
NODES, WORDS = 40, 30


def as_triple(matrix):
    places = np.argwhere(matrix)
    return places, matrix[tuple(places.T)], matrix.shape


def glorot(rows, columns, name):
    limit = np.sqrt(6.0 / (rows + columns))
    return tf.Variable(random.uniform(-limit, limit, (rows, columns)), dtype=tf.float32, name=name)


classes = np.arange(NODES) % 2
edges = random.rand(NODES, NODES) < np.where(classes[:, None] == classes, 0.2, 0.01)
edges = (edges | edges.T) + np.eye(NODES)
scale = edges.sum(1) ** -0.5
words = (random.rand(NODES, WORDS) < 0.15).astype(np.float32)

support = tf.sparse_placeholder(tf.float32)
features = tf.sparse_placeholder(tf.float32, shape=tf.constant(words.shape, dtype=tf.int64))
kept, mask = tf.placeholder(tf.bool), tf.placeholder(tf.int32)

with tf.variable_scope("gcn"):
    first, second = glorot(WORDS, FLAGS.hidden, "first"), glorot(FLAGS.hidden, 2, "second")
dropped = tf.sparse_retain(features, kept) * (1.0 / 0.9)
hidden = tf.nn.relu(tf.sparse_tensor_dense_matmul(support, tf.sparse_tensor_dense_matmul(dropped, first)))
logits = tf.sparse_tensor_dense_matmul(support, tf.matmul(hidden, second))
weights = tf.cast(mask, dtype=tf.float32)
weights /= tf.reduce_mean(weights)
loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(logits=logits, labels=np.eye(2)[classes]) * weights)
loss += FLAGS.weight_decay * tf.nn.l2_loss(first)
step = tf.train.AdamOptimizer(learning_rate=0.05).minimize(loss)

sess = tf.InteractiveSession()
tf.global_variables_initializer().run()
for _ in range(FLAGS.epochs):
    feeds = {support: as_triple(scale[:, None] * edges * scale), features: as_triple(words)}
    feeds.update({kept: random.rand(np.count_nonzero(words)) < 0.9, mask: np.arange(NODES) < 12})
    print("loss", loss.eval(feeds))
    step.run(feeds)
