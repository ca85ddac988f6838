"""Files that a release of Headrace wrote. They must keep opening, so they are never written again."""

from pathlib import Path

import headrace as tf


def test_a_saved_model_with_control_flow_runs_and_goes_on_training(session):
    """Over x, `total` becomes `total * w + item` for a positive item and `total + b` for another.

    It was saved after one step of momentum (rate 1/8, decay 1/2) on the last total, from w = 2 and b = 1.
    """
    signature = tf.saved_model.load(session, ["serve"], str(Path(__file__).with_name("scan"))).signature_def
    feeds = {signature["serving_default"].inputs["x"].name: [1, -1, 2]}
    assert session.run(signature["serving_default"].outputs["y"].name, feeds).tolist() == [1, 1.75, 1.75 * 1.75 + 2]
    session.run("step", feeds)
    values = session.run({variable.op.name: variable for variable in tf.global_variables()})
    moved = (2 / 2 + 1.75) / 8
    assert (values["w"], values["b"], values["global_step"]) == (1.75 - moved, 0.75 - moved, 2)


def test_a_checkpoint_with_a_pipeline_names_and_partitions_goes_on(session):
    """`add` adds a batch of ten times the records 1, 2 and 3 to the second of `sums`. It was saved after the first."""
    folder = Path(__file__).with_name("pipeline")
    tf.train.import_meta_graph(folder / "model.meta").restore(session, folder / "model")
    assert str(session.graph.get_tensor_by_name("files:0").shape) == "(files,)"
    session.run("start", {"files:0": [str(folder / "numbers.tfrecord")]})
    assert [session.run("add:0").tolist() for _ in range(2)] == [[60], [90]]
    assert session.run("sums:0").tolist() == [0, 90]
