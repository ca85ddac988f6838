import subprocess
import sys

import headrace as tf


def test_messages_reach_stderr_from_the_verbosity_up():
    program = "import headrace as tf; l = tf.logging; l.info('no'); l.set_verbosity(l.INFO); l.info('%d%%', 3)"
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stderr
        == b"INFO:tensorflow:3%\n"
    )


def test_repeats_are_counted_for_each_line(caplog):
    for step in range(5):
        tf.logging.log_every_n(tf.logging.WARN, "every %d", 2, step)
        tf.logging.log_first_n(tf.logging.WARN, "first %d", 1, step)
        tf.logging.log_if(tf.logging.WARN, "if %d", step == 3, step)
    tf.logging.error("last")
    assert caplog.messages == ["every 0", "first 0", "every 2", "if 3", "every 4", "last"]
    assert {record.pathname for record in caplog.records} == {__file__}


def test_warnings_about_checkpoints_go_to_the_same_logger(tmp_path, caplog):
    (tmp_path / "checkpoint").write_text("{")
    assert tf.train.latest_checkpoint(tmp_path) is None
    assert [record.name for record in caplog.records] == [tf.get_logger().name]
