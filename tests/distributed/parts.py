"""Parts of graphs, as a client sends them to a task: see proto/worker.proto."""

import headrace as tf
from tests.graphs import field


def edge(place):
    return bytes([8, place])


def node(op, *inputs, bodies=(), **attrs):
    """`inputs` are the places of earlier nodes, and `attrs` are the fields of AttrValues."""
    values = {name.encode(): tf.AttrValue(**value).SerializeToString() for name, value in attrs.items()}
    fields = [field(1, op.encode()), *(field(2, edge(place)) for place in inputs)]
    fields += [field(3, field(1, name) + field(2, value)) for name, value in values.items()]
    return field(1, b"".join(fields + [field(4, body) for body in bodies]))


def constant(value):
    tensor = tf.make_tensor_proto(value)
    return node("Const", dtype={"type": tensor.dtype}, value={"tensor": tensor})


def flow(op, *inputs, bodies, floats=()):
    """A loop or a branch whose results are said to have these shapes."""
    types, shapes = [1] * len(floats), [tf.TensorShape(shape).as_proto() for shape in floats]
    return node(op, *inputs, bodies=bodies, Tout={"list": {"type": types}}, output_shapes={"list": {"shape": shapes}})


def fetch(place):
    return field(3, edge(place))


def target(place):
    return bytes([4 << 3, place])
