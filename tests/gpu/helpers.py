import re

import headrace as tf


def session(**config):
    return tf.Session(config=tf.ConfigProto(**config))


def placement(capfd, fetches, feeds=None, **config):
    """The device of each node, such as "GPU:0", and the results."""
    with session(log_device_placement=True, **config) as made:
        made.run(tf.global_variables_initializer())
        capfd.readouterr()
        results = made.run(fetches, feeds)
    lines = re.findall(r"^(\S+): \(\w+\): \S+device:(\S+)$", capfd.readouterr().err, re.MULTILINE)
    return dict(lines), results
