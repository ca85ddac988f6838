"""Writes a case's GraphDef from TensorFlow's definitions of the ops. It checks nothing: that is for the two engines."""

import dataclasses
import functools

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.framework import kernels, op_def_registry

from tests.peers.differential.drawing import ORDINARY, QUANTIZED, array, dtype_of


@functools.cache
def _definition(op):
    definition = op_def_registry.get(op)
    assert definition is not None, f"TensorFlow has no op {op}"
    return definition


@functools.cache
def _attr_definitions(op):
    return {attr.name: attr for attr in _definition(op).attr}


@dataclasses.dataclass
class Output:
    name: str
    dtype: str


@dataclasses.dataclass
class Node:
    name: str
    op: str
    inputs: dict  # a list of arrays and Outputs for each argument
    attrs: dict  # None leaves one out
    settled: set  # the attrs that follow from the inputs

    def attr(self, name):
        if self.attrs.get(name) is not None:
            return self.attrs[name]
        default = _attr_definitions(self.op)[name].default_value
        if (field := default.WhichOneof("value")) == "list":
            return [
                *default.list.i,
                *default.list.f,
                *default.list.s,
                *(tf.as_dtype(t).name for t in default.list.type),
            ]
        value = getattr(default, field) if field in ("i", "f", "b", "s", "type") else None
        return value.decode() if field == "s" else tf.as_dtype(value).name if field == "type" else value

    def outputs(self):
        dtypes = []
        for arg in _definition(self.op).output_arg:
            if arg.type_list_attr:
                dtypes += self.attr(arg.type_list_attr)
            else:
                dtype = self.attr(arg.type_attr) if arg.type_attr else tf.as_dtype(arg.type).name
                dtypes += [dtype] * (self.attr(arg.number_attr) if arg.number_attr else 1)
        return [Output(f"{self.name}:{place}", dtype) for place, dtype in enumerate(dtypes)]

    def __getitem__(self, place):
        return self.outputs()[place]

    def arguments(self):
        arguments = {name: self.attr(name) for name in _attr_definitions(self.op)}
        for arg in _definition(self.op).input_arg:
            items = [x if isinstance(x, np.ndarray) else None for x in self.inputs[arg.name]]
            arguments[arg.name] = items if _is_list(arg) else items[0]
        return arguments


class Writer:
    tf = tf

    def __init__(self):
        self.nodes = []

    @staticmethod
    @functools.cache
    def kernel_types(op, attr):
        allowed = {tf.as_dtype(number).name for number in _attr_definitions(op)[attr].allowed_values.list.type}
        dtypes, everything = set(), ORDINARY + QUANTIZED
        for kernel in kernels.get_registered_kernels_for_op(op).kernel:
            if kernel.device_type == "CPU" and not kernel.label:
                limits = [limit.allowed_values.list.type for limit in kernel.constraint if limit.name == attr]
                dtypes.update([tf.as_dtype(number).name for number in limits[0]] if limits else everything)
        return [dtype for dtype in everything if dtype in (dtypes or everything) and dtype in (allowed or everything)]

    @staticmethod
    def input_names(op):
        return [arg.name for arg in _definition(op).input_arg]

    def open_attrs(self, node):
        """The choices for each bool, choice and type that the node has not been given."""
        choices = {}
        for name, attr in _attr_definitions(node.op).items():
            if name in node.attrs:
                continue
            if attr.type == "bool":
                choices[name] = [False, True]
            elif attr.type == "string" and attr.HasField("allowed_values"):
                choices[name] = [choice.decode() for choice in attr.allowed_values.list.s]
            elif attr.type == "type":
                dtypes = self.kernel_types(node.op, name)
                choices[name] = [dtype for dtype in dtypes if dtype in ORDINARY] or dtypes
        return choices

    def add(self, op, inputs, attrs):
        args = _definition(op).input_arg
        assert len(inputs) == len(args), f"{op} takes {[arg.name for arg in args]}"
        given = {arg.name: list(x) if _is_list(arg) else [x] for arg, x in zip(args, inputs, strict=True)}
        node = Node(f"{op}_{len(self.nodes)}", op, given, dict(attrs), set())
        for arg in args:  # what has a type settles that of Python's numbers
            items = given[arg.name] = [x[0] if isinstance(x, Node) else x for x in given[arg.name]]
            for x in items:
                if arg.type_attr and isinstance(x, Output | np.ndarray | np.generic):
                    node.attrs.setdefault(arg.type_attr, _type_of(x))
        for arg in args:
            wanted = tf.as_dtype(arg.type).name if arg.type else node.attrs.get(arg.type_attr)
            if wanted is None and arg.type_attr:
                wanted = node.attr(arg.type_attr)
            items = given[arg.name] = [_as_input(x, wanted) for x in given[arg.name]]
            dtypes = [_type_of(x) for x in items]
            settled = {arg.number_attr: len(items), arg.type_list_attr: dtypes, arg.type_attr: next(iter(dtypes), None)}
            for name in filter(None, settled):
                node.attrs.setdefault(name, settled[name])
                node.settled.add(name)
        self.nodes.append(node)
        return node

    def write(self, results, with_defaults):
        """The fields of a Case. Some files spell out the attrs that have their defaults, and others do not."""
        graph, inputs, lines, last = tf.GraphDef(), {}, [], []
        retirements = [_definition(node.op).deprecation.version for node in self.nodes]
        graph.versions.producer = min([tf.GRAPH_DEF_VERSION, *(version - 1 for version in retirements if version)])
        for node in self.nodes:
            written = graph.node.add(name=node.name, op=node.op)
            for arg, items in node.inputs.items():
                for x in items:
                    if isinstance(x, np.ndarray):
                        inputs[name := f"{arg}_{len(inputs)}"] = x
                    written.input.append(name if isinstance(x, np.ndarray) else x.name)
            attrs = {name: value for name, value in node.attrs.items() if value is not None}
            shown = [f"{name}={value!r}" for name, value in attrs.items() if name not in node.settled]
            lines.append(f"  {node.name} = {node.op}({', '.join([*written.input, *shown])})")
            written.input.extend(f"^{name}" for name in last)
            _fill_attrs(written, attrs, with_defaults)
            definition = _definition(node.op)
            if definition.is_stateful or not definition.output_arg or any(arg.is_ref for arg in definition.input_arg):
                last = [node.name]
        results = results if isinstance(results, list | tuple) else [results]
        outputs = [y for result in results for y in (result.outputs() if isinstance(result, Node) else [result])]
        fetches = [y.name for y in outputs if y.dtype not in ("resource", "variant")]
        targets = last + [result.name for result in results if isinstance(result, Node)]
        return {
            "graph_def": graph,
            "inputs": inputs,
            "fetches": fetches,
            "targets": targets,
            "listing": "\n".join(lines),
        }

    @staticmethod
    def trace(function, values, old_flow):
        """The fields of a Case, for a graph that TensorFlow's Python writes."""
        inputs = {f"input_{place}": _as_input(x, None) for place, x in enumerate(values)}
        (tf.disable_control_flow_v2 if old_flow else tf.enable_control_flow_v2)()
        with tf.Graph().as_default() as graph:
            tensors = [tf.placeholder(dtype_of(x), x.shape, name) for name, x in inputs.items()]
            fetches = [tf.convert_to_tensor(y).name for y in tf.nest.flatten(function(tf, *tensors))]
            setup = [tf.global_variables_initializer().name, tf.tables_initializer().name]
        graph_def = graph.as_graph_def()
        del graph_def.node[: len(inputs)]
        return {"graph_def": graph_def, "inputs": inputs, "fetches": fetches, "targets": [], "setup": setup}


