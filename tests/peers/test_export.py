"""TensorFlow saves models, `headrace export` writes them anew, and both run the result. See exporting.py."""

import pickle
import subprocess

import numpy as np
import pytest

import headrace as tf
from tests.peers import exporting
from tests.peers.asking import in_tensorflow, needs_peers

pytestmark = needs_peers


@pytest.fixture(scope="module")
def folder(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    in_tensorflow(exporting.__file__, "write", folder, TF_USE_LEGACY_KERAS="0")
    for name, (_, freezes) in exporting.MODELS.items():
        for out in [name, f"{name}.pb"][: 1 + freezes]:
            subprocess.run([built / "cli/headrace", "export", name, f"out/{out}"], cwd=folder, check=True)
    in_tensorflow(exporting.__file__, "read", folder, TF_USE_LEGACY_KERAS="0")
    return folder


@pytest.mark.parametrize(
    ("name", "loader"),
    [(name, by) for name, (_, freezes) in exporting.MODELS.items() for by in list(exporting.LOADERS)[: 2 + freezes]],
)
def test_tensorflow_runs_the_export(folder, name, loader):
    answer = pickle.loads((folder / "answers").read_bytes())[name, loader]
    if isinstance(answer, str):
        pytest.fail(answer)
    np.testing.assert_allclose(answer, np.load(folder / f"{name}.npy"), rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("name", exporting.MODELS)
def test_we_run_the_model_and_its_exports(built, folder, tmp_path, name):
    x, freezes = exporting.MODELS[name]
    np.save(tmp_path / "x.npy", x.astype(bytes) if x.dtype == object else x)
    for model in [name, f"out/{name}", f"out/{name}.pb"][: 2 + freezes]:
        command = [built / "cli/headrace", "run", folder / model, "--feed=x=x.npy", "--fetch=y", "--out=o.npz"]
        subprocess.run(command, cwd=tmp_path, check=True)
        got, expected = np.load(tmp_path / "o.npz")["y"], np.load(folder / f"{name}.npy")
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6, strict=True)


def test_a_keras_3_export_keeps_each_weight_once(folder):
    def size(model):
        variables = tf.train.list_variables(folder / model / "variables/variables")
        return sum(int(np.prod(shape)) for _, shape in variables)

    assert size("out/keras_lstm") == 4 * 4 + (4 + 5 + 1) * 20 + 12 < size("keras_lstm")
