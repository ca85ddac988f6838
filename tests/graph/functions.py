"""Writes functions and their calls into a Builder, as TensorFlow 2 does."""

import headrace as tf
from tests.graphs import fill_attr

F, I, HANDLE = tf.float32, tf.int32, tf.resource  # noqa: E741


def define(b, name, args, nodes, results, effects=()):
    """`args` maps names to types, a node is (name, op, inputs, attrs), and a result is (spelling, type)."""
    function = b.graph_def.library.function.add()
    function.signature.name = name
    for arg, dtype in args.items():
        function.signature.input_arg.add(name=arg, type=dtype.as_datatype_enum)
    for node_name, op, inputs, attrs in nodes:
        set_attrs(function.node_def.add(name=node_name, op=op, input=inputs), attrs)
    for i, (spelling, dtype) in enumerate(results):
        function.signature.output_arg.add(name=f"out_{i}", type=dtype.as_datatype_enum)
        function.ret[f"out_{i}"] = spelling
    for effect in effects:
        function.signature.control_output.append(effect)
        function.control_ret[effect] = effect


def set_attrs(node, attrs):
    for key, value in attrs.items():
        if key in ("f", "then_branch", "else_branch", "cond", "body"):
            node.attr[key].func.name = value
        elif key == "branches":
            for name in value:
                node.attr[key].list.func.add(name=name)
        else:
            fill_attr(node.attr[key], value)


def use(b, op, *inputs, name, **attrs):
    b.op(op, *inputs, name=name)
    set_attrs(b.graph_def.node[-1], attrs)


def call(b, function, *inputs, name="call", Tin=(F,), Tout=(F,)):
    use(b, "StatefulPartitionedCall", *inputs, name=name, f=function, Tin=list(Tin), Tout=list(Tout))