def constants(inputs):
    graph = tf.GraphDef()
    for name, x in inputs.items():
        _fill_attrs(graph.node.add(name=name, op="Const"), {"dtype": dtype_of(x), "value": x}, with_defaults=False)
    return graph


def _is_list(arg):
    return bool(arg.number_attr or arg.type_list_attr)


def _type_of(x):
    return x.dtype if isinstance(x, Output) else dtype_of(x)


def _as_input(x, wanted):
    if isinstance(x, Output):
        return x
    if isinstance(x, np.ndarray | np.generic):
        return array(x, "string") if dtype_of(x) == "string" else np.asarray(x)
    usual = {"i": "int32", "f": "float32", "c": "complex64", "b": "bool"}.get(np.asarray(x).dtype.kind, "string")
    return array(x, wanted or usual)


def _tensor_proto(x):
    proto = tf.make_tensor_proto(x) if x.dtype == object and x.size else type(tf.AttrValue().tensor)()
    if not proto.dtype:
        proto.dtype, proto.tensor_content = tf.as_dtype(dtype_of(x)).as_datatype_enum, x.tobytes()
        proto.tensor_shape.CopyFrom(tf.TensorShape(x.shape).as_proto())
    return proto


# For each type of attr: its field, and how Python's value gets there. A shape of unknown rank is `...`.
_FIELDS = {
    "int": ("i", int),
    "float": ("f", float),
    "bool": ("b", bool),
    "string": ("s", tf.compat.as_bytes),
    "type": ("type", lambda name: tf.as_dtype(name).as_datatype_enum),
    "shape": ("shape", lambda sizes: tf.TensorShape(None if sizes is ... else _sizes(sizes)).as_proto()),
    "tensor": ("tensor", _tensor_proto),
}


def _sizes(sizes):
    return [None if size is None or size < 0 else size for size in sizes]


def _fill_attrs(node, attrs, with_defaults):
    definitions = _attr_definitions(node.op)
    assert set(attrs) <= set(definitions), f"{node.op} has the attrs {list(definitions)}"
    for name, definition in definitions.items():
        attr = definition.default_value if definition.HasField("default_value") else None
        if name in attrs:
            field, convert = _FIELDS[definition.type.removeprefix("list(").removesuffix(")")]
            if definition.type.startswith("list"):
                attr = tf.AttrValue(list=tf.AttrValue.ListValue(**{field: [convert(item) for item in attrs[name]]}))
            else:
                attr = tf.AttrValue(**{field: convert(attrs[name])})
        if attr is not None and (with_defaults or attr != definition.default_value):
            node.attr[name].CopyFrom(attr)
