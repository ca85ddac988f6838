"""The programs of tests/legacy that need no `tf.contrib` print the same losses in TensorFlow as under the runner."""

import os
import subprocess

import numpy as np
import pytest

from tests.legacy.running import PROGRAMS, losses_in, output_of

PEERS = os.environ.get("HEADRACE_PEERS_PYTHON")

pytestmark = pytest.mark.skipif(PEERS is None, reason="needs ./dev test --peers")


@pytest.mark.parametrize(
    "command", [["graph_convolution.py", "--epochs=12", "--hidden", "6"], ["transformer.py"]], ids=str
)
def test_losses(command, tmp_path):
    arguments = [PROGRAMS / command[0], *command[1:]]
    environment = os.environ | {"PYTHONPATH": "", "TF_ENABLE_ONEDNN_OPTS": "0", "TF_CPP_MIN_LOG_LEVEL": "2"}
    done = subprocess.run([PEERS, "-B", *arguments], env=environment, stdout=subprocess.PIPE, text=True, check=True)
    ours, theirs = losses_in(output_of(*arguments, cwd=tmp_path)), losses_in(done.stdout)
    assert len(ours) == len(theirs) >= 12
    np.testing.assert_allclose(ours[:12], theirs[:12], rtol=1e-4)  # later steps magnify the rounding
