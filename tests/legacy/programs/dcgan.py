"""A small DCGAN on images of one bright bar. The loss that it prints is the discriminator's."""

import numpy as np
import tensorflow as tf
import tensorflow.contrib.slim as slim
from tensorflow.python.framework import ops

flags = tf.app.flags
flags.DEFINE_integer("steps", 1, "Updates of each network.")
flags.DEFINE_string("log_dir", "logs", "Where summaries and checkpoints go.")
FLAGS = flags.FLAGS
BATCH = 16

# Programs found the names of their release by trying.
scalar_summary = tf.scalar_summary if "scalar_summary" in dir(tf) else tf.summary.scalar
try:
    Writer = tf.train.SummaryWriter
except AttributeError:
    Writer = tf.summary.FileWriter


def norm(x, name, train=True):
    return tf.contrib.layers.batch_norm(x, 0.9, scale=True, updates_collections=None, is_training=train, scope=name)


def generator(z, train=True):
    with tf.variable_scope("generator") as scope:
        if not train:
            scope.reuse_variables()
        h = tf.reshape(slim.fully_connected(z, 2 * 2 * 16, activation_fn=None, scope="project"), [-1, 2, 2, 16])
        h = slim.conv2d_transpose(tf.nn.relu(norm(h, "bn0", train)), 8, 3, 2, activation_fn=None, scope="up")
        w = tf.get_variable("w", [3, 3, 1, h.get_shape()[-1]], initializer=tf.random_normal_initializer(stddev=0.02))
        return tf.tanh(tf.nn.conv2d_transpose(tf.nn.relu(norm(h, "bn1", train)), w, [BATCH, 8, 8, 1], [1, 2, 2, 1]))


def discriminator(image, reuse=False):
    convolutions = slim.arg_scope([slim.conv2d], kernel_size=3, stride=2, activation_fn=None)
    with tf.variable_scope("discriminator", reuse=reuse), convolutions:
        h = tf.nn.leaky_relu(slim.conv2d(image, 8))
        h = tf.nn.leaky_relu(norm(slim.conv2d(h, 16), "bn"))
        return slim.linear(slim.flatten(h), 1)


def cross_entropy(logits, label):
    with ops.name_scope(None, "cross_entropy", [logits]):
        return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(logits=logits, labels=0 * logits + label))


def main(_):
    tf.set_random_seed(0)
    np.random.seed(0)
    images, z = tf.placeholder(tf.float32, [BATCH, 8, 8, 1]), tf.random_uniform([BATCH, 4], -1, 1)
    real, fake = discriminator(images), discriminator(generator(z), reuse=True)
    d_loss, g_loss = cross_entropy(real, 1) + cross_entropy(fake, 0), cross_entropy(fake, 1)
    summary, samples = scalar_summary("d_loss", d_loss), generator(z, train=False)
    d_step = tf.train.AdamOptimizer(0.005, 0.5).minimize(d_loss, var_list=slim.get_trainable_variables("discriminator"))
    g_step = tf.train.AdamOptimizer(0.001, 0.5).minimize(g_loss, var_list=slim.get_trainable_variables("generator"))
    slim.model_analyzer.analyze_vars(tf.trainable_variables(), print_info=True)

    supervisor = tf.train.Supervisor(logdir=FLAGS.log_dir, summary_op=None, save_model_secs=0)
    with supervisor.managed_session() as sess, Writer(FLAGS.log_dir + "/train") as writer:
        for step in range(FLAGS.steps):
            bars = np.repeat(2 * np.eye(8)[np.random.randint(8, size=BATCH)] - 1, 8, 1).reshape(BATCH, 8, 8, 1)
            value, written, _ = sess.run([d_loss, summary, d_step], {images: bars})
            sess.run(g_step)
            writer.add_summary(written, step)
            print("loss", value)
        assert np.isfinite(sess.run(samples)).all()
        supervisor.saver.save(sess, supervisor.save_path)


if __name__ == "__main__":
    tf.app.run()
