"""A saved custom gradient is found again, whatever has become of its function's devices."""

import numpy as np
import pytest
from headrace.proto.meta_graph_pb2 import MetaGraphDef

import headrace as tf
from tests.graph.functions import F, call, define

DEVICE = "/job:trainer/device:GPU:3"


@pytest.fixture
def meta(b):
    """y = x, with a gradient of 7 that was placed on a device."""
    seven = ("seven", "Const", [], {"dtype": F, "value": np.array(7, "f")})
    define(b, "backward", {"dy": F}, [seven, ("dx", "Mul", ["dy", "seven:output:0"], {})], [("dx:z:0", F)])
    define(b, "forward", {"x": F}, [("y", "IdentityN", ["x"], {"T": [F]})], [("y:output:0", F)])
    call(b, "forward", b.placeholder("x", F, []), name="y")
    meta = MetaGraphDef(graph_def=b.graph_def)
    backward, forward = meta.graph_def.library.function
    backward.node_def[1].device = DEVICE
    forward.node_def[0].attr["_gradient_op_type"].s = b"CustomGradient-1"
    meta.graph_def.library.registered_gradients.add(gradient_func="backward", registered_op_type="CustomGradient-1")
    meta.object_graph_def.concrete_functions["backward"].output_signature.type_spec_value.SetInParent()
    return meta


@pytest.mark.parametrize("cleared_by", ["the import", "an export", "the next import"])
def test_clearing_devices_keeps_the_gradient(meta, cleared_by):
    if cleared_by != "the import":
        with tf.Graph().as_default():
            tf.train.import_meta_graph(meta)
            meta = tf.train.export_meta_graph(clear_devices=cleared_by == "an export")
    with tf.Graph().as_default() as graph, tf.Session() as session:
        tf.train.import_meta_graph(meta, clear_devices=cleared_by != "an export")
        gradients = tf.gradients(graph.get_tensor_by_name("y:0"), graph.get_tensor_by_name("x:0"))
        assert session.run(gradients, {"x:0": 2}) == [7]
        assert DEVICE not in str(graph.as_graph_def())
