"""The subpackage's place in Headrace, and the submodules of TensorFlow that it provides."""

import ast
import gzip
import re
from pathlib import Path

import numpy as np
import pytest

import headrace as tf
from headrace.legacy import modules

PACKAGE = Path(tf.__file__).parent
LEGACY = sorted((PACKAGE / "legacy").rglob("*.py"))


def module(name):
    return modules.find(f"tensorflow.{name}")


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def imports_of(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for alias in node.names)


def test_it_is_built_on_public_names_alone():
    trees = {path: ast.parse(path.read_text()) for path in LEGACY}
    attributes = [(p, n) for p, tree in trees.items() for n in ast.walk(tree) if isinstance(n, ast.Attribute)]
    own = {node.attr for _, node in attributes if isinstance(node.ctx, ast.Store)} | {"_key_op"}
    own |= {n.name for tree in trees.values() for n in ast.walk(tree) if isinstance(n, ast.FunctionDef)}
    assert [(path.name, node.attr) for path, node in attributes if is_private(node.attr) and node.attr not in own] == []
    imported = {name for tree in trees.values() for name in imports_of(tree) if re.match(r"headrace\.(?!legacy)", name)}
    assert [name for name in imported if any(is_private(part) or part == "proto" for part in name.split("."))] == []
    assert [source for sources in modules._SOURCES.values() for source in sources if "._" in f".{source}"] == []


def test_the_core_does_not_import_it():
    core = set(PACKAGE.rglob("*.py")) - set(LEGACY)
    users = [path.name for path in core if "headrace.legacy" in path.read_text()]
    assert sorted(users) == ["__main__.py", "_legacy_names.py"]


def test_every_listed_module_has_names():
    for name in modules._SOURCES:
        found = modules.find(name)
        assert [getattr(found, each) for each in dir(found)], name
        assert getattr(modules.find(name.rpartition(".")[0]), name.rpartition(".")[2], found) is found


def test_the_inner_functions(session):
    counter = module("python.ops.resource_variable_ops").ResourceVariable(1.0)
    assert isinstance(counter, module("python.ops.resource_variable_ops").ResourceVariable)
    average = tf.Variable(4.0)
    assert not isinstance(average, module("python.ops.resource_variable_ops").ResourceVariable)
    session.run(tf.global_variables_initializer())
    moved = module("python.training.moving_averages").assign_moving_average(average, 0.0, 0.75, zero_debias=False)
    assert module("python.ops.control_flow_ops").with_dependencies([moved], counter).eval() == 1
    module("python.training.training_ops").apply_gradient_descent(average, 0.5, 2.0).eval()
    assert average.eval() == 2
    zeros = module("python.ops.rnn_cell_impl")._zero_state_tensors((2, tf.TensorShape([1, 3])), 4, tf.int32)
    assert [each.eval().shape for each in zeros] == [(4, 2), (4, 1, 3)]
    nest = module("python.util.nest")
    assert nest.map_structure_up_to({"a": 0, "b": [0]}, sum, {"b": [(1, 2)], "a": [3, 4]}) == {"a": 7, "b": [3]}


def test_defun(session):
    defun, x = module("python.framework.function").Defun, tf.constant(3.0)
    plain = defun(tf.float32, noinline=True)(tf.square)
    by_inputs = defun(grad_func=lambda x, dy: dy * x)(tf.square)
    by_call = defun(python_grad_func=lambda call, dy: dy * call.outputs[0])(tf.square)
    assert plain(2).eval() == 4
    assert session.run([tf.gradients(f(x), x)[0] for f in (plain, by_inputs, by_call)]) == [6, 3, 9]


@pytest.mark.parametrize("resource", [False, True])
def test_freezing_and_printing_a_checkpoint(session, tmp_path, capsys, resource):
    w = tf.Variable([2.0, 3.0], name="w", use_resource=resource)
    tf.multiply(tf.placeholder(tf.float32, name="x"), w, name="y")
    session.run(w.initializer)
    checkpoint = tf.train.Saver().save(session, str(tmp_path / "model"))
    graph = tf.train.write_graph(session.graph_def, str(tmp_path), "graph.pbtxt")
    module("python.tools.freeze_graph").freeze_graph(
        graph, "", False, checkpoint, "y", "", "", f"{tmp_path}/f.pb", True, ""
    )
    assert tf.load(tmp_path / "f.pb")(x=np.float32(2))["y"].tolist() == [4, 6]
    module("python.tools.inspect_checkpoint").print_tensors_in_checkpoint_file(checkpoint, "", True)
    assert capsys.readouterr().out == "tensor_name:  w\n[2. 3.]\n"


def test_the_tutorials_mnist(tmp_path):
    def write(name, array, compress=gzip.compress):
        header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">i4").tobytes()
        (tmp_path / name).write_bytes(compress(header + array.astype(np.uint8).tobytes()))

    read = module("examples.tutorials.mnist.input_data").read_data_sets
    with pytest.raises(FileNotFoundError, match=r"no train-images-idx3-ubyte\.gz .* downloads nothing"):
        read(str(tmp_path))
    for part, count in [("train", 7), ("t10k", 2)]:
        write(f"{part}-images-idx3-ubyte.gz", np.arange(count).repeat(4).reshape(count, 2, 2))
        write(f"{part}-labels-idx1-ubyte", np.arange(count), bytes)
    sets = read(str(tmp_path), one_hot=True, validation_size=2)
    assert [each.num_examples for each in sets] == [5, 2, 2]
    images, labels = map(np.concatenate, zip(*[sets.train.next_batch(2) for _ in range(5)], strict=True))
    np.testing.assert_allclose(images * 255, labels.argmax(1)[:, None].repeat(4, 1), rtol=1e-6)
    assert sorted(labels.argmax(1)[:5]) == sorted(labels.argmax(1)[5:]) == [2, 3, 4, 5, 6]
    write("t10k-labels-idx1-ubyte", np.arange(2), lambda content: content[:-1])
    with pytest.raises(ValueError, match=r"t10k-labels-idx1-ubyte' should hold an array of shape \[2\]"):
        read(str(tmp_path), validation_size=0)


def test_the_projector(tmp_path):
    projector = tf.contrib.tensorboard.plugins.projector
    config = projector.ProjectorConfig()
    embedding = config.embeddings.add(tensor_name="words:0")
    embedding.sprite.single_image_dim.extend([8, 9])
    projector.visualize_embeddings(tf.summary.FileWriter(tmp_path), config)
    expected = 'embeddings { tensor_name: "words:0" sprite { single_image_dim: 8 single_image_dim: 9 } }'
    assert (tmp_path / "projector_config.pbtxt").read_text().split() == expected.split()
