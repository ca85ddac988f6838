"""TensorFlow imports a graph that recomputes its activations, and gets the ordinary gradients from it."""

import numpy as np

import headrace as tf
from tests.graph.networks import NETWORKS
from tests.peers.asking import ask_tensorflow, needs_peers

pytestmark = needs_peers


def job(network):
    with tf.Graph().as_default() as graph:
        loss, feeds = network(layers=8)
        grads = [tf.gradients(loss, tf.trainable_variables(), recompute=recompute) for recompute in (False, True)]
        names = [[tf.convert_to_tensor(grad).name for grad in each] for each in grads]
        init = tf.global_variables_initializer().name
        return graph.as_graph_def().SerializeToString(), names, {x.name: value for x, value in feeds.items()}, init


def test_tensorflow_gets_the_same_gradients():
    answers = ask_tensorflow([job(network) for network in NETWORKS.values()])
    for name, answer in zip(NETWORKS, answers, strict=True):
        assert not isinstance(answer, str), f"{name}: {answer}"
        assert any(grad.any() for grad in answer[0])
        for wanted, got in zip(*answer, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-7, err_msg=name)
