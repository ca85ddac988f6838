"""The two of `tensorflow.python.tools` that programs call: `freeze_graph` and `inspect_checkpoint`."""

import re

from google.protobuf import text_format

import headrace as tf

__all__ = ["freeze_graph", "print_tensors_in_checkpoint_file"]


def _names(listed: str) -> list[str]:
    return re.findall(r"[^,\s]+", listed)


def freeze_graph(
    input_graph: str, input_saver: str, input_binary: bool, input_checkpoint: str, output_node_names: str,  # noqa: ARG001
    restore_op_name: str, filename_tensor_name: str, output_graph: str, clear_devices: bool,  # noqa: ARG001
    initializer_nodes: str, variable_names_whitelist: str = "", variable_names_blacklist: str = "",
    input_meta_graph: str | None = None,
) -> tf.GraphDef:  # fmt: skip
    """Writes the nodes that the outputs need, with the checkpoint's values for the variables of the same names."""
    stored = tf.MetaGraphDef() if input_meta_graph else tf.GraphDef()
    with tf.gfile.GFile(input_meta_graph or input_graph, "rb") as file:
        if input_binary:
            stored.ParseFromString(file.read())
        else:
            text_format.Parse(file.read(), stored)
    graph_def = stored.graph_def if isinstance(stored, tf.MetaGraphDef) else stored
    for node in graph_def.node if clear_devices else ():
        node.device = ""
    saved = dict(tf.train.list_variables(input_checkpoint))
    with tf.Graph().as_default() as graph, tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        for op in graph.get_operations():
            if op.type in ("Variable", "VariableV2", "VarHandleOp") and op.name in saved:
                assign = tf.raw_ops.AssignVariableOp if op.type == "VarHandleOp" else tf.raw_ops.Assign
                value = tf.placeholder(op.get_attr("dtype"))
                session.run(assign(op.outputs[0], value), {value: tf.train.load_variable(input_checkpoint, op.name)})
        session.run(_names(initializer_nodes or ""))
        only, never = _names(variable_names_whitelist) or None, _names(variable_names_blacklist) or None
        frozen = tf.graph_util.convert_variables_to_constants(
            session, graph_def, _names(output_node_names), only, never
        )
    if output_graph:
        with tf.gfile.GFile(output_graph, "wb") as file:
            file.write(frozen.SerializeToString())
    return frozen


def print_tensors_in_checkpoint_file(
    file_name: str, tensor_name: str | None, all_tensors: bool, all_tensor_names: bool = False
) -> None:
    """Prints all the tensors, or their names, or the one that is named. Otherwise it lists their types and shapes."""
    reader = tf.train.NewCheckpointReader(file_name)
    if not (all_tensors or all_tensor_names or tensor_name):
        print(tf.compat.as_text(reader.debug_string()))
        return
    for name in sorted(reader.get_variable_to_shape_map()) if all_tensors or all_tensor_names else [str(tensor_name)]:
        print("tensor_name: ", name)
        if all_tensors or not all_tensor_names:
            print(reader.get_tensor(name))
