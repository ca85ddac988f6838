"""Programs in the manner of TensorFlow 1's time learn under the runner."""

import headrace as tf
from tests.legacy.running import PROGRAMS, losses_in, output_of


def test_a_physics_informed_network(tmp_path):
    losses = losses_in(output_of(PROGRAMS / "physics_informed.py", cwd=tmp_path))
    assert losses[-1] < losses[10] / 100  # from where L-BFGS takes over


def test_a_graph_convolution(tmp_path):
    losses = losses_in(output_of(PROGRAMS / "graph_convolution.py", "--epochs", 30, cwd=tmp_path))
    assert len(losses) == 30
    assert losses[-1] < losses[0] / 10


def test_a_character_rnn(tmp_path):
    output = output_of(PROGRAMS / "character_rnn.py", "--hparams=updates=120,steps=7", cwd=tmp_path)
    assert losses_in(output)[-10:].mean() < losses_in(output)[0] / 5
    assert output.endswith("said race is\n")
    names = dict(tf.train.list_variables(str(tmp_path / "save")))
    assert names["speller/multi_rnn_cell/cell_1/lstm_cell/kernel"] == [64, 128]


def test_a_dcgan(tmp_path):
    losses = losses_in(output_of(PROGRAMS / "dcgan.py", "--steps=40", "--log_dir=run", cwd=tmp_path))
    assert losses[-5:].mean() < losses[0] / 3
    saved = tf.train.load_checkpoint(str(tmp_path / "run"))
    assert saved.get_tensor("discriminator/Conv_1/weights").shape == (3, 3, 8, 16)
    assert saved.get_tensor("generator/bn1/moving_mean").all()


def test_a_transformer(tmp_path):
    losses = losses_in(output_of(PROGRAMS / "transformer.py", cwd=tmp_path))
    assert len(losses) == 15 * 4
    assert losses[-4:].mean() < losses[0] / 10
