"""Writes GraphDefs for the tests."""

import numpy as np

import headrace as tf


def fill_shape(proto, shape):
    proto.SetInParent()
    proto.unknown_rank = shape is None
    for size in shape or ():
        proto.dim.add(size=-1 if size is None else size)


def fill_attr(attr, value):
    if isinstance(value, bool):
        attr.b = value
    elif isinstance(value, int):
        attr.i = value
    elif isinstance(value, float):
        attr.f = value
    elif isinstance(value, str):
        attr.s = value.encode()
    elif isinstance(value, tf.DType):
        attr.type = value.as_datatype_enum
    elif isinstance(value, tf.TensorShape):
        fill_shape(attr.shape, value.as_list() if value else None)
    elif isinstance(value, np.ndarray):
        attr.tensor.dtype = tf.as_dtype(value.dtype).as_datatype_enum
        fill_shape(attr.tensor.tensor_shape, value.shape)
        if value.dtype == object:
            attr.tensor.string_val.extend(value.ravel())
        else:
            attr.tensor.tensor_content = value.tobytes()
    elif value and isinstance(value[0], tf.DType):
        attr.list.type.extend(dtype.as_datatype_enum for dtype in value)
    elif value and isinstance(value[0], str):
        attr.list.s.extend(item.encode() for item in value)
    elif value and isinstance(value[0], tf.TensorShape):
        for shape in value:
            fill_shape(attr.list.shape.add(), shape.as_list() if shape else None)
    elif value and isinstance(value[0], float):
        attr.list.f.extend(value)
    else:
        attr.list.SetInParent()
        attr.list.i.extend(value)


class Builder:
    """Each method adds a node, and returns the name of its first output."""

    def __init__(self):
        self.graph_def = tf.GraphDef()
        self.graph_def.versions.producer = 134

    def op(self, op, /, *inputs, name=None, device="", **attrs):
        """An input is a tensor's name, "^" and a node's name, or a value for a constant."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        name = name or f"{op}_{len(self.graph_def.node)}"
        node = self.graph_def.node.add(name=name, op=op, input=names, device=device)
        for key, value in attrs.items():
            fill_attr(node.attr[key], value)
        return name + ":0"

    def constant(self, value, name=None):
        value = as_array(value)
        return self.op("Const", name=name, dtype=tf.as_dtype(value.dtype), value=value)

    def placeholder(self, name, dtype=tf.float32, shape=None):
        return self.op("Placeholder", name=name, dtype=tf.as_dtype(dtype), shape=tf.TensorShape(shape))

    def session(self, **config):
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(self.graph_def, name="")
        return tf.Session(graph=graph, config=tf.ConfigProto(**config))

    def save(self, path):
        path.write_bytes(self.graph_def.SerializeToString())
        return path


def reimported(*graph_defs):
    """A session on a new graph. The first of these keeps its names, and the others are under copy_1, copy_2, ..."""
    with tf.Graph().as_default() as graph:
        for i, graph_def in enumerate(graph_defs):
            tf.import_graph_def(graph_def, name=f"copy_{i}" if i else "")
    return tf.Session(graph=graph)


def as_array(value):
    """Python's numbers become float32 and int32, as in TensorFlow."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    array = np.asarray(value)
    if array.dtype.kind == "S":
        return np.asarray(value, object)
    return array.astype({"f": np.float32, "i": np.int32, "c": np.complex64}.get(array.dtype.kind, array.dtype))


def slow_chain(builder, size=512, length=30_000):
    """Adds a placeholder x, and a result that takes far longer than any test waits. Returns that and its feed."""
    y = x = builder.placeholder("x", shape=[size, size])
    for _ in range(length):
        y = builder.op("MatMul", y, x)
    return y, {x: np.eye(size, dtype=np.float32)}


def field(number, content):
    """A field of bytes, in protobuf's wire format."""
    length, head = len(content), [number << 3 | 2]
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + content
