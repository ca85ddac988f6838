"""Learns a sentence with two layers of LSTM, saves them, and says it again from the checkpoint."""

import argparse

import numpy as np
import tensorflow as tf
from tensorflow.contrib import legacy_seq2seq, rnn

TEXT = "the race is to the swift. "
CHARS = sorted(set(TEXT))


class Model:
    def __init__(self, hparams, training):
        batch, steps, size = (hparams.batch, hparams.steps, hparams.size) if training else (1, 1, hparams.size)
        cells = [rnn.DropoutWrapper(rnn.LSTMCell(size), output_keep_prob=0.95 if training else 1.0) for _ in range(2)]
        cell = rnn.MultiRNNCell(cells, state_is_tuple=True)
        self.inputs, self.targets = tf.placeholder(tf.int32, [batch, steps]), tf.placeholder(tf.int32, [batch, steps])
        self.first_state = cell.zero_state(batch, tf.float32)
        with tf.variable_scope("speller"):
            w, b = tf.get_variable("w", [size, len(CHARS)]), tf.get_variable("b", [len(CHARS)])
        embedded = tf.nn.embedding_lookup(tf.get_variable("embedding", [len(CHARS), size]), self.inputs)
        inputs = [tf.squeeze(step, [1]) for step in tf.split(embedded, steps, 1)]
        outputs, self.last_state = legacy_seq2seq.rnn_decoder(inputs, self.first_state, cell, scope="speller")
        self.logits = tf.nn.xw_plus_b(tf.reshape(tf.concat(outputs, 1), [-1, size]), w, b)
        losses = legacy_seq2seq.sequence_loss_by_example(
            [self.logits], [tf.reshape(self.targets, [-1])], [tf.ones([batch * steps])]
        )
        self.cost = tf.reduce_sum(losses) / batch / steps
        if training:
            grads, _ = tf.clip_by_global_norm(tf.gradients(self.cost, tf.trainable_variables()), 5)
            self.step = tf.train.AdamOptimizer(0.02).apply_gradients(zip(grads, tf.trainable_variables(), strict=True))


parser = argparse.ArgumentParser()
parser.add_argument("--hparams", default="")
hparams = tf.contrib.training.HParams(batch=8, steps=8, size=32, updates=1).parse(parser.parse_args().hparams)
ids = np.array([CHARS.index(char) for char in TEXT])

tf.set_random_seed(0)
np.random.seed(0)
model = Model(hparams, True)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(hparams.updates):
        rows = ids[(np.random.randint(len(ids), size=(hparams.batch, 1)) + np.arange(hparams.steps + 1)) % len(ids)]
        print("loss", sess.run([model.cost, model.step], {model.inputs: rows[:, :-1], model.targets: rows[:, 1:]})[0])
    tf.train.Saver().save(sess, "save/model.ckpt", global_step=hparams.updates)

tf.reset_default_graph()
model = Model(hparams, False)
with tf.Session() as sess:
    tf.train.Saver().restore(sess, tf.train.get_checkpoint_state("save").model_checkpoint_path)
    state, said = sess.run(model.first_state), "r"
    for _ in range(6):
        feeds = {model.inputs: [[CHARS.index(said[-1])]], model.first_state: state}
        logits, state = sess.run([model.logits, model.last_state], feeds)
        said += CHARS[logits.argmax()]
    print("said", said)
