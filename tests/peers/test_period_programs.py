"""The programs of tests/legacy that need no `tf.contrib` print the same losses in TensorFlow as under the runner."""

import numpy as np
import pytest

from tests.legacy.running import PROGRAMS, losses_in, output_of
from tests.peers.asking import in_tensorflow, needs_peers

pytestmark = needs_peers


@pytest.mark.parametrize(
    "command", [["graph_convolution.py", "--epochs=12", "--hidden", "6"], ["transformer.py"]], ids=str
)
def test_losses(command, tmp_path):
    arguments = [PROGRAMS / command[0], *command[1:]]
    printed = in_tensorflow(*arguments, TF_ENABLE_ONEDNN_OPTS="0")
    ours, theirs = losses_in(output_of(*arguments, cwd=tmp_path)), losses_in(printed)
    assert len(ours) == len(theirs) >= 12
    np.testing.assert_allclose(ours[:12], theirs[:12], rtol=1e-4)  # later steps magnify the rounding
