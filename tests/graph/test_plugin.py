import shutil
import subprocess

import numpy as np
import pytest

import headrace as tf


@pytest.fixture
def plugin(built):
    return built / "examples/plugin.so"


def test_custom_ops_run_in_python(b, plugin):
    x = b.placeholder("x")
    y = b.op("Differences", b.op("Swish", b.op("Neg", x)), lag=2)
    session = b.session()  # the graph may come first
    tf.load_op_library(plugin)
    tf.load_op_library(plugin)
    values = np.linspace(-3, 3, 50_000)
    swish = -values / (1 + np.exp(values))
    np.testing.assert_allclose(session.run(y, {x: values}), swish[2:] - swish[:-2], atol=2e-6)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Differences '.*': a lag of 2 does not fit"):
        session.run(y, {x: [1]})


def test_a_plugin_gives_a_module_of_its_own_ops(plugin, session, tmp_path):
    (tmp_path / "link.so").symlink_to(plugin)
    for path in (plugin, tmp_path / "link.so"):
        library = tf.load_op_library(path)
        assert [name for name in dir(library) if name[0] != "_"] == ["Differences", "Swish", "differences", "swish"]
        assert session.run(library.differences([1.0, 4.0, 9.0], lag=2)).tolist() == [8]


def test_custom_ops_run_from_the_command_line(b, plugin, built, tmp_path):
    b.op("Differences", b.placeholder("x"), name="y")
    command = [built / "cli/headrace", "run", b.save(tmp_path / "g"), "--feed", "x=[1,4,9]", "--op-library", plugin]
    assert subprocess.run(command, capture_output=True, check=True).stdout == b"y:0  float32  [2]  [3, 5]\n"


def test_a_second_plugin_cannot_take_an_ops_name(plugin, tmp_path):
    tf.load_op_library(plugin)
    copy = shutil.copyfile(plugin, tmp_path / "copy.so")
    for _ in range(2):
        with pytest.raises(tf.errors.AlreadyExistsError, match="Swish"):
            tf.load_op_library(copy)


def test_what_is_not_a_plugin_of_this_version_is_never_loaded(built, plugin, tmp_path):
    (tmp_path / "cut.so").write_bytes(plugin.read_bytes()[:5000])
    for path, message in [
        (built / "tests/future_plugin.so", "built for plugin version 1000000"),
        (built / "libheadrace.so", "not a Headrace plugin"),
        (tmp_path / "cut.so", "truncated"),
        (__file__, "not a shared library"),
        (tmp_path / "absent.so", "No such file"),
    ]:
        with pytest.raises(tf.errors.OpError, match=message):
            tf.load_op_library(path)
