import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import headrace as tf
from tests.examples.fashion_data import stripes, write_data

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, *arguments, check=True):
    return subprocess.run([sys.executable, EXAMPLES / name, *arguments], capture_output=True, text=True, check=check)


def test_regression(built):
    output = subprocess.run([built / "examples/regression"], capture_output=True, text=True, check=True).stdout
    assert float(output.split()[-1]) == pytest.approx(np.sin(1), abs=0.03)


def test_neural_ode():
    before, after = (float(line.split()[-1]) for line in run("neural_ode.py", "--steps=200").stdout.splitlines())
    assert after < 0.1 < before


def test_fashion_mnist_trains_resumes_and_exports(tmp_path):
    labels = write_data(tmp_path)
    options = ["fashion_mnist.py", f"--data={tmp_path}", f"--out={tmp_path / 'out'}"]
    assert "resuming" not in run(*options, "--epochs=1").stdout
    resumed = run(*options, "--epochs=4")
    assert re.search(r"resuming from .*model-10\ntest accuracy: 100.00%", resumed.stdout)
    assert set(re.findall(r"epoch (\d)/4", resumed.stderr)) == {"2", "3", "4"}

    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(tf.GraphDef.FromString((tmp_path / "out/frozen.pb").read_bytes()), name="")
        label, probabilities = session.run(["label:0", "probabilities:0"], {"image:0": stripes(labels[:10])})
    assert label.tolist() == probabilities.argmax(1).tolist() == list(range(10))
    with tf.Graph().as_default(), tf.Session() as session:
        tf.saved_model.loader.load(session, ["serve"], str(tmp_path / "out/saved_model"))
        np.testing.assert_allclose(
            session.run("probabilities:0", {"image:0": stripes(labels[:10])}), probabilities, 1e-4
        )


def test_fashion_mnist_from_records(tmp_path):
    write_data(tmp_path)
    done = run("fashion_mnist.py", f"--data={tmp_path}", f"--out={tmp_path / 'out'}", "--records", "--epochs=5")
    assert "test accuracy: 100.00%" in done.stdout
    assert len(list(tf.io.tf_record_iterator(tmp_path / "out/train.tfrecord"))) == 640


def test_fashion_mnist_says_how_to_get_its_data(tmp_path):
    done = run("fashion_mnist.py", f"--data={tmp_path}", check=False)
    assert done.returncode == 1
    assert "apt install dataset-fashion-mnist" in done.stderr


def test_fashion_mnist_on_parameter_servers(built, tmp_path):
    write_data(tmp_path)
    example = [sys.executable, "-B", EXAMPLES / "distributed/parameter_servers.py"]
    command = [built / "cli/headrace", "launch", "--workers=1", "--ps=2", "--", *example, "--data=.", "--epochs=6"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False, timeout=240)
    assert (done.returncode, "test accuracy: 100.00%" in done.stdout) == (0, True), done.stdout + done.stderr
